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
	// ErrDecided reports a verdict on an approval that is no longer pending.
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
}

// Approve returns the verdict that lets a call run.
func Approve(by string) Verdict { return Verdict{By: Caller{ID: by}, Approved: true} }

// Reject returns the verdict that denies a call.
func Reject(by, reason string) Verdict { return Verdict{By: Caller{ID: by}, Reason: reason} }

// WithInput approves this input instead. It is validated and judged by policy
// again, and the model is told of the edit.
func (v Verdict) WithInput(input json.RawMessage) Verdict { v.Input = input; return v }

// ForRun also allows the tool for the rest of the call's run.
func (v Verdict) ForRun() Verdict { v.Grant = GrantRun; return v }

// Always also allows the tool for the call's caller, until that is revoked.
func (v Verdict) Always() Verdict { v.Grant = GrantAlways; return v }

// Decide stores a verdict on a pending approval. It runs nothing: the call runs
// when it is dispatched again, as its own caller. Authenticating verdict.By is
// up to the program.
func (c *Crib) Decide(ctx context.Context, id string, verdict Verdict) error {
	switch {
	case verdict.By.ID == "":
		return errors.New("a verdict must say who gives it")
	case !verdict.Approved && (verdict.Input != nil || verdict.Grant != ""):
		return errors.New("a denial cannot edit the input or grant the tool")
	}
	err := c.decide(ctx, id, verdict)
	for errors.Is(err, ErrConflict) {
		err = c.decide(ctx, id, verdict)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.decided)
	c.decided = make(chan struct{})
	return err
}

func (c *Crib) decide(ctx context.Context, id string, v Verdict) error {
	found, err := c.findAsk(ctx, id)
	if err != nil {
		return err
	}
	a := &found.value
	if a.Status != Pending {
		return fmt.Errorf("%w: %s is %s", ErrDecided, id, a.Status)
	}
	// Callers may always call off their own calls.
	if err := mayApprove(v.By, a.Caller, a.Approvers); err != nil && (v.Approved || v.By.ID != a.Caller.ID) {
		return err
	}
	a.Decided, a.DecidedBy, a.Note = time.Now().UTC(), v.By, v.Reason
	var batch Batch
	if !v.Approved {
		c.end(found, Denied, &batch)
		return c.store.Commit(ctx, &batch)
	}
	if v.Input != nil {
		if a.Edited, err = c.judgeEdit(ctx, a, v); err != nil {
			return err
		}
	}
	if err := addGrant(&batch, a, v.Grant); err != nil {
		return err
	}
	a.Status = Approved
	batch.If = append(batch.If, found.Condition)
	a.save(&batch, false)
	return c.store.Commit(ctx, &batch)
}

// judgeEdit returns the repaired form of an edited input, or nil if it changes nothing.
func (c *Crib) judgeEdit(ctx context.Context, a *ask, v Verdict) (json.RawMessage, error) {
	call := Call{Tool: a.Tool, Run: a.Run, Door: a.Door, Untrusted: a.Untrusted}
	if entry := c.Tool(a.Tool); entry != nil {
		call.FromCode = entry.AllowedCallers == FromCode
	}
	d := c.newDispatch(WithCaller(ctx, a.Caller), call)
	if refusal := d.judge(v.Input); refusal != nil {
		return nil, fmt.Errorf("the edited input is refused: %w", refusal)
	}
	if d.fingerprintOf() == a.Fingerprint {
		return nil, nil
	}
	return d.call.Input, mayApprove(v.By, a.Caller, d.decision.Approvers)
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
