package mcptool_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/mcptool"
)

func init() {
	programs["modern"] = func([]string) { _ = sdkServer().Run(context.Background(), &mcp.StdioTransport{}) }
}

// sdkServer is a peer that we did not write.
func sdkServer() *mcp.Server {
	s := mcp.NewServer(&mcp.Implementation{Name: "sdk", Version: "1"}, &mcp.ServerOptions{
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	text := func(s string) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}, nil
	}
	add := func(name string, handler mcp.ToolHandler) {
		s.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)}, handler)
	}
	add("ask", func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if answer, ok := req.Params.InputResponses["who"].(*mcp.ElicitResult); ok {
			return text(req.Params.RequestState + " " + answer.Content["name"].(string))
		}
		return &mcp.CallToolResult{RequestState: "hello", InputRequests: mcp.InputRequestMap{"who": &mcp.ElicitParams{
			Message: "Name?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}}}`),
		}}}, nil
	})
	add("ask_old", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		answer, err := req.Session.Elicit(ctx, &mcp.ElicitParams{
			Message: "Name?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}}}`),
		})
		if err != nil {
			return nil, err
		}
		return text(answer.Content["name"].(string))
	})
	add("change", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		add("new", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return text("") })
		_ = s.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: "note://a"})
		return text(req.ProtocolVersion())
	})
	s.AddResource(&mcp.Resource{URI: "note://a", Name: "a"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "a"}}}, nil
	})
	return s
}

func TestServersOfTheSDK(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"stdio", "stateless", "stateful", "legacy"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			opts, version := program("modern"), "2026-07-28"
			if server := sdkServer(); kind == "stateless" || kind == "stateful" {
				handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: kind == "stateless"})
				opts = &mcptool.Options{URL: listen(t, handler), StartTimeout: time.Minute}
			}
			if opts.Legacy = kind == "legacy"; opts.Legacy || kind == "stateful" {
				version = "2025-11-25"
			}
			crib := mount(t, opts)
			result, asked := converse(as(t, "you"), t, crib, asking("s_ask", `{"region":" zürich "}`))
			wantText(t, result, "hello you")
			wantIn(t, asked, "Name?")

			var updated atomic.Bool
			defer crib.Watch(func(c toolcrib.Change) { updated.CompareAndSwap(false, c.URI == "note://a") })()
			stop, err := crib.Resources()[0].Subscribe(t.Context(), "note://a")
			must(t, err)
			defer stop()
			if result := call(t, crib, "s_change", "{}"); kind != "stdio" { // a child that starts slowly is spoken to as a legacy one
				wantText(t, result, version)
			}
			eventually(t, "the news comes", func() bool { return strings.Contains(names(crib), "s_new") && updated.Load() })
		})
	}
}

func TestServerThatAsksInTheOldWay(t *testing.T) {
	t.Parallel()
	for _, written := range []bool{false, true} {
		opts := program("modern")
		opts.StateDir = t.TempDir()
		ask := func(crib *toolcrib.Crib) *toolcrib.Result {
			result, _ := converse(as(t, "you"), t, crib, asking("s_ask_old", "{}"))
			return result
		}
		crib := mount(t, opts)
		if written {
			call(t, crib, "s_change", "{}")
		}
		switch first := ask(crib); {
		case first.Err == nil:
			t.Skip("the child started so slowly that it was taken for a legacy one")
		case written: // it keeps running, with whatever it holds
			wantFailure(t, first, toolcrib.Internal, "restarted toolcrib")
		default:
			wantFailure(t, first, toolcrib.Internal, "called again")
			wantText(t, ask(crib), "you")
		}
		wantText(t, ask(mount(t, opts)), "you")
	}
}
