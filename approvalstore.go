package toolcrib

import (
	"context"
	"fmt"
	"time"

	"github.com/toolcrib/toolcrib/internal/index"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// endedTTL is how long an approval can be looked up after it has expired.
const endedTTL = 30 * 24 * time.Hour

// A storedApproval is stored under its id. Until its call has collected it, a
// copy with the same version lies where that call looks for it.
type storedApproval struct {
	Approval
	Key         string `json:"key"` // of the copy
	Fingerprint string `json:"fingerprint"`
	// Unknown holds the keys of the identical calls with an unknown outcome that the approver was told of.
	Unknown []string    `json:"doubts,omitempty"`
	Draft   AuditRecord `json:"draft"`           // the call's record, should it never run
	Grant   string      `json:"grant,omitempty"` // the id of the grant that came with the approval
	// EachTime is as in the [Decision].
	EachTime bool `json:"each_time,omitempty"`
	// Declared is the tool if a client declared it, so that any process can judge an edit.
	Declared *Declaration `json:"declared,omitempty"`
}

// open reports whether the call may still run.
func (a *storedApproval) open() bool { return a.Status == Pending || a.Status == Approved }

// overdue reports whether the approval has expired, and that is yet to be stored.
func (a *storedApproval) overdue() bool { return a.open() && !time.Now().Before(a.Expires) }

// refusal says why the call of a denied or expired approval does not run.
func (a *storedApproval) refusal() *Error {
	switch {
	case a.Status == Expired:
		return failure(PermissionDenied, "%s was not run: its approval expired.", a.Tool)
	case a.Note != "":
		return failure(PermissionDenied, "%s was not run: %s denied it: %s", a.Tool, a.DecidedBy.ID, a.Note)
	default:
		return failure(PermissionDenied, "%s was not run: %s denied it.", a.Tool, a.DecidedBy.ID)
	}
}

var approvalIndex = &index.Index[stored[storedApproval]]{
	Space:   keys.Approval,
	Decode:  decodeIndexed[storedApproval],
	Entries: func(a stored[storedApproval]) []index.Entry { return a.value.entries() },
}

func (a *storedApproval) scope() Scope { return Scope{Caller: a.Caller.ID, Run: a.Run} }

func (a *storedApproval) entries() []index.Entry {
	entries := statusEntries(string(a.Status), a.Caller.ID, a.Tool, a.Created)
	if a.open() {
		entries = append(entries, openEntries(a.scope(), a.Created, a.Expires)...)
	}
	return entries
}

// saveCollected returns the batch that changes an approval whose call will not look
// for it again. before is nil for a new one.
func saveCollected(before, after *storedApproval) Batch {
	batch, _ := saveUnderID(before, after)
	batch.Delete = append(batch.Delete, after.Key)
	return batch
}

// saveApproval is like saveCollected, and leaves the copy for the call.
func saveApproval(before, after *storedApproval) Batch {
	batch, record := saveUnderID(before, after)
	record.Key = after.Key
	batch.Put = append(batch.Put, record)
	if before != nil {
		batch.add(wakeRun(after.Door, after.scope()))
	}
	return batch
}

func saveUnderID(before, after *storedApproval) (Batch, Record) {
	var expires time.Time // an open one stays until its end is audited
	if !after.open() {
		expires = after.Expires.Add(endedTTL)
	}
	record := newRecord(keys.Approval.Key(after.ID), after, expires)
	var entriesBefore []index.Entry
	if before != nil {
		entriesBefore = before.entries()
	}
	batch := indexBatch(approvalIndex, record, entriesBefore, after.entries())
	batch.Put = append(batch.Put, record)
	return batch, record
}

// closeApproval returns the batch by which a call is done with its approval, which ends in that status.
func closeApproval(approval stored[storedApproval], status ApprovalStatus) Batch {
	ended := approval.value
	ended.Status = status
	batch := saveCollected(&approval.value, &ended)
	batch.If = []Condition{approval.Condition}
	return batch
}

// endWithoutRunning returns the batch that stores a denied or expired approval. Its call
// is audited now, since it may never come back to hear of it.
func (c *core) endWithoutRunning(before stored[storedApproval], after *storedApproval) Batch {
	var batch Batch
	if after.Status == Expired && after.Call == "" {
		batch = saveCollected(&before.value, after) // the same input may simply ask again
	} else {
		batch = saveApproval(&before.value, after)
	}
	record := after.Draft
	record.Approval = after.ID
	record.Approver = after.DecidedBy.ID
	record.ApproverName = after.DecidedBy.knownName()
	record.Outcome = string(PermissionDenied)
	record.Error = c.masker.String(after.refusal().Message)
	batch.If = []Condition{before.Condition}
	batch.Audit = []AuditRecord{record}
	return batch
}

// expire ends an overdue approval, unless someone else changes it first.
func (c *core) expire(ctx context.Context, approval stored[storedApproval]) error {
	expired := approval.value
	expired.Status = Expired
	batch := c.endWithoutRunning(approval, &expired)
	batch.Lazy = true // if it is lost, the approval is overdue again
	return unlessConflict(c.store.Commit(ctx, &batch))
}

// expireOverdue ends all approvals and external calls whose time is up.
func (c *core) expireOverdue(ctx context.Context) error {
	err := approvalIndex.All(ctx, c, overdueNow[stored[storedApproval]](), func(a stored[storedApproval]) error {
		return c.expire(ctx, a)
	})
	if err != nil {
		return err
	}
	return externalIndex.All(ctx, c, overdueNow[stored[storedExternal]](), func(x stored[storedExternal]) error {
		return c.expireExternal(ctx, x)
	})
}

// findApproval returns the approval with that id, as it stands now.
func (c *core) findApproval(ctx context.Context, id string) (stored[storedApproval], error) {
	for {
		a, err := getOne[storedApproval](ctx, c.store, keys.Approval.Key(id))
		switch {
		case err != nil:
			return a, err
		case !a.exists():
			return a, fmt.Errorf("%w: %q", ErrNoApproval, id)
		case !a.value.overdue():
			return a, nil
		}
		if err := c.expire(ctx, a); err != nil {
			return a, err
		}
	}
}
