package pool

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolcrib/toolcrib"
)

type fake struct{ dead atomic.Bool }

func (f *fake) Alive() bool { return !f.dead.Load() }
func (f *fake) Close()      { f.dead.Store(true) }

// withPool runs a test on a pool whose instances take a second to start and last an hour.
func withPool(t *testing.T, opts Options, test func(*testing.T, *Pool[*fake])) {
	synctest.Test(t, func(t *testing.T) {
		opts.Name = "shell"
		opts.Idle = time.Hour
		p := New(func(context.Context, toolcrib.Scope) (*fake, error) {
			time.Sleep(time.Second)
			return &fake{}, nil
		}, opts)
		defer p.Close()
		test(t, p)
	})
}

// scope reads an owner that is written as "caller/run".
func scope(owner string) toolcrib.Scope {
	caller, run, _ := strings.Cut(owner, "/")
	return toolcrib.Scope{Caller: caller, Run: run}
}

func hold(t *testing.T, p *Pool[*fake], owner string) *Lease[*fake] {
	t.Helper()
	lease, err := p.Acquire(t.Context(), scope(owner))
	if err != nil {
		t.Fatalf("%s: %v", owner, err)
	}
	return lease
}

func use(t *testing.T, p *Pool[*fake], owner string) *Lease[*fake] {
	t.Helper()
	lease := hold(t, p, owner)
	lease.Release()
	synctest.Wait()
	return lease
}

func TestAnOwnerKeepsItsInstanceAndLearnsWhyItEnded(t *testing.T) {
	withPool(t, Options{Max: 2}, func(t *testing.T, p *Pool[*fake]) {
		expect := func(owner, lost string) *fake {
			t.Helper()
			lease := use(t, p, owner)
			if !lease.Fresh || (lease.Lost == "") != (lost == "") || !strings.Contains(lease.Lost, lost) {
				t.Errorf("%s: fresh %v, lost %q; want a fresh lease and %q", owner, lease.Fresh, lease.Lost, lost)
			}
			return lease.Instance
		}
		a := expect("ann/a", "")
		b := expect("ann/b", "")
		time.Sleep(time.Second)
		if again := use(t, p, "ann/a"); a == b || again.Instance != a || again.Fresh {
			t.Error("an owner must keep one instance of its own")
		}
		expect("ann/c", "")
		expect("ann/b", "make room").Close()
		expect("ann/b", "has ended")

		busy := hold(t, p, "ann/b")
		time.Sleep(2 * time.Hour)
		if !busy.Instance.Alive() {
			t.Error("an instance in use was ended as idle")
		}
		busy.Discard()
		busy.Release()
		expect("ann/b", "")
		c := expect("ann/c", "idle")
		p.CloseScope(scope("ann/c"))
		last := expect("ann/c", "")
		_ = p.Close()
		if _, err := p.Acquire(t.Context(), scope("ann/c")); !errors.Is(err, toolcrib.ErrClosed) || c.Alive() || last.Alive() {
			t.Errorf("an instance outlived its scope or the pool: %v", err)
		}
	})
}

func TestOneCallerCannotTakeEveryPlace(t *testing.T) {
	withPool(t, Options{Max: 4}, func(t *testing.T, p *Pool[*fake]) {
		bob := use(t, p, "bob").Instance
		for i := range 20 {
			use(t, p, fmt.Sprint("ann/", i))
		}
		if !bob.Alive() {
			t.Error("a caller with many instances evicted another's only one")
		}
		busy := []*Lease[*fake]{hold(t, p, "ann/a"), hold(t, p, "ann/b"), hold(t, p, "ann/c")}
		if _, err := p.Acquire(t.Context(), scope("ann/d")); !strings.Contains(fmt.Sprint(err), "No shell is free") {
			t.Errorf("a caller went past its share: %v", err)
		}
		busy = append(busy, hold(t, p, "eve"))
		if _, err := p.Acquire(t.Context(), scope("joe")); err == nil {
			t.Error("the pool went past its limit")
		}
		for _, lease := range busy {
			if !lease.Instance.Alive() {
				t.Error("an instance in use was evicted")
			}
		}
		time.AfterFunc(time.Second, busy[0].Release)
		use(t, p, "joe")
	})
}

func TestCallsTakeTurnsOrShare(t *testing.T) {
	for concurrent, want := range map[bool]time.Duration{false: 51 * time.Second, true: 11 * time.Second} {
		withPool(t, Options{Max: 1, Concurrent: concurrent}, func(t *testing.T, p *Pool[*fake]) {
			begin := time.Now()
			var starts atomic.Int32
			var calls sync.WaitGroup
			for range 5 {
				calls.Go(func() {
					lease := hold(t, p, "ann")
					defer lease.Release()
					if lease.Fresh {
						starts.Add(1)
					}
					time.Sleep(10 * time.Second)
				})
			}
			calls.Wait()
			if took := time.Since(begin); took != want || starts.Load() != 1 {
				t.Errorf("concurrent %v: %d starts in %s, want 1 in %s", concurrent, starts.Load(), took, want)
			}
		})
	}
}

func TestACallThatLeftGetsNoLease(t *testing.T) {
	withPool(t, Options{Max: 1}, func(t *testing.T, p *Pool[*fake]) {
		first := hold(t, p, "ann")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := p.Acquire(ctx, scope("ann")); err == nil {
			t.Error("two calls had one turn")
		}
		first.Release()
		if _, err := p.Acquire(ctx, scope("ann")); err == nil {
			t.Error("a call whose context had ended got a lease")
		}
		use(t, p, "ann")
	})
}

func TestAFailedStartFreesItsPlace(t *testing.T) {
	failure := errors.New("no such program")
	p := New(func(context.Context, toolcrib.Scope) (*fake, error) { return nil, failure }, Options{Max: 1, Idle: time.Hour})
	defer p.Close()
	for _, owner := range []string{"ann", "bob", "ann"} {
		if _, err := p.Acquire(t.Context(), scope(owner)); !errors.Is(err, failure) {
			t.Errorf("%s: %v", owner, err)
		}
	}
}

func TestASharedInstanceIsReplacedWhileInUseAndIdlesFromItsLastRelease(t *testing.T) {
	withPool(t, Options{Max: 1, Concurrent: true}, func(t *testing.T, p *Pool[*fake]) {
		first := hold(t, p, "ann")
		first.Instance.Close()
		second := hold(t, p, "ann")
		if second.Instance == first.Instance || !second.Fresh {
			t.Fatal("a call joined an instance that had ended")
		}
		first.Release()
		time.Sleep(2 * time.Hour)
		second.Release()
		time.Sleep(59 * time.Minute)
		if !second.Instance.Alive() {
			t.Fatal("the instance ended before it had been idle for an hour")
		}
		time.Sleep(2 * time.Minute)
		if second.Instance.Alive() {
			t.Error("the idle instance lives on")
		}
	})
}
