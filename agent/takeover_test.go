package agent_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	ct "github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// A headlessStore refuses to save one run while its process is meant to be dead.
type headlessStore struct {
	toolcrib.Store
	key  string
	dead atomic.Bool
}

func (s *headlessStore) Commit(ctx context.Context, b *toolcrib.Batch) error {
	if s.dead.Load() && slices.ContainsFunc(b.Put, func(r toolcrib.Record) bool { return r.Key == s.key }) {
		return errors.New("the process is dead")
	}
	return s.Store.Commit(ctx, b)
}

// dieInOneStep has the process of a run die up to so many times while its sub-agent, two levels
// down, is at work. Between two deaths the sub-agent gets through so many calls.
func dieInOneStep(t *testing.T, deaths int, callsInALife int64) *rig {
	caller := toolcrib.CallerFrom(t.Context()).ID
	store := &headlessStore{Store: toolcrib.NewMemoryStore(), key: keys.Run.Key(caller, "run")}
	r := newRig(t, nil, delegate("manager"), ct.Say("All done."))
	var err error
	r.crib, err = toolcrib.New(t.Context(), &toolcrib.Options{Store: store})
	r.must(err)

	var callsLeft atomic.Int64
	stuck := make(chan struct{})
	sticking := toolcrib.PolicyFunc(func(ctx context.Context, _ *toolcrib.Request) toolcrib.Decision {
		if callsLeft.Add(-1) < 0 {
			stuck <- struct{}{}
			<-ctx.Done()
		}
		return toolcrib.Decision{}
	})
	turns := append(slices.Repeat([]ct.Turn{ct.Reply(use("get", "a"))}, 3*deaths), ct.Say("Done."))
	clerk := r.helper("clerk", sticking, []toolcrib.Source{r.tool("get").ReadOnly()}, turns...)
	r.with(nil, nil, r.helper("manager", nil, []toolcrib.Source{clerk}, delegate("clerk"), ct.Say("The clerk is done.")))
	r.start(&agent.Message{Text: "Go."})
	ended := make(chan struct{})
	storedTurns := make(chan struct{}, len(turns)) // of the clerk
	go func() {
		defer close(ended)
		for e := range agent.Watch(t.Context(), r.crib, "run", nil) {
			if e.Nested != nil && e.Nested.Nested != nil && e.Nested.Nested.Type == agent.EventTurn {
				storedTurns <- struct{}{}
			}
		}
	}()

	for life := range deaths {
		callsLeft.Store(callsInALife)
		stop := r.drive()
		select {
		case <-stuck:
		case <-ended:
			return r
		}
		if life == 0 {
			<-storedTurns // the one with the first call
		}
		for range callsInALife {
			<-storedTurns
		}
		store.dead.Store(true)
		stop()
		store.dead.Store(false)
		// This saves the next driver its wait for the lease.
		mark := toolcrib.Record{Key: keys.Ready.Key("default", caller, "run"), Version: keys.NewVersion(), Value: []byte("{}")}
		r.must(store.Commit(t.Context(), &toolcrib.Batch{Put: []toolcrib.Record{mark}}))
	}
	callsLeft.Store(int64(len(turns)))
	return r
}

// lapse makes the run's lease one that lapsed so long ago.
func (r *rig) lapse(ago time.Duration) {
	r.Helper()
	expires, err := time.Now().Add(-ago).MarshalJSON()
	r.must(err)
	key := keys.Lease.Key(toolcrib.CallerFrom(r.Context()).ID, "run")
	lease := toolcrib.Record{Key: key, Version: keys.NewVersion(), Value: expires}
	r.must(r.crib.Store().Commit(r.Context(), &toolcrib.Batch{Put: []toolcrib.Record{lease}}))
}

func TestARunThatAlwaysDiesAtOnePlaceFails(t *testing.T) {
	t.Parallel()
	r := dieInOneStep(t, 13, 0)
	r.has(r.settle(agent.Failed).Reason, "11 times")
}

func TestARunWhoseSubAgentGetsOnOutlivesAnyNumberOfProcesses(t *testing.T) {
	t.Parallel()
	r := dieInOneStep(t, 13, 1)
	r.drive()
	r.settle(agent.Done)
}

func TestTheFirstTakeoversAreNotDelayed(t *testing.T) {
	t.Parallel()
	r := dieInOneStep(t, 3, 0)
	r.lapse(time.Second)
	r.expect(agent.Done)(r.Sweep(t.Context(), "run"))
}

func TestARunThatKeepsDyingIsTakenOverLater(t *testing.T) {
	t.Parallel()
	r := dieInOneStep(t, 8, 0) // its delay is now 2.5 to 5 minutes
	r.lapse(time.Minute)
	run, err := r.Sweep(t.Context(), "run")
	r.must(err)
	if run != nil {
		t.Fatalf("it was taken over during its delay, and is %s", run.Status)
	}
	r.has(r.expect(agent.Active)(agent.Load(t.Context(), r.crib, "run")).Reason, "stopped 8 times", "it goes on at")

	r.lapse(5 * time.Minute)
	r.expect(agent.Done)(r.Sweep(t.Context(), "run"))
}

func TestResumeDoesNotWaitForATakeoversDelay(t *testing.T) {
	t.Parallel()
	dieInOneStep(t, 8, 0).resume(agent.Done)
}

// removeMarks removes what would have a driver look at any run at once.
func (r *rig) removeMarks() {
	r.Helper()
	r.must(r.crib.Store().Commit(r.Context(), &toolcrib.Batch{Delete: []string{keys.Ready.Key()}}))
}

func TestStartIsRememberedUntilTheDeadProcessesLeaseLapses(t *testing.T) {
	t.Parallel()
	r := dieInOneStep(t, 8, 0)
	r.removeMarks()
	r.lapse(-time.Hour)
	r.start(nil)
	r.lapse(time.Second)
	r.drive()
	r.settle(agent.Done)
}

func TestStartDoesNotPromiseToResumeARunThatNoDriverHolds(t *testing.T) {
	t.Parallel()
	r := newRig(t, nil, ct.Say("Done."))
	r.expect(agent.Active)(r.Step(t.Context(), "run", &agent.Message{Text: "Go."}))
	r.lapse(-time.Hour)
	if _, err := r.Start(t.Context(), "run", nil); !errors.Is(err, agent.ErrBusy) {
		t.Fatalf("got %v", err)
	}
}
