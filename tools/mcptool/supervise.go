package mcptool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpauth"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpclient"
)

const (
	minAttempt    = time.Minute // that a start is given, whatever a Crib waits: a launcher may first download the server
	signInAttempt = 5 * time.Minute
	firstBackoff  = 50 * time.Millisecond
	maxBackoff    = time.Minute
	// wantedBackoff is the longest backoff while calls come in.
	wantedBackoff = time.Second
	healthyAfter  = 10 * time.Second
)

// state is what is known of the server at one moment.
type state struct {
	conn     *mcpclient.Conn
	live     *catalog // the last that the server listed; it outlasts conn
	err      error    // why there is no conn
	failures int      // starts in a row that have failed
}

func (st state) tried() bool { return st.live != nil || st.err != nil }

func (st state) up() bool { return st.conn != nil && st.conn.Err() == nil }

// start starts the supervisor, and reports whether this call did.
func (s *Server) start() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started || s.life.Err() != nil {
		return false
	}
	s.started = true
	s.supervisor.Go(s.supervise)
	return true
}

func (s *Server) update(change func(*state)) {
	s.mu.Lock()
	change(&s.state)
	close(s.moved)
	s.moved = make(chan struct{})
	s.mu.Unlock()
	s.announce(toolcrib.Change{})
}

// await returns the state once it is as wanted, or ctx or the Server has ended.
func (s *Server) await(ctx context.Context, wanted func(state) bool) state {
	for {
		s.mu.Lock()
		st, moved := s.state, s.moved
		s.mu.Unlock()
		if wanted(st) || ctx.Err() != nil || s.life.Err() != nil {
			return st
		}
		select {
		case <-moved:
		case <-ctx.Done():
		case <-s.life.Done():
		}
	}
}

// supervise keeps the server running until the Server is closed.
func (s *Server) supervise() {
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(s.life, s.attemptLimit())
		conn, live, err := s.connect(ctx)
		cancel()
		if err == nil {
			s.run(conn, live)
			if conn.Useful() || time.Since(began) > healthyAfter {
				backoff = firstBackoff
			}
		} else if s.life.Err() == nil {
			s.update(func(st *state) { st.err, st.failures = err, st.failures+1 })
		}
		if !s.rest(backoff + rand.N(backoff/4)) {
			return
		}
	}
}

func (s *Server) attemptLimit() time.Duration {
	if s.opts.OAuth.Open != nil {
		return max(s.opts.StartTimeout, signInAttempt)
	}
	return max(s.opts.StartTimeout, minAttempt)
}

// rest waits out a backoff, which a call can cut short. It reports false once the Server is closed.
func (s *Server) rest(backoff time.Duration) bool {
	began := time.Now()
	timer := time.NewTimer(backoff)
	defer timer.Stop()
	for s.life.Err() == nil {
		select {
		case <-timer.C:
			return true
		case <-s.wanted:
			timer.Reset(min(backoff, wantedBackoff) - time.Since(began))
		case <-s.life.Done():
		}
	}
	return false
}

// connect reaches the server and reads its lists.
func (s *Server) connect(ctx context.Context) (*mcpclient.Conn, *catalog, error) {
	conn, err := s.dial(ctx)
	if err != nil {
		return nil, nil, s.advise(err)
	}
	conn.WatchLists(ctx)
	live, err := s.fetch(ctx, conn)
	if err != nil {
		conn.Close()
		return nil, nil, s.advise(err)
	}
	return conn, live, nil
}

func (s *Server) advise(err error) error {
	if errors.Is(err, mcpauth.ErrSignIn) {
		return fmt.Errorf("%w: run toolcrib login %s", mcpauth.ErrSignIn, s.name)
	}
	return err
}

// run offers a connection to calls, and follows the server's lists, until it ends.
func (s *Server) run(conn *mcpclient.Conn, live *catalog) {
	defer conn.Close()
	s.update(func(st *state) { *st = state{conn: conn, live: live} })
	s.resubscribe(conn)
	for expiry := live.ttl; ; {
		var expired <-chan time.Time
		if expiry > 0 {
			expired = time.After(expiry)
		}
		select {
		case <-s.life.Done():
			return
		case <-conn.Done():
			s.update(func(st *state) { st.conn, st.err = nil, conn.Err() })
			return
		case <-s.stale:
		case <-expired:
		}
		ctx, cancel := context.WithTimeout(s.life, minAttempt)
		next, err := s.fetch(ctx, conn)
		cancel()
		if err == nil {
			expiry = next.ttl
			s.update(func(st *state) { st.live = next })
		} else if expiry = healthyAfter; conn.Err() == nil && s.life.Err() == nil {
			s.dialer.Logger.Warn("the server keeps its earlier listing for now", "error", err)
		}
		select { // a server that announces changes without end is not asked without end
		case <-time.After(firstBackoff):
		case <-conn.Done():
		}
	}
}

// connection returns a state that is up, starting the server if need be, or says why there is none.
func (s *Server) connection(ctx context.Context) (state, error) {
	s.mu.Lock()
	before := s.state
	s.mu.Unlock()
	if before.up() {
		return before, nil
	}
	s.start()
	signal(s.wanted)
	if before.tried() { // a first start may take all the time that the call has
		patience := cmp.Or(s.opts.StartTimeout, defaultStartTimeout)
		if before.failures > 0 {
			patience = min(patience, 2*wantedBackoff)
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	switch st := s.await(ctx, func(st state) bool { return st.up() || st.failures > before.failures }); {
	case st.up():
		return st, nil
	case s.life.Err() != nil:
		return st, toolcrib.ErrClosed
	default:
		return st, cmp.Or(st.err, errors.New("it is still starting"))
	}
}
