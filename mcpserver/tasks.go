package mcpserver

// A client that takes the tasks extension gets a task in place of a held request, for
// each call that needs approval or may defer its result.
//
// The task's id is its call's id, so the Crib makes every step safe to repeat. The
// task waits in the store (taskstore.go) and costs no goroutine. Each tasks/get, on any
// replica, takes the next step if what the task waited for has come (taskstep.go).

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

const (
	methodGetTask    = "tasks/get"
	methodUpdateTask = "tasks/update"
	methodCancelTask = "tasks/cancel"

	// taskPoll is how often a client is advised to ask about a task.
	taskPoll = time.Second
)

func isTaskMethod(method string) bool { return strings.HasPrefix(method, "tasks/") }

func needsTasks(what string) error { return lacksCapabilities(what, []byte(mcpwire.TasksCapability)) }

// callAsTask serves a call as a task. It returns nil if the call is not to be one.
func (x *exchange) callAsTask(ctx context.Context) (json.RawMessage, error) {
	b := x.server.current.Load()
	if !x.modern() || !x.meta.takesTasks {
		if slices.Contains(b.opts.TasksOnly, x.name) {
			return nil, needsTasks(x.name)
		}
		return nil, nil
	}
	if err := x.checkParams(); err != nil {
		return nil, err
	}
	call, waits := x.callThatMayWait(ctx, b)
	if !waits {
		return nil, nil
	}
	t, isNew, err := x.tasks().open(ctx, &task{
		Tool:    call.Tool,
		Input:   call.Input,
		Client:  x.client.Wire(),
		State:   x.state.Str,
		Answers: rawObject(x.answers),
	})
	if err != nil {
		return nil, err
	}
	t, err = x.advance(ctx, t)
	if err != nil {
		return nil, err
	}
	// What a tool asks before it has waited for anything is asked in the usual way.
	if isNew && t.Asking {
		question := toolcrib.Question{Requests: mcpwire.Wire(t.Requests), State: t.State}
		return mcpwire.CallResult(&toolcrib.Result{Question: &question}, mcpwire.Modern), x.tasks().remove(ctx, t)
	}
	view, err := x.viewTask(ctx, t)
	if err != nil {
		return nil, err
	}
	return view.encode(mcpwire.Object{}.String("resultType", "task")).Close(), nil
}

// callThatMayWait returns the request's call with its input repaired, and reports whether
// it needs approval or may defer its result. Any other call ends within its request.
func (x *exchange) callThatMayWait(ctx context.Context, b *backend) (toolcrib.Call, bool) {
	if strings.HasPrefix(x.state.Str, approvalState) {
		return toolcrib.Call{}, false
	}
	call, unwrapped := b.unwrap(ctx, toolcrib.Call{Tool: x.name, Input: x.arguments, Untrusted: true})
	if unwrapped && x.name == readToolName && b.checkIsRead(ctx, call) != nil {
		return call, false
	}
	decision, request, err := b.view.Explain(ctx, call)
	if err != nil || decision.Action == toolcrib.Deny {
		return call, false
	}
	call.Input = request.Input
	return call, decision.Action == toolcrib.Ask || request.Tool.MaxDeferral > 0
}

// namedTask returns the task that the request names.
func (x *exchange) namedTask(ctx context.Context) (*task, error) {
	if !x.meta.takesTasks {
		return nil, needsTasks(x.method)
	}
	return x.tasks().load(ctx, x.name)
}

func (x *exchange) getTask(ctx context.Context) (json.RawMessage, error) {
	t, err := x.namedTask(ctx)
	if err != nil {
		return nil, err
	}
	t, err = x.advance(ctx, t)
	if err != nil {
		return nil, err
	}
	view, err := x.viewTask(ctx, t)
	if err != nil {
		return nil, err
	}
	if t.ended() && !t.Collected {
		if _, err := x.tasks().change(ctx, t, func(t *task) { t.Collected = true }); err != nil {
			return nil, err
		}
	}
	result := view.encode(mcpwire.Complete(mcpwire.Modern)).Raw("inputRequests", view.requests).Raw("result", t.Result)
	if t.Error != nil {
		failure, err := json.Marshal(t.Error)
		if err != nil {
			return nil, err
		}
		result = result.Raw("error", failure)
	}
	return result.Close(), nil
}

func (x *exchange) updateTask(ctx context.Context) (json.RawMessage, error) {
	t, err := x.namedTask(ctx)
	if err != nil {
		return nil, err
	}
	if !x.answers.IsObject() || !areAnswers(x.answers) {
		return nil, rpcErrorf(mcpwire.CodeInvalidParams, "inputResponses must be an object of results.")
	}
	if err := x.answerDialog(ctx, t); err != nil {
		return nil, err
	}
	return x.changeAndAdvance(ctx, t, func(t *task) { t.answer(x.answers) })
}

// answerDialog decides the approval that a task waits for, if the request answers its dialog.
func (x *exchange) answerDialog(ctx context.Context, t *task) error {
	action := x.answers.Get(gjson.Escape(t.Approval) + ".action").Str
	if t.Approval == "" || !isVerdict(action) {
		return nil
	}
	approval, err := x.server.crib().Approval(ctx, t.Approval)
	if err != nil || !x.mayAsk(&approval) {
		return err
	}
	return x.decide(ctx, &approval, action)
}

func (x *exchange) cancelTask(ctx context.Context) (json.RawMessage, error) {
	t, err := x.namedTask(ctx)
	if err != nil {
		return nil, err
	}
	return x.changeAndAdvance(ctx, t, func(t *task) { t.Abandoned = true })
}

// changeAndAdvance returns the empty result of tasks/update and tasks/cancel.
func (x *exchange) changeAndAdvance(ctx context.Context, t *task, edit func(*task)) (json.RawMessage, error) {
	t, err := x.tasks().change(ctx, t, edit)
	if err != nil {
		return nil, err
	}
	if _, err := x.advance(ctx, t); err != nil {
		return nil, err
	}
	return mcpwire.Complete(mcpwire.Modern).Close(), nil
}

// A taskView is a task as one client is shown it.
type taskView struct {
	*task
	status   string
	message  string
	requests json.RawMessage // with mcpwire.TaskInputRequired
}

func (x *exchange) viewTask(ctx context.Context, t *task) (taskView, error) {
	crib := x.server.crib()
	view := taskView{task: t, status: t.Status, message: t.Message}
	switch {
	case t.ended(), t.Abandoned:
		return view, nil
	case t.Asking:
		view.requests = t.unanswered()
	case t.Approval != "":
		approval, err := crib.Approval(ctx, t.Approval)
		if err != nil || approval.Status != toolcrib.Pending {
			return view, unlessGone(err)
		}
		view.message = x.waitingMessage(&approval)
		if x.mayAsk(&approval) && t.Dismissed != approval.ID {
			view.requests = elicitation(approval.ID, x.approvalForm(&approval), "").Question.Requests.JSON
		}
	case t.External != "":
		call, err := crib.ExternalCall(ctx, t.External)
		if err != nil {
			return view, unlessGone(err)
		}
		if call.Progress != nil {
			view.message = call.Progress.Message
		}
	}
	if view.requests != nil {
		view.status = mcpwire.TaskInputRequired
	}
	return view, nil
}

// unlessGone drops the error about an approval or a call that is no longer kept.
func unlessGone(err error) error {
	if errors.Is(err, toolcrib.ErrNoApproval) || errors.Is(err, toolcrib.ErrNoCall) {
		return nil
	}
	return err
}

func (x *exchange) waitingMessage(a *toolcrib.Approval) string {
	message := a.Tool + " waits for a person's approval."
	if a.Reason != "" {
		message += " Reason: " + a.Reason
	}
	return x.server.crib().Mask(message + "\n" + x.whomToAsk(a) + "\nDo not do that yourself.")
}

// encode adds the members that every result about a task has.
func (v taskView) encode(result mcpwire.Object) mcpwire.Object {
	return result.
		String("taskId", v.ID).
		String("status", v.status).
		Text("statusMessage", v.message).
		String("createdAt", v.Created.Format(time.RFC3339Nano)).
		String("lastUpdatedAt", v.Updated.Format(time.RFC3339Nano)).
		Literal("ttlMs", strconv.FormatInt(v.Expires.Sub(v.Created).Milliseconds(), 10)).
		Literal("pollIntervalMs", strconv.FormatInt(taskPoll.Milliseconds(), 10))
}
