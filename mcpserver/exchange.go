package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

const maxPromptArguments = 1000

// A line carries messages to the client ahead of a request's response. It is safe
// for concurrent use.
type line interface{ send(frame) error }

// An exchange is one request for a tool, a resource or a prompt, on any transport
// and in either era. These bypass the SDK, which would re-encode what is relayed.
type exchange struct {
	*Server
	*request
	session  *session
	identity Identity
	line     line // nil if only the response can be sent
	peer     toolcrib.Peer
}

// answer serves a request, and returns its result or its error.
func (s *Server) answer(ctx context.Context, session *session, r *request, out line) (json.RawMessage, *mcpwire.RPCError) {
	switch {
	case r.name == "":
		return nil, rpcErrorf(mcpwire.CodeInvalidParams, "The params of %s lack the name or uri.", r.method)
	case r.state.Type != gjson.String && r.state.Type != gjson.Null:
		return nil, rpcErrorf(mcpwire.CodeInvalidParams, "requestState must be a string.")
	case !soundAnswers(r.answers):
		return nil, rpcErrorf(mcpwire.CodeInvalidParams, "inputResponses must be an object of results.")
	case !s.enter():
		return nil, rpcErrorf(mcpwire.CodeInternal, "The server is shutting down. Nothing was run.")
	}
	defer s.busy.Done()

	x := &exchange{Server: s, request: r, session: session, line: out}
	x.meet()
	if out != nil && (r.progressToken != "" || r.client.LogLevel != "") {
		n := &notifier{line: out, token: r.progressToken, client: r.client}
		n.attach(&x.peer)
		defer n.close()
	}
	ctx = toolcrib.WithCaller(ctx, x.identity.Caller)

	step, encode := x.call, mcpwire.CallResult
	switch r.method {
	case methodRead:
		step, encode = x.read, mcpwire.ReadResult
	case methodPrompt:
		step, encode = x.prompt, mcpwire.PromptResult
	}
	result, err := x.converse(ctx, step)
	if err == nil && result.Err != nil && x.protocolError(result.Err) != nil {
		err = result.Err
	}
	if err != nil {
		return nil, x.failure(ctx, err)
	}
	return encode(&result, r.client.Version), nil
}

func soundAnswers(answers gjson.Result) bool {
	if !answers.IsObject() {
		return answers.Type == gjson.Null
	}
	for _, answer := range answers.ForEach {
		if !answer.IsObject() {
			return false
		}
	}
	return true
}

// meet works out who the client is and what it can do in this request.
func (x *exchange) meet() {
	var greeted mcpwire.Client
	x.identity, greeted = x.session.state()
	if !x.modern {
		greeted.Meta = x.client.Meta
		greeted.Version = cmp.Or(greeted.Version, x.session.stated, unstatedVersion)
		if x.client = greeted; x.line == nil {
			x.client.Capabilities = nil
		}
	}
	if x.line == nil {
		x.client.LogLevel = ""
	}
	if name := gjson.GetBytes(x.client.Info, "name").Str; name != "" {
		x.identity.Caller.Client = cut.Short(name, keys.MaxID)
	}
	x.peer = toolcrib.Peer{Wire: x.client.Wire(), State: x.state.Str}
	if x.answers.IsObject() {
		x.peer.Answers = mcpwire.Wire([]byte(x.answers.Raw))
	}
}

// dispatch takes the call along the Crib's path once.
func (x *exchange) dispatch(ctx context.Context) (toolcrib.Result, error) {
	call := toolcrib.Call{Tool: x.name, Input: json.RawMessage(x.arguments.Raw), Untrusted: true, Peer: x.peer}
	return x.onCurrent(func(b *backend) (toolcrib.Result, error) {
		if b.opts.Search && (x.name == readToolName || x.name == writeToolName) {
			return b.callThrough(ctx, call)
		}
		return b.view.Dispatch(ctx, call)
	})
}

func (x *exchange) read(ctx context.Context) (toolcrib.Result, error) {
	return x.onCurrent(func(b *backend) (toolcrib.Result, error) {
		return b.crib.ReadResource(ctx, toolcrib.Fetch{Name: x.name, Peer: x.peer})
	})
}

func (x *exchange) prompt(ctx context.Context) (toolcrib.Result, error) {
	if !x.arguments.IsObject() && x.arguments.Type != gjson.Null {
		return toolcrib.Result{}, rpcErrorf(mcpwire.CodeInvalidParams, "A prompt's arguments must be an object of strings.")
	}
	args := map[string]string{}
	for name, value := range x.arguments.ForEach {
		if len(args) == maxPromptArguments {
			return toolcrib.Result{}, rpcErrorf(mcpwire.CodeInvalidParams, "A prompt takes at most %d arguments.", maxPromptArguments)
		} else if value.Type == gjson.String {
			args[name.Str] = value.Str
		} else if value.Type != gjson.Null {
			args[name.Str] = value.Raw
		}
	}
	return x.onCurrent(func(b *backend) (toolcrib.Result, error) {
		return b.crib.GetPrompt(ctx, toolcrib.Fetch{Name: x.name, Args: args, Peer: x.peer})
	})
}

// protocolError returns the JSON-RPC error that a failure is to the client, or nil
// if it is for the model to read.
func (x *exchange) protocolError(e *toolcrib.Error) *mcpwire.RPCError {
	if errors.Is(e, toolcrib.ErrUnknownTool) || errors.Is(e, toolcrib.ErrBadState) {
		return rpcErrorf(mcpwire.CodeInvalidParams, "%s", e.Message)
	}
	upstream, ok := errors.AsType[*mcpwire.RPCError](e.Cause)
	if !ok || !(x.modern && upstream.Code == mcpwire.CodeMissingCapability || !x.modern && upstream.Code == mcpwire.CodeURLElicitation) {
		return nil
	}
	relayed := &mcpwire.RPCError{Code: upstream.Code, Message: x.crib().Mask(upstream.Message)}
	if data := []byte(x.crib().Mask(string(upstream.Data))); json.Valid(data) {
		relayed.Data = data
	}
	return relayed
}

// failure words an error for the client.
func (x *exchange) failure(ctx context.Context, err error) *mcpwire.RPCError {
	known, ok := errors.AsType[*toolcrib.Error](err)
	if !ok {
		if own, ok := errors.AsType[*mcpwire.RPCError](err); ok {
			return own
		}
		if ctx.Err() != nil {
			return rpcErrorf(mcpwire.CodeInternal, "The request was cancelled.")
		}
		return x.internal(x.method, err)
	}
	if failure := x.protocolError(known); failure != nil {
		return failure
	}
	switch {
	case known.Kind == toolcrib.NotFound && x.method == methodRead:
		return resourceNotFound(x.name, known.Message, x.modern)
	case known.Kind == toolcrib.NotFound, known.Kind == toolcrib.InvalidInput:
		return rpcErrorf(mcpwire.CodeInvalidParams, "%s", known.Message)
	}
	return rpcErrorf(mcpwire.CodeInternal, "%s", known.Message)
}

func resourceNotFound(uri, message string, modern bool) *mcpwire.RPCError {
	failure := &mcpwire.RPCError{Code: mcpwire.CodeResourceNotFound, Message: message, Data: mcpwire.Object{}.String("uri", uri).Close()}
	if modern {
		failure.Code = mcpwire.CodeInvalidParams
	}
	return failure
}

// internal logs an error that the client must not see, and returns what it sees instead.
func (s *Server) internal(method string, err error) *mcpwire.RPCError {
	ref := keys.NewID("err_")
	s.crib().Logger().Error("a request failed", "method", method, "ref", ref, "error", err)
	return rpcErrorf(mcpwire.CodeInternal, "The server could not take the request. Its log has the details under %s.", ref)
}
