package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// unstatedVersion is the revision of a legacy HTTP request that names none.
const unstatedVersion = "2025-03-26"

func (s *Server) newSDK(opts *Options) *mcp.Server {
	sdk := mcp.NewServer(&mcp.Implementation{Name: cmp.Or(opts.Name, "toolcrib"), Version: cmp.Or(opts.Version, "0")}, &mcp.ServerOptions{
		Instructions: opts.Instructions,
		// All of them, since a mounted server may come up at any time.
		Capabilities: &mcp.ServerCapabilities{
			Tools:       &mcp.ToolCapabilities{ListChanged: true},
			Resources:   &mcp.ResourceCapabilities{ListChanged: true, Subscribe: true},
			Prompts:     &mcp.PromptCapabilities{ListChanged: true},
			Completions: &mcp.CompletionCapabilities{},
			Logging:     &mcp.LoggingCapabilities{}, //nolint:staticcheck // deprecated, but clients use it
		},
		SetCacheable:      func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
		CompletionHandler: s.complete,
		SubscribeHandler:  s.subscribe,
		UnsubscribeHandler: func(_ context.Context, req *mcp.UnsubscribeRequest) error {
			s.news.unsubscribe(req.Session, req.Params.URI)
			return nil
		},
	})
	sdk.AddReceivingMiddleware(s.intercept)
	sdk.AddSendingMiddleware(s.withhold)
	return sdk
}

// intercept answers from the Crib the requests that the SDK would answer from its
// own lists, and notes what a legacy client says of itself.
func (s *Server) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (result mcp.Result, err error) {
		defer func() {
			if p := recover(); p != nil {
				result, err = nil, sdkError(s.internal(method, fmt.Errorf("panic: %v\n%s", p, debug.Stack())))
			}
		}()
		session := sessionFrom(ctx)
		identity, greeted := session.state()
		ctx = toolcrib.WithCaller(ctx, identity.Caller)

		switch method {
		case "tools/list", "resources/list", "resources/templates/list", "prompts/list":
			params := paramsOf(req)
			version := cmp.Or(parseRequest(method, params).client.Version, greeted.Version, session.stated)
			return relayed(s.list(ctx, method, params.Get("cursor").Str, version))
		case methodListen:
			// Closing a session ends only the listens that have already begun.
			var stop func()
			ctx, stop = until(ctx, s.draining, session.ended)
			defer stop()
		case methodCall, methodRead, methodPrompt:
			// Only a request of a batch, or one that is unusual in form, comes this way.
			return relayed(s.answer(ctx, session, parseRequest(method, paramsOf(req)), nil))
		}
		if result, err = next(ctx, method, req); err != nil {
			return nil, err
		}
		if hello, ok := result.(*mcp.InitializeResult); ok {
			session.greeted(hello.ProtocolVersion)
			if sdk := req.GetSession().(*mcp.ServerSession); sdk.ID() != "" {
				s.sessions.add(session, sdk)
			}
		} else if method == "logging/setLevel" {
			level := paramsOf(req).Get("level").Str
			session.update(func() { session.client.LogLevel = level })
		}
		return result, nil
	}
}

func paramsOf(req mcp.Request) gjson.Result {
	data, _ := jsontree.Marshal(req.GetParams()) // they were decoded from JSON
	return gjson.ParseBytes(data)
}

// A rawResult is a result that the SDK sends as it is, with the _meta that it adds.
type rawResult struct {
	mcp.ResultBase
	json json.RawMessage
}

func (r *rawResult) MarshalJSON() ([]byte, error) {
	if len(r.Meta) == 0 || gjson.GetBytes(r.json, "_meta").Exists() {
		return r.json, nil
	}
	meta, err := jsontree.Marshal(r.Meta)
	return mcpwire.Object(r.json[:len(r.json)-1:len(r.json)-1]).Raw("_meta", meta).Close(), err
}

func relayed(result json.RawMessage, failure *mcpwire.RPCError) (mcp.Result, error) {
	if failure != nil {
		return nil, sdkError(failure)
	}
	return &rawResult{json: result}, nil
}

func sdkError(e *mcpwire.RPCError) error {
	return &jsonrpc.Error{Code: e.Code, Message: e.Message, Data: e.Data}
}

// hookError words the error of a source's function that the Crib does not run for us.
func (s *Server) hookError(method string, err error) error {
	if known, ok := errors.AsType[*toolcrib.Error](err); ok {
		return sdkError(rpcErrorf(mcpwire.CodeInvalidParams, "%s", s.crib().Mask(known.Message)))
	}
	return sdkError(s.internal(method, err))
}
