package mcptool

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/internal/retry"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpauth"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpclient"
)

const (
	firstBackoff = 50 * time.Millisecond
	maxBackoff   = time.Minute
	// wantedBackoff is the longest backoff while calls come in.
	wantedBackoff = time.Second
	// healthyAfter is how long a connection must last for the backoff to start over.
	healthyAfter = 10 * time.Second
	// A list that could not be read within relistTimeout is tried again after relistDelay.
	relistTimeout = time.Minute
	relistDelay   = 10 * time.Second
)

// An instance is one process or session of a server. It connects again whenever
// its connection ends, until it is closed.
type instance struct {
	upstream *upstream
	owner    string // a caller's id, or "" for the spare; guarded by the upstream's lock
	dialer   mcpclient.Dialer
	own      *ownCredentials // nil unless the server takes each caller's own

	life       context.Context
	stop       context.CancelFunc
	supervisor sync.WaitGroup
	stale      chan struct{} // the server's lists have changed
	wanted     chan struct{} // a call waits for a restart
	doubted    chan struct{} // others' credentials are refused, so this one's is to be tried

	mu      sync.Mutex
	state   state
	changed chan struct{} // closed and replaced when state changes

	subscriptions
}

// A connection is one life of an instance. What the server keeps in memory ends with it.
type connection struct {
	*mcpclient.Conn
	id      string      // unique among all processes
	used    atomic.Bool // a caller's request has been sent
	written atomic.Bool // so has one that cannot be repeated
}

// state is what is known of an instance at one moment.
type state struct {
	conn     *connection
	live     *catalog // the last that the server listed; it outlasts conn
	err      error    // why there is no conn
	failures int      // starts in a row that have failed
}

func (st state) tried() bool { return st.live != nil || st.err != nil }

func (st state) up() bool { return st.conn != nil && st.conn.Err() == nil }

// newInstance returns an instance that has not been started.
func (u *upstream) newInstance() *instance {
	in := &instance{
		upstream: u,
		stale:    make(chan struct{}, 1),
		wanted:   make(chan struct{}, 1),
		doubted:  make(chan struct{}, 1),
		changed:  make(chan struct{}),
	}
	in.life, in.stop = context.WithCancel(context.Background())
	in.dialer = mcpclient.Dialer{
		Command:  proc.Spec{Argv: u.opts.Command, Dir: u.opts.Dir, Env: u.opts.Env},
		Sandbox:  u.opts.Sandbox,
		Legacy:   u.opts.Legacy,
		Shared:   u.opts.Shared,
		Logger:   u.logger,
		Mask:     u.masker.String,
		Hints:    &u.hints,
		OnChange: in.onChange,
	}
	if u.opts.URL != "" {
		in.dialer.Remote = mcpclient.Remote{URL: u.opts.URL, SSE: u.opts.SSE, HTTP: u.clientForInstance(), OnAnswer: u.noteAnswer}
	}
	return in
}

// Alive implements pool.Instance. An instance restarts its server itself.
func (in *instance) Alive() bool { return true }

// Close ends the connection, and the server with all its children if it is ours.
func (in *instance) Close() {
	in.stop()
	in.supervisor.Wait()
	in.upstream.forget(in)
}

// onChange is told that the resource at uri has changed or, with no uri, a list.
func (in *instance) onChange(uri string) {
	if uri == "" {
		signal(in.stale)
	} else if in.watches(uri) || in.upstream.speaksForAll(in) {
		in.announceUpdate(uri)
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (in *instance) current() state {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.state
}

func (in *instance) update(change func(*state)) {
	in.mu.Lock()
	change(&in.state)
	close(in.changed)
	in.changed = make(chan struct{})
	in.mu.Unlock()
	in.upstream.announce(toolcrib.Change{})
}

// await returns the state once it is as wanted, or ctx or the instance has ended.
func (in *instance) await(ctx context.Context, wanted func(state) bool) state {
	for {
		in.mu.Lock()
		st := in.state
		changed := in.changed
		in.mu.Unlock()
		if wanted(st) || ctx.Err() != nil || in.life.Err() != nil {
			return st
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-in.life.Done():
		}
	}
}

// supervise keeps the server running until the instance is closed.
func (in *instance) supervise() {
	backoff := retry.Backoff{First: firstBackoff, Max: maxBackoff}
	for in.life.Err() == nil {
		began := time.Now()
		ctx, cancel := context.WithTimeout(in.life, in.upstream.opts.attemptLimit())
		contested := in.upstream.contested()
		conn, live, err := in.connect(ctx)
		cancel()
		if err != nil && contested {
			in.awaitHandover(err, backoff.Next())
			continue
		}
		if err == nil {
			in.serve(conn, live)
			if conn.Useful() || time.Since(began) > healthyAfter {
				backoff.Reset()
			}
		} else if in.life.Err() == nil {
			in.upstream.dropEarlierTools()
			in.update(func(st *state) {
				st.err = err
				st.failures++
			})
		}
		in.pause(backoff.Next())
	}
}

// pause waits before a restart. A call that needs the server cuts it short.
func (in *instance) pause(wait time.Duration) {
	began := time.Now()
	select {
	case <-time.After(wait):
	case <-in.life.Done():
	case <-in.wanted:
		_ = retry.Sleep(in.life, min(wait, wantedBackoff)-time.Since(began)) // supervise checks life
	}
}

// connect reaches the server and reads its lists.
func (in *instance) connect(ctx context.Context) (*connection, *catalog, error) {
	u := in.upstream
	conn, err := u.dial(ctx, &in.dialer, in.own)
	if err != nil {
		return nil, nil, u.advise(err)
	}
	conn.WatchLists(ctx)
	live, err := u.fetch(ctx, conn)
	if err != nil {
		conn.Close()
		return nil, nil, u.advise(err)
	}
	return &connection{Conn: conn, id: rand.Text()}, live, nil
}

func (u *upstream) advise(err error) error {
	if errors.Is(err, mcpauth.ErrSignIn) {
		return fmt.Errorf("%w: run toolcrib login %s", mcpauth.ErrSignIn, u.name)
	}
	return err
}

// serve offers a connection to calls, and follows the server's lists, until it ends.
func (in *instance) serve(conn *connection, live *catalog) {
	defer conn.Close()
	in.upstream.publish(in, conn, live)
	in.update(func(st *state) { *st = state{conn: conn, live: live} })
	in.resubscribe(conn)
	ttl := live.ttl
	for in.awaitStale(conn, ttl) {
		ttl = in.relist(conn)
		select { // a server that announces changes without end is not asked without end
		case <-time.After(firstBackoff):
		case <-conn.Done():
		}
	}
	if in.life.Err() == nil {
		in.update(func(st *state) {
			st.conn = nil
			st.err = conn.Err()
		})
	}
}

// awaitStale waits until the lists have changed or their ttl, unless zero, is over.
// It returns false if the connection or the instance ends first.
func (in *instance) awaitStale(conn *connection, ttl time.Duration) bool {
	var expired <-chan time.Time
	if ttl > 0 {
		expired = time.After(ttl)
	}
	var probes <-chan time.Time
	if in.upstream.opts.URL != "" {
		probes = time.Tick(probeEvery / 4)
	}
	for {
		select {
		case <-in.life.Done():
			return false
		case <-conn.Done():
			return false
		case <-in.stale:
			return true
		case <-expired:
			return true
		case <-probes:
			in.upstream.probeIfQuiet(in.life, conn)
		case <-in.doubted:
			in.upstream.probeSession(in.life, conn)
		}
	}
}

// relist reads the lists again, and returns how long they hold.
func (in *instance) relist(conn *connection) time.Duration {
	ctx, cancel := context.WithTimeout(in.life, relistTimeout)
	defer cancel()
	next, err := in.upstream.fetch(ctx, conn.Conn)
	if err != nil {
		if conn.Err() == nil && in.life.Err() == nil {
			in.upstream.logger.Warn("the server keeps its earlier listing for now", "error", err)
		}
		return relistDelay
	}
	if !reflect.DeepEqual(next, in.current().live) {
		in.upstream.publish(in, conn, next)
		in.update(func(st *state) { st.live = next })
	}
	return next.ttl
}

// awaitUp returns a state that is up, or says why there is none.
func (in *instance) awaitUp(ctx context.Context) (state, error) {
	before := in.current()
	if before.up() {
		return before, nil
	}
	signal(in.wanted)
	if before.tried() { // a first start may take all the time that the call has
		limit := in.upstream.opts.startTimeout()
		if before.failures > 0 {
			limit = min(limit, 2*wantedBackoff)
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	st := in.await(ctx, func(st state) bool { return st.up() || st.failures > before.failures })
	switch {
	case st.up():
		return st, nil
	case in.life.Err() != nil:
		return st, toolcrib.ErrClosed
	}
	return st, cmp.Or(st.err, errors.New("it is still starting"))
}
