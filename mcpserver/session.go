package mcpserver

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

const (
	maxInFlight   = 1024      // requests in one session
	maxClientInfo = 256 << 10 // bytes of a handshake that its session keeps
)

// A session is what a client's requests share. It lasts for a stdio connection, for
// a legacy HTTP session, or for a single HTTP request that has none.
type session struct {
	// listener collects a legacy client's change notifications. It is nil in the
	// session of a single request, where there is no stream to send them on.
	listener *listener
	// openedPages has the names of the services whose pages the client has opened.
	openedPages sync.Map

	mu       sync.Mutex
	client   mcpwire.Client           // zero before the handshake
	inFlight map[string]func()        // the client's requests, by idKey
	asked    map[string]chan response // our requests that await a response, by id
}

// A response is a client's answer to a request of ours. It shares no bytes with its message.
type response struct {
	result  gjson.Result
	failure *mcpwire.RPCError
}

// initialize records the handshake. It reports false if there has been one.
func (s *session) initialize(client mcpwire.Client) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client.Version != "" {
		return false
	}
	s.client = client
	return true
}

func (s *session) initialized() bool { return s.legacyClient().Version != "" }

// legacyClient returns what the client said of itself in the handshake.
func (s *session) legacyClient() mcpwire.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.client
}

func (s *session) setLogLevel(level string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.client.LogLevel = level
}

// track has cancel called when the client cancels the request with that id.
func (s *session) track(id gjson.Result, cancel func()) *mcpwire.RPCError {
	key := idKey(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inFlight[key] != nil {
		return rpcErrorf(mcpwire.CodeInvalidRequest, "Another request with this id is in flight.")
	}
	if len(s.inFlight) >= maxInFlight {
		return rpcErrorf(mcpwire.CodeInternal,
			"This session already has %d requests in flight. Nothing was run.", maxInFlight)
	}
	if s.inFlight == nil {
		s.inFlight = map[string]func(){}
	}
	s.inFlight[key] = cancel
	return nil
}

func (s *session) untrack(id gjson.Result) {
	key := idKey(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.inFlight, key)
}

// handleNotification ignores all but a cancellation. That stops a read and keeps a
// call from starting. A write that has started runs to its end, so that its outcome is known.
func (s *session) handleNotification(m *mcpwire.Message) {
	if m.Method != methodCancelled {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.inFlight[idKey(gjson.GetBytes(m.Params, "requestId"))]; cancel != nil {
		cancel()
	}
}

// handleResponse hands a response to the ask that waits for it, if that still does.
func (s *session) handleResponse(m *mcpwire.Message) {
	id := gjson.ParseBytes(m.ID).Str
	s.mu.Lock()
	defer s.mu.Unlock()
	if waiting := s.asked[id]; waiting != nil {
		delete(s.asked, id)
		waiting <- response{result: gjson.ParseBytes(m.Result), failure: m.RPCError()}
	}
}

// ask sends a request to a legacy client and returns its result.
func (s *session) ask(ctx context.Context, out sender, method string, params []byte) (gjson.Result, error) {
	id := rand.Text()
	answered := s.expect(id)
	defer s.stopExpecting(id)
	if err := out.send(encodeRequest(id, method, params)); err != nil {
		return gjson.Result{}, err
	}
	select {
	case m := <-answered:
		if !m.result.IsObject() {
			return gjson.Result{}, fmt.Errorf("the client refused %s: %.500s", method, m.failure.Message)
		}
		return m.result, nil
	case <-ctx.Done():
		// This lets the client close its dialog. If it has gone, there is none.
		_ = out.send(encodeNotification(methodCancelled, mcpwire.Object{}.String("requestId", id).Close()))
		return gjson.Result{}, fmt.Errorf("the client did not answer %s", method)
	}
}

func (s *session) expect(id string) <-chan response {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asked == nil {
		s.asked = map[string]chan response{}
	}
	s.asked[id] = make(chan response, 1)
	return s.asked[id]
}

func (s *session) stopExpecting(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.asked, id)
}

// startListening gives the session a listener for changes to all lists.
func (s *session) startListening(ctx context.Context, server *Server, caller toolcrib.Caller) {
	all := toolcrib.Change{Tools: true, Resources: true, Prompts: true}
	s.listener = server.newListener(toolcrib.WithCaller(ctx, caller), all, nil)
}

// close cancels the requests of a lasting session, and ends its subscriptions.
func (s *session) close() {
	s.mu.Lock()
	for _, cancel := range s.inFlight {
		cancel()
	}
	s.mu.Unlock()
	s.listener.close()
}
