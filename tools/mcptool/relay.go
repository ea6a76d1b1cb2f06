package mcptool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpauth"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpclient"
)

// maxConnections is how many connections a request that was not sent is offered to.
const maxConnections = 3

// A target is what a request is for.
type target struct {
	method, name string
	harmless     bool // half of its work is no worse than none
	mirrored     []mcpwire.HeaderParam
}

// relay makes one request on behalf of the context's caller.
func (s *Server) relay(ctx context.Context, t target, arguments json.RawMessage, peer *toolcrib.Peer, parse func([]byte) (toolcrib.Result, error)) (toolcrib.Result, error) {
	caller := toolcrib.CallerFrom(ctx)
	req := mcpclient.Request{
		Method: t.method, Name: t.name, Arguments: arguments, Mirrored: t.mirrored, Peer: peer,
		Party: mcpclient.Party{Caller: caller.ID, Client: caller.Client},
	}
	if call := toolcrib.CallFrom(ctx); call != nil {
		req.Party.Run = call.Run
	}
	var result toolcrib.Result
	err := s.use(ctx, t, func(st state) error {
		if err := s.checkOffered(t, st.live); err != nil {
			return err
		}
		raw, err := st.conn.Relay(ctx, &req)
		if err == nil {
			if result, err = parse(raw); err != nil {
				err = &mcpclient.Failure{Err: err, Unreadable: true}
			}
		}
		if s.opts.URL == "" && st.conn.Modern() {
			if stopped := s.oldWays.watch(st.conn, t, &result, err); stopped != nil {
				result, err = toolcrib.Result{}, stopped
			}
		}
		return err
	})
	// A call that has asked a question has begun, even if its continuation was never sent.
	if e, ok := errors.AsType[*toolcrib.Error](err); ok && e.Kind == toolcrib.TransientFailure && peer.State != "" && !t.harmless {
		e.Kind = toolcrib.OutcomeUnknown
	}
	return result.WithWire(result.Wire), err
}

// checkOffered refuses a tool that the running server turns out not to have as pinned.
func (s *Server) checkOffered(t target, live *catalog) error {
	switch {
	case t.method != "tools/call" || s.opts.Lock == nil:
	case live.withheld[t.name] != "":
		// The new definition is the very text that the model must not read.
		return toolcrib.Errorf(toolcrib.PermissionDenied, "The definition of %s on the server %s has changed, so it is withheld until the user accepts the change with toolcrib lock.", t.name, s.name)
	case live.byName[t.name] == nil:
		return toolcrib.Errorf(toolcrib.NotFound, "The server %s no longer has the tool %s.", s.name, t.name)
	}
	return nil
}

// use runs request on a connection, and again on the next if that one ended before
// the request was sent. It returns the error that the model should see.
func (s *Server) use(ctx context.Context, t target, request func(state) error) error {
	for tries := 1; ; tries++ {
		st, err := s.connection(ctx)
		if err != nil {
			kind := toolcrib.TransientFailure
			if errors.Is(err, mcpauth.ErrSignIn) {
				kind = toolcrib.PermissionDenied
			}
			return &toolcrib.Error{Kind: kind, Message: fmt.Sprintf("The server %s is not available, so nothing was sent: %v", s.name, err)}
		}
		if err = request(st); err == nil {
			return nil
		}
		if f, ok := errors.AsType[*mcpclient.Failure](err); !ok || !f.Unsent || st.up() || tries == maxConnections {
			return s.explain(ctx, t, err)
		}
	}
}

// explain sorts the failure of a request by what the model should do next.
func (s *Server) explain(ctx context.Context, t target, err error) error {
	f, unanswered := errors.AsType[*mcpclient.Failure](err)
	if rpc, ok := errors.AsType[*mcpwire.RPCError](err); ok && (!unanswered || f.Status == http.StatusBadRequest || f.Status == http.StatusNotFound) {
		return &toolcrib.Error{Kind: kindOf(t, rpc), Message: fmt.Sprintf("The server %s answered: %v", s.name, rpc), Cause: rpc}
	}
	if !unanswered || !f.Unsent && ctx.Err() != nil {
		return err // the Crib knows what a deadline means for this call
	}
	e := &toolcrib.Error{Kind: toolcrib.TransientFailure, RetryAfter: f.RetryAfter}
	what := "failed before it answered"
	switch {
	case f.Unsent:
		what = "did not take the request"
		switch f.Status {
		case http.StatusUnauthorized, http.StatusForbidden:
			e.Kind = toolcrib.PermissionDenied
		case http.StatusRequestEntityTooLarge:
			e.Kind = toolcrib.InvalidInput
		}
	case !t.harmless:
		e.Kind = toolcrib.OutcomeUnknown
	case f.Unreadable:
		e.Kind = toolcrib.Internal
	}
	if f.Unreadable {
		what = "gave no usable answer"
	}
	e.Message = fmt.Sprintf("The server %s %s: %v", s.name, what, s.advise(err))
	return e
}

func kindOf(t target, rpc *mcpwire.RPCError) toolcrib.Kind {
	switch rpc.Code {
	case mcpwire.CodeMethodNotFound, mcpwire.CodeResourceNotFound:
		return toolcrib.NotFound
	case mcpwire.CodeInvalidParams:
		if t.method == "resources/read" {
			return toolcrib.NotFound
		}
		return toolcrib.InvalidInput
	}
	return toolcrib.Internal
}
