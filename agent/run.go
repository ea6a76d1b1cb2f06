package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// A Status says why a run has stopped. Any run takes a new message.
type Status string

// The statuses. Resume goes on with a run in any but Done, if it has work left.
const (
	Done      Status = "done"      // the model has answered
	Waiting   Status = "waiting"   // for the approvals in Pending
	Active    Status = "active"    // more is to do: it is running, or was cancelled, failed or crashed
	Limited   Status = "limited"   // by MaxTurns, MaxTotalTokens or MaxDuration
	Truncated Status = "truncated" // the reply ran into max_tokens or the context window
	Refused   Status = "refused"   // the model declined; its partial reply is discarded
	Stopped   Status = "stopped"   // for a StopReason that the loop does not know
)

var (
	// ErrNoRun reports that the caller has no run with that id.
	ErrNoRun = errors.New("no such run")
	// ErrBusy reports that another process or goroutine is advancing the run. One
	// that has died lets go of it within 15 seconds.
	ErrBusy = errors.New("the run is being advanced by someone else")
)

// A Run is a conversation as it stood at one moment.
type Run struct {
	ID     string `json:"run"`
	Caller string `json:"caller"`
	Status Status `json:"status"`
	// Reason explains a status other than Done, Waiting and Active.
	Reason string `json:"reason,omitempty"`
	// Text is that of the model's latest turn since the last message.
	Text    string              `json:"text"`
	Pending []toolcrib.Approval `json:"pending"`

	StopReason   string          `json:"stop_reason,omitempty"`
	StopSequence string          `json:"stop_sequence,omitempty"`
	StopDetails  json.RawMessage `json:"stop_details,omitempty"`

	Title   string       `json:"title"` // the start of the first message
	Model   string       `json:"model"`
	Turns   int          `json:"turns"` // the model's replies, over the whole run
	Usage   claude.Usage `json:"usage"` // over the whole run, discarded replies included
	Created time.Time    `json:"created"`
	Updated time.Time    `json:"updated"`

	schema json.RawMessage
}

// Load returns a run of the caller in ctx. Its Pending holds only the approvals
// that are still undecided.
func Load(ctx context.Context, crib *toolcrib.Crib, id string) (*Run, error) {
	runs, err := list(ctx, crib, keys.Run.Key(toolcrib.CallerFrom(ctx).ID, id))
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 {
		return nil, noRun(id)
	}
	run := runs[0]
	asked := run.Pending
	run.Pending = []toolcrib.Approval{}
	for _, a := range asked {
		now, err := crib.Approval(ctx, a.ID)
		if err != nil && !errors.Is(err, toolcrib.ErrNoApproval) {
			return nil, err
		}
		if now.Status == toolcrib.Pending {
			run.Pending = append(run.Pending, now)
		}
	}
	return run, nil
}

func noRun(id string) error { return fmt.Errorf("%w: %q", ErrNoRun, id) }

// List returns the runs of the caller in ctx, the latest first, as they last stopped.
func List(ctx context.Context, crib *toolcrib.Crib) ([]*Run, error) {
	return list(ctx, crib, keys.Run.Key(toolcrib.CallerFrom(ctx).ID))
}

// ListAll is like [List] for the runs of all callers.
func ListAll(ctx context.Context, crib *toolcrib.Crib) ([]*Run, error) {
	return list(ctx, crib, keys.Run.Key())
}

func list(ctx context.Context, crib *toolcrib.Crib, prefix string) ([]*Run, error) {
	records, err := crib.Store().Get(ctx, prefix)
	runs := make([]*Run, len(records))
	for i, r := range records {
		h, err := decodeHead(r)
		if err != nil {
			return nil, err
		}
		runs[i] = h.snapshot()
	}
	slices.SortStableFunc(runs, func(a, b *Run) int { return b.Updated.Compare(a.Updated) })
	return runs, err
}
