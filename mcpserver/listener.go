package mcpserver

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// A listener collects the changes that one client wants to hear of. It belongs to a
// legacy session, or to a modern client's subscriptions/listen request.
//
// Only the goroutine of the client's own stream writes to the client, so one that
// stops reading delays nobody else. Repeats of a change that is not yet sent merge,
// so it costs no memory either.
type listener struct {
	server *Server
	ctx    context.Context // has the values of the request that made it, and ends at close
	cancel context.CancelFunc
	lists  toolcrib.Change // the lists that the client wants to hear of
	meta   []byte          // the _meta of each notification, or nil
	wake   chan struct{}   // has a value when pending may have grown

	mu            sync.Mutex
	caller        toolcrib.Caller   // as it was last authenticated
	subscriptions map[string]func() // by URI; each function ends the subscription at the source
	pending       []notice          // oldest first, and without repeats
}

// A notice is a notification that is yet to be sent.
type notice struct {
	method string
	uri    string // of a resource that was updated
}

// newListener returns a listener for the context's caller. It must be closed.
func (s *Server) newListener(ctx context.Context, lists toolcrib.Change, meta []byte) *listener {
	l := &listener{
		server:        s,
		lists:         lists,
		meta:          meta,
		wake:          make(chan struct{}, 1),
		caller:        toolcrib.CallerFrom(ctx),
		subscriptions: map[string]func(){},
	}
	l.ctx, l.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.listeners.add(l)
	return l
}

// close ends the listener's stream and its subscriptions.
func (l *listener) close() {
	l.server.listeners.remove(l)
	l.cancel()
	l.mu.Lock()
	subscriptions := l.subscriptions
	l.subscriptions = nil
	l.mu.Unlock()
	for _, stop := range subscriptions {
		stop()
	}
}

func (l *listener) setCaller(caller toolcrib.Caller) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.caller = caller
}

// callerContext returns a context that has the listener's caller, and never ends.
func (l *listener) callerContext() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	return toolcrib.WithCaller(context.WithoutCancel(l.ctx), l.caller)
}

// note queues the notifications of a change that the client wants. It does not block.
func (l *listener) note(change toolcrib.Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if change.Tools && l.lists.Tools {
		l.enqueueLocked(notice{method: "notifications/tools/list_changed"})
	}
	if change.Resources && l.lists.Resources {
		l.enqueueLocked(notice{method: "notifications/resources/list_changed"})
	}
	if change.Prompts && l.lists.Prompts {
		l.enqueueLocked(notice{method: "notifications/prompts/list_changed"})
	}
	concernsCaller := change.Caller == "" || change.Caller == l.caller.ID
	if concernsCaller && l.subscriptions[change.URI] != nil {
		l.enqueueLocked(notice{method: "notifications/resources/updated", uri: change.URI})
	}
}

func (l *listener) enqueueLocked(n notice) {
	if !slices.Contains(l.pending, n) {
		l.pending = append(l.pending, n)
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *listener) takePending() []notice {
	l.mu.Lock()
	defer l.mu.Unlock()
	pending := l.pending
	l.pending = nil
	return pending
}

// stream sends notifications until ctx ends, the listener is closed or a write fails.
func (l *listener) stream(ctx context.Context, out sender) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.ctx.Done():
			return
		case <-l.wake:
		}
		for _, n := range l.takePending() {
			if !l.mayHear(n) {
				continue
			}
			params := mcpwire.Object{}.Text("uri", n.uri).Raw("_meta", l.meta).Close()
			if err := out.send(encodeNotification(n.method, params)); err != nil {
				return
			}
		}
	}
}

// mayHear reports false for the update of a resource that the caller is no longer
// offered, as after a change of policy or of the caller's groups.
func (l *listener) mayHear(n notice) bool {
	if n.uri == "" {
		return true
	}
	resource, _ := l.server.crib().Resource(l.callerContext(), n.uri)
	return resource != nil
}

// A listenerSet holds a server's open listeners.
type listenerSet struct {
	mu   sync.Mutex
	open map[*listener]bool
}

func (s *listenerSet) add(l *listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[*listener]bool{}
	}
	s.open[l] = true
}

func (s *listenerSet) remove(l *listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, l)
}

func (s *listenerSet) all() []*listener {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.open))
}

// announce passes a change to every listener. It does not block.
func (s *listenerSet) announce(change toolcrib.Change) {
	for _, l := range s.all() {
		l.note(change)
	}
}
