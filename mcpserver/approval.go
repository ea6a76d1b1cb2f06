package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/term"
)

const (
	// approvalState starts a requestState that is an approval's id. Dispatch's own never have a colon.
	approvalState = "approval:"
	approvalKey   = "approval"
	// maxShown is the largest input that is put to the client's user, who must see all of it.
	maxShown = 64 << 10
)

// call dispatches the call, and sees to its approval if it needs one.
func (x *exchange) call(ctx context.Context) (toolcrib.Result, error) {
	answered, action, err := x.takeApprovalAnswer(ctx)
	if err != nil {
		return toolcrib.Result{}, err
	}
	var deadline time.Time
	for {
		result, err := x.dispatch(ctx)
		a := result.Pending
		if err != nil || a == nil {
			return result, err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(x.opts().Hold)
		}
		// An answer counts only for the approval that this very call waits for.
		switch asks := x.mayAsk(a); {
		case asks && a.ID == answered && (action == "accept" || action == "decline"):
			answered = ""
			if err := x.decide(ctx, a, action); err != nil {
				return toolcrib.Result{}, err
			}
		case asks && x.modern && (a.ID != answered || action == ""):
			return elicitation(approvalKey, x.approvalForm(a), approvalState+a.ID), nil
		case !x.hold(ctx, a, deadline, asks && !x.modern):
			return x.stillPending(a), nil
		}
	}
}

// takeApprovalAnswer removes from the request a modern client's answer to an
// approval, which is not for the tool. The state is only a name: the store says
// what it is worth, so any replica can take it and a replay gains nothing.
func (x *exchange) takeApprovalAnswer(ctx context.Context) (id, action string, err error) {
	id, ok := strings.CutPrefix(x.peer.State, approvalState)
	if !ok {
		return "", "", nil
	}
	x.peer.State, x.peer.Answers = "", toolcrib.Wire{}
	a, err := x.crib().Approval(ctx, id[:min(len(id), 64)])
	if errors.Is(err, toolcrib.ErrNoApproval) || err == nil && (a.Caller.ID != x.identity.Caller.ID || a.Status == toolcrib.Spent) {
		err = rpcErrorf(mcpwire.CodeInvalidParams, "The request state is unknown, spent or another caller's.")
	}
	return id, x.answers.Get(approvalKey + ".action").Str, err
}

func (x *exchange) mayAsk(a *toolcrib.Approval) bool {
	return x.identity.ClientApprovals && len(a.Approvers) == 0 && len(a.Input) <= maxShown && takesForms(x.client)
}

// approvalForm has no fields: accepting it approves the call, and declining it denies it.
func (x *exchange) approvalForm(a *toolcrib.Approval) []byte {
	message := fmt.Sprintf("Allow this call of %s (%s)?\n\n%s", a.Tool, a.Effect, term.JSON(string(a.Input)))
	if a.Reason != "" {
		message += "\n\nWhy you are asked: " + term.Line(a.Reason)
	}
	return form(x.crib().Mask(message), []byte(`{"type":"object","properties":{}}`))
}

// decide stores the verdict of the client's user, unless someone else was first.
func (x *exchange) decide(ctx context.Context, a *toolcrib.Approval, action string) error {
	err := x.crib().Decide(ctx, a.ID, toolcrib.Verdict{By: x.identity.Caller, Approved: action == "accept"})
	if errors.Is(err, toolcrib.ErrDecided) {
		return nil
	}
	return err
}

// hold waits for anyone to decide an approval, and reports whether someone has.
// With ask, a legacy client's user is asked meanwhile.
func (x *exchange) hold(ctx context.Context, a *toolcrib.Approval, deadline time.Time, ask bool) bool {
	limit := time.Until(deadline)
	if ask {
		limit += maxHold - x.opts().Hold // a short hold is not meant to snatch a dialog away
	}
	if limit <= 0 {
		return false
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	waiting, stop := x.patience(ctx, limit)
	defer stop()
	if ask {
		asking.Go(func() {
			answer, _ := x.session.ask(waiting, x.line, methodElicit, x.approvalForm(a))
			if action := gjson.Get(answer.Raw, "action").Str; action != "accept" && action != "decline" {
				select { // it was dismissed, which leaves an ordinary hold
				case <-time.After(time.Until(deadline)):
					stop()
				case <-waiting.Done():
				}
			} else if err := x.decide(ctx, a, action); err != nil {
				x.crib().Logger().Error("a verdict could not be stored", "approval", a.ID, "error", err)
			}
		})
	}
	_, err := x.crib().Await(waiting, a.ID)
	return err == nil
}

func (x *exchange) stillPending(a *toolcrib.Approval) toolcrib.Result {
	how := "approve " + a.ID
	if word := x.opts().HowToApprove; word != nil {
		how = word(*a)
	}
	who := "the user"
	if len(a.Approvers) > 0 {
		who = "an approver (" + strings.Join(a.Approvers, ", ") + ")"
	}
	message := fmt.Sprintf("approval_required: %s was not run: it waits for a person's approval.", a.Tool)
	if a.Reason != "" {
		message += " Reason: " + a.Reason
	}
	message += fmt.Sprintf("\nAsk %s to %s\nDo not do that yourself. Once it is approved, repeat this call with the same input.", who, how)
	return toolcrib.Result{Err: &toolcrib.Error{Kind: toolcrib.PermissionDenied, Message: x.crib().Mask(message), Verbatim: true}}
}
