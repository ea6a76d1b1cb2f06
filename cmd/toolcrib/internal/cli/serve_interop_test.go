//go:build interop

package cli

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
	"github.com/toolcrib/toolcrib/internal/testkit/mcptest"
)

// A serveHome is a folder with a configuration, and a home of its own.
type serveHome struct {
	t      *testing.T
	config string
	env    map[string]string
}

func newServeHome(t *testing.T, config string) *serveHome {
	dir := t.TempDir()
	cribtest.Write(t, dir, map[string]string{"toolcrib.yaml": config})
	return &serveHome{t, filepath.Join(dir, "toolcrib.yaml"), map[string]string{
		"HOME": dir, "XDG_CONFIG_HOME": dir, "XDG_STATE_HOME": dir, "MCP_INSPECTOR_SECRET_STORE": "memory",
		"TOOLCRIB_MCP_NODE_MODULES": os.Getenv("TOOLCRIB_MCP_NODE_MODULES"),
	}}
}

// listen starts serve on a free port of loopback, and returns its URL and token.
func (h *serveHome) listen(flags ...string) (url, token string) {
	p, err := proc.Start(proc.Spec{Argv: append([]string{"toolcrib", "serve", "-c", h.config, "--http", "0"}, flags...), Env: h.env})
	if err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() {
		if p.Terminate(time.Minute); p.Wait() != nil || h.t.Failed() {
			h.t.Errorf("serve ended with %v:\n%s", p.Wait(), p.StderrTail())
		}
	})
	shown := regexp.MustCompile(`at (http://\S+)\n(?:Token: (\S+) |No token)`)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if match := shown.FindStringSubmatch(p.StderrTail()); match != nil {
			return match[1], match[2]
		}
	}
	h.t.Fatal("serve showed no URL")
	return "", ""
}

// run returns the output of a program that must succeed.
func (h *serveHome) run(argv ...string) string {
	h.t.Helper()
	cmd := exec.CommandContext(h.t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = filepath.Dir(h.config), []string{"PATH=" + os.Getenv("PATH")}
	for name, value := range h.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		h.t.Fatalf("%s: %v\n%s", argv, err, out)
	}
	return string(out)
}

// The suite calls fixtures by name, so they come from the SDK's own fixture server,
// mounted without a prefix. Every scenario thus crosses both halves of the gateway.
func TestInteropServerConformance(t *testing.T) {
	fixture := filepath.Join(t.TempDir(), "fixture")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", fixture, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	quoted, _ := json.Marshal(fixture)
	for revision, c := range map[string]struct {
		mount     string
		scenarios int
	}{
		// Its legacy tools send requests of their own, which it allows only in a session.
		"2025-11-25": {"url: " + legacyFixture(t, fixture), 30},
		"2026-07-28": {"command: " + string(quoted), 37},
	} {
		t.Run(revision, func(t *testing.T) {
			h := newServeHome(t, `
mcpServers: {fixture: {`+c.mount+`, prefix: "", start_timeout: 1m}}
policy: [{tool: "*", then: allow}]
`)
			url, _ := h.listen("--no-auth")
			// It exits 1 if a required scenario fails. The count shows that they all ran.
			_, summary, _ := strings.Cut(h.run("conformance", "server", "--url", url, "--requirements", revision), "SUMMARY")
			scored, _, _ := strings.Cut(summary, "Not scored")
			if t.Log(summary); strings.Count(scored, "✓") < c.scenarios {
				t.Errorf("fewer than %d scenarios passed", c.scenarios)
			}
		})
	}
}

// legacyFixture starts the fixture server with sessions, and returns its URL as JSON.
func legacyFixture(t *testing.T, fixture string) string {
	address := mcptest.FreeAddress(t)
	p, err := proc.Start(proc.Spec{Argv: []string{fixture, "-http", address, "-stateless=false"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return `"http://` + address + `"`
		}
	}
	t.Fatalf("the fixture does not listen: %s", p.StderrTail())
	return ""
}

const interopTools = `
tools:
  - name: echo
    description: Repeats text.
    effect: read
    input_schema: {type: object, properties: {text: {type: string}}, required: [text]}
    command: [printf, "%s", "{text}"]
  - name: erase
    description: Pretends to erase.
    effect: destructive
    command: [printf, erased]
resources: [{uri: "note://{name}", text: "A note on {name}"}]
prompts: [{name: greet, arguments: [{name: who}], text: "Greet {who}"}]
serve: {client_approvals: true}
`

func TestInteropInspectorCallsUs(t *testing.T) {
	h := newServeHome(t, interopTools)
	url, token := h.listen()
	stdio := filepath.Join(filepath.Dir(h.config), "serve.sh") // the Inspector would take -c for itself
	if err := os.WriteFile(stdio, []byte("#!/bin/sh\nexec toolcrib serve -c "+shellQuote(h.config)+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	overHTTP := []string{url, "--transport", "http", "--header", "Authorization: Bearer " + token}
	for _, target := range [][]string{{stdio}, overHTTP, append(overHTTP, "--protocol-era", "modern")} {
		inspect := func(args ...string) string {
			return h.run(append(append([]string{"mcp-inspector", "--cli"}, target...), args...)...)
		}
		got := inspect("--method", "tools/list", "--strict") + inspect("--method", "tools/call", "--tool-name", "echo", "--tool-arg", "text=inspected")
		if !strings.Contains(got, `"destructiveHint": true`) || !strings.Contains(got, `"text": "inspected"`) {
			t.Errorf("%s: got %s", target, got)
		}
	}
}

func TestInteropSDKClientsCallUs(t *testing.T) {
	h := newServeHome(t, interopTools)
	url, token := h.listen()
	scripts, err := filepath.Abs("testdata/clients")
	if err != nil {
		t.Fatal(err)
	}
	node := filepath.Join(scripts, "client.cjs")
	for name, argv := range map[string][]string{
		"TypeScript v1":        {"node", node, "v1"},
		"TypeScript v2":        {"node", node, "legacy"},
		"TypeScript v2 modern": {"node", node, "modern"},
		"Python":               {os.Getenv("TOOLCRIB_MCP_PYTHON"), filepath.Join(scripts, "client.py")},
	} {
		// Each script goes over HTTP and then stdio.
		want := strings.Repeat("echo,erase|héllo|invalid_input|asked|erased|A note on tea|Greet Ada\n", 2)
		if got := h.run(append(argv, url, token, h.config)...); got != want {
			t.Errorf("%s: got\n%swant\n%s", name, got, want)
		}
	}
}
