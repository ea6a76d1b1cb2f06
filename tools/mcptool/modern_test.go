package mcptool_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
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
	// A slow start finds initialize waiting behind the probe, and here takes it first.
	programs["modern-late"] = func(args []string) {
		in := bufio.NewReader(os.Stdin)
		var head string
		if read(args[0]) == "" {
			_ = os.WriteFile(args[0], []byte("started"), 0o600) // or else the test hangs
			probe, _ := in.ReadString('\n')
			hello, _ := in.ReadString('\n')
			head = hello + probe
		}
		_ = sdkServer().Run(context.Background(), &mcp.IOTransport{Reader: io.NopCloser(io.MultiReader(strings.NewReader(head), in)), Writer: os.Stdout})
	}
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
			stop, err := crib.Resources(t.Context())[0].Subscribe(t.Context(), "note://a")
			must(t, err)
			defer stop()
			wantText(t, call(t, crib, "s_change", "{}"), version)
			eventually(t, "the news comes", func() bool { // a stream that opened late has missed the first
				call(t, crib, "s_change", "{}")
				time.Sleep(50 * time.Millisecond) // the SDK tells of a new tool only after 10 ms with no change
				return strings.Contains(names(crib), "s_new") && updated.Load()
			})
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
			callAs(t, crib, "you", "s_change", order{})
		}
		switch first := ask(crib); {
		case written: // it keeps running, with whatever it holds
			wantFailure(t, first, toolcrib.Internal, "restarted toolcrib")
		default:
			wantFailure(t, first, toolcrib.Internal, "called again")
			wantText(t, ask(crib), "you")
		}
		wantText(t, ask(mount(t, opts)), "you")
	}
}

func TestReadThatAsksInTheOldWayIsRepeated(t *testing.T) {
	t.Parallel()
	opts := program("modern")
	opts.Overrides = map[string]mcptool.Override{"ask_old": {Idempotent: true}}
	result, _ := converse(as(t, "you"), t, mount(t, opts), asking("s_ask_old", "{}"))
	wantText(t, result, "you")
}

func TestChildThatTakesBothHandshakes(t *testing.T) {
	t.Parallel()
	result, _ := converse(as(t, "you"), t, mount(t, program("modern-late", tempFile(t, ""))), asking("s_ask", "{}"))
	wantText(t, result, "hello you")
}
