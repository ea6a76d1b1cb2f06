package toolcrib

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

var (
	// ErrDecided reports a verdict that comes too late.
	ErrDecided = errors.New("the approval is not pending")
	// ErrNotApprover reports a verdict by someone whom policy does not let give it.
	ErrNotApprover = errors.New("not an approver of this call")
)

// A Verdict is a person's answer to an [Approval]. [Approve] and [Reject] make one.
type Verdict struct {
	By       Caller
	Approved bool
	Reason   string          // the model reads that of a denial
	Input    json.RawMessage // if set, it is run in place of the model's
	Grant    GrantSpan

	underGrant string // the id of the grant from which the verdict follows
}

// Approve returns the verdict that lets a call run.
func Approve(by string) Verdict { return Verdict{By: Caller{ID: by}, Approved: true} }

// Reject returns the verdict that denies a call.
func Reject(by, reason string) Verdict { return Verdict{By: Caller{ID: by}, Reason: reason} }

// WithInput approves this input instead. It is validated and judged by policy
// again, and the model is told of the edit.
func (v Verdict) WithInput(input json.RawMessage) Verdict {
	v.Input = input
	return v
}

// ForRun also allows the tool for the rest of the call's run.
func (v Verdict) ForRun() Verdict {
	v.Grant = GrantRun
	return v
}

// Always also allows the tool for the call's caller, until that is revoked.
func (v Verdict) Always() Verdict {
	v.Grant = GrantAlways
	return v
}

// Decide stores a verdict on a pending approval. It runs nothing: the call runs
// when it is dispatched again, as its own caller. Authenticating verdict.By is
// up to the program.
//
// A verdict with a grant also approves the other pending calls that the grant covers.
// Until they start, each of those can still be given a verdict of its own.
// A denial also takes back an approval whose call has not started, together with
// any grant that came with it.
func (c *Crib) Decide(ctx context.Context, id string, verdict Verdict) error {
	switch {
	case verdict.By.ID == "":
		return errors.New("a verdict must say who gives it")
	case !verdict.Approved && (verdict.Input != nil || verdict.Grant != ""):
		return errors.New("a denial cannot edit the input or grant the tool")
	}
	defer c.wakeAwaiters()
	for {
		approval, err := c.findApproval(ctx, id)
		if err != nil {
			return err
		}
		var batch Batch
		if verdict.Approved {
			batch, err = c.approve(ctx, approval, verdict)
		} else {
			batch, err = c.deny(ctx, approval, verdict)
		}
		if err != nil {
			return err
		}
		err = c.store.Commit(ctx, &batch)
		if err == nil && verdict.Grant != "" {
			c.approveCovered(context.WithoutCancel(ctx), id, verdict.Grant)
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

func (c *core) wakeAwaiters() {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.decided)
	c.decided = make(chan struct{})
}

// decidedAs returns the approval with the verdict in it.
func (a storedApproval) decidedAs(status ApprovalStatus, v Verdict) *storedApproval {
	a.Status = status
	a.Decided = time.Now().UTC()
	a.DecidedBy = v.By
	a.Note = v.Reason
	a.UnderGrant = v.underGrant
	return &a
}

func (a *storedApproval) errDecided() error {
	return fmt.Errorf("%w: %s is %s", ErrDecided, a.ID, a.Status)
}

func (c *core) deny(ctx context.Context, approval stored[storedApproval], v Verdict) (Batch, error) {
	a := &approval.value
	if !a.open() {
		return Batch{}, a.errDecided()
	}
	// Callers may always call off their own calls.
	if v.By.ID != a.Caller.ID {
		if err := mayApprove(v.By, a.Caller, a.Approvers); err != nil {
			return Batch{}, err
		}
	}
	denied := a.decidedAs(Denied, v)
	batch := Batch{Audit: []AuditRecord{verdictRecord(&denied.Approval)}}
	batch.add(c.endWithoutRunning(approval, denied))
	if a.Grant == "" {
		return batch, nil
	}
	removal, err := c.removeGrant(ctx, a.Grant, v.By)
	batch.add(removal)
	return batch, err
}

func (c *Crib) approve(ctx context.Context, approval stored[storedApproval], v Verdict) (Batch, error) {
	a := &approval.value
	// Whoever goes through a list of approvals may come to one that their own grant has approved.
	replacesGrant := a.Status == Approved && a.UnderGrant != "" && v.underGrant == ""
	if a.Status != Pending && !replacesGrant {
		return Batch{}, a.errDecided()
	}
	if err := c.checkConsent(ctx, consent{by: v.By, given: time.Now()}, a.Caller, a.Approvers); err != nil {
		return Batch{}, err
	}
	approved := a.decidedAs(Approved, v)
	if v.Input != nil {
		judge, err := c.knowing(a)
		if err != nil {
			return Batch{}, err
		}
		edit, err := judge.judgeEdit(ctx, a, v)
		if err != nil {
			return Batch{}, err
		}
		if edit.fingerprint() != a.Fingerprint {
			approved.Edited = edit.call.Input
		}
	}
	batch := Batch{If: []Condition{approval.Condition}, Audit: []AuditRecord{verdictRecord(&approved.Approval)}}
	if v.Grant != "" {
		grant, err := newGrant(&approved.Approval, v.Grant)
		if err != nil {
			return Batch{}, err
		}
		approved.Grant = grant.ID
		batch.add(saveGrant(grant))
	}
	batch.add(saveApproval(a, approved))
	return batch, nil
}

// judgeEdit judges the input that an approver wrote as if the caller had sent it.
func (c *Crib) judgeEdit(ctx context.Context, a *storedApproval, v Verdict) (*judgment, error) {
	call := Call{Tool: a.Tool, Run: a.Run, Door: a.Door, Untrusted: a.Untrusted}
	if entry := c.Tool(a.Tool); entry != nil {
		call.FromCode = entry.AllowedCallers == FromCode
	}
	ctx = WithCaller(ctx, a.Caller)
	j, err := c.judge(ctx, c.receive(ctx, call), v.Input)
	if err != nil {
		return nil, err
	}
	if j.refusal != nil {
		return nil, fmt.Errorf("the edited input is refused: %w", j.refusal)
	}
	return j, mayApprove(v.By, a.Caller, j.decision.Approvers)
}

func mayApprove(by, caller Caller, approvers []string) error {
	switch {
	case len(approvers) == 0:
		return nil
	case by.ID == caller.ID:
		return fmt.Errorf("%w: %s made it, and someone else must approve it (%s)", ErrNotApprover, by.ID, strings.Join(approvers, ", "))
	case !by.Among(approvers):
		return fmt.Errorf("%w: %s is not among %s", ErrNotApprover, by.ID, strings.Join(approvers, ", "))
	}
	return nil
}
