package agent

// A sub-agent's work is a run of its own, whose id follows from that of the call. So the
// call can start over after a wait or a crash, and finds the run as it was left.

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/drain"
	"github.com/toolcrib/toolcrib/internal/keys"
)

const (
	// subagentTimeout is long, since the agent's own limits and its tools' deadlines apply.
	subagentTimeout = 24 * time.Hour
	maxAgentDepth   = 32
)

var errOtherStore = errors.New("the agent's Crib does not share the store of the run that calls it; give both the same Options.Store")

// AsTool returns a tool that gives the agent a task, and returns its answer. Each call
// starts a run of the same caller. The agent's Crib must have the same Store as the one
// that gets the tool.
//
// What the agent waits for, the calling run waits for, at any depth. The calling run's
// budgets bind the agent, and cancelling it cancels the agent. It gets the agent's
// usage, and its events as [EventNested]. Untrusted content counts in both directions.
func (a *Agent) AsTool(name, description string) toolcrib.Tool {
	return toolcrib.Func(name, description, a.delegate).Idempotent().WithTimeout(subagentTimeout)
}

type delegatedTask struct {
	Task string `json:"task" desc:"What to do, with all that it takes to know. The agent sees nothing of this conversation." min:"1"`
}

// A parentLink ties a sub-agent's run to the run above it.
type parentLink struct {
	run      string    // "" if the call does not come from a turn of the loop
	accounts []account // the budgets that bind the run above
}

type depthKey struct{}

// childRunID returns the id of the run that a call of the loop starts.
func childRunID(callID string) string {
	return "sub_" + strings.TrimPrefix(callID, "call_")
}

// delegate is the handler of [Agent.AsTool].
func (a *Agent) delegate(ctx context.Context, in delegatedTask) (toolcrib.Result, error) {
	depth, _ := ctx.Value(depthKey{}).(int)
	if depth >= maxAgentDepth {
		return toolcrib.Result{}, toolcrib.Errorf(toolcrib.PermissionDenied, "Agents are already nested %d deep.", depth)
	}
	ctx = context.WithValue(ctx, depthKey{}, depth+1)
	call := toolcrib.CallFrom(ctx)
	message := &Message{ID: "task", Text: in.Task, Untrusted: call.Untrusted}
	j := job{letter: newLetter(ctx, message, false), parent: &parentLink{}}
	d, _ := ctx.Value(dispatchKey{}).(*turnDispatch)
	if d != nil {
		j.parent.accounts = d.accounts
	}
	if d == nil || !d.has(call.ID) {
		return a.delegateAlone(ctx, call, j)
	}
	j.runID = childRunID(call.ID)
	j.parent.run = call.Run
	return a.delegateInTurn(ctx, d, call, j)
}

// delegateAlone serves a call from another door, or from a handler. Such a call may come
// again under another id, so its input finds the run that has not finished.
func (a *Agent) delegateAlone(ctx context.Context, call *toolcrib.Call, j job) (toolcrib.Result, error) {
	memo := call.Memo(fmt.Sprintf("agent %s %x", call.Tool, sha256.Sum256(call.Input)))
	id, err := memo.Load()
	if err == nil && len(id) == 0 {
		id = []byte(keys.NewID("run_"))
		err = memo.Save(id)
	}
	if err != nil {
		return toolcrib.Result{}, err
	}
	j.runID = string(id)
	run, err := a.advanceChild(ctx, j)
	if err != nil {
		return toolcrib.Result{}, err
	}
	result, err := a.resultOf(ctx, run)
	if err == nil && result.Done() {
		err = memo.Save(nil)
	}
	return result, err
}

// delegateInTurn serves a call of the loop, whose turn hears of all that happens.
func (a *Agent) delegateInTurn(ctx context.Context, d *turnDispatch, call *toolcrib.Call, j job) (toolcrib.Result, error) {
	// The Crib lets a write finish when its caller stops. This one can stop at any step.
	running, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stop := func() { cancel(drain.CauseOf(d.ctx)) }
	defer context.AfterFunc(d.ctx, stop)()
	if d.ctx.Err() != nil {
		stop()
	}

	run, err := a.advanceRelaying(running, d, call.ID, j)
	if err == nil && run.Status == Limited {
		err = a.checkInheritedBudgets(ctx, run.ID)
	}
	var result toolcrib.Result
	switch {
	case err == nil:
		result, err = a.resultOf(ctx, run)
		if err == nil && !result.Done() {
			d.childWaits(call.ID, run)
		}
	case ctx.Err() != nil: // the tool's own deadline has passed
		_, cancelErr := cancelRun(context.WithoutCancel(ctx), a.crib, j.runID, "its time was up")
		return toolcrib.Result{}, errors.Join(ctx.Err(), cancelErr)
	case run == nil && running.Err() == nil, refusedAsInvalid(err):
		return toolcrib.Result{}, err // trying again would not help
	}
	if err != nil {
		// The call must not end, or the agent's work would be lost. So it is paused, and
		// the run above stops with the error.
		d.childStopped(call.ID, err)
		return toolcrib.Result{Deferred: &toolcrib.ExternalCall{ID: call.ID}}, nil
	}
	return result, nil
}

// advanceChild advances a sub-agent's run. A request that the API will never take is no error here, but
// the end of the run: the model that has called must hear that its earlier calls have taken effect.
func (a *Agent) advanceChild(ctx context.Context, j job) (*Run, error) {
	run, err := a.advanceWhenFree(ctx, j)
	if refusedAsInvalid(err) && run != nil && run.Status == Failed {
		a.crib.Logger().Error("a run failed", "run", run.ID, "caller", run.Caller, "error", err)
		return run, nil
	}
	return run, err
}

// checkInheritedBudgets returns a [*limitError] if a budget of the runs above a sub-agent's is spent.
func (a *Agent) checkInheritedBudgets(ctx context.Context, id string) error {
	run, err := loadExisting(ctx, a.crib.Store(), id)
	if err != nil {
		return err
	}
	withoutOwnLimits := &sender{agent: &Agent{opts: Options{Prices: a.opts.Prices}}, run: run}
	return withoutOwnLimits.checkSpending(ctx, run.head.Model)
}

// advanceRelaying advances a sub-agent's run, and passes its events to the turn above as they are stored.
func (a *Agent) advanceRelaying(ctx context.Context, d *turnDispatch, callID string, j job) (*Run, error) {
	store := a.crib.Store()
	caller := toolcrib.CallerFrom(ctx).ID
	above, err := store.Get(ctx, keys.Run.Key(caller, j.parent.run))
	if err != nil {
		return nil, err
	}
	if len(above) == 0 {
		return nil, errOtherStore
	}

	events := follow(store, keys.Event.Key(caller, j.runID), d.relayed[callID])
	defer events.close()
	relay := func(e Event) { d.relay(callID, e) }
	finished := make(chan struct{})
	var relaying sync.WaitGroup
	relaying.Go(func() { events.visitUntil(ctx, finished, relay) })
	stopRelaying := sync.OnceFunc(func() {
		close(finished)
		relaying.Wait()
	})
	defer stopRelaying() // also if a hook panics

	run, err := a.advanceChild(ctx, j)
	stopRelaying()
	return run, errors.Join(err, events.readAll(context.WithoutCancel(ctx), relay))
}

// resultOf returns what a sub-agent's run that has stopped means for its call.
func (a *Agent) resultOf(ctx context.Context, run *Run) (toolcrib.Result, error) {
	result := toolcrib.Result{Untrusted: run.untrusted}
	switch {
	case run.Status == Done:
		result.Content = []toolcrib.Block{toolcrib.Text(run.Text)}
		return result, nil
	case run.Status == Waiting && len(run.Pending) > 0:
		result.Pending = &run.Pending[0]
		return result, nil
	case run.Status == Waiting:
		result.Deferred = &run.Deferred[0]
		return result, nil
	}
	result.Err = &toolcrib.Error{
		Kind:    toolcrib.OutcomeUnknown,
		Message: fmt.Sprintf("The agent stopped before it had finished: %s. The calls that it made have taken effect.", run.Reason),
	}
	if run.Text != "" {
		result.Content = []toolcrib.Block{toolcrib.Text("Its last words: " + run.Text)}
	}
	if run.waits() == 0 {
		return result, nil
	}
	_, err := cancelRun(ctx, a.crib, run.ID, run.Reason)
	return result, err
}

// loadRoot is like loadExisting, and returns the topmost run if the run is a sub-agent's.
func loadRoot(ctx context.Context, store toolcrib.Store, id string) (*openRun, error) {
	for {
		run, err := loadExisting(ctx, store, id)
		if err != nil || run.head.Parent == "" {
			return run, err
		}
		id = run.head.Parent
	}
}

// stopChild cancels the sub-agent of call i unless it has finished, and emits those of its
// events that no handler has relayed. It reports whether the call has a sub-agent.
func (t *toolTurn) stopChild(ctx context.Context, i int) (found bool, err error) {
	run := t.run
	call := t.callID(i)
	child, err := cancelRun(ctx, t.agent.crib, childRunID(call), "the call that started it has ended")
	if errors.Is(err, ErrNoRun) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	cursor := eventCursor{store: run.store, prefix: keys.Event.Key(child.Caller, child.ID), after: run.head.Relayed[call]}
	return true, cursor.readAll(ctx, func(e Event) { t.emitNested(i, e) })
}

// emitNested emits an event of call i's sub-agent, unless it has been.
func (t *toolTurn) emitNested(i int, e Event) {
	head := &t.run.head
	call := t.eventCall(i)
	call.Input = nil
	if e.Seq <= head.Relayed[call.ID] {
		return
	}
	t.run.emit(Event{Type: EventNested, Call: call, Nested: &e, Usage: e.Usage, Cost: e.Cost})
}
