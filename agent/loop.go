package agent

// The loop, and where to read on:
//
//	open the run for a job (job.go), and receive a message (receive.go) or resume
//	  -> ask the model (turn.go), which sends a request (exchange.go) and keeps the reply (reply.go)
//	  -> run the reply's calls (calls.go)
//	  -> ask the model again, until it answers or the run must pause
//
// Each step returns the run's next state (head.go), which is saved with all that
// the step has added (openrun.go) before the next one starts. Between two steps, the
// loop reads the run's inbox (inbox.go).

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/workers"
)

const (
	defaultMaxTurns = 100
	maxPauses       = 20 // pause_turn replies in a row
	maxReason       = 2000
)

var errTimeLimit = errors.New("the limit on time is reached")

// A loop advances one run for one job.
type loop struct {
	base  *Agent // whose method was called
	agent *Agent // base, with the tools that the run's client has declared
	run   *openRun
	job   job

	sender  *sender
	updater *toolUpdater
	workers workers.Pool // dispatches the calls of one turn after another

	inboxIsFresh bool // no step was taken since it was read
	stepFailed   bool
}

// do calls work under all that can stop the run, and then lets go of the run.
func (l *loop) do(ctx context.Context, work func(context.Context) error) (*Run, error) {
	run := l.run
	defer run.release()
	defer l.workers.Close()
	if run.inbox.cancel != nil && !run.lease.isTaken() {
		if err := l.cancel(ctx); err != nil {
			return run.current(), err
		}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	run.lease.onLost.Store(new(func() { cancel(ErrBusy) }))
	cancellation := subscribe(run.store, run.cancelKey(), func() { cancel(errCancelled) })
	defer cancellation.close()
	cancellation.await(run.cancelKey())
	if limit := l.agent.opts.MaxDuration; limit > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, limit, errTimeLimit)
		defer stop()
	}
	err := l.conclude(ctx, work(ctx))
	return run.current(), err
}

// takeSteps advances an active run until it stops.
func (l *loop) takeSteps(ctx context.Context) error {
	for l.run.head.Status == Active && l.run.lease.isHeld() {
		if err := l.step(toolcrib.WithCaller(ctx, l.run.head.Who)); err != nil {
			l.stepFailed = true
			return err
		}
	}
	return nil
}

// conclude stores why an error has stopped the run, and returns the error as the user should see it.
func (l *loop) conclude(ctx context.Context, err error) error {
	run := l.run
	if err == nil {
		return nil
	}
	cause := context.Cause(ctx)
	if errors.Is(err, toolcrib.ErrFenced) || errors.Is(cause, ErrBusy) {
		return run.busy()
	}
	if !l.stepFailed || run.saveFailed || !run.lease.isHeld() {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if readErr := run.readInbox(ctx); readErr == nil && run.inbox.cancel != nil {
		return l.cancel(ctx)
	}
	if limit, ok := errors.AsType[*limitError](err); ok {
		return l.enterAndSave(ctx, run.head.limited("%s", limit.reason))
	}
	if errors.Is(cause, errTimeLimit) {
		return l.enterAndSave(ctx, run.head.limited("the limit of %v is reached", l.agent.opts.MaxDuration))
	}

	next := state{status: Failed, reason: cut.Short(l.agent.crib.Mask(err.Error()), maxReason), next: run.head.Next}
	if cause != nil || errors.Is(err, toolcrib.ErrClosed) {
		next = state{status: Cancelled, reason: "it was interrupted", next: run.head.Next}
		// Another driver, a workflow or the run above goes on with it.
		if run.head.Driven || l.job.oneStep || run.head.Parent != "" {
			next = run.head.state()
			l.job.leaves = true
		}
	}
	return errors.Join(err, l.enterAndSave(ctx, next))
}

// resume makes a run that has work left active again.
func (l *loop) resume(ctx context.Context) error {
	run := l.run
	head := &l.run.head
	if head.Next == stepNone {
		return nil
	}
	// The limits start anew, unless the run only goes on with what it was doing by itself.
	goesOnByItself := l.job.oneStep || l.job.unasked || l.job.parent != nil
	if head.Status == Limited || !goesOnByItself {
		head.Task.spent = spent{}
	}
	if l.job.unasked && run.lease.lapsedFor() > 0 {
		head.Takeovers = head.Takeovers.next()
		l.agent.crib.Logger().Warn("taking over a run whose process stopped",
			"run", head.ID, "caller", head.Caller, "takeovers", head.Takeovers.Count)
	}
	if head.Takeovers.Count > maxTakeovers {
		head.Takeovers = takeovers{}
		reason := fmt.Sprintf("its process stopped %d times in the same step", maxTakeovers+1)
		return l.enterAndSave(ctx, state{status: Failed, reason: reason, next: head.Next})
	}
	if head.Status == Waiting {
		run.unsaved.Delete = append(run.unsaved.Delete, run.key(keys.Wake)) // the next step looks at every wait
	}
	head.Driven = head.Driven || l.job.driven
	head.chooseModel(&l.agent.opts)
	isInPlace := l.job.oneStep && head.Status == Active
	if isInPlace {
		return run.acquire(ctx)
	}
	return l.enterAndSave(ctx, state{status: Active, next: head.Next})
}

// step asks the model once, or runs one turn's calls, and stores what came of it.
// What is in the inbox goes first.
func (l *loop) step(ctx context.Context) error {
	run := l.run
	if err := ctx.Err(); err != nil {
		return err
	}
	if !l.inboxIsFresh {
		if err := run.readInbox(ctx); err != nil {
			return err
		}
	}
	if run.inbox.cancel != nil {
		return l.cancel(ctx)
	}
	if letter := run.due(); letter != nil {
		return l.takeQueued(ctx, letter)
	}
	l.inboxIsFresh = false
	next, err := l.nextState(ctx)
	run.head.Takeovers = takeovers{}
	l.job.leaves = l.job.oneStep && err == nil
	// A step that has failed is saved too: it may have results to keep, and a cost.
	saveErr := l.enterAndSave(ctx, next)
	return errors.Join(err, saveErr)
}

// nextState does the work of a step. The state that it returns is valid beside an error too.
func (l *loop) nextState(ctx context.Context) (state, error) {
	head := &l.run.head
	opts := &l.agent.opts
	maxTurns := cmp.Or(opts.MaxTurns, defaultMaxTurns)
	switch {
	case head.Next == stepTools:
		next, err := l.agent.runCalls(ctx, l.run, &l.workers)
		next, hookErr := l.afterCalls(ctx, next)
		return next, errors.Join(err, hookErr)
	case head.Task.Turns >= maxTurns:
		return head.limited("the limit of %d turns is reached", maxTurns), nil
	case head.Task.Pauses >= maxPauses:
		return head.limited("the model has paused its turn %d times in a row", maxPauses), nil
	default:
		return l.askModel(ctx)
	}
}

// enterAndSave saves the run in a state. If the run stops or the job leaves it there,
// the same commit lets go of the lease.
func (l *loop) enterAndSave(ctx context.Context, next state) error {
	run := l.run
	head := &l.run.head
	head.enter(next)
	if run.hasUnreportedUsage() {
		run.notify("A request was paid for, and its reply was not used.")
	}
	stops := next.status != Active
	release := stops || l.job.leaves
	run.saveToo(dropMark(l.job.mark))
	l.job.mark = toolcrib.Record{}
	hasMore := !stops || run.due() != nil
	if release && hasMore && run.isDriven() {
		run.unsaved.Put = append(run.unsaved.Put, readyMark(head.Agent, run.scope()))
	}
	if stops {
		run.noteEnd()
	}
	return run.commit(ctx, saving{release: release, lazy: !release && !l.job.promises})
}
