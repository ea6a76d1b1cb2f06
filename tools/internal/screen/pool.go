package screen

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib"
)

// remembered is how long a scope is kept after its session has ended, so that its next call is told.
const remembered = 24 * time.Hour

// A Session is the live state of one scope.
type Session interface {
	// Alive reports whether its programs still run.
	Alive() bool
	// Close ends them. It is called once, perhaps while the session is in use.
	Close()
}

// A Pool keeps a session for each scope, and lets one call at a time use it.
type Pool[S Session] struct {
	What  string // the session, as the model knows it
	Start func(context.Context) (S, error)
	Max   int
	Idle  time.Duration

	mu      sync.Mutex
	slots   map[toolcrib.Scope]*slot[S]
	closed  bool
	closing sync.WaitGroup
}

type slot[S Session] struct {
	turn chan struct{} // held by the call that runs

	// Guarded by the pool's lock.
	session  S
	live     bool
	starting bool
	lost     string // why the last session ended, until a call has been told
	users    int
	used     time.Time
	timer    *time.Timer
}

// Use runs do with the scope's session, which it starts if there is none. After a session is
// lost, one call fails: it was meant for a screen that is gone.
func (p *Pool[S]) Use(
	ctx context.Context,
	scope toolcrib.Scope,
	do func(S) (toolcrib.Result, error),
) (toolcrib.Result, error) {
	sl, err := p.enter(scope)
	if err != nil {
		return toolcrib.Result{}, err
	}
	defer p.leave(sl)
	select {
	case sl.turn <- struct{}{}:
		defer func() { <-sl.turn }()
	case <-ctx.Done():
		return toolcrib.Result{}, toolcrib.Errorf(toolcrib.TransientFailure, "The %s is busy with another action.", p.What)
	}
	session, live, err := p.claim(sl)
	if err == nil && !live {
		session, err = p.start(ctx, scope, sl)
	}
	if err != nil {
		return toolcrib.Result{}, err
	}
	result, err := do(session)
	if _, explained := errors.AsType[*toolcrib.Error](err); err != nil && !explained && ctx.Err() == nil &&
		!session.Alive() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.end(sl, "")
		err = toolcrib.Errorf(
			toolcrib.OutcomeUnknown,
			"The %s ended during the action. The next action starts a new one.",
			p.What,
		)
	}
	return result, err
}

func (p *Pool[S]) enter(scope toolcrib.Scope) (*slot[S], error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, toolcrib.ErrClosed
	}
	sl := p.slots[scope]
	if sl == nil {
		if p.slots == nil {
			p.slots = map[toolcrib.Scope]*slot[S]{}
		}
		sl = &slot[S]{turn: make(chan struct{}, 1)}
		sl.timer = time.AfterFunc(p.Idle, func() { p.expire(scope, sl) })
		p.slots[scope] = sl
	}
	sl.users++
	return sl, nil
}

func (p *Pool[S]) leave(sl *slot[S]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	sl.users--
	sl.used = time.Now()
	sl.timer.Reset(p.Idle)
}

// claim returns the slot's session, or reserves a place for one.
func (p *Pool[S]) claim(sl *slot[S]) (session S, live bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if sl.live && !sl.session.Alive() {
		p.end(sl, "its program has ended")
	}
	if why := sl.lost; why != "" {
		sl.lost = ""
		return session, false, toolcrib.Errorf(
			toolcrib.TransientFailure,
			"The %s is gone, with all that was open in it: %s. The next action starts a new one.",
			p.What,
			why,
		)
	}
	if sl.live {
		return sl.session, true, nil
	}
	var oldest *slot[S]
	taken := 0
	for _, other := range p.slots {
		if other.live || other.starting {
			taken++
		}
		if other.live && other.users == 0 && (oldest == nil || other.used.Before(oldest.used)) {
			oldest = other
		}
	}
	if taken >= p.Max {
		if oldest == nil {
			return session, false, toolcrib.Errorf(
				toolcrib.TransientFailure,
				"No %s is free: the limit is %d at once.",
				p.What,
				p.Max,
			)
		}
		p.end(oldest, "it was closed to make room for another")
	}
	sl.starting = true
	return session, false, nil
}

func (p *Pool[S]) start(ctx context.Context, scope toolcrib.Scope, sl *slot[S]) (S, error) {
	session, err := p.Start(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	sl.starting = false
	if err != nil {
		return session, &toolcrib.Error{
			Kind:     toolcrib.Internal,
			Verbatim: true,
			Cause:    err,
			Message:  "The " + p.What + " did not start: " + err.Error(),
		}
	}
	sl.session = session
	sl.live = true
	if p.slots[scope] != sl {
		p.end(sl, "")
		err = toolcrib.Errorf(toolcrib.TransientFailure, "The %s was closed as it started.", p.What)
	}
	return session, err
}

// end closes a slot's session in the background. The caller holds the lock.
func (p *Pool[S]) end(sl *slot[S], why string) {
	if sl.live {
		p.closing.Go(sl.session.Close)
		var none S
		sl.session = none
		sl.live = false
		sl.lost = why
	}
}

func (p *Pool[S]) expire(scope toolcrib.Scope, sl *slot[S]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.slots[scope] != sl || sl.users > 0 || time.Since(sl.used) < p.Idle:
	case sl.live:
		p.end(sl, "it was idle for "+p.Idle.String())
		sl.timer.Reset(remembered)
	default:
		delete(p.slots, scope)
	}
}

// CloseScope ends the scope's session.
func (p *Pool[S]) CloseScope(scope toolcrib.Scope) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if sl := p.slots[scope]; sl != nil {
		delete(p.slots, scope)
		sl.timer.Stop()
		p.end(sl, "")
	}
}

// Close ends all sessions, and waits for that.
func (p *Pool[S]) Close() error {
	p.mu.Lock()
	for _, sl := range p.slots {
		sl.timer.Stop()
		p.end(sl, "")
	}
	p.slots = nil
	p.closed = true
	p.mu.Unlock()
	p.closing.Wait()
	return nil
}
