package toolcrib

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/toolcrib/toolcrib/internal/keys"
)

// A GrantSpan says how long a [Grant] lasts.
type GrantSpan string

// The spans.
const (
	GrantRun    GrantSpan = "run"
	GrantAlways GrantSpan = "always"
)

// A Grant approves in advance one caller's calls to one tool. It lapses when the
// tool's definition changes, and never lifts a denial or covers a call whose twin
// had an unknown outcome.
type Grant struct {
	ID      string    `json:"id"`
	Tool    string    `json:"tool"`
	Digest  string    `json:"digest"` // of the tool's definition
	Caller  string    `json:"caller"`
	Run     string    `json:"run,omitempty"` // unset means always
	By      Caller    `json:"by"`
	Created time.Time `json:"created"`
}

func addGrant(batch *Batch, a *ask, span GrantSpan) error {
	g := Grant{ID: keys.NewID("grant_"), Tool: a.Tool, Digest: a.Digest, Caller: a.Caller.ID, By: a.DecidedBy, Created: a.Decided}
	switch span {
	case "":
		return nil
	case GrantAlways:
	case GrantRun:
		if g.Run = a.Run; g.Run == "" {
			return errors.New("the call is not part of a run: allow it once, or always")
		}
	default:
		return fmt.Errorf("a grant lasts for the %q or %q, not %q", GrantRun, GrantAlways, span)
	}
	batch.Put = append(batch.Put, newRecord(keys.Grant.Key(g.Caller, g.Run, g.Tool), g, time.Time{}))
	return nil
}

// useGrant reports whether one of the grants covers the call, and notes it.
func (d *dispatch) useGrant(grants []Grant) bool {
	for _, g := range grants {
		if g.Digest == d.entry.Digest() && mayApprove(g.By, d.call.Caller, d.decision.Approvers) == nil {
			d.approval, d.approver = g.ID, g.By.ID
			return true
		}
	}
	return false
}

// Grants returns the grants of all callers. One whose Digest is not its tool's has lapsed.
func (c *Crib) Grants(ctx context.Context) ([]Grant, error) {
	all, err := getAll[Grant](ctx, c.store, keys.Grant.Key())
	grants := make([]Grant, len(all))
	for i, g := range all {
		grants[i] = g.value
	}
	return grants, err
}

// Revoke removes a grant.
func (c *Crib) Revoke(ctx context.Context, id string) error {
	all, err := getAll[Grant](ctx, c.store, keys.Grant.Key())
	if err != nil {
		return err
	}
	for _, g := range all {
		if g.value.ID == id {
			return c.store.Commit(ctx, &Batch{If: []Condition{g.Condition}, Delete: []string{g.Key}})
		}
	}
	return fmt.Errorf("%w or grant: %q", ErrNoApproval, id)
}
