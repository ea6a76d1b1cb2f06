package mcpserver

import (
	"context"
	"errors"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/heartbeat"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// stepPatience is how long a request waits for a task's step, which then goes on without it.
const stepPatience = 2 * time.Second

// advance takes a task's next step if one is due, and returns the task as it then is.
func (x *exchange) advance(ctx context.Context, t *task) (*task, error) {
	due, err := x.stepIsDue(ctx, t)
	if err != nil || !due {
		return t, err
	}
	if !x.server.enter() {
		return t, nil
	}
	busy, err := x.tasks().tryChange(ctx, t, markBusy)
	if err != nil {
		x.server.busy.Done()
		if errors.Is(err, toolcrib.ErrConflict) {
			return t, nil // another request takes the step
		}
		return nil, err
	}

	stepped := make(chan *task, 1)
	go func() {
		defer x.server.busy.Done()
		next, err := x.takeSteps(context.WithoutCancel(ctx), busy)
		if err != nil {
			x.server.crib().Logger().Warn("a task did not go on, and will at its next poll", "task", busy.ID, "error", err)
			next = busy
		}
		stepped <- next
	}()
	select {
	case next := <-stepped:
		return next, nil
	case <-time.After(stepPatience):
		return busy, nil
	}
}

func markBusy(t *task) { t.Busy = time.Now().Add(heartbeat.TTL) }

// stepIsDue reports whether what a task waits for has come, and nobody has acted on that.
func (x *exchange) stepIsDue(ctx context.Context, t *task) (bool, error) {
	switch {
	case t.ended(), time.Now().Before(t.Busy):
		return false, nil
	case t.Abandoned:
		return true, nil
	case t.Asking:
		return t.unanswered() == nil, nil
	case t.Approval != "":
		approval, err := x.server.crib().Approval(ctx, t.Approval)
		return approval.Status != toolcrib.Pending, unlessGone(err)
	case t.External != "":
		call, err := x.server.crib().ExternalCall(ctx, t.External)
		return call.Status != toolcrib.ExternalWaiting, unlessGone(err)
	}
	return true, nil
}

// takeSteps takes a step, and another if the task was abandoned meanwhile.
func (x *exchange) takeSteps(ctx context.Context, t *task) (*task, error) {
	next, err := x.takeStep(ctx, t)
	if err == nil && next.Abandoned && !next.ended() {
		return x.takeStep(ctx, next)
	}
	return next, err
}

// takeStep dispatches a task's call, or withdraws it, and stores what came of that.
func (x *exchange) takeStep(ctx context.Context, t *task) (*task, error) {
	tasks := x.tasks()
	beats := heartbeat.Start(func() {
		_, _ = tasks.change(ctx, t, markBusy) // at worst another step is taken, which waits for this one
	})
	call := toolcrib.Call{
		ID:        t.ID,
		Tool:      t.Tool,
		Input:     t.Input,
		Untrusted: true,
		Peer:      toolcrib.Peer{Wire: t.Client, State: t.State, Answers: mcpwire.Wire(t.Answers)},
	}
	stepping, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	result, err := x.onCurrent(cancel, func(b *backend) (toolcrib.Result, error) {
		if t.Abandoned {
			why := toolcrib.Error{Kind: toolcrib.TransientFailure, Message: t.Tool + " was not run: its client cancelled it."}
			return b.view.Withdraw(stepping, call, why)
		}
		return b.view.Dispatch(stepping, call)
	})
	beats.Stop()

	next, saveErr := tasks.change(ctx, t, func(next *task) {
		next.Busy = time.Time{}
		if err == nil && !next.ended() {
			x.noteResult(next, &result, t.Abandoned)
		}
	})
	return next, errors.Join(err, saveErr)
}

// noteResult changes a task by what its call came back with.
func (x *exchange) noteResult(t *task, result *toolcrib.Result, withdrawn bool) {
	t.Approval = ""
	t.External = ""
	t.Asking = false
	t.Requests = nil
	t.State = ""
	t.Answers = nil
	deadline := time.Now()
	switch {
	case result.Pending != nil:
		t.Approval = result.Pending.ID
		deadline = result.Pending.Expires
	case result.Deferred != nil:
		t.External = result.Deferred.ID
		deadline = result.Deferred.Expires
	case result.Question != nil:
		x.noteQuestion(t, result.Question)
	case withdrawn && result.Err != nil:
		t.Status = mcpwire.TaskCancelled
		t.Message = result.Err.Message
	default:
		x.noteEnd(t, result)
	}
	if kept := deadline.Add(taskTTL); kept.After(t.Expires) {
		t.Expires = kept.UTC()
	}
	if t.ended() {
		t.Input = nil
		t.Client = toolcrib.Wire{}
	}
}

func (x *exchange) noteQuestion(t *task, question *toolcrib.Question) {
	requests := question.Requests.In(mcpwire.Protocol)
	client := mcpwire.ClientOf(&toolcrib.Peer{Wire: t.Client})
	if missing := missingCapabilities(client, gjson.ParseBytes(requests)); missing != nil {
		t.fail(lacksCapabilities(t.Tool, missing))
		return
	}
	t.Asking = true
	t.Requests = requests
	t.State = question.State
}

// noteEnd completes a task, even with an error that the model should read. It fails the task
// if the client must act on the error, or if the tool broke and has nothing to say.
func (x *exchange) noteEnd(t *task, result *toolcrib.Result) {
	if e := result.Err; e != nil {
		if failure := x.protocolError(e); failure != nil {
			t.fail(failure)
			return
		}
		if e.Kind == toolcrib.Internal && !e.Verbatim {
			t.fail(rpcErrorf(mcpwire.CodeInternal, "%s", e.Message))
			return
		}
	}
	t.Status = mcpwire.TaskCompleted
	t.Result = mcpwire.CallResult(result, mcpwire.Modern)
}

func (t *task) fail(failure *mcpwire.RPCError) {
	t.Status = mcpwire.TaskFailed
	t.Message = failure.Message
	t.Error = failure
}
