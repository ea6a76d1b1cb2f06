package toolcrib

import (
	"context"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib/internal/keys"
)

// maxPending is the most approvals that one scope may have waiting.
const maxPending = 1000

const unknownOutcomeReason = "An identical call may already have taken effect; its outcome is unknown."

// askedKey is where a call's approval waits for it.
func (in *incoming) askedKey(fingerprint string) string {
	if in.hasID && !in.call.RetriedWithNewID {
		return keys.Asked.Key(in.call.Caller.ID, in.call.Run, "id", in.call.ID)
	}
	return keys.Asked.Key(in.call.Caller.ID, in.call.Run, "input", fingerprint)
}

// authorize finds what lets a valid call run: an approval, policy or a grant.
// With none of them, it asks for an approval. Its permit has not been stored yet.
func (c *Crib) authorize(ctx context.Context, j *judgment, h history) (admission, error) {
	earlier, err := c.awaitDuplicates(ctx, j, h.duplicates)
	if err != nil {
		return admission{}, err
	}
	if earlier.external.exists() {
		return c.continueExternal(ctx, j, earlier.external.value.External, earlier.external.Condition)
	}
	if earlier.undelivered.exists() {
		return c.redeliver(ctx, j, earlier.undelivered)
	}
	lost, err := c.toolLostState(ctx, j, h.approval)
	if err != nil {
		return admission{}, err
	}
	if lost {
		return c.refuseJudged(ctx, j.refused(lostStateRefusal(j.entry)), h)
	}

	p := &permit{judgment: j, sentFingerprint: h.fingerprint, shownUnknown: earlier.unknown}
	covered := h.approval.exists() && h.approval.value.covers(p)
	// An approval that followed from a grant is worth only as much as that grant is now.
	if covered && h.approval.value.Status == Approved && h.approval.value.UnderGrant == "" {
		return c.permitByApproval(ctx, p, h.approval)
	}
	if len(earlier.unknown) > 0 {
		p.judgment = j.withDecision(Ask, string(OutcomeUnknown), unknownOutcomeReason)
	}
	switch {
	case p.asksOwnUser():
		p.approver = j.call.Caller.ID
		return permitWithoutApproval(p, h.approval), nil
	case p.decision.Action == Ask:
		return c.permitByGrantOrAsk(ctx, p, h, covered)
	default: // policy allows it
		return permitWithoutApproval(p, h.approval), nil
	}
}

// toolLostState reports whether the tool may have lost, while this call waited for its
// approval, what the run's earlier calls had set up in it. The sign is a kind of fact that
// the approval lacks: the tool has since been replaced by a version that reports more.
func (c *Crib) toolLostState(ctx context.Context, j *judgment, approval stored[storedApproval]) (bool, error) {
	if !approval.exists() || j.call.Run == "" || !approval.value.lacksFactsOf(j) {
		return false, nil
	}
	calls, err := c.store.Audit(ctx, AuditQuery{Caller: j.call.Caller.ID, Run: j.call.Run, Tool: j.entry.Name, Limit: 1})
	return len(calls) > 0, err
}

// permitByGrantOrAsk lets a call that policy asks about run under a grant, or else has
// it wait for a person. covered says that the approval in h was asked for this very call.
func (c *Crib) permitByGrantOrAsk(ctx context.Context, p *permit, h history, covered bool) (admission, error) {
	grant, granted, err := c.findGrant(ctx, h.grants, p.judgment)
	if err != nil {
		return admission{}, err
	}
	needsPerson := !granted || p.decision.EachTime || len(p.shownUnknown) > 0
	isAsked := covered && h.approval.value.Status == Pending && slices.Equal(h.approval.value.Approvers, p.decision.Approvers)
	if needsPerson && isAsked {
		return waitFor(h.approval.value.Approval), nil
	}
	if needsPerson {
		return c.requestApproval(ctx, p, h.approval)
	}

	p.approval = grant.ID
	p.approver = grant.By.ID
	p.approverName = grant.By.knownName()
	if !covered {
		return permitWithoutApproval(p, h.approval), nil
	}
	p.spends = closeApprovalUnder(grant, h.approval)
	return admission{outcome: run, permit: p}, nil
}

// permitWithoutApproval lets a call run that does not need its approval. If it has one, that is withdrawn.
func permitWithoutApproval(p *permit, approval stored[storedApproval]) admission {
	if approval.exists() {
		p.spends = closeApproval(approval, Withdrawn)
	}
	return admission{outcome: run, permit: p}
}

func waitFor(approval Approval) admission {
	return admission{outcome: wait, ending: ending{result: Result{Pending: &approval}}}
}

// covers reports whether the approver was shown this very call: the same tool,
// input and facts, and every identical call whose outcome is unknown.
func (a *storedApproval) covers(p *permit) bool {
	for _, key := range p.shownUnknown {
		if !slices.Contains(a.Unknown, key) {
			return false
		}
	}
	return a.Digest == p.entry.Digest() &&
		a.Fingerprint == p.sentFingerprint &&
		a.Facts.sameFacts(p.inspection.Facts)
}

// lacksFactsOf reports whether the tool now reports a kind of fact that it did not
// when the approval was asked for, such as the folder of a shell.
func (a *storedApproval) lacksFactsOf(j *judgment) bool {
	for name, values := range j.inspection.Facts {
		if _, known := a.Facts[name]; !known && len(values) > 0 && a.Facts.bindsApproval(name) {
			return true
		}
	}
	return false
}

func lostStateRefusal(entry *Entry) *Error {
	why := failure(NotFound, "%s was not run: it has changed while this call waited, and what earlier calls set up in it, "+
		"such as a folder or variables, may be gone. Check that, and then call again.", entry.Name)
	why.Verbatim = true
	return why
}

// permitByApproval lets a call run as it was approved, unless policy or the approver's
// rights have changed since.
func (c *Crib) permitByApproval(ctx context.Context, p *permit, approval stored[storedApproval]) (admission, error) {
	a := &approval.value
	approved, err := c.judgeAsApproved(ctx, p.judgment, a.Edited)
	if err != nil {
		return admission{}, err
	}
	if approved.refusal != nil {
		return c.refuseAndWithdraw(ctx, approved, approval)
	}
	holds, err := c.consentHolds(ctx, consent{by: a.DecidedBy, given: a.Decided}, approved)
	if err != nil {
		return admission{}, err
	}
	if !holds {
		again := *p
		again.judgment = p.withDecision(Ask, p.decision.Rule, p.decision.Reason)
		again.decision.Approvers = approved.decision.Approvers
		return c.requestApproval(ctx, &again, approval)
	}
	return admission{outcome: run, permit: &permit{
		judgment:        approved.withDecision(Ask, a.Rule, a.Reason),
		sentFingerprint: p.sentFingerprint,
		shownUnknown:    p.shownUnknown,
		approval:        a.ID,
		approver:        a.DecidedBy.ID,
		approverName:    a.DecidedBy.knownName(),
		edited:          a.Edited != nil,
		spends:          closeApproval(approval, Spent),
	}}, nil
}

// reportRefusedApproval tells a call that its approval was denied or has expired,
// which is audited already. A call with an id gets the same answer if it comes again.
func (c *core) reportRefusedApproval(ctx context.Context, j *judgment, approval stored[storedApproval]) (admission, error) {
	result := c.clean(Result{Err: approval.value.refusal()}, j.call.host)
	batch := closeApproval(approval, approval.value.Status)
	if j.hasID {
		batch.Put = append(batch.Put, claimRecord(&j.call, claim{Result: &result}))
	}
	return c.commitAdmission(ctx, j, batch, admission{outcome: refuse, ending: ending{result: result}})
}

// requestApproval stores a pending approval, in place of an outdated one if that exists.
func (c *Crib) requestApproval(ctx context.Context, p *permit, outdated stored[storedApproval]) (admission, error) {
	approval := c.newApproval(p)
	var batch Batch
	if outdated.exists() {
		batch = closeApproval(outdated, Withdrawn)
	} else {
		full, err := c.tooManyPending(ctx, p.call.Scope())
		if err != nil {
			return admission{}, err
		}
		if full {
			why := failure(TransientFailure, "%s was not run: it needs approval, and %d calls already wait for theirs.", p.entry.Name, maxPending)
			return c.refuse(ctx, p.refused(why), Batch{})
		}
		batch.If = []Condition{{Key: approval.Key}}
	}
	if p.hasID {
		batch.If = append(batch.If, Condition{Key: claimKey(&p.call)})
	}
	batch.add(saveApproval(nil, approval))

	announces := c.opts.OnApproval != nil
	noticeRecord := notice{Approval: approval.ID, Created: approval.Created}.nextRecord()
	if announces {
		batch.Put = append(batch.Put, noticeRecord)
	}
	a, err := c.commitAdmission(ctx, p.judgment, batch, waitFor(approval.Approval))
	if err == nil && a.outcome == wait && announces {
		c.busy.Go(func() { c.announceApproval(context.WithoutCancel(ctx), approval, noticeRecord.Key) })
	}
	return a, err
}

func (c *Crib) newApproval(p *permit) *storedApproval {
	now := time.Now().UTC()
	a := &storedApproval{
		Approval: Approval{
			ID:        keys.NewID("apr_"),
			Status:    Pending,
			Tool:      p.entry.Name,
			Input:     p.call.Input,
			Digest:    p.entry.Digest(),
			Effect:    p.inspection.Effect,
			Facts:     p.inspection.Facts,
			Partial:   p.inspection.Partial,
			Untrusted: p.call.Untrusted,
			Caller:    p.call.Caller,
			Run:       p.call.Run,
			Door:      p.call.Door,
			Reason:    p.decision.Reason,
			Rule:      p.decision.Rule,
			Approvers: p.decision.Approvers,
			Created:   now,
			Expires:   now.Add(c.opts.ApprovalTTL),
		},
		Key:         p.askedKey(p.sentFingerprint),
		Fingerprint: p.sentFingerprint,
		Unknown:     p.shownUnknown,
		Draft:       c.draftRecord(p),
		EachTime:    p.decision.EachTime,
		Declared:    p.entry.declaration(),
	}
	if p.hasID {
		a.Call = p.call.ID
	}
	if !p.call.Expires.IsZero() && p.call.Expires.Before(a.Expires) {
		a.Expires = p.call.Expires.UTC()
	}
	return a
}

func (c *core) tooManyPending(ctx context.Context, scope Scope) (bool, error) {
	count, err := approvalIndex.Count(ctx, c, openInScope(scope), maxPending)
	if err != nil || count < maxPending {
		return false, err
	}
	// Some of them may only be waiting for someone to notice that they have expired.
	if err := c.expireOverdue(ctx); err != nil {
		return false, err
	}
	count, err = approvalIndex.Count(ctx, c, openInScope(scope), maxPending)
	return count >= maxPending, err
}
