package mcptool

import (
	"sync"

	"github.com/toolcrib/toolcrib"
)

// A write may leave state in a server's memory: an open page, a sign-in, a chosen
// project. A later call must not run on another process or session as if that
// state were there. So each scope has a mark, the id of the connection that took
// its last write. A call that finds another connection is refused, once.

// A mark holds the id of a connection, or nothing. [toolcrib.Memo] is one.
type mark interface {
	Load() ([]byte, error)
	Save(id []byte) error
}

// markOf returns the mark of a call's scope.
func (u *upstream) markOf(call *toolcrib.Call) mark {
	memo := call.Memo("mcp-" + u.name)
	if call.Run != "" { // any process may have continued the run
		return memo
	}
	view := callerMark{cached: u.marks.of(call.Caller.ID)}
	// Outside a run, each process of the local caller serves a conversation of its own.
	if call.Caller.ID != toolcrib.LocalCaller {
		view.stored = memo
	}
	return view
}

// callerMarks caches the marks of calls outside runs, so that those do not wait for the store.
type callerMarks struct {
	byCaller sync.Map // of *cachedMark
}

func (m *callerMarks) of(caller string) *cachedMark {
	entry, ok := m.byCaller.Load(caller)
	if !ok {
		entry, _ = m.byCaller.LoadOrStore(caller, &cachedMark{})
	}
	return entry.(*cachedMark)
}

type cachedMark struct {
	mu     sync.Mutex
	loaded bool
	id     []byte
}

// A callerMark is read from the store once, and written through to it.
type callerMark struct {
	cached *cachedMark
	stored mark // may be nil
}

func (m callerMark) Load() ([]byte, error) {
	m.cached.mu.Lock()
	defer m.cached.mu.Unlock()
	if !m.cached.loaded && m.stored != nil {
		id, err := m.stored.Load()
		if err != nil {
			return nil, err
		}
		m.cached.id = id
	}
	m.cached.loaded = true
	return m.cached.id, nil
}

func (m callerMark) Save(id []byte) error {
	m.cached.mu.Lock()
	defer m.cached.mu.Unlock()
	m.cached.id = id
	m.cached.loaded = true
	if m.stored == nil {
		return nil
	}
	return m.stored.Save(id)
}

// tracksState reports whether marks are kept for a connection.
func (s *Server) tracksState(conn *connection) bool { return !s.opts.Stateless && conn.Stateful() }

// checkContinuity refuses a call whose scope last wrote on another connection.
// If final says that the model is sure to read the refusal, the next call may run.
func (s *Server) checkContinuity(call *toolcrib.Call, conn *connection, final bool) error {
	// The answer to a question belongs to a call that has already begun.
	if !s.tracksState(conn) || call.State != "" {
		return nil
	}
	id, err := s.upstream.markOf(call).Load()
	if err != nil || len(id) == 0 || string(id) == conn.id {
		return err
	}
	if final {
		s.setMark(call, "")
	}
	return &toolcrib.Error{
		Kind: toolcrib.TransientFailure,
		Message: "This call was not run, because the server " + s.name + " was restarted after your earlier calls. " + stateIsLost +
			" Set up again what you need, or repeat the call if it needs none of that.",
		Verbatim: true,
	}
}

const stateIsLost = "What it kept only in memory, such as open pages, sign-ins or a current selection, is gone; " +
	"what it had saved is still there."

// noteWrite updates the mark after a write that conn may have got. failure may be nil.
func (s *Server) noteWrite(call *toolcrib.Call, conn *connection, failure *toolcrib.Error) {
	switch {
	case failure == nil || conn.Err() == nil:
		s.setMark(call, conn.id)
	case failure.Kind == toolcrib.OutcomeUnknown:
		// The connection ended under the call. The model reads this error, so no refusal need follow.
		failure.Message += "\nThe server is being restarted. " + stateIsLost
		s.setMark(call, "")
	}
}

// setMark records the connection that holds the state of a call's scope, or with "" that none does.
func (s *Server) setMark(call *toolcrib.Call, id string) {
	m := s.upstream.markOf(call)
	if old, err := m.Load(); err == nil && string(old) == id {
		return
	}
	if err := m.Save([]byte(id)); err != nil {
		s.upstream.logger.Warn("cannot record which session of the server a caller has used", "error", err)
	}
}
