package toolcrib

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib/internal/elicit"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// A handler can stop short of a result in two ways, both of which are stored.
//
// It can make its own call an external one, by deferring its result or by asking a
// question that the door cannot put at once. Or it can pass on the wait of a call
// that it made, if it can safely start over; its call is then paused.

// deferredByHandler reports whether the result came from [Defer], not from another call.
func (r Result) deferredByHandler() bool { return r.Deferred != nil && r.Deferred.ID == "" }

// waitsForOther reports whether the result passes on the wait of another call.
func (r Result) waitsForOther() bool {
	return r.Pending != nil || r.Deferred != nil && !r.deferredByHandler()
}

// mayDefer reports whether the call is known beforehand to be one that may become external.
func (j *judgment) mayDefer() bool { return j.entry.MaxDeferral > 0 }

// checkWait returns the failure of a handler that stopped short in a way that its call cannot.
func (c *core) checkWait(p *permit, result Result) *Error {
	switch {
	case result.deferredByHandler() && !p.mayDefer():
		return c.internalError(p.entry.Name, errNotDeferring)
	case !result.waitsForOther() || !p.writes() || p.entry.IsIdempotent:
		return nil
	case result.Pending != nil:
		return failure(OutcomeUnknown, "%s stopped partway, because a call that it made needs the approval %s.", p.entry.Name, result.Pending.ID)
	default:
		return failure(OutcomeUnknown, "%s stopped partway, because the call %s that it made has no result yet.", p.entry.Name, result.Deferred.ID)
	}
}

// asExternal returns the external call that a handler's result makes of its call, if it does.
func (c *Crib) asExternal(p *permit, result Result) (*storedExternal, bool) {
	now := time.Now().UTC()
	x := &storedExternal{
		ExternalCall: ExternalCall{
			ID:      p.call.ID,
			Tool:    p.entry.Name,
			Input:   p.call.Input,
			Status:  ExternalWaiting,
			Caller:  p.call.Caller.ID,
			Run:     p.call.Run,
			Door:    p.call.Door,
			Created: now,
			Expires: now.Add(cmp.Or(p.entry.MaxDeferral, defaultDeferral)),
		},
		Untrusted: p.entry.Untrusted,
	}
	if result.deferredByHandler() {
		x.Suspension = suspensionOf(p, result.Deferred.State)
	} else {
		form, ok := elicit.First(result.Question.Requests.In(elicit.Protocol))
		if !ok {
			return nil, false
		}
		x.Form = &Form{Message: form.Message, Schema: form.Schema}
		x.FormKey = form.Key
		x.Suspension = suspensionOf(p, result.Question.State)
	}
	x.Draft = c.draftRecord(p)
	x.Secret = p.hasSecretFields()
	if !p.call.Expires.IsZero() && p.call.Expires.Before(x.Expires) {
		x.Expires = p.call.Expires.UTC()
	}
	if p.writes() && !p.entry.IsIdempotent {
		x.UnknownKey = keys.Execution.Key(x.Caller, x.Run, p.fingerprint(), keys.NewID(""))
	}
	return x, true
}

// recordExternal stores batch together with an external call. It is audited when it ends.
func (c *Crib) recordExternal(ctx context.Context, p *permit, x *storedExternal, batch Batch) (ending, error) {
	saved := *x
	if p.entry.handedOver {
		saved.Input = x.Draft.Input // masked and cut, since only the client needs the whole
	}
	batch.add(saveExternal(nil, &saved))
	if p.hasID {
		record := claimRecord(&p.call, claim{External: x.key()})
		if !record.Expires.IsZero() {
			record.Expires = x.Expires.Add(claimTTL)
		}
		batch.Put = append(batch.Put, record)
	} else if !p.entry.handedOver {
		// Without an id, the call finds its result by coming again with the same input.
		batch.Put = append(batch.Put, newRecord(p.execution.Key, executionState{External: x.key()}, x.Expires.Add(claimTTL)))
	}
	announce := func() {}
	// A call that is handed over is not announced, or a listener would carry it out a second time.
	if c.opts.OnExternal != nil && !p.entry.handedOver {
		noticeRecord := notice{External: x.key(), Created: x.Created}.nextRecord()
		batch.Put = append(batch.Put, noticeRecord)
		announce = func() { c.busy.Go(func() { c.announceExternal(context.WithoutCancel(ctx), x, noticeRecord.Key) }) }
	}
	return ending{result: Result{Deferred: new(x.public())}}, c.storeWait(ctx, p, batch, announce)
}

// recordPause stores batch together with what lets a call with an id start over,
// without a second approval. It is audited when it ends.
func (c *Crib) recordPause(ctx context.Context, p *permit, result Result, batch Batch) (ending, error) {
	batch.Put = append(batch.Put, claimRecord(&p.call, claim{Paused: new(suspensionOf(p, ""))}))
	return ending{result: result}, c.storeWait(ctx, p, batch, func() {})
}

// storeWait commits the batch by which a call that has run begins to wait, and then calls stored.
func (c *core) storeWait(ctx context.Context, p *permit, batch Batch, stored func()) error {
	e := p.execution
	if e == nil {
		if err := c.store.Commit(context.WithoutCancel(ctx), &batch); err != nil {
			return err
		}
		stored()
		return nil
	}
	e.stopBeats()
	batch.Delete = slices.Concat(batch.Delete, p.shownUnknown, []string{e.Key})
	c.storeOutcome(p, batch, func() {
		c.endExecution(e)
		stored()
	})
	return nil
}

// continueExternal says what becomes of a call that comes again after it became
// external. pointer is the record by which it found that out.
func (c *Crib) continueExternal(ctx context.Context, j *judgment, key string, pointer Condition) (admission, error) {
	found, err := getOne[storedExternal](ctx, c.store, key)
	if err != nil {
		return admission{}, err
	}
	x := &found.value
	switch {
	case !found.exists():
		lost := failure(OutcomeUnknown, "The result of this call was not collected in time, and is no longer kept. It was not run again.")
		return replayed(Result{Err: lost}), nil
	case x.overdue():
		return admission{outcome: tryAgain}, c.expireExternal(ctx, found)
	case x.Status == ExternalWaiting && j.withdrawn:
		return c.commitAdmission(ctx, j, c.cancelExternal(ctx, found), admission{outcome: tryAgain})
	case x.Status == ExternalWaiting:
		return admission{outcome: wait, ending: ending{result: Result{Deferred: new(x.public())}}}, nil
	case x.Result == nil:
		return c.resumeClaimed(ctx, j, x.Suspension, x.Answers, pointer)
	}

	result := c.collectResult(ctx, j, x)
	if !j.hasID {
		state := executionState{Result: &result, Started: time.Now(), Ended: time.Now()}
		return c.redeliver(ctx, j, stored[executionState]{Condition: pointer, value: state})
	}
	c.noteUntrusted(&j.call, result)
	batch := Batch{If: []Condition{pointer}, Put: []Record{claimRecord(&j.call, claim{Result: &result})}, Lazy: true}
	batch.add(j.call.host.maskedNote(x.scope()))
	return c.commitAdmission(ctx, j, batch, replayed(result))
}

// collectResult passes the result of an external call through this Crib's middleware
// and masks it again, since the process that completed it may have had neither.
func (c *Crib) collectResult(ctx context.Context, j *judgment, x *storedExternal) Result {
	call := j.call
	call.Input = x.Input
	call.handler = func(context.Context, *Call) (Result, error) { return *x.Result, nil }
	running, cancel := context.WithTimeout(context.WithValue(context.WithoutCancel(ctx), callKey{}, &call), c.timeoutOf(j.entry))
	defer cancel()
	result, _, err := c.callHandler(running, j.entry, &call)
	if err != nil {
		result = Result{Err: c.explainFailure(running, x.Tool, err, x.Draft.Effect == Read)}
	}
	result = c.storable(c.clean(result.withoutStaleWires(), call.host))
	result.Untrusted = result.Untrusted || x.Result.Untrusted
	if x.Suspension.Edited != nil {
		result = result.withEditNote(x.Draft.Input)
	}
	return result
}

// resumeClaimed lets a call with an id run again from its start, as it was admitted before.
func (c *Crib) resumeClaimed(ctx context.Context, j *judgment, s suspension, answers Wire, claimed Condition) (admission, error) {
	approved, err := c.judgeAsApproved(ctx, j, s.Edited)
	if err != nil {
		return admission{}, err
	}
	answered := *approved
	answered.call.Answers = answers
	if answered.refusal == nil && s.Digest != j.entry.Digest() {
		answered.refusal = failure(OutcomeUnknown, "%s did not go on, because its definition changed while it waited.", j.entry.Name)
	}
	batch := Batch{If: []Condition{claimed}}
	if answered.refusal != nil {
		// The call has begun, so its id must never start it anew.
		result := c.clean(Result{Err: answered.refusal}, j.call.host)
		batch.Put = []Record{claimRecord(&j.call, claim{Result: &result})}
		return c.refuse(ctx, &answered, batch)
	}
	batch.Delete = []string{claimed.Key}
	p := resumedPermit(answered, s, batch)
	p.reclaims = true
	return admission{outcome: run, permit: p}, nil
}
