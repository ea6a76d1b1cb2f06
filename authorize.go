package toolcrib

import (
	"context"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib/internal/keys"
)

// maxAsks is the most approvals that one scope may have waiting.
const maxAsks = 1000

const doubtReason = "An identical call may already have taken effect; its outcome is unknown."

// askedKey is where the call's approval waits for it.
func (d *dispatch) askedKey() string {
	if d.stable {
		return keys.Asked.Key(d.call.Caller.ID, d.call.Run, "id", d.call.ID)
	}
	return keys.Asked.Key(d.call.Caller.ID, d.call.Run, "input", d.fingerprint)
}

// authorize finds what lets the call run: policy, an approval or a grant. With
// none it asks, and returns the pending result.
func (d *dispatch) authorize(h history) (*Result, error) {
	if !d.entry.IsIdempotent {
		if err := d.findDoubts(h.flights); err != nil {
			return nil, err
		}
	}
	a := h.asked
	fits := a != nil && a.value.Digest == d.entry.Digest() && a.value.Fingerprint == d.fingerprint &&
		!slices.ContainsFunc(d.doubts, func(key string) bool { return !slices.Contains(a.value.Doubts, key) })
	if fits && a.value.Status == Approved {
		return d.spend(a)
	}
	if len(d.doubts) > 0 {
		d.decision.Action, d.decision.Reason, d.decision.Rule = Ask, doubtReason, string(OutcomeUnknown)
	}
	if d.decision.Action == Ask && (len(d.doubts) > 0 || !d.useGrant(h.grants)) {
		if fits && slices.Equal(a.value.Approvers, d.decision.Approvers) {
			return &Result{Pending: &a.value.Approval}, nil
		}
		return d.ask(a)
	}
	d.collect(a, Withdrawn) // nobody needs to decide it any more
	return nil, nil
}

// spend uses up an approval, unless policy now wants more than it gives.
func (d *dispatch) spend(a *stored[ask]) (*Result, error) {
	original := d.call.Input
	if a.value.Edited != nil {
		if refusal := d.judge(a.value.Edited); refusal != nil {
			d.collect(a, Withdrawn)
			return d.refuse(refusal)
		}
	}
	if approvers := d.decision.Approvers; mayApprove(a.value.DecidedBy, d.call.Caller, approvers) != nil {
		_ = d.judge(original) // it passed a moment ago
		d.decision.Action, d.decision.Approvers = Ask, approvers
		return d.ask(a)
	}
	d.collect(a, Spent)
	d.edited, d.approval, d.approver = a.value.Edited != nil, a.value.ID, a.value.DecidedBy.ID
	d.decision.Action, d.decision.Rule = Ask, a.value.Rule
	return nil, nil
}

// collect adds to the batch that the call is done with its approval, if it has one.
func (d *dispatch) collect(a *stored[ask], status ApprovalStatus) {
	if a == nil {
		return
	}
	a.value.Status = status
	d.batch.If = append(d.batch.If, a.Condition)
	a.value.save(&d.batch, true)
}

// hear tells the call that its approval was denied or has expired. That is
// audited already. A call with an id gets the same answer if it comes again.
func (d *dispatch) hear(a *stored[ask]) (*Result, error) {
	result := d.clean(Result{Err: a.value.refusal()})
	d.collect(a, a.value.Status)
	if d.stable {
		d.batch.Put = append(d.batch.Put, d.claimRecord(claim{Result: &result}))
	}
	return &result, d.commit()
}

// ask stores a pending approval, in place of an outdated one if there is one.
func (d *dispatch) ask(outdated *stored[ask]) (*Result, error) {
	waiting, err := d.store.Get(d.ctx, keys.Asked.Key(d.call.Caller.ID, d.call.Run))
	if err != nil {
		return nil, err
	}
	now := time.Now().UTC()
	// A denied call that never came back leaves a record that waits for nobody.
	if len(waiting) >= maxAsks && outdated == nil && countOpen(waiting, now) >= maxAsks {
		return d.refuse(failure(TransientFailure, "%s was not run: it needs approval, and %d calls already wait for theirs.", d.entry.Name, maxAsks))
	}
	a := &ask{
		Approval: Approval{
			ID: keys.NewID("apr_"), Status: Pending, Tool: d.entry.Name, Input: d.call.Input, Digest: d.entry.Digest(),
			Effect: d.inspection.Effect, Facts: d.inspection.Facts, Partial: d.inspection.Partial, Untrusted: d.call.Untrusted,
			Caller: d.call.Caller, Run: d.call.Run, Door: d.call.Door,
			Reason: d.decision.Reason, Rule: d.decision.Rule, Approvers: d.decision.Approvers,
			Created: now, Expires: now.Add(d.opts.ApprovalTTL),
		},
		Key: d.askedKey(), Fingerprint: d.fingerprint, Doubts: d.doubts, Draft: d.draft(),
	}
	if !d.call.Expires.IsZero() && d.call.Expires.Before(a.Expires) {
		a.Expires = d.call.Expires.UTC()
	}
	if d.stable {
		a.Call = d.call.ID
		d.batch.If = append(d.batch.If, Condition{Key: d.claimKey()})
	}
	if d.collect(outdated, Withdrawn); outdated == nil {
		d.batch.If = append(d.batch.If, Condition{Key: a.Key})
	}
	a.save(&d.batch, false)
	if err := d.commit(); err != nil {
		return nil, err
	}
	if d.opts.OnApproval != nil {
		public := a.Approval
		public.Input, public.Facts = a.Draft.Input, a.Draft.Facts
		d.busy.Go(func() { d.opts.OnApproval(context.WithoutCancel(d.ctx), public) })
	}
	return &Result{Pending: &a.Approval}, nil
}

func countOpen(records []Record, now time.Time) (n int) {
	for _, r := range records {
		if a, err := decode[ask](r); err == nil && a.value.open() && now.Before(a.value.Expires) {
			n++
		}
	}
	return n
}
