package mcptool

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/punctual"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpclient"
)

// maxConnections is how many connections a request that was not sent is offered to.
const maxConnections = 3

// A target is what a request is for.
type target struct {
	method    string
	name      string // the server's own, or a URI
	harmless  bool   // half of its work is no worse than none
	parse     func([]byte) (toolcrib.Result, error)
	mirrored  []mcpwire.HeaderParam
	needsTask bool
}

// A mountedTool runs the calls of one tool.
type mountedTool struct {
	target
	server     *Server
	definition json.RawMessage // as it was when the tool was listed
	maxWait    time.Duration   // for an instance
	writes     bool
	retried    bool // the Crib repeats a call after a transient failure
}

// instanceKey is that of the instance which a call has acquired, in its handler's context.
type instanceKey struct{ upstream *upstream }

// acquire waits for the caller's instance, and refuses a call that must not run on
// it. That happens before the call is claimed, so a refusal spends no approval.
func (t *mountedTool) acquire(ctx context.Context, call *toolcrib.Call) (context.Context, func(), error) {
	waiting, cancel := context.WithTimeout(ctx, t.maxWait)
	defer cancel()
	in, release, err := t.server.upstream.acquire(waiting)
	if err != nil {
		return nil, nil, err
	}
	err = in.use(waiting, t.target, func(st state) error { return t.check(call, st, true) })
	if err != nil {
		release()
		return nil, nil, err
	}
	return context.WithValue(ctx, instanceKey{t.server.upstream}, in), release, nil
}

func (t *mountedTool) check(call *toolcrib.Call, st state, final bool) error {
	if err := t.server.checkPinned(t, st.live); err != nil {
		return err
	}
	return t.server.checkContinuity(call, st.conn, final)
}

// handler returns the tool's handler. Credentials may be renewed within a call, which goes on past
// its deadline so that no new token is lost. So only the calls of a child without any are punctual.
func (t *mountedTool) handler() toolcrib.Handler {
	if opts := &t.server.opts; opts.URL != "" || opts.Credentials != nil {
		return t.handle
	}
	punctual.Add(t.handlePunctually)
	return t.handlePunctually
}

// handlePunctually is handle under another name, since a punctual handler is known by its function.
func (t *mountedTool) handlePunctually(ctx context.Context, call *toolcrib.Call) (toolcrib.Result, error) {
	return t.handle(ctx, call)
}

func (t *mountedTool) handle(ctx context.Context, call *toolcrib.Call) (result toolcrib.Result, err error) {
	s := t.server
	in, acquired := ctx.Value(instanceKey{s.upstream}).(*instance)
	if !acquired {
		var release func()
		in, release, err = s.upstream.acquire(ctx)
		if err != nil {
			return toolcrib.Result{}, err
		}
		defer release()
	}
	var last *connection // that may have got the call
	err = in.use(ctx, t.target, func(st state) (err error) {
		// The connection may have been replaced since acquire.
		if err := t.check(call, st, !t.retried); err != nil {
			return err
		}
		result, err = s.upstream.relay(ctx, st.conn, t.target, call.Input, &call.Peer)
		if !isUnsent(err) {
			last = st.conn
		}
		return err
	})
	failure, explained := errors.AsType[*toolcrib.Error](err)
	if last != nil && t.writes && s.tracksState(last) {
		s.noteWrite(call, last, failure)
	}
	// A call that has asked a question has begun, even if its continuation was never sent.
	if explained && failure.Kind == toolcrib.TransientFailure && call.State != "" && !t.harmless {
		failure.Kind = toolcrib.OutcomeUnknown
	}
	if !t.harmless {
		result = withTimeoutAsUnknown(s.name, result)
	}
	return result, err
}

// fetch reads a resource or gets a prompt for the context's caller.
func (s *Server) fetch(ctx context.Context, t target, arguments json.RawMessage, peer *toolcrib.Peer) (toolcrib.Result, error) {
	var result toolcrib.Result
	err := s.upstream.use(ctx, t, func(st state) (err error) {
		result, err = s.upstream.relay(ctx, st.conn, t, arguments, peer)
		return err
	})
	return result, err
}

func (conn *connection) send(ctx context.Context, t *target, arguments json.RawMessage, peer *toolcrib.Peer) (json.RawMessage, error) {
	conn.used.Store(true)
	return conn.Relay(ctx, &mcpclient.Request{
		Method:    t.method,
		Name:      t.name,
		Arguments: arguments,
		Mirrored:  t.mirrored,
		NeedsTask: t.needsTask,
		Peer:      peer,
		Caller:    toolcrib.CallerFrom(ctx).ID,
	})
}

// relay makes one request on behalf of the context's caller.
func (u *upstream) relay(
	ctx context.Context, conn *connection, t target, arguments json.RawMessage, peer *toolcrib.Peer,
) (toolcrib.Result, error) {
	raw, err := conn.send(ctx, &t, arguments, peer)
	var result toolcrib.Result
	if err == nil {
		result, err = t.parse(raw)
		if err != nil {
			err = &mcpclient.Failure{Err: err, Unreadable: true}
		}
	}
	if u.opts.URL == "" && conn.Modern() && needsLegacy(&result, err) {
		return toolcrib.Result{}, u.switchToLegacy(conn, t)
	}
	if !t.harmless {
		conn.written.Store(true)
	}
	if peer.Wire.In(mcpwire.Protocol) == nil { // an MCP client gets both forms, and chooses for its model
		result = withStructuredText(result)
	}
	return result.WithWire(result.Wire), err
}

// use is like [instance.use], on the instance of the context's caller.
func (u *upstream) use(ctx context.Context, t target, request func(state) error) error {
	in, release, err := u.acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	return in.use(ctx, t, request)
}

// use runs request on a connection, and again on the next if that one ended before
// the request was sent. It returns the error that the model should see.
func (in *instance) use(ctx context.Context, t target, request func(state) error) error {
	if in.own != nil {
		defer in.own.begin(ctx)()
	}
	for tries := 1; ; tries++ {
		st, err := in.awaitUp(ctx)
		if err != nil {
			return in.unavailable(err)
		}
		err = request(st)
		if err == nil {
			return nil
		}
		// A 403 within a session is about this one request, and another credential may not help.
		if refusalStatus(err) == http.StatusUnauthorized {
			if rejected := in.rejected(http.StatusUnauthorized); rejected != nil {
				return rejected
			}
		}
		if !isUnsent(err) || st.up() || tries == maxConnections {
			return in.upstream.explain(ctx, t, err)
		}
	}
}

func isUnsent(err error) bool {
	failure, ok := errors.AsType[*mcpclient.Failure](err)
	return ok && failure.Unsent
}
