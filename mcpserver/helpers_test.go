package mcpserver_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/mcpserver"
)

type textInput struct {
	Text string `json:"text"`
}

func echo() toolcrib.Tool {
	return toolcrib.Func("echo", "Repeats text.", func(_ context.Context, in textInput) (string, error) { return in.Text, nil }).ReadOnly()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCrib(t *testing.T, opts toolcrib.Options, sources ...toolcrib.Source) *toolcrib.Crib {
	t.Helper()
	opts.Logger = slog.New(slog.DiscardHandler)
	crib, err := toolcrib.New(t.Context(), &opts, sources...)
	check(t, err)
	t.Cleanup(func() { check(t, crib.Close()) })
	return crib
}

// byToken takes a bearer token for a caller's name. Only "guest" may not approve.
func byToken(r *http.Request) (mcpserver.Identity, error) {
	name := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if name == "" {
		name = toolcrib.LocalCaller
	}
	return mcpserver.Identity{Caller: toolcrib.Caller{ID: name}, ClientApprovals: name != "guest"}, nil
}

// A served is a server that also listens on loopback.
type served struct {
	*mcpserver.Server
	t   *testing.T
	url string
}

func serve(t *testing.T, crib *toolcrib.Crib, opts mcpserver.Options) *served {
	if opts.Token == "" && opts.Authenticate == nil {
		opts.Authenticate = byToken
	}
	server := mcpserver.New(crib, &opts)
	web := httptest.NewServer(server)
	t.Cleanup(func() {
		check(t, server.Shutdown(context.WithoutCancel(t.Context())))
		web.Close()
	})
	return &served{server, t, web.URL}
}

// A way is a transport and a revision.
type way struct{ transport, version string }

func (w way) modern() bool { return w.version == mcpwire.Modern }

func eachWay(t *testing.T, test func(*testing.T, way)) {
	for _, w := range []way{{"stdio", mcpwire.Legacy}, {"stdio", mcpwire.Modern}, {"http", mcpwire.Legacy}, {"http", mcpwire.Modern}} {
		t.Run(w.transport+"/"+w.version, func(t *testing.T) {
			t.Parallel()
			test(t, w)
		})
	}
}

// connect returns a session of the SDK's client.
func (s *served) connect(w way, opts *mcp.ClientOptions) *mcp.ClientSession {
	s.t.Helper()
	var transport mcp.Transport = &mcp.StreamableClientTransport{Endpoint: s.url}
	if w.transport == "stdio" {
		serverIn, clientOut := io.Pipe()
		clientIn, serverOut := io.Pipe()
		transport = &mcp.IOTransport{Reader: clientIn, Writer: clientOut}
		go func() {
			serverOut.CloseWithError(s.ServeStdio(context.WithoutCancel(s.t.Context()), serverIn, serverOut))
		}()
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "tester", Version: "1"}, opts)
	listening := make(chan struct{})
	client.AddReceivingMiddleware(onAcknowledgement(sync.OnceFunc(func() { close(listening) })))
	session, err := client.Connect(s.t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: w.version})
	check(s.t, err)
	s.t.Cleanup(func() { session.Close() })
	// A modern client asks for changes in the background, and misses those that come first.
	if w.version >= mcpwire.Modern && opts != nil && opts.ToolListChangedHandler != nil {
		receive(s.t, listening)
	}
	return session
}

// onAcknowledgement calls f whenever the server has taken a subscriptions/listen request.
func onAcknowledgement(f func()) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if method == "notifications/subscriptions/acknowledged" {
				f()
			}
			return next(ctx, method, req)
		}
	}
}

// call returns the text of a result, after "error: " if it is one.
func call(t *testing.T, session *mcp.ClientSession, name, arguments string) string {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return "protocol error: " + err.Error()
	}
	text := ""
	if result.IsError {
		text = "error: "
	}
	for _, content := range result.Content {
		text += content.(*mcp.TextContent).Text
	}
	return text
}

func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("got %.1000s\nwant it to hold %s", got, want)
		}
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(time.Minute):
		t.Fatal("nothing came")
		panic("unreachable")
	}
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (a answer) get(path string) string { return gjson.Get(a.body, path).String() }

// post sends a body with headers, given as names and values in turn.
func (s *served) post(body string, headers ...string) answer {
	s.t.Helper()
	a, err := s.send(s.t.Context(), http.MethodPost, body, headers...)
	check(s.t, err)
	return a
}

func (s *served) send(ctx context.Context, method, body string, headers ...string) (answer, error) {
	req, err := http.NewRequestWithContext(ctx, method, s.url, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, string(data)}, err
}

const modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}`

func rpc(id, method, members string) string {
	return `{"jsonrpc":"2.0","id":` + id + `,"method":"` + method + `","params":{` + members + `}}`
}

// modernCall posts tools/call with more members of its params.
func (s *served) modernCall(name, members string, headers ...string) answer {
	s.t.Helper()
	headers = append([]string{"MCP-Protocol-Version", mcpwire.Modern, "Mcp-Method", "tools/call", "Mcp-Name", name}, headers...)
	return s.post(rpc("1", "tools/call", `"name":"`+name+`",`+members+`,`+modernMeta), headers...)
}

func initialize(version string) string {
	return rpc("0", "initialize", `"protocolVersion":"`+version+`","capabilities":{},"clientInfo":{"name":"raw","version":"1"}`)
}

// pipe serves lines on stdio to their end, and returns the responses by id.
func (s *served) pipe(lines ...string) map[string]string {
	s.t.Helper()
	var out strings.Builder
	check(s.t, s.ServeStdio(s.t.Context(), strings.NewReader(strings.Join(lines, "\r\n")), &out))
	responses := map[string]string{}
	for line := range strings.Lines(out.String()) {
		if !json.Valid([]byte(line)) {
			s.t.Fatalf("a line is not JSON: %s", line)
		}
		responses[gjson.Get(line, "id").Raw] += line
	}
	return responses
}
