package mcpserver

import (
	"encoding/json"
	"errors"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

var (
	errShuttingDown = rpcErrorf(mcpwire.CodeInternal, "The server is shutting down. Nothing was run.")
	errCancelled    = rpcErrorf(mcpwire.CodeInternal, "The request was cancelled.")
)

// rpcError returns what the client is told of a method's error.
func (x *exchange) rpcError(err error) *mcpwire.RPCError {
	// A toolcrib.Error comes first, since it may wrap a mounted server's unmasked RPCError.
	if known, ok := errors.AsType[*toolcrib.Error](err); ok {
		return x.knownError(known)
	}
	if own, ok := errors.AsType[*mcpwire.RPCError](err); ok {
		return own
	}
	if x.abandoned() {
		return errCancelled
	}
	if x.ctx.Err() != nil {
		return errShuttingDown
	}
	return x.internalError(err)
}

func (x *exchange) knownError(e *toolcrib.Error) *mcpwire.RPCError {
	if failure := x.protocolError(e); failure != nil {
		return failure
	}
	switch {
	case e.Kind == toolcrib.NotFound && x.method == methodRead:
		return x.resourceNotFound(x.name, e.Message)
	case e.Kind == toolcrib.NotFound, e.Kind == toolcrib.InvalidInput:
		return rpcErrorf(mcpwire.CodeInvalidParams, "%s", e.Message)
	}
	return rpcErrorf(mcpwire.CodeInternal, "%s", e.Message)
}

// protocolError returns the JSON-RPC error for a failure that the client must act
// on. It returns nil for one that is for the model to read.
func (x *exchange) protocolError(e *toolcrib.Error) *mcpwire.RPCError {
	if errors.Is(e, toolcrib.ErrUnknownTool) || errors.Is(e, toolcrib.ErrBadState) {
		return rpcErrorf(mcpwire.CodeInvalidParams, "%s", e.Message)
	}
	if e.Kind == toolcrib.OutcomeUnknown {
		return nil // whatever the mounted server said, the model must learn that the call may have run
	}
	var relayedCode int64 = mcpwire.CodeURLElicitation
	if x.modern() {
		relayedCode = mcpwire.CodeMissingCapability
	}
	upstream, ok := errors.AsType[*mcpwire.RPCError](e.Cause)
	if !ok || upstream.Code != relayedCode {
		return nil
	}
	crib := x.server.crib()
	relayed := &mcpwire.RPCError{Code: upstream.Code, Message: crib.Mask(upstream.Message)}
	if data := []byte(crib.Mask(string(upstream.Data))); json.Valid(data) {
		relayed.Data = data
	}
	return relayed
}

func (x *exchange) resourceNotFound(uri, message string) *mcpwire.RPCError {
	failure := &mcpwire.RPCError{
		Code:    mcpwire.CodeResourceNotFound,
		Message: message,
		Data:    mcpwire.Object{}.String("uri", uri).Close(),
	}
	if x.modern() {
		failure.Code = mcpwire.CodeInvalidParams
	}
	return failure
}

// sourceError returns what the client is told of an error from a source's Complete
// or Subscribe. The Crib does not run those, so nothing has masked it yet.
func (x *exchange) sourceError(err error) *mcpwire.RPCError {
	if known, ok := errors.AsType[*toolcrib.Error](err); ok {
		return rpcErrorf(mcpwire.CodeInvalidParams, "%s", x.server.crib().Mask(known.Message))
	}
	return x.internalError(err)
}

// internalError logs an error that the client must not see, and returns what it sees instead.
func (x *exchange) internalError(err error) *mcpwire.RPCError {
	ref := keys.NewID("err_")
	x.server.crib().Logger().Error("a request failed", "method", x.method, "ref", ref, "error", err)
	return rpcErrorf(mcpwire.CodeInternal, "The server could not take the request. Its log has the details under %s.", ref)
}
