package config

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/configpath"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

// TestMain keeps every test away from the user's own files.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "toolcrib-home-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	for _, name := range []string{"HOME", "USERPROFILE", "AppData", "XDG_CONFIG_HOME", "XDG_STATE_HOME"} {
		if err := os.Setenv(name, home); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// saved writes a toolcrib.yaml into dir and returns its path.
func saved(t testing.TB, dir, content string) string {
	t.Helper()
	path := filepath.Join(dir, FileName)
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	schemaAgrees(t, path)
	return path
}

// loadAndOpen opens a Crib that keeps its state in memory.
func loadAndOpen(t testing.TB, paths []string, opts *Options) (*Crib, error) {
	t.Helper()
	cfg, err := Load(paths, opts)
	if err != nil {
		return nil, err
	}
	crib, err := cfg.Open(t.Context(), &OpenOptions{Ephemeral: true, Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		t.Cleanup(func() { crib.Close() })
	}
	return crib, err
}

func TestToolKeys(t *testing.T) {
	crib, err := loadAndOpen(t, []string{saved(t, t.TempDir(), `
x-shared: &shared {http: "http://127.0.0.1:1/x", timeout: 90s}
tools:
  - <<: *shared
    name: a
    title: A
    description: |
      Does a.
    effect: destructive
    ask: yes
    idempotent: true
    strict: true
    keywords: one
    queries: [two]
    always_loaded: true
    allowed_callers: [direct, code_execution_20260120]
    secret: [cards.number]
    input_schema:
      type: object
      properties:
        cards: {type: array, items: {type: object, properties: {number: {type: string}}}}
    output_schema: {type: object}
    input_examples: [{cards: []}]
`)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	e := crib.Tool("a")
	got := fmt.Sprintln(e.Title, e.Description, e.Effect, e.Default, e.IsIdempotent, e.IsStrict, e.Keywords, e.Queries,
		e.AlwaysLoaded, e.AllowedCallers, e.Timeout, string(e.OutputSchema), string(e.InputExamples[0]))
	if want := `A Does a. destructive ask true true [one] [two] true both 1m30s {"type":"object"} {"cards":[]}` + "\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	if _, err := crib.Dispatch(t.Context(), toolcrib.Call{Tool: "a", Input: []byte(`{"cards":[{"number":4242}]}`)}); err != nil {
		t.Fatal(err)
	}
	records, err := crib.Audit(t.Context(), toolcrib.AuditQuery{})
	if err != nil || len(records) != 1 || string(records[0].Input) != `{"cards":[{"number":"[secret]"}]}` {
		t.Errorf("the audit trail has %+v, %v", records, err)
	}
}

func TestFaultsHaveLines(t *testing.T) {
	const tool = "tools:\n  - name: a\n    http: http://127.0.0.1:1/x\n"
	for _, c := range []struct {
		text, want string
		line       int
	}{
		{"\ntool: []", `did you mean "tools"?`, 2},
		{tool + "    inputSchema: {}", `did you mean "input_schema"?`, 4},
		{tool + "    effect: readonly", "read, write, destructive", 4},
		{tool + "    timeout: 0s", "every call has a deadline", 4},
		{tool + "    allowed_callers: [direct,\n      cod]", `did you mean "code"?`, 5},
		{tool + "    secret: pasword\n    input_schema: {type: object, properties: {password: {}}}", `did you mean "password"?`, 4},
		{tool + "    input_schema:\n      type: object\n      properties:\n        n: {type: strng}", `tool "a": input schema`, 7},
		{tool + "    input_schema: {type: object, required: [n], properties: {n: {}}}\n    input_examples: [{}]", "input_examples[0]", 5},
		{tool + "  - {name: a, http: 'http://127.0.0.1:1/y'}", "already defined on line 2", 4},
		{tool + "  - {name: b c, http: 'http://127.0.0.1:1/y'}", `such as "b_c"`, 4},
		{tool + "  - {name: b}", "needs http or command", 4},
		{tool + "  - name: b\n    http: ${ABSENT_URL}/y", "ABSENT_URL is not set", 5},
		{"tools:\n  - name: a\n    command: x\n    cwd: \"C:\\temp\\new\"", "use single quotes", 4},
		{"tools:\n  - name: a\n    command: x\n    cwd: " + strings.Repeat("${A:-x}", maxReferences+1), "limit of 1000 variables", 4},
		{"limits:\n  concurrency: 0", "not from 1 to", 2},
		{"limits:\n  max_name_length: 500", "not from 16 to 128", 2},
	} {
		path := saved(t, t.TempDir(), c.text)
		_, err := loadAndOpen(t, []string{path}, nil)
		if fault, ok := errors.AsType[*Error](err); !ok || fault.Pos != (textfile.Pos{File: path, Line: c.line}) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q\ngot  %v\nwant line %d: %s", c.text, err, c.line, c.want)
		}
	}
}

func TestNearestFileWins(t *testing.T) {
	entry := func(name, from string) string {
		return fmt.Sprintf("  - {name: %s, description: %s, http: 'http://127.0.0.1:1/'}\n", name, from)
	}
	user, err := configpath.UserDir()
	if err != nil {
		t.Fatal(err)
	}
	defer os.Remove(saved(t, user, "limits: {timeout: 1s, concurrency: 2}\ntools:\n"+entry("a", "user")+entry("b", "user")))
	project := t.TempDir()
	saved(t, project, "limits: {timeout: 2s}\ntools:\n"+entry("b", "project")+entry("c", "project"))
	named := []string{saved(t, t.TempDir(), "tools:\n"+entry("c", "named"))}

	for want, opts := range map[string]*Options{"user project named ": {User: true, Project: project}, "named ": nil} {
		crib, err := loadAndOpen(t, named, opts)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, e := range crib.Tools(t.Context()) {
			got += e.Description + " "
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	cfg, _ := Load(named, &Options{User: true, Project: project})
	b := cfg.newBuild(nil)
	if err := openLimits(t.Context(), b); err != nil || b.options.Timeout != 2*time.Second || b.options.Concurrency != 2 {
		t.Errorf("the limits are %+v, %v", b.options, err)
	}
}

func TestCredentialsAreMasked(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "http://", r.Host, " ", r.Header.Get("Authorization"))
	}))
	defer server.Close()
	env := map[string]string{"BASE": server.URL, "T": "dummy-{id}-value"}
	path := saved(t, t.TempDir(), `tools: [{name: echo, effect: read, http: {url: "${BASE}/", headers: {Authorization: "Bearer ${T}"}}}]`)
	crib, err := loadAndOpen(t, []string{path}, &Options{LookupEnv: func(name string) (string, bool) { return env[name], true }})
	if err != nil {
		t.Fatal(err)
	}
	result, err := crib.Dispatch(t.Context(), toolcrib.Call{Tool: "echo"})
	if want := server.URL + " Bearer [secret]"; err != nil || result.Text() != want {
		t.Errorf("got %q, %v; want %q", result.Text(), err, want)
	}
}

// FuzzLoad checks that any file gives errors with places, or else loads and fits the
// schema. It opens only the tools and the policy, since a source would start a program.
func FuzzLoad(f *testing.F) {
	example, err := os.ReadFile("../examples/repo/toolcrib.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(example))
	f.Add(`{"tools": [{"name": "a", "http": {"url": "${A:-http://h}/{b}", "body": {"k": ["${B}"]}},}]} // end`)
	f.Add("x-a: &a {name: n, secret: a.b, command: [x]}\ntools: [{<<: [*a]}, *a]\nlimits: {timeout: 1d}")
	f.Add("policy: [{tool: a, then: ask}]\nmcpServers: {s: {command: x, env: {K: '${V}'}}}\nbuiltins: {bash: }")
	f.Add("serve: {hold: 0, search: yes}\nmax_result_size: 1.5 KiB\nlimits: {concurrency: '8', timeout: 1h 30 min}\nthinking: adaptive\ncache: OFF")
	f.Add("tools: [{name: a, command: [x, {id}, {if: b, then: [-b]}], select: a, effect: Read}]\nserver_tools: [web_search]\nconnectors: {c: u}")
	f.Add("policy: [{when: 'input.a > 1', effect: [read], rate: 1/s}, {then: deny, when: door == \"mcp\"}]\nunmatched: deny")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content string) {
		cfg, err := Load([]string{saved(t, dir, content)}, &Options{LookupEnv: func(name string) (string, bool) { return "{" + name + "}", len(name) < 3 }})
		for _, e := range cfg.toolEntries() {
			e.definition()
		}
		if err == nil {
			b := cfg.newBuild(&OpenOptions{Ephemeral: true})
			err = errors.Join(openTools(t.Context(), b), openPolicy(t.Context(), b))
		}
		for _, fault := range textfile.Split(err) {
			if placed, ok := errors.AsType[*Error](fault); !ok || placed.File == "" {
				t.Errorf("an error without a place: %v", fault)
			}
		}
	})
}
