package toolcrib

import (
	"context"
	"errors"
	"time"
)

// An outcome is what admission makes of a call.
type outcome int

const (
	run      outcome = iota // it may take effect, once begin has stored its permit
	wait                    // it waits for an approval, or for its result from elsewhere
	replay                  // it has ended before, and gets that result
	refuse                  // it does not run
	tryAgain                // what it was judged on may have changed
)

// An admission is an outcome with what goes with it.
type admission struct {
	outcome outcome
	permit  *permit // for run
	ending          // for wait, replay and refuse
}

// A permit is a call with what lets it run. It does not say where the call runs:
// all that is needed to record its outcome is here.
type permit struct {
	*judgment // of the input that runs

	// sentFingerprint is the fingerprint of the call as it was made. It differs from the
	// judgment's only if the approver edited the input. A read that needs no history has none.
	sentFingerprint string
	approval        string // the id of the approval or grant that lets it run
	approver        string
	approverName    string
	edited          bool   // the approver changed the input
	state           string // the handler's, if the call goes on after a question
	// shownUnknown holds the keys of identical calls with an unknown outcome, of which the approver was told.
	shownUnknown []string

	// spends is what must be stored before the call runs, such as that its approval is used up.
	spends Batch
	// reclaims says that the call goes on after a wait, so spends replaces its claim.
	reclaims bool
	// draft is the call's audit record without its outcome, if the call is claimed.
	draft *AuditRecord
	// execution is set once the call is claimed. Most reads never are.
	execution *execution
}

// spendsSomething reports whether the call uses up what it cannot get again by
// itself: an approval, or the answer to a question. Each of those is a record that
// spends has a condition on, so that only one call can take it.
func (p *permit) spendsSomething() bool { return len(p.spends.If) > 0 }

// admit decides what becomes of a judged call, given what the store knows of it.
func (c *Crib) admit(ctx context.Context, j *judgment, room *reservation) (admission, error) {
	h, err := c.readHistory(ctx, j)
	if err != nil {
		return admission{}, err
	}
	a, err := c.weigh(ctx, j, h)
	if err != nil || a.outcome != run {
		return a, err
	}
	return c.begin(ctx, a.permit, room)
}

// weigh is admit up to the point where a call is found fit to run. Nothing of its permit is stored yet.
func (c *Crib) weigh(ctx context.Context, j *judgment, h history) (admission, error) {
	switch {
	case h.claim.exists():
		return c.continueClaim(ctx, j, h.claim)
	case h.approval.exists() && h.approval.value.overdue():
		return admission{outcome: tryAgain}, c.expire(ctx, h.approval)
	case h.approval.exists() && !h.approval.value.open():
		return c.reportRefusedApproval(ctx, j, h.approval)
	case j.refusal != nil:
		return c.refuseJudged(ctx, j, h)
	case h.sawMaskedSecret:
		return c.refuseJudged(ctx, j.refused(placeholderRefusal(j.entry)), h)
	case j.call.State != "":
		return c.authorizeAnswer(ctx, j, h)
	default:
		return c.authorize(ctx, j, h)
	}
}

// begin finds room for an authorized call, and then stores in one batch all that
// lets it run: the spent approval, the rate counts and the claim.
func (c *Crib) begin(ctx context.Context, p *permit, room *reservation) (admission, error) {
	waited, err := room.take(ctx, p.judgment)
	if busy, ok := errors.AsType[*Error](err); ok {
		return c.turnAway(ctx, p, p.refused(busy))
	}
	// What the call was judged on may have changed during a wait. It keeps its room for the next try.
	if err != nil || waited {
		return admission{outcome: tryAgain}, err
	}

	if p.mayDefer() {
		waiting, err := externalIndex.Count(ctx, c, openInScope(p.call.Scope()), maxWaitingExternal)
		if err != nil {
			return admission{}, err
		}
		if waiting == maxWaitingExternal {
			why := failure(TransientFailure, "%s was not run: %d calls already wait for their results.", p.entry.Name, waiting)
			return c.turnAway(ctx, p, p.refused(why))
		}
	}

	batch := p.spends
	if len(p.decision.Limits) > 0 {
		unlock := c.lockRates(p.call.Caller)
		defer unlock()
		counts, err := c.countRates(ctx, p.judgment, time.Now())
		if limited, ok := errors.AsType[*Error](err); ok {
			return c.turnAway(ctx, p, p.withDecision(Deny, "rate limit", "").refused(limited))
		}
		if err != nil {
			return admission{}, err
		}
		batch.add(counts)
	}

	// A read with an id is claimed too if it uses up an approval. Repeating it then
	// gives the stored result, where it would otherwise need a second approval.
	if p.writes() || p.mayDefer() || p.spendsSomething() && p.hasID {
		return c.claim(ctx, p, batch)
	}
	batch.Lazy = !p.spendsSomething()
	return c.commitAdmission(ctx, p.judgment, batch, admission{outcome: run, permit: p})
}

// turnAway refuses an authorized call for a reason that will pass. Outside a run
// the same call may come again, so its approval is kept.
func (c *Crib) turnAway(ctx context.Context, p *permit, refused *judgment) (admission, error) {
	if p.call.Fence == nil {
		return c.refuse(ctx, refused, Batch{})
	}
	return c.refuse(ctx, refused, p.spends)
}

// refuseJudged refuses a call, and withdraws its approval if it has one.
func (c *Crib) refuseJudged(ctx context.Context, j *judgment, h history) (admission, error) {
	if !h.approval.exists() {
		return c.refuse(ctx, j, Batch{})
	}
	if j.entry == nil {
		// The tool is gone, and only its approval still knows which fields were secret.
		masked := *j
		masked.call.Input = h.approval.value.Draft.Input
		j = &masked
	}
	return c.refuseAndWithdraw(ctx, j, h.approval)
}

// refuseAndWithdraw refuses a call that has an approval. Its audit record names that approval.
func (c *Crib) refuseAndWithdraw(ctx context.Context, j *judgment, approval stored[storedApproval]) (admission, error) {
	end := c.refusalOf(j)
	end.record.Approval = approval.value.ID
	batch := closeApproval(approval, Withdrawn)
	batch.Audit = append(batch.Audit, *end.record)
	return c.commitAdmission(ctx, j, batch, admission{outcome: refuse, ending: end})
}

// refusalOf returns the result and the audit record of a refused call.
func (c *Crib) refusalOf(j *judgment) ending {
	result := c.clean(Result{Err: j.refusal}, j.call.host)
	record := c.refusals.fit(c.auditRecord(&permit{judgment: j}, result))
	return ending{result: result, record: &record}
}

// refuse ends a call with its judgment's refusal, and stores batch with its audit record.
func (c *Crib) refuse(ctx context.Context, j *judgment, batch Batch) (admission, error) {
	a := admission{outcome: refuse, ending: c.refusalOf(j)}
	if batch.empty() {
		return a, c.queue.add(*a.record)
	}
	batch.Audit = append(batch.Audit, *a.record)
	return c.commitAdmission(ctx, j, batch, a)
}

// commitAdmission stores batch behind the call's fence, and returns onceStored. If someone
// else has changed what the batch rests on, it stores nothing and the call tries again.
func (c *core) commitAdmission(ctx context.Context, j *judgment, batch Batch, onceStored admission) (admission, error) {
	if batch.empty() {
		return onceStored, nil
	}
	if j.call.Fence != nil {
		batch.If = append(batch.If, *j.call.Fence)
	}
	err := c.store.Commit(ctx, new(batch)) // a copy, so that an empty one is never allocated
	if errors.Is(err, ErrConflict) {
		return admission{outcome: tryAgain}, nil
	}
	return onceStored, err
}
