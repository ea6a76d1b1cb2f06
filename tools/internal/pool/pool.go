// Package pool keeps one live instance for each owner: a shell, a browser, a
// display, or a mounted server's process or session.
//
// An instance is started on first use and ended when it has been idle for a
// while, or when its place is needed. An instance in use is never evicted.
package pool

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib"
)

const (
	// placeTimeout is how long a call waits for a place in a busy pool.
	placeTimeout = 30 * time.Second
	// lossRetention is how long the pool remembers why an owner's instance ended.
	lossRetention = 24 * time.Hour
)

// An Instance is the live state of one owner.
type Instance interface {
	// Alive reports whether the instance can still serve a call. It must not block.
	Alive() bool
	// Close ends the instance. It is called once, perhaps while the instance is in use.
	Close()
}

// Options configure a [Pool]. Name, Max and Idle are required.
type Options struct {
	// Name is what the model calls an instance, such as "shell".
	Name string
	// Max is the most instances at once. One caller can keep only three quarters
	// of them busy, so that there is a place left for another.
	Max int
	// Idle is how long an unused instance lasts.
	Idle time.Duration
	// Concurrent lets an instance serve many calls at once. Otherwise calls take
	// turns, in the order of their arrival.
	Concurrent bool
}

// A StartFunc starts an owner's instance. ctx covers only the start, not the instance's life.
type StartFunc[T Instance] func(ctx context.Context, owner toolcrib.Scope) (T, error)

// A Pool keeps an instance for each owner. An owner is a caller's run or, with
// no run, the caller. A Pool is safe for concurrent use.
type Pool[T Instance] struct {
	opts  Options
	start StartFunc[T]

	life    context.Context // ends when the pool is closed
	endLife context.CancelFunc
	pending sync.WaitGroup // instances that are starting or closing

	mu    sync.Mutex
	slots map[toolcrib.Scope]*slot[T]
	freed chan struct{} // set while a call waits for a place; closed when one may have become free
}

// A slot holds one owner's instance, and outlasts it.
type slot[T Instance] struct {
	owner toolcrib.Scope
	// turn is held while the instance starts and, unless the pool is concurrent, while it is in use.
	turn chan struct{}

	// The rest is guarded by the pool's lock.
	running  *running[T] // nil if there is no instance
	lost     string      // why the last instance ended, until a lease has said so
	users    int         // calls that hold a lease or wait for one
	leases   int         // calls that hold a lease, or have a place and are starting the instance
	lastUsed time.Time
	timer    *time.Timer
}

// running wraps an instance so that two can be told apart by their addresses.
type running[T Instance] struct{ instance T }

// New returns an empty pool.
func New[T Instance](start StartFunc[T], opts Options) *Pool[T] {
	life, endLife := context.WithCancel(context.Background())
	return &Pool[T]{
		opts:    opts,
		start:   start,
		life:    life,
		endLife: endLife,
		slots:   map[toolcrib.Scope]*slot[T]{},
	}
}

// Peek returns the owner's instance, if it has one. It starts nothing, and the instance may end at any time.
func (p *Pool[T]) Peek(owner toolcrib.Scope) (instance T, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.slots[owner]
	if s == nil || s.running == nil {
		return instance, false
	}
	return s.running.instance, true
}

// CloseScope ends the owner's instance, even one in use, and waits for that. The owner may get another later.
func (p *Pool[T]) CloseScope(owner toolcrib.Scope) {
	p.mu.Lock()
	s := p.slots[owner]
	if s == nil {
		p.mu.Unlock()
		return
	}
	closed := p.end(s, "")
	if s.users == 0 {
		p.remove(s)
	}
	p.mu.Unlock()
	<-closed
}

// CloseCaller is CloseScope for each scope of the caller with that id.
func (p *Pool[T]) CloseCaller(caller string) {
	p.mu.Lock()
	owners := slices.Collect(maps.Keys(p.slots))
	p.mu.Unlock()
	for _, owner := range owners {
		if owner.Caller == caller {
			p.CloseScope(owner)
		}
	}
}

// Close ends all instances, and waits for that. Acquire then fails with [toolcrib.ErrClosed].
func (p *Pool[T]) Close() error {
	p.mu.Lock()
	p.endLife()
	for _, s := range p.slots {
		p.end(s, "")
		p.remove(s)
	}
	p.mu.Unlock()
	p.pending.Wait()
	return nil
}

// end closes the slot's instance in the background, and notes why for the next
// lease. The channel is closed when that is done. The caller holds the lock.
func (p *Pool[T]) end(s *slot[T], why string) <-chan struct{} {
	closed := make(chan struct{})
	s.lost = why
	if s.running == nil {
		close(closed)
		return closed
	}
	instance := s.running.instance
	s.running = nil
	p.pending.Go(func() {
		defer close(closed)
		instance.Close()
	})
	return closed
}

// remove forgets a slot that has no instance. The caller holds the lock.
func (p *Pool[T]) remove(s *slot[T]) {
	s.timer.Stop()
	delete(p.slots, s.owner)
}

// expire ends the slot's instance if it is idle, and forgets the slot some time after that.
func (p *Pool[T]) expire(s *slot[T]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := s.users == 0 && time.Since(s.lastUsed) >= p.opts.Idle
	if !idle || p.slots[s.owner] != s {
		return
	}
	if s.running != nil {
		p.end(s, "it was idle for "+p.opts.Idle.String())
	}
	if s.lost == "" || time.Since(s.lastUsed) >= p.opts.Idle+lossRetention {
		p.remove(s)
		return
	}
	s.timer.Reset(lossRetention)
}
