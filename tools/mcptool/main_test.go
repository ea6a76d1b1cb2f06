package mcptool_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/testkit/mcptest"
	"github.com/toolcrib/toolcrib/tools/mcptool"
)

type order = mcptest.Order

// programs are what the test binary becomes when its first argument names one.
var programs = map[string]func(args []string){"mcp-fake": mcptest.Stdio}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && programs[os.Args[1]] != nil {
		programs[os.Args[1]](os.Args[2:])
		return
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

func program(name string, args ...string) *mcptool.Options {
	self, _ := os.Executable()
	return &mcptool.Options{
		Command: append([]string{self, name}, args...), StartTimeout: time.Minute,
		Env: map[string]string{"GORACE": "atexit_sleep_ms=0"},
	}
}

func fake(args ...string) *mcptool.Options { return program("mcp-fake", args...) }

func listen(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// overEachTransport runs a test against the legacy fake on stdio, Streamable HTTP and HTTP+SSE.
func overEachTransport(t *testing.T, test func(t *testing.T, crib *toolcrib.Crib)) {
	t.Parallel()
	for _, path := range []string{"stdio", "mcp", "sse"} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			opts := fake()
			if path != "stdio" {
				opts = &mcptool.Options{URL: listen(t, &mcptest.HTTP{}) + "/" + path, StartTimeout: time.Minute}
			}
			test(t, mount(t, opts))
		})
	}
}

var allowAll = toolcrib.PolicyFunc(func(context.Context, *toolcrib.Request) toolcrib.Decision {
	return toolcrib.Decision{Action: toolcrib.Allow}
})

// mount returns a crib of one server, named s.
func mount(t testing.TB, opts *mcptool.Options) *toolcrib.Crib {
	return open(t, mcptool.New("s", opts))
}

func open(t testing.TB, sources ...toolcrib.Source) *toolcrib.Crib {
	t.Helper()
	crib, err := toolcrib.New(t.Context(), &toolcrib.Options{Policy: allowAll}, sources...)
	must(t, err)
	t.Cleanup(func() { _ = crib.Close() })
	return crib
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCall(tool string, input any) toolcrib.Call {
	data, ok := input.(string)
	if !ok {
		encoded, _ := json.Marshal(input)
		data = string(encoded)
	}
	return toolcrib.Call{Tool: tool, Input: json.RawMessage(data)}
}

func dispatch(ctx context.Context, t testing.TB, crib *toolcrib.Crib, call toolcrib.Call) *toolcrib.Result {
	t.Helper()
	result, err := crib.Dispatch(ctx, call)
	if err != nil {
		t.Error(err)
	}
	return &result
}

func call(t testing.TB, crib *toolcrib.Crib, tool string, input any) *toolcrib.Result {
	t.Helper()
	return dispatch(t.Context(), t, crib, newCall(tool, input))
}

func wantText(t testing.TB, result *toolcrib.Result, want string) {
	t.Helper()
	if got := result.Text(); got != want || result.Err != nil || !result.Done() {
		t.Errorf("got %.300q (question: %v), want %q", got, result.Question, want)
	}
}

func wantFailure(t testing.TB, result *toolcrib.Result, kind toolcrib.Kind, parts ...string) {
	t.Helper()
	if result.Err == nil || result.Err.Kind != kind {
		t.Fatalf("got %.300q, want %s", result.Text(), kind)
	}
	wantIn(t, result.Err.Message, parts...)
}

func wantIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.2000q", part, text)
		}
	}
}

func names(crib *toolcrib.Crib) string {
	var all []string
	for _, tool := range crib.Tools(context.Background()) {
		all = append(all, tool.Name)
	}
	return strings.Join(all, " ")
}

func wantNames(t testing.TB, crib *toolcrib.Crib, want string) {
	t.Helper()
	if got := names(crib); got != want {
		t.Errorf("the tools are %q, want %q; problems: %s", got, want, problems(crib))
	}
}

func problems(crib *toolcrib.Crib) (text string) {
	for _, p := range crib.Problems() {
		text += p.String() + "\n"
	}
	return text
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain until " + what)
		}
	}
}

func tempFile(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if content != "" {
		write(t, path, content)
	}
	return path
}

func write(t testing.TB, path, content string) { must(t, os.WriteFile(path, []byte(content), 0o600)) }

func read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// toolList returns a result of tools/list. Each tool is a name, and perhaps further members.
func toolList(tools ...string) string {
	for i, tool := range tools {
		name, more, _ := strings.Cut(tool, " ")
		tools[i] = strings.TrimSuffix(`{"name":"`+name+`","inputSchema":{"type":"object"},`+more, ",") + "}"
	}
	return `{"tools":[` + strings.Join(tools, ",") + `]}`
}

// answering is the Peer.Wire of a client that answers every kind of question.
var answering = mcpwire.Client{Capabilities: []byte(`{"elicitation":{},"sampling":{},"roots":{}}`), LogLevel: "debug"}.Wire()
