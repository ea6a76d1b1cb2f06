package pool

import (
	"context"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib"
)

// A Lease is the right to use an owner's instance, until Release.
type Lease[T Instance] struct {
	Instance T
	// Fresh says that the instance was started for this lease.
	Fresh bool
	// Lost says why the owner's earlier instance ended, as in "it was idle for 1h0m0s".
	// It is set on a fresh lease only, and not after Discard or CloseScope.
	Lost string

	pool     *Pool[T]
	slot     *slot[T]
	running  *running[T]
	released sync.Once
}

// Acquire returns a lease on the owner's instance, which it starts if there is
// none alive. It waits for the owner's turn until ctx ends, and for a place in a
// busy pool for at most 30 seconds; both failures are a [toolcrib.TransientFailure].
// An error of the [StartFunc] is returned as it is.
func (p *Pool[T]) Acquire(ctx context.Context, owner toolcrib.Scope) (*Lease[T], error) {
	if p.opts.Concurrent && ctx.Err() == nil {
		if lease := p.join(owner); lease != nil {
			return lease, nil
		}
	}
	s, err := p.enter(owner)
	if err != nil {
		return nil, err
	}
	if err := p.takeTurn(ctx, s); err != nil {
		p.leave(s)
		return nil, err
	}
	lease, err := p.lease(ctx, s)
	if err != nil || p.opts.Concurrent {
		<-s.turn
	}
	if err != nil {
		p.leave(s)
		return nil, err
	}
	return lease, nil
}

// join returns another lease on an instance that is alive and in use, and otherwise nil.
// Such a call needs neither a turn nor a place.
func (p *Pool[T]) join(owner toolcrib.Scope) *Lease[T] {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.slots[owner]
	if s == nil || s.leases == 0 || s.running == nil || !s.running.instance.Alive() {
		return nil
	}
	s.users++
	s.leases++
	return &Lease[T]{Instance: s.running.instance, pool: p, slot: s, running: s.running}
}

// Release gives the instance back. Further calls do nothing.
func (l *Lease[T]) Release() {
	l.released.Do(func() {
		l.pool.releasePlace(l.slot)
		if !l.pool.opts.Concurrent {
			<-l.slot.turn
		}
		l.pool.leave(l.slot)
	})
}

// Discard ends the instance and waits for that, so that the owner's next lease
// is on a new one. The lease must still be released.
func (l *Lease[T]) Discard() {
	l.pool.mu.Lock()
	if l.slot.running != l.running {
		l.pool.mu.Unlock()
		return
	}
	closed := l.pool.end(l.slot, "")
	l.pool.mu.Unlock()
	<-closed
}

// enter returns the owner's slot, which is kept until the matching leave.
func (p *Pool[T]) enter(owner toolcrib.Scope) (*slot[T], error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return nil, toolcrib.ErrClosed
	}
	s := p.slots[owner]
	if s == nil {
		s = &slot[T]{owner: owner, turn: make(chan struct{}, 1)}
		s.timer = time.AfterFunc(p.opts.Idle, func() { p.expire(s) })
		p.slots[owner] = s
	}
	s.users++
	return s, nil
}

func (p *Pool[T]) leave(s *slot[T]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users--
	if s.users == 0 && p.life.Err() == nil {
		s.lastUsed = time.Now()
		s.timer.Reset(p.opts.Idle)
	}
	if p.freed != nil {
		close(p.freed)
		p.freed = nil
	}
}

func (p *Pool[T]) takeTurn(ctx context.Context, s *slot[T]) error {
	select {
	case s.turn <- struct{}{}:
		if ctx.Err() == nil {
			return nil
		}
		<-s.turn
	case <-p.life.Done():
		return toolcrib.ErrClosed
	case <-ctx.Done():
	}
	return toolcrib.Errorf(toolcrib.TransientFailure,
		"The %s was busy with another call, so this one was not run.", p.opts.Name)
}

// lease takes a place and makes sure that the slot has an instance. The caller holds the slot's turn.
func (p *Pool[T]) lease(ctx context.Context, s *slot[T]) (*Lease[T], error) {
	if err := p.waitForPlace(ctx, s); err != nil {
		return nil, err
	}
	p.mu.Lock()
	current := s.running
	p.mu.Unlock()
	if current != nil {
		return &Lease[T]{Instance: current.instance, pool: p, slot: s, running: current}, nil
	}
	lease, err := p.startInstance(ctx, s)
	if err != nil {
		p.releasePlace(s)
	}
	return lease, err
}

func (p *Pool[T]) startInstance(ctx context.Context, s *slot[T]) (*Lease[T], error) {
	p.mu.Lock()
	if p.life.Err() != nil {
		p.mu.Unlock()
		return nil, toolcrib.ErrClosed
	}
	p.pending.Add(1)
	defer p.pending.Done()
	p.mu.Unlock()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	instance, err := p.start(ctx, s.owner)
	if err != nil {
		return nil, err
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	s.running = &running[T]{instance}
	if p.life.Err() != nil {
		p.end(s, "")
		return nil, toolcrib.ErrClosed
	}
	lease := &Lease[T]{
		Instance: instance,
		Fresh:    true,
		Lost:     s.lost,
		pool:     p,
		slot:     s,
		running:  s.running,
	}
	s.lost = ""
	return lease, nil
}
