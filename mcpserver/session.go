package mcpserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

const (
	maxSessions = 1000           // of one caller
	sessionIdle = 24 * time.Hour // many clients cannot open another by themselves
	maxInFlight = 1024           // requests in one session
)

// A session is one client: a stdio connection, a legacy HTTP session, or a single
// HTTP request that has none.
type session struct {
	ended  context.Context // on stdio, it ends with the input
	stated string          // the revision in the header of a request that has no session

	mu       sync.Mutex
	identity Identity
	hello    gjson.Result   // the params of the initialize request under way
	client   mcpwire.Client // zero until a handshake has succeeded
	calls    map[string]context.CancelCauseFunc
	asked    map[string]chan message // our requests that await the client's response

	// For a legacy HTTP session, under the lock of its table.
	sdk    *mcp.ServerSession
	owner  string
	active int
	used   time.Time
	expiry *time.Timer
}

type sessionKey struct{}

func withSession(ctx context.Context, s *session) context.Context {
	return context.WithValue(ctx, sessionKey{}, s)
}

// sessionFrom works in the SDK's handlers, whose contexts have the values of the
// one that opened their connection.
func sessionFrom(ctx context.Context) *session { return ctx.Value(sessionKey{}).(*session) }

func (s *session) state() (Identity, mcpwire.Client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.identity, s.client
}

func (s *session) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// greeted records a handshake from the client's own bytes, which the SDK's types would change.
func (s *session) greeted(version string) {
	s.update(func() {
		s.client = mcpwire.Client{Version: version, Capabilities: relayable(s.hello.Get("capabilities")), LogLevel: "info"}
		if info := s.hello.Get("clientInfo"); info.IsObject() {
			s.client.Info = []byte(info.Raw)
		}
		s.hello = gjson.Result{}
	})
}

// track makes a request cancellable by its id until done is called.
func (s *session) track(ctx context.Context, id gjson.Result) (_ context.Context, done func(), failure *mcpwire.RPCError) {
	key := idKey(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.calls[key] != nil:
		return nil, nil, rpcErrorf(mcpwire.CodeInvalidRequest, "Another request with this id is in flight.")
	case len(s.calls) >= maxInFlight:
		return nil, nil, rpcErrorf(mcpwire.CodeInternal, "This session already has %d requests in flight. Nothing was run.", maxInFlight)
	case s.calls == nil:
		s.calls = map[string]context.CancelCauseFunc{}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	s.calls[key] = cancel
	return ctx, func() {
		s.update(func() { delete(s.calls, key) })
		cancel(nil)
	}, nil
}

// take handles a message that concerns an exchange under way, and reports whether it was one.
func (s *session) take(m *message) bool {
	if m.method != methodCancelled && (m.method != "" || !m.hasID()) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.method == methodCancelled {
		cancel := s.calls[idKey(m.params.Get("requestId"))]
		if cancel != nil {
			cancel(toolcrib.ErrAbort)
		}
		return cancel != nil
	}
	if waiting := s.asked[m.id.Str]; waiting != nil {
		delete(s.asked, m.id.Str)
		waiting <- *m
	}
	return m.result.Exists() || m.failure.Exists() // the SDK asks nothing, so a late response is ours too
}

// ask sends a request to a legacy client and returns its result.
func (s *session) ask(ctx context.Context, out line, method string, params []byte) (gjson.Result, error) {
	id, answered := rand.Text(), make(chan message, 1)
	s.update(func() {
		if s.asked == nil {
			s.asked = map[string]chan message{}
		}
		s.asked[id] = answered
	})
	defer s.update(func() { delete(s.asked, id) })
	if err := out.send(frame{oneLine(envelope().String("id", id).String("method", method).Raw("params", params).Close())}); err != nil {
		return gjson.Result{}, err
	}
	select {
	case m := <-answered:
		if !m.result.IsObject() {
			return gjson.Result{}, fmt.Errorf("the client refused %s: %.500s", method, m.failure.Get("message").Str)
		}
		return m.result, nil
	case <-ctx.Done():
		_ = out.send(notification(methodCancelled, mcpwire.Object{}.String("requestId", id).Close())) // a courtesy
		return gjson.Result{}, errors.New("the client did not answer " + method)
	}
}

// close ends a legacy HTTP session. Its reads are cancelled, and its writes finish.
func (s *session) close() {
	s.update(func() {
		for _, cancel := range s.calls {
			cancel(nil)
		}
	})
	_ = s.sdk.Close() // its error is that of the connection, which is going anyway
}

// A sessionTable holds the legacy HTTP sessions. It, not the SDK, expires them,
// since the SDK does not see their calls.
type sessionTable struct {
	mu       sync.Mutex
	byCaller map[string]map[string]*session
}

// add keeps a new session, in place of its caller's least used if there are too many.
func (t *sessionTable) add(s *session, sdk *mcp.ServerSession) {
	identity, _ := s.state()
	t.mu.Lock()
	defer t.mu.Unlock()
	s.sdk, s.owner, s.used = sdk, identity.Caller.ID, time.Now()
	if own := t.byCaller[s.owner]; len(own) >= maxSessions {
		t.drop(slices.MinFunc(slices.Collect(maps.Values(own)), func(a, b *session) int {
			if a.active != b.active {
				return a.active - b.active
			}
			return a.used.Compare(b.used)
		}))
	}
	if t.byCaller == nil {
		t.byCaller = map[string]map[string]*session{}
	}
	if t.byCaller[s.owner] == nil {
		t.byCaller[s.owner] = map[string]*session{}
	}
	t.byCaller[s.owner][sdk.ID()] = s
	s.expiry = time.AfterFunc(sessionIdle, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if s.active > 0 {
			s.expiry.Reset(sessionIdle)
		} else if left := sessionIdle - time.Since(s.used); left > 0 {
			s.expiry.Reset(left)
		} else {
			t.drop(s)
		}
	})
}

// acquire returns the caller's session with that id, or nil. Release it when the request ends.
func (t *sessionTable) acquire(caller, id string) *session {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.byCaller[caller][id]
	if s != nil {
		s.active++
	}
	return s
}

func (t *sessionTable) release(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.active--
	s.used = time.Now()
}

func (t *sessionTable) remove(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.drop(s)
}

func (t *sessionTable) closeAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, own := range t.byCaller {
		for _, s := range own {
			t.drop(s)
		}
	}
}

func (t *sessionTable) drop(s *session) {
	s.expiry.Stop()
	if delete(t.byCaller[s.owner], s.sdk.ID()); len(t.byCaller[s.owner]) == 0 {
		delete(t.byCaller, s.owner)
	}
	go s.close()
}
