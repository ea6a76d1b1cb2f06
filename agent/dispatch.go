package agent

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/workers"
)

// A turnDispatch is the calls of a turn while they run.
//
// Events must be emitted from the loop's goroutine, since it may be running the body of
// a user's range loop. So the calls run on others, and hand it functions to call.
type turnDispatch struct {
	// These do not change, so any goroutine may read them.
	ctx      context.Context
	indexOf  map[string]int   // of each call in the turn, by its id
	relayed  map[string]int64 // the head's, when the calls began
	accounts []account
	reports  chan func()
	finished chan struct{}

	// These belong to the loop's goroutine.
	turn     *toolTurn
	results  map[int][]byte          // encoded, of the calls that have ended
	waits    map[int]toolcrib.Result // of the others
	children map[string]*Run         // the sub-agents that wait, by the id of their call
	paused   map[string]bool         // the calls whose sub-agents were stopped by an error
	err      error
}

type dispatchKey struct{}

// errGoexit is what t.Fatal in a test's policy comes to.
var errGoexit = errors.New("a call's goroutine has exited without returning")

// dispatch runs the calls with the given indexes, and notes in the head what those wait for that
// have not ended. It returns the encoded results of the others by index, also beside an error.
func (t *toolTurn) dispatch(
	ctx context.Context, crib toolcrib.Door, pool *workers.Pool, indexes []int,
) (map[int][]byte, error) {
	head := &t.run.head
	d := &turnDispatch{
		ctx:      ctx,
		indexOf:  map[string]int{},
		relayed:  maps.Clone(head.Relayed),
		accounts: t.agent.accountsOf(head),
		reports:  make(chan func()),
		finished: make(chan struct{}),
		turn:     t,
		results:  map[int][]byte{},
		waits:    map[int]toolcrib.Result{},
		children: map[string]*Run{},
		paused:   map[string]bool{},
	}
	calls := make([]toolcrib.Call, len(indexes))
	for n, i := range indexes {
		shown := t.eventCall(i)
		inProgress := &Call{ID: shown.ID, Tool: shown.Tool, UseID: shown.UseID}
		calls[n] = t.call(i)
		calls[n].OnProgress = func(progress toolcrib.Progress) {
			d.report(func() { t.run.emit(Event{Type: EventProgress, Call: inProgress, Progress: &progress}) })
		}
		d.indexOf[shown.ID] = i
		t.run.emit(Event{Type: EventCall, Call: shown})
	}

	failed := head.Failed
	start := time.Now()
	dispatched := make(chan error, 1)
	defer close(d.finished)
	pool.Go(func() {
		err := errGoexit
		defer func() { dispatched <- err }()
		err = crib.DispatchAll(context.WithValue(ctx, dispatchKey{}, d), calls, failed, func(n int, result toolcrib.Result) {
			took := time.Since(start)
			d.report(func() { d.end(indexes[n], withoutQuestion(result), took) })
		})
	})
	for {
		select {
		case report := <-d.reports:
			report()
		case err := <-dispatched:
			d.noteWaits(indexes)
			return d.results, errors.Join(err, d.err)
		}
	}
}

// report has the loop's goroutine call f. It drops what a handler says after the turn is over.
func (d *turnDispatch) report(f func()) {
	select {
	case d.reports <- f:
	case <-d.finished:
	}
}

func (d *turnDispatch) has(callID string) bool {
	_, found := d.indexOf[callID]
	return found
}

// relay passes on an event of the sub-agent of a call.
func (d *turnDispatch) relay(callID string, e Event) {
	d.report(func() { d.turn.emitNested(d.indexOf[callID], e) })
}

// childWaits says what the sub-agent of a call waits for, of which a result can name only one.
func (d *turnDispatch) childWaits(callID string, child *Run) {
	d.report(func() { d.children[callID] = child })
}

// childStopped says that the sub-agent of a call can go on later, and why it has stopped.
func (d *turnDispatch) childStopped(callID string, err error) {
	d.report(func() {
		d.paused[callID] = true
		d.fail(err)
	})
}

func (d *turnDispatch) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

// end takes what the Crib has answered to call i.
func (d *turnDispatch) end(i int, result toolcrib.Result, took time.Duration) {
	t := d.turn
	if result.Deferred != nil && d.paused[result.Deferred.ID] {
		return
	}
	// A call that goes on may end without its handler, with a stored result or a refusal. If it
	// has a sub-agent, that may still wait, or have events that a crash has kept from us.
	if t.run.isResumed && result.Done() {
		_, err := t.stopChild(context.WithoutCancel(d.ctx), i)
		d.fail(err)
	}
	t.run.emit(Event{Type: EventResult, Call: t.eventCall(i), Result: &result, Duration: took})
	if result.Done() {
		d.results[i] = t.accept(i, &result)
	} else {
		d.waits[i] = result
	}
}

// noteWaits replaces what the head says that the run waits for.
func (d *turnDispatch) noteWaits(indexes []int) {
	head := &d.turn.run.head
	head.clearWaits()
	for _, i := range indexes {
		result, waits := d.waits[i]
		if !waits {
			continue
		}
		id := d.turn.callID(i)
		switch child := d.children[id]; {
		case child != nil:
			head.noteChildWaits(id, child)
		case result.Pending != nil:
			head.noteWaits([]toolcrib.Approval{*result.Pending}, nil)
		default:
			head.noteWaits(nil, []toolcrib.ExternalCall{*result.Deferred})
		}
	}
}

func (h *head) noteChildWaits(callID string, child *Run) {
	h.noteWaits(child.Pending, child.Deferred)
	if h.Delegated == nil {
		h.Delegated = map[string]string{}
	}
	for _, approval := range child.Pending {
		h.Delegated[approval.ID] = callID
	}
	for _, call := range child.Deferred {
		h.Delegated[call.ID] = callID
	}
}

// withoutQuestion turns a tool's question that is not a form, and so cannot wait, into an error.
func withoutQuestion(result toolcrib.Result) toolcrib.Result {
	if result.Question == nil {
		return result
	}
	const message = "The tool needs an answer from its client, which this run cannot give."
	return toolcrib.Result{Err: &toolcrib.Error{Kind: toolcrib.Internal, Message: message}}
}
