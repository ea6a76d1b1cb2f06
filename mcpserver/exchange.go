package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// An exchange is one request on its way to a response, on any transport and in any revision.
type exchange struct {
	*conn
	*request

	// connected ends when the client disconnects.
	connected context.Context
	// ctx has the caller. It also ends when the client cancels the request, and with
	// ErrDraining at a shutdown during a step. It is nil if the request was refused.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// withdrawn says that the client has cancelled the request, perhaps after a shutdown has ended ctx.
	withdrawn atomic.Bool

	client mcpwire.Client

	// One of these is set once the request has been handled.
	result  json.RawMessage
	failure *mcpwire.RPCError

	// cancelled says that the client stopped waiting before the response was ready.
	cancelled bool

	// outcome is the last result of a call, whose delivery the Crib is to be told of.
	outcome toolcrib.Result
}

// begin checks a request, and registers it so that it can be cancelled.
func (c *conn) begin(connected context.Context, r *request) *exchange {
	if failure := c.check(r); failure != nil {
		return c.refuse(r, failure)
	}
	if !c.server.enter() {
		return c.refuse(r, errShuttingDown)
	}
	ctx, cancel := context.WithCancelCause(connected)
	x := &exchange{conn: c, request: r, connected: connected, cancel: cancel, client: c.clientOf(r)}
	if failure := c.session.track(r.id, x.withdraw); failure != nil {
		cancel(nil)
		c.server.busy.Done()
		return c.refuse(r, failure)
	}

	caller := c.identity.Caller
	if name := gjson.GetBytes(x.client.Info, "name").Str; name != "" {
		caller.Client = cut.Short(name, keys.MaxID)
	}
	x.ctx = toolcrib.WithCaller(ctx, caller)
	if methods[r.method].inOrder {
		x.handle()
	}
	return x
}

func (c *conn) refuse(r *request, failure *mcpwire.RPCError) *exchange {
	return &exchange{conn: c, request: r, failure: failure}
}

func (x *exchange) refused() bool { return x.ctx == nil }

// withdraw is called when the client cancels the request.
func (x *exchange) withdraw() {
	x.withdrawn.Store(true)
	x.cancel(nil)
}

// abandoned reports whether the client has cancelled the request, or has gone.
func (x *exchange) abandoned() bool { return x.withdrawn.Load() || x.connected.Err() != nil }

// check returns the refusal of a request that must not reach its method, or nil.
func (c *conn) check(r *request) *mcpwire.RPCError {
	m, known := methods[r.method]
	if !known {
		return rpcErrorf(mcpwire.CodeMethodNotFound, "There is no method %.100q.", r.method)
	}
	if c.header != nil {
		if failure := c.server.current.Load().checkHeaders(c.header, r); failure != nil {
			return failure
		}
	}
	if failure := r.check(); failure != nil {
		return failure
	}
	switch {
	case m.legacyOnly && r.modern():
		return rpcErrorf(mcpwire.CodeMethodNotFound, "There is no method %s in %s.", r.method, mcpwire.Modern)
	case m.modernOnly && !r.modern():
		return rpcErrorf(mcpwire.CodeMethodNotFound, "There is no method %s before %s.", r.method, mcpwire.Modern)
	}
	// Over HTTP, a legacy client that has no session is served as one that can do nothing.
	needsHandshake := c.header == nil && !r.modern() && r.method != methodInitialize && r.method != methodPing
	if needsHandshake && !c.session.initialized() {
		return rpcErrorf(mcpwire.CodeInvalidRequest, "Send initialize before %s.", r.method)
	}
	return nil
}

// clientOf returns who the client is, and what it can do in this request.
func (c *conn) clientOf(r *request) mcpwire.Client {
	client := r.meta.client
	if !r.modern() {
		client = c.session.legacyClient()
		client.Meta = r.meta.client.Meta
		if client.Version == "" {
			client.Version = statedVersion(c.header)
		}
		if c.out == nil {
			// A legacy client is asked through requests, which cannot be sent.
			extensions := rawObject(gjson.GetBytes(client.Capabilities, "extensions"))
			client.Capabilities = mcpwire.Object{}.Raw("extensions", extensions).Close()
		}
	}
	if c.out == nil {
		client.LogLevel = ""
	}
	return client
}

// handle runs the request's method, and sets x.result or x.failure.
func (x *exchange) handle() {
	defer func() {
		if p := recover(); p != nil {
			x.failure = x.internalError(fmt.Errorf("panic: %v\n%s", p, debug.Stack()))
		}
	}()
	result, err := methods[x.method].handle(x, x.ctx)
	if err != nil {
		x.failure = x.rpcError(err)
		return
	}
	x.result = result
}

// respond handles the request, unless that is done, and returns the response. It
// returns nil if none is due.
func (x *exchange) respond() pieces {
	if x.refused() {
		return pieces{encodeError(x.id, x.failure)}
	}
	if !methods[x.method].inOrder {
		x.handle()
	}
	x.cancelled = x.abandoned()
	x.cancel(nil)
	x.session.untrack(x.id) // first, since a client may use the id again once it has the response
	switch {
	case x.cancelled && x.header == nil:
		return nil // the client wants no response, and only HTTP must give one
	case x.cancelled:
		return pieces{encodeError(x.id, errCancelled)}
	case x.failure != nil:
		return pieces{encodeError(x.id, x.failure)}
	}
	return encodeResult(x.id, x.result)
}

// finish ends the exchange. sendErr is the error of writing its response.
func (x *exchange) finish(sendErr error) {
	if x.refused() {
		return
	}
	defer x.server.busy.Done()
	if x.cancelled || sendErr != nil {
		x.server.crib().Undelivered(x.outcome) // so that a retry gets it, and does not write again
	} else {
		x.server.crib().Delivered(x.outcome)
	}
}

// untilClosing returns a context that also ends when the conn is closing.
func (c *conn) untilClosing(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(c.closing, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
