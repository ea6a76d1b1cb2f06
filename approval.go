package toolcrib

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib/internal/keys"
)

// endedTTL is how long an approval can be looked up after it has expired.
const endedTTL = 30 * 24 * time.Hour

// An ApprovalStatus says where an [Approval] stands.
type ApprovalStatus string

// The statuses. Only a Pending approval can be decided, and only an Approved one spent.
const (
	Pending   ApprovalStatus = "pending"
	Approved  ApprovalStatus = "approved"
	Denied    ApprovalStatus = "denied"
	Spent     ApprovalStatus = "spent"
	Expired   ApprovalStatus = "expired"
	Withdrawn ApprovalStatus = "withdrawn"
)

// ErrNoApproval reports an unknown id of an approval or grant.
var ErrNoApproval = errors.New("no such approval")

// An Approval is one call put to a person. It is bound to the caller, the exact
// input and the tool's definition, and is spent once.
type Approval struct {
	ID     string          `json:"id"`
	Status ApprovalStatus  `json:"status"`
	Tool   string          `json:"tool"`
	Input  json.RawMessage `json:"input"`
	Effect Effect          `json:"effect"`
	Facts  Facts           `json:"facts,omitempty"`
	// Partial and Untrusted are as policy saw them.
	Partial   bool `json:"partial,omitempty"`
	Untrusted bool `json:"untrusted,omitempty"`

	Caller Caller `json:"caller"`
	Run    string `json:"run,omitempty"`
	Call   string `json:"call,omitempty"` // the call's id, if its door chose one
	Door   string `json:"door,omitempty"`
	Digest string `json:"digest"` // of the tool's definition

	Reason    string    `json:"reason,omitempty"` // why it is asked
	Rule      string    `json:"rule,omitempty"`
	Approvers []string  `json:"approvers,omitempty"`
	Created   time.Time `json:"created"`
	Expires   time.Time `json:"expires"`

	Decided   time.Time       `json:"decided,omitzero"`
	DecidedBy Caller          `json:"decided_by,omitzero"`
	Note      string          `json:"note,omitempty"`   // the reason that the person gave
	Edited    json.RawMessage `json:"edited,omitempty"` // the input as the person changed it
}

// An ask is an approval as it is stored: under its id, and until its call has
// collected it also under that call.
type ask struct {
	Approval
	Key         string      `json:"key"` // the second of those
	Fingerprint string      `json:"fingerprint"`
	Doubts      []string    `json:"doubts,omitempty"` // the unknown outcomes that the person was told of
	Draft       AuditRecord `json:"draft"`            // the call's record, should it never run
}

func (a *ask) open() bool { return a.Status == Pending || a.Status == Approved }

// save adds both of the approval's records to batch, or only the first if collected.
func (a *ask) save(batch *Batch, collected bool) {
	record := newRecord(keys.Approval.Key(a.ID), a, a.Expires.Add(endedTTL))
	batch.Put = append(batch.Put, record)
	if collected {
		batch.Delete = append(batch.Delete, a.Key)
		return
	}
	if record.Key = a.Key; a.open() {
		record.Expires = time.Time{} // it stays until its end is audited
	}
	batch.Put = append(batch.Put, record)
}

// refusal says why the call of a denied or expired approval does not run.
func (a *ask) refusal() *Error {
	switch {
	case a.Status == Expired:
		return failure(PermissionDenied, "%s was not run: its approval expired.", a.Tool)
	case a.Note != "":
		return failure(PermissionDenied, "%s was not run: %s denied it: %s", a.Tool, a.DecidedBy.ID, a.Note)
	default:
		return failure(PermissionDenied, "%s was not run: %s denied it.", a.Tool, a.DecidedBy.ID)
	}
}

// end adds to batch that the call will never run. The call is audited now, since
// it may never come back to hear of it.
func (c *core) end(a *stored[ask], status ApprovalStatus, batch *Batch) {
	a.value.Status = status
	record := a.value.Draft
	record.Approval, record.Approver = a.value.ID, a.value.DecidedBy.ID
	record.Outcome, record.Error = string(PermissionDenied), c.masker.String(a.value.refusal().Message)
	batch.If = append(batch.If, a.Condition)
	batch.Audit = append(batch.Audit, record)
	a.value.save(batch, status == Expired && a.value.Call == "")
}

// expire ends an open approval whose time is up, and reports whether it was.
func (c *core) expire(ctx context.Context, a *stored[ask]) (bool, error) {
	if !a.value.open() || time.Now().Before(a.value.Expires) {
		return false, nil
	}
	var batch Batch
	c.end(a, Expired, &batch)
	return true, unlessConflict(c.store.Commit(ctx, &batch))
}

// Approvals returns the pending approvals of all callers, oldest first.
func (c *Crib) Approvals(ctx context.Context) ([]Approval, error) {
	asks, err := getAll[ask](ctx, c.store, keys.Asked.Key())
	var pending []Approval
	for _, a := range asks {
		if _, err := c.expire(ctx, a); err != nil {
			return nil, err
		}
		if a.value.Status == Pending {
			pending = append(pending, a.value.Approval)
		}
	}
	slices.SortStableFunc(pending, func(a, b Approval) int { return a.Created.Compare(b.Created) })
	return pending, err
}

// Approval returns an approval of any caller, in any status.
func (c *Crib) Approval(ctx context.Context, id string) (Approval, error) {
	a, err := c.findAsk(ctx, id)
	if err != nil {
		return Approval{}, err
	}
	return a.value.Approval, nil
}

func (c *core) findAsk(ctx context.Context, id string) (*stored[ask], error) {
	a, err := getOne[ask](ctx, c.store, keys.Approval.Key(id))
	if err != nil {
		return nil, err
	}
	if a == nil {
		return nil, fmt.Errorf("%w: %q", ErrNoApproval, id)
	}
	_, err = c.expire(ctx, a)
	return a, err
}

// Await returns an approval once it is no longer pending, whichever process decides it.
func (c *Crib) Await(ctx context.Context, id string) (Approval, error) {
	for {
		c.mu.Lock()
		decided := c.decided
		c.mu.Unlock()
		a, err := c.Approval(ctx, id)
		if err != nil || a.Status != Pending {
			return a, err
		}
		select {
		case <-decided:
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return a, ctx.Err()
		}
	}
}
