package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	ct "github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// drive runs the driver of the rig's present agent until the test ends, or stop is called.
func (r *rig) drive() (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	driver := r.Agent
	var driving sync.WaitGroup
	driving.Go(func() {
		if err := driver.Drive(ctx); err != nil {
			r.Error(err)
		}
	})
	stop = func() {
		cancel()
		driving.Wait()
	}
	r.Cleanup(stop)
	return stop
}

func (r *rig) start(message *agent.Message) *agent.Receipt {
	r.Helper()
	receipt, err := r.Start(r.Context(), "run", message)
	r.must(err)
	return receipt
}

// otherProcess hides from the loop that it has the same store, so a watcher must poll.
type otherProcess struct{ toolcrib.Store }

// elsewhere returns a Crib without tools, as another process would have.
func (r *rig) elsewhere() *toolcrib.Crib {
	crib, err := toolcrib.New(r.Context(), &toolcrib.Options{Store: &otherProcess{r.crib.Store()}})
	r.must(err)
	r.Cleanup(func() { _ = crib.Close() })
	return crib
}

func (r *rig) watchIn(crib *toolcrib.Crib, opts *agent.WatchOptions) (events []agent.Event) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	for e, err := range agent.Watch(ctx, crib, "run", opts) {
		r.must(err)
		events = append(events, e)
	}
	return events
}

// settle waits until the run needs somebody to act, and checks its status.
func (r *rig) settle(status agent.Status) *agent.Run {
	r.Helper()
	r.watchIn(r.crib, nil)
	return r.expect(status)(agent.Load(r.Context(), r.crib, "run"))
}

func (r *rig) stored() []agent.Event {
	r.Helper()
	return r.watchIn(r.crib, &agent.WatchOptions{Until: agent.UntilCaughtUp})
}

func (r *rig) approve(run *agent.Run) {
	r.Helper()
	for _, approval := range run.Pending {
		r.must(r.elsewhere().Decide(r.Context(), approval.ID, toolcrib.Approve("boss")))
	}
}

// outline returns the types of events, with the deltas of one text or input as one.
func outline(events []agent.Event) string {
	var types []string
	for _, e := range events {
		types = append(types, string(e.Type))
	}
	isDelta := func(a, b string) bool { return a == b && (a == "text" || a == "input") }
	return strings.Join(slices.CompactFunc(types, isDelta), " ")
}

func encoded(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

// A gate is a tool that tells when it is called, and returns once it is opened or its context ends.
type gate struct {
	entered chan struct{}
	open    chan struct{}
}

func newGate() *gate { return &gate{entered: make(chan struct{}, 100), open: make(chan struct{})} }

func (g *gate) tool() toolcrib.Tool {
	return toolcrib.Func("gate", "Waits.", func(ctx context.Context, _ struct{}) (string, error) {
		g.entered <- struct{}{}
		select {
		case <-g.open:
			return "opened", nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	})
}

func TestAStartedRunGoesOnElsewhereAfterEachKindOfWait(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil, ct.Reply(use("pay", "a")), ct.Call("sign", `{}`), ct.Say("Paid and signed."))
	tools := []toolcrib.Source{r.tool("pay").Ask(), toolcrib.External("sign", "Gets a signature.", "")}
	r.with(nil, nil, tools...)
	r.equal(r.start(&agent.Message{Text: "Go."}).Run.Status, agent.Active)

	stop := r.with(nil, nil, tools...).drive()
	run := r.settle(agent.Waiting)
	stop()
	r.approve(run)
	r.with(nil, nil, tools...).drive()
	call := r.settle(agent.Waiting).Deferred[0]

	r.must(r.elsewhere().ReportProgress(t.Context(), call.ID, toolcrib.Progress{Done: 1, Message: "sent"}))
	for e, err := range agent.Watch(t.Context(), r.elsewhere(), "run", &agent.WatchOptions{Until: agent.UntilFinished}) {
		r.must(err)
		if e.Type == agent.EventProgress {
			r.equal(e.Call.ID+e.Progress.Message, call.ID+"sent")
			r.must(r.elsewhere().Complete(t.Context(), call.ID, toolcrib.TextResult("signed")))
		}
	}
	r.equal(r.settle(agent.Done).Text, "Paid and signed.")
	r.hasRun("pay:a")
	r.equal(outline(r.stored()), "message input turn call result end call result input turn call result end "+
		"progress call result text turn end")
}

func TestAnExpiredWaitLetsTheRunGoOn(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil, ct.Call("sign", `{}`), ct.Say("Too late."))
	r.with(nil, nil, toolcrib.External("sign", "Gets a signature.", "").Deferring(300*time.Millisecond)).drive()
	r.start(&agent.Message{Text: "Go."})
	r.watchIn(r.crib, &agent.WatchOptions{Until: agent.UntilFinished})
	r.has(r.request(1).Results()[0].Text, "timed out")
}

func TestEveryWatcherGetsTheSameEventsFromAnyNumber(t *testing.T) {
	t.Parallel()
	g := newGate()
	r := newRig(t, nil, ct.Reply(ct.Text("One moment."), ct.ToolUse("gate", `{}`)), ct.Say("Done."))
	r.with(nil, nil, g.tool()).drive()
	r.start(&agent.Message{ID: "m1", Text: "Go."})
	var live [2][]agent.Event
	var watching sync.WaitGroup
	for i, crib := range []*toolcrib.Crib{r.crib, r.elsewhere()} {
		watching.Go(func() {
			for e := range agent.Watch(t.Context(), crib, "run", nil) {
				live[i] = append(live[i], e)
				if i == 1 && e.Type == agent.EventCall {
					close(g.open)
				}
			}
		})
	}
	watching.Wait()
	all := r.stored()
	r.equal(encoded(live[0]), encoded(all))
	r.equal(encoded(live[1]), encoded(all))
	for i, e := range all {
		r.equal(e.Seq, int64(i+1))
		rest := r.watchIn(r.crib, &agent.WatchOptions{After: e.Seq})
		r.equal(encoded(append([]agent.Event{}, rest...)), encoded(all[i+1:]))
	}
	r.equal(len(r.watchIn(r.crib, &agent.WatchOptions{After: 1 << 60})), 0)

	other := toolcrib.WithCaller(t.Context(), toolcrib.Caller{ID: "other"})
	for _, err := range agent.Watch(other, r.crib, "run", nil) {
		r.equal(errors.Is(err, agent.ErrNoRun), true)
	}
	_, err := agent.Cancel(other, r.crib, "run")
	r.equal(errors.Is(err, agent.ErrNoRun), true)
}

func TestCancelStopsARunInAnotherProcess(t *testing.T) {
	t.Parallel()
	g := newGate()
	r := newRig(t, nil, ct.Reply(ct.ToolUse("gate", `{}`), use("pay", "a")), ct.Say("Again."))
	r.with(nil, nil, g.tool().ReadOnly(), r.tool("pay").Ask()).drive()
	r.start(&agent.Message{Text: "Go."})
	<-g.entered
	r.start(&agent.Message{Text: "And then this."})
	run := r.expect(agent.Cancelled)(agent.Cancel(t.Context(), r.elsewhere(), "run"))
	r.has(run.Reason, "cancelled", "dropped: 1")
	pending, err := r.crib.Approvals(t.Context())
	r.equal(fmt.Sprint(len(pending), len(run.Pending), len(run.Queued), err), "0 0 0 <nil>")
	r.resume(agent.Cancelled)
	events := r.stored()
	r.equal(events[len(events)-1].Run.Status, agent.Cancelled)

	r.start(&agent.Message{Text: "Go again."})
	r.settle(agent.Done)
	r.expect(agent.Done)(agent.Cancel(t.Context(), r.crib, "run"))
	r.hasRun()
}

func TestCancelEndsTheWaitsOfAnIdleRun(t *testing.T) {
	r := newRig(t, nil, ct.Reply(use("pay", "a"), ct.ToolUse("sign", `{}`)))
	r.with(nil, nil, r.tool("pay").Ask(), toolcrib.External("sign", "Gets a signature.", ""))
	waiting := r.send(agent.Waiting)
	r.approve(waiting)
	run := r.expect(agent.Cancelled)(agent.Cancel(t.Context(), r.elsewhere(), "run"))
	call, err := r.crib.ExternalCall(t.Context(), waiting.Deferred[0].ID)
	r.equal(fmt.Sprintln(call.Status, err, run.Withdrawn[0].ID), "cancelled <nil> "+waiting.Pending[0].ID+"\n")
	r.resume(agent.Cancelled)
	r.hasRun()
}

func TestADriverThatStopsHandsItsRunsOn(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil)
	asked := make(chan struct{})
	proceed := make(chan struct{})
	var requests atomic.Int32
	r.api.Respond(func(ct.Request) ct.Turn {
		if requests.Add(1) == 1 {
			close(asked)
			<-proceed
		}
		return ct.Say("Done.")
	})
	stop := r.drive()
	r.start(&agent.Message{Text: "Go."})
	<-asked
	stop()
	close(proceed)
	r.expect(agent.Active)(agent.Load(t.Context(), r.crib, "run"))
	r.with(nil, nil).drive()
	r.equal(r.settle(agent.Done).Turns, 1)
}

func TestADriverThatStopsLetsReadsFinish(t *testing.T) {
	t.Parallel()
	for _, nested := range []bool{false, true} {
		started := make(chan struct{})
		report := toolcrib.Func("report", "", func(ctx context.Context, _ struct{}) (string, error) {
			close(started)
			select {
			case <-ctx.Done():
				return "", ctx.Err()
			case <-time.After(300 * time.Millisecond):
				return "the report", nil
			}
		}).ReadOnly()
		turns := []ct.Turn{ct.Call("report", `{}`), ct.Say("Done.")}
		r := newRig(t, nil, turns...).with(nil, nil, report)
		if nested {
			r = newRig(t, nil, delegate("manager"), ct.Say("Done.")).withTwoLevels(nil, []toolcrib.Source{report}, turns...)
		}
		stop := r.drive()
		r.start(&agent.Message{Text: "Go."})
		<-started
		stop()
		r.drive()
		r.settle(agent.Done)
		var results []string
		for _, e := range r.stored() {
			if e := e.Innermost(); e.Type == agent.EventResult && e.Call.Tool == "report" {
				results = append(results, e.Result.Text())
			}
		}
		r.equal(strings.Join(results, ", "), "the report")
	}
}

func TestTheStatusSaysWhyARunStopped(t *testing.T) {
	r := newRig(t, nil, ct.Turn{Status: 401, Message: "scripted: no such key"}, ct.Call("leave", `{}`), ct.Say("Done."))
	ctx, cancel := context.WithCancel(t.Context())
	r.with(nil, nil, toolcrib.Func("leave", "", func(context.Context, struct{}) (string, error) {
		cancel()
		return "left", nil
	}))
	run, _ := r.Send(t.Context(), "run", "Go.")
	r.equal(run.Status, agent.Failed)
	r.has(run.Reason, "no such key")
	run, _ = r.Resume(ctx, "run")
	r.equal(fmt.Sprint(run.Status, ": ", run.Reason), "cancelled: it was interrupted")
	r.resume(agent.Done)
}

// A dyingStore refuses to save a run while it is dead, and stores the run's events all the same.
type dyingStore struct {
	toolcrib.Store
	dead atomic.Bool
}

func (s *dyingStore) Commit(ctx context.Context, b *toolcrib.Batch) error {
	if s.dead.Load() && slices.ContainsFunc(b.Put, func(r toolcrib.Record) bool { return keys.Run.Holds(r.Key) }) {
		return errors.New("the process is dead")
	}
	return s.Store.Commit(ctx, b)
}

func TestARunWhoseProcessDiedIsFailedAndKeepsItsEvents(t *testing.T) {
	t.Parallel()
	store := &dyingStore{Store: toolcrib.NewMemoryStore()}
	r := newRig(t, nil, ct.Say("Lost words."), ct.Say("Kept."))
	var err error
	r.crib, err = toolcrib.New(t.Context(), &toolcrib.Options{Store: store})
	r.must(err)
	r.with(nil, nil)
	for e := range r.Stream(t.Context(), "run", &agent.Message{Text: "Go."}) {
		if e.Type != agent.EventText || store.dead.Swap(true) {
			continue
		}
		for stored := range agent.Watch(t.Context(), r.crib, "run", nil) {
			if stored.Type == agent.EventText {
				break
			}
		}
	}
	store.dead.Store(false)
	r.has(r.settle(agent.Failed).Reason, "process stopped")
	for status, want := range map[agent.Status]int{agent.Failed: 1, agent.Active: 0} {
		page, err := agent.ListRuns(t.Context(), r.crib, agent.RunQuery{Status: status})
		r.must(err)
		r.equal(len(page.Items), want)
	}
	r.resume(agent.Done)
	r.equal(outline(r.stored()), "message text discard text turn end")
}

func TestARunBelongsToItsAgent(t *testing.T) {
	t.Parallel()
	r := newRig(t, &agent.Options{Name: "support"}, ct.Reply(use("pay", "a")), ct.Say("Paid."))
	stop := r.drive()
	r.start(&agent.Message{Text: "Go."})
	run := r.settle(agent.Waiting)
	stop()

	r.with(&agent.Options{Name: "billing"}, nil, toolcrib.External("pay", "Must not run.", "")).drive()
	r.approve(run)
	_, resumeErr := r.Resume(t.Context(), "run")
	_, startErr := r.Start(t.Context(), "run", &agent.Message{Text: "Go."})
	r.equal(errors.Is(resumeErr, agent.ErrOtherAgent) && errors.Is(startErr, agent.ErrOtherAgent), true)

	r.with(&agent.Options{Name: "support"}, nil, r.tool("pay").Ask()).drive()
	r.equal(r.settle(agent.Done).Agent, "support")
	r.hasRun("pay:a")
}

// A countingStore counts the records that are read.
type countingStore struct {
	toolcrib.Store
	records atomic.Int64
	scans   chan struct{}
}

func (s *countingStore) Get(ctx context.Context, prefixes ...string) ([]toolcrib.Record, error) {
	records, err := s.Store.Get(ctx, prefixes...)
	s.records.Add(int64(len(records)))
	return records, err
}

func (s *countingStore) Scan(ctx context.Context, page toolcrib.Range) ([]toolcrib.Record, error) {
	select {
	case s.scans <- struct{}{}:
	default:
	}
	return s.Store.Scan(ctx, page)
}

func TestWaitingRunsCostADriverNothing(t *testing.T) {
	const runs = 200
	r := newRig(t, nil)
	r.api.Respond(func(ct.Request) ct.Turn { return ct.Reply(use("pay", "a")) })
	r.with(&agent.Options{MaxRuns: 4}, nil, r.tool("pay").Ask())
	stop := r.drive()
	before := runtime.NumGoroutine()
	for i := range runs {
		id := fmt.Sprint("run", i)
		_, err := r.Start(t.Context(), id, &agent.Message{Text: "Go."})
		r.must(err)
		for _, err := range agent.Watch(t.Context(), r.crib, id, nil) {
			r.must(err)
		}
	}
	if added := runtime.NumGoroutine() - before; added > runs/4 {
		t.Errorf("%d waiting runs have added %d goroutines", runs, added)
	}
	stop()

	store := &countingStore{Store: r.crib.Store(), scans: make(chan struct{})}
	var err error
	r.crib, err = toolcrib.New(t.Context(), &toolcrib.Options{Store: store})
	r.must(err)
	r.with(nil, nil, r.tool("pay").Ask()).drive()
	for range 3 {
		<-store.scans
	}
	if read := store.records.Load(); read > 10 {
		t.Errorf("an idle driver has read %d records", read)
	}
}
