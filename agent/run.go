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
)

// A Status says whether a run is running, or else why it has stopped. Any run takes a new message.
type Status string

// The statuses. Resume goes on with a run in any but Done, if it has work left.
const (
	Done      Status = "done"      // the model has answered
	Waiting   Status = "waiting"   // for the approvals in Pending, and the calls in Deferred
	Active    Status = "active"    // it is running, or between two steps of a workflow
	Cancelled Status = "cancelled" // by [Cancel], or because the context of its caller ended
	Failed    Status = "failed"    // by an error, or because its process died
	Limited   Status = "limited"   // by a limit, a budget or StopWhen
	Truncated Status = "truncated" // the reply ran into max_tokens or the context window
	Refused   Status = "refused"   // the model declined; its partial reply is discarded
	Stopped   Status = "stopped"   // for a StopReason that the loop does not know
)

var allStatuses = []Status{Active, Waiting, Done, Cancelled, Failed, Limited, Truncated, Refused, Stopped}

// Statuses returns all statuses.
func Statuses() []Status { return slices.Clone(allStatuses) }

var (
	// ErrNoRun reports that the caller has no run with that id.
	ErrNoRun = errors.New("no such run")
	// ErrBusy reports that another process or goroutine is advancing the run. One
	// that has died lets go of it within 15 seconds.
	ErrBusy = errors.New("the run is being advanced by someone else")
	// ErrOtherAgent reports that the run belongs to an agent with another [Options.Name].
	ErrOtherAgent = errors.New("the run belongs to another agent")
)

// A Run is a conversation as it stood at one moment.
type Run struct {
	ID     string `json:"run"`
	Caller string `json:"caller"`
	Status Status `json:"status"`
	// Reason explains a status other than Done and Waiting. An Active run has one only while its takeover is delayed.
	Reason string `json:"reason,omitempty"`
	// Text is that of the model's latest turn since the last message.
	Text    string              `json:"text"`
	Pending []toolcrib.Approval `json:"pending"`
	// Deferred are the calls that wait for their results, or for their user's answers.
	Deferred []toolcrib.ExternalCall `json:"deferred"`
	// Delegated has, for the id of each of those approvals and calls that is a sub-agent's,
	// the id of the call of this run that has started the sub-agent.
	Delegated map[string]string `json:"delegated,omitempty"`
	// Withdrawn are the approvals that had been granted, and whose calls did not run
	// because the latest message or a cancellation came first.
	Withdrawn []toolcrib.Approval `json:"withdrawn,omitempty"`
	// Queued are the messages that it has yet to take. Lists leave them out.
	Queued []QueuedMessage `json:"queued,omitempty"`

	Agent  string `json:"agent,omitempty"`  // the Name of the agent that it belongs to
	Parent string `json:"parent,omitempty"` // for a sub-agent's run, the run that has called it

	Seq        int64 `json:"seq"`                   // of the last event that this state includes
	MessageSeq int64 `json:"message_seq,omitempty"` // of the EventMessage that began the present work

	// FinalCall is the call of one of Options.FinalTools that has ended the run. Text is then its result.
	FinalCall *Call `json:"final_call,omitempty"`
	// Files are the ids of the files that code execution has made, for [Agent.File].
	Files []string `json:"files,omitempty"`

	StopReason   string          `json:"stop_reason,omitempty"`
	StopSequence string          `json:"stop_sequence,omitempty"`
	StopDetails  json.RawMessage `json:"stop_details,omitempty"`

	Title string       `json:"title"` // the start of the first message
	Model string       `json:"model"`
	Turns int          `json:"turns"` // the model's replies, over the whole run
	Usage claude.Usage `json:"usage"` // over the whole run, discarded replies included
	// Cost is that of Usage in US dollars, at list prices. A model whose price is not known adds nothing.
	Cost    float64   `json:"cost_usd"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`

	schema    json.RawMessage
	untrusted bool
	driven    bool
	takeovers takeovers
}

// noteLapse makes an active run a failed one if its lease shows that its process has died.
// If a driver is yet to take it over, it stays active.
func (r *Run) noteLapse(l *lease) {
	lapsed := l.lapsedFor()
	switch {
	case r.Status == Active && r.driven && r.takeovers.isDelayed(lapsed):
		due := l.expires.Add(r.takeovers.Delay).UTC().Format(time.RFC3339)
		r.Reason = fmt.Sprintf("its process stopped %d times in the same step; it goes on at %s, or when it is resumed", r.takeovers.Count+1, due)
	case r.Status != Active, r.driven && lapsed < r.takeovers.Delay+takeoverGrace:
		return
	case lapsed > 0:
		r.Status = Failed
		r.Reason = "its process stopped, or could not reach the store"
	case r.Agent == "" && l.version == 0: // store format 1 left a run active whatever had stopped it
		r.Status = Failed
		r.Reason = "it was interrupted, or a request failed"
	}
}

// Load returns a run of the caller in ctx. Its Pending and Deferred hold only what
// still waits.
func Load(ctx context.Context, crib *toolcrib.Crib, id string) (*Run, error) {
	run, err := loadExisting(ctx, crib.Store(), id)
	if err != nil {
		return nil, err
	}
	return withCurrentWaits(ctx, crib, run.current())
}

func noRun(id string) error {
	return fmt.Errorf("%w: %q", ErrNoRun, id)
}
