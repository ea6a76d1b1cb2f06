package toolcrib

import (
	"cmp"
	"errors"
	"time"

	"github.com/toolcrib/toolcrib/internal/keys"
)

// history is what the store knows that bears on one call.
type history struct {
	claim   *stored[claim]
	asked   *stored[ask]
	grants  []Grant
	flights []Record
}

// admit takes a judged call up to the point where it runs, and stores in one
// batch all that lets it: the spent approval, the rate counts and the claim. A
// result means that the call goes no further. After ErrConflict, judge and admit again.
func (d *dispatch) admit(refusal *Error) (*Result, error) {
	d.batch, d.doubts, d.approval, d.approver, d.edited = Batch{}, nil, "", "", false
	plainRead := d.inspection.Effect == Read && d.decision.Action == Allow && d.call.State == "" && !d.stable
	if d.fingerprint = ""; refusal == nil && !plainRead {
		d.fingerprint = d.fingerprintOf()
	}
	h, err := d.recall(refusal != nil)
	switch {
	case err != nil:
		return nil, err
	case h.claim != nil:
		return d.replay(h.claim)
	case h.asked != nil:
		d.asked = h.asked.value.Draft.Input
		if expired, err := d.expire(d.ctx, h.asked); expired {
			return nil, cmp.Or(err, ErrConflict) // read it again
		}
		if !h.asked.value.open() {
			return d.hear(h.asked)
		}
	}
	if refusal != nil {
		d.collect(h.asked, Withdrawn)
		return d.refuse(refusal)
	}

	var result *Result
	if d.call.State != "" {
		result, err = d.continueSuspended()
	} else {
		result, err = d.authorize(h)
	}
	if result != nil || err != nil {
		return result, err
	}
	return d.begin()
}

// recall reads the call's history in one trip, and none for a plain read.
func (d *dispatch) recall(refused bool) (h history, err error) {
	caller, run := d.call.Caller.ID, d.call.Run
	writes := !refused && d.inspection.Effect != Read
	asks := !refused && d.decision.Action == Ask
	prefixes := make([]string, 0, 2)
	if d.stable {
		prefixes = append(prefixes, d.claimKey())
	}
	if d.stable || writes || asks {
		prefixes = append(prefixes, d.askedKey())
	}
	if writes {
		prefixes = append(prefixes, keys.Flight.Key(caller, run, d.fingerprint))
	}
	if asks {
		prefixes = append(prefixes, keys.Grant.Key(caller, "", d.entry.Name))
	}
	if asks && run != "" {
		prefixes = append(prefixes, keys.Grant.Key(caller, run, d.entry.Name))
	}
	if len(prefixes) == 0 {
		return h, nil
	}
	if d.call.Fence != nil {
		prefixes = append(prefixes, d.call.Fence.Key)
	}
	records, err := d.store.Get(d.ctx, prefixes...)
	fenced := d.call.Fence != nil
	for _, r := range records {
		switch {
		case err != nil:
		case d.call.Fence != nil && r.Key == d.call.Fence.Key:
			fenced = r.Version != d.call.Fence.Version
		case keys.Claim.Holds(r.Key):
			h.claim, err = decode[claim](r)
		case keys.Asked.Holds(r.Key):
			h.asked, err = decode[ask](r)
		case keys.Flight.Holds(r.Key):
			h.flights = append(h.flights, r)
		default:
			var grant *stored[Grant]
			if grant, err = decode[Grant](r); err == nil {
				h.grants = append(h.grants, grant.value)
			}
		}
	}
	if err == nil && fenced {
		err = ErrFenced
	}
	return h, err
}

// continueSuspended lets a call go on that was admitted before it asked a question.
func (d *dispatch) continueSuspended() (*Result, error) {
	held, err := d.resume(d.ctx, d.call.Caller.ID, d.call.State, d.fingerprint, &d.batch)
	if errors.Is(err, ErrBadState) || err == nil && held.Digest != d.entry.Digest() {
		return d.refuse(badState())
	} else if err != nil {
		return nil, err
	}
	d.approval, d.approver, d.resumed = held.Approval, held.Approver, held
	if d.edited = held.Edited != nil; d.edited {
		if refusal := d.judge(held.Edited); refusal != nil {
			return d.refuse(refusal)
		}
	}
	d.decision.Limits = nil // the call was counted when it began
	return nil, nil
}

// begin takes a slot, counts the call against its rate limits and claims it.
func (d *dispatch) begin() (*Result, error) {
	if err := d.acquire(); err != nil {
		return nil, err
	}
	durable := d.inspection.Effect != Read || len(d.batch.If) > 0 && d.stable
	d.batch.Lazy = !durable && len(d.batch.If) == 0
	if len(d.decision.Limits) > 0 {
		defer d.lockRates()()
		admitted := d.batch
		refusal, err := d.countRates(time.Now())
		if err != nil {
			return nil, err
		}
		if refusal != nil {
			if d.batch = admitted; d.call.Fence == nil {
				d.batch = Batch{} // outside a run the call may come again, so its approval is kept
			}
			d.decision.Action, d.decision.Rule = Deny, "rate limit"
			return d.refuse(refusal)
		}
	}
	if durable {
		return nil, d.claim()
	}
	return nil, d.commit()
}

// refuse ends the call without running it.
func (d *dispatch) refuse(why *Error) (*Result, error) {
	result := d.clean(Result{Err: why})
	record := d.conclude(result)
	if len(d.batch.If) == 0 {
		return &result, d.queue.add(record)
	}
	d.batch.Audit = append(d.batch.Audit, record)
	return &result, d.commit()
}

// commit stores the batch, if it holds anything, behind the call's fence.
func (d *dispatch) commit() error {
	if len(d.batch.Put)+len(d.batch.Delete)+len(d.batch.Audit) == 0 {
		return nil
	}
	if d.call.Fence != nil {
		d.batch.If = append(d.batch.If, *d.call.Fence)
	}
	return d.store.Commit(d.ctx, &d.batch)
}

// acquire waits for one of the slots that bound concurrency. A call made by a
// handler runs in its parent's slot, since waiting for another could deadlock.
func (d *dispatch) acquire() error {
	if d.slot || CallFrom(d.ctx) != nil {
		return nil
	}
	select {
	case d.slots <- struct{}{}:
		d.slot = true
		return nil
	case <-d.ctx.Done():
		return d.ctx.Err()
	}
}

func (d *dispatch) release() {
	if d.slot {
		<-d.slots
	}
}
