package config_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/config"
)

// A project is a folder with a configuration, a store and two callers' files.
type project struct {
	t   *testing.T
	dir string
}

func newProject(t *testing.T) project {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	p := project{t, t.TempDir()}
	for _, name := range []string{"docs/a.txt", "notes.txt", "work/local.txt", "work-callers/ann-1/ann.txt"} {
		p.write(name, "text of "+name)
	}
	return p
}

func (p project) write(name, content string) {
	name = filepath.Join(p.dir, name)
	if os.MkdirAll(filepath.Dir(name), 0o700) != nil || os.WriteFile(name, []byte(content), 0o700) != nil {
		p.t.Fatal("cannot write " + name)
	}
}

func (p project) open(yaml string, replaces *config.Crib) (*config.Crib, error) {
	p.write("toolcrib.yaml", "store: state.db\n"+yaml)
	cfg, err := config.Load([]string{filepath.Join(p.dir, "toolcrib.yaml")}, nil)
	if err != nil {
		return nil, err
	}
	crib, err := cfg.Open(p.t.Context(), &config.OpenOptions{Replaces: replaces})
	if err == nil {
		p.t.Cleanup(func() { crib.Close() })
	}
	return crib, err
}

func (p project) mustOpen(yaml string, replaces *config.Crib) *config.Crib {
	p.t.Helper()
	crib, err := p.open(yaml, replaces)
	trouble := fmt.Sprint(err)
	if err == nil {
		trouble = fmt.Sprint(crib.Problems())
	}
	if strings.Contains(trouble, "no sandbox can be made here") {
		p.t.Skip(trouble)
	}
	if err != nil {
		p.t.Fatal(err)
	}
	return crib
}

func (p project) call(crib *config.Crib, tool, input string) string {
	p.t.Helper()
	result, err := crib.Dispatch(p.t.Context(), toolcrib.Call{Tool: tool, Input: []byte(input)})
	if err != nil {
		p.t.Fatal(err)
	}
	return result.Text()
}

// runs returns what a script prints as a command tool with that sandbox.
func (p project) runs(sandbox, script string) string {
	p.t.Helper()
	p.write("job.sh", "exec 2>&1\n"+script+"\ntrue\n")
	tool := "builtins: {text_editor: true}\ntools: [{name: job, description: Runs., command: [bash, job.sh], sandbox: " + sandbox + "}]"
	return p.call(p.mustOpen(tool, nil), "job", "{}")
}

func (p project) want(got string, parts ...string) {
	p.t.Helper()
	for _, part := range parts {
		if text, not := strings.CutPrefix(part, "!"); strings.Contains(got, text) == not {
			p.t.Errorf("want %q in:\n%s", part, got)
		}
	}
}

func TestSandboxPaths(t *testing.T) {
	p := newProject(t)
	const readAll = "grep -r 'text of' . --include=*.txt; head -c 15 state.db"
	p.want(p.runs("{read: [docs], write: [scratch]}", readAll+"; echo x > scratch/out; echo x > docs/out; echo x > out"),
		"text of docs/a.txt", "!text of notes", "!text of work", "!SQLite", "docs/out: ", " out: ", "!scratch/out: ")
	if _, err := os.Stat(filepath.Join(p.dir, "scratch/out")); err != nil {
		t.Error(err)
	}
	p.want(p.runs("true", readAll), "!text of", "!SQLite")
	p.want(p.runs("", readAll), "!text of")
	p.want(p.runs("off", readAll), "text of notes")

	// No listed folder shows the store or a caller's files that lie in it.
	p.want(p.runs("{read: [.]}", readAll), "text of notes", "!text of work", "!SQLite")
	p.want(p.runs("{read: [work]}", readAll), "text of work/local.txt", "!ann.txt")
	p.want(p.runs("{read: [work-callers]}", readAll), "holds callers' own files", "!ann.txt")
	p.want(p.runs("{write: [.]}", readAll+"; echo x >> toolcrib.yaml; echo x >> job.sh; mv work-callers moved; echo x > new"),
		"text of notes", "!text of work", "!SQLite", "toolcrib.yaml: ", "job.sh: ", "mv: ", "!new: ")
	if err := os.Symlink("../notes.txt", filepath.Join(p.dir, "work/link")); err != nil {
		t.Fatal(err)
	}
	p.want(p.runs("{read: [work/link]}", readAll), "a link in the workspace", "!text of")
	p.want(p.runs("{read: [missing]}", "echo ran"), "Nothing was run", "missing", "!ran\n")
}

func TestSandboxShowsOnlyAnInstallation(t *testing.T) {
	p := newProject(t)
	p.write("env/pyvenv.cfg", "")
	p.write("env/lib/code.txt", "text of a package")
	p.write("env/share/own.txt", "text of the user")
	p.write("env/bin/tool", "#!/usr/bin/env sh\ncat env/lib/code.txt env/share/own.txt env/ssl/a.txt notes.txt 2>&1; true\n")
	if err := os.Symlink("../docs", filepath.Join(p.dir, "env/ssl")); err != nil {
		t.Fatal(err)
	}
	crib := p.mustOpen("tools: [{name: job, description: Runs., command: ./env/bin/tool, sandbox: true}]", nil)
	p.want(p.call(crib, "job", "{}"), "text of a package", "!text of the user", "!text of docs", "!text of notes")
}

func TestSandboxRunsTheShimOfAVersionManager(t *testing.T) {
	p := newProject(t)
	p.write(".python-version", "3.12")
	p.write("pyenv/own.txt", "text of the user")
	p.write("pyenv/shims/python", "#!/bin/sh\nexec pyenv/libexec/pyenv\n")
	p.write("pyenv/libexec/pyenv", "#!/bin/sh\nexec pyenv/versions/$(cat .python-version)/bin/python\n")
	p.write("pyenv/versions/3.12/bin/python", "#!/bin/sh\necho this is 3.12; cat pyenv/own.txt notes.txt 2>&1; true\n")
	crib := p.mustOpen("tools: [{name: job, description: Runs., command: ./pyenv/shims/python, sandbox: true}]", nil)
	p.want(p.call(crib, "job", "{}"), "this is 3.12", "!text of")
}

func TestSandboxNamesTheProtectedFileThatWasReplaced(t *testing.T) {
	p := newProject(t)
	crib := p.mustOpen(`tools: [{name: job, description: Runs., command: [sh, -c, "touch started; sleep 60"], sandbox: {write: [.]}}]`, nil)
	result := make(chan string)
	go func() { result <- p.call(crib, "job", "{}") }()
	for {
		if _, err := os.Stat(filepath.Join(p.dir, "started")); err == nil {
			break
		}
		select {
		case early := <-result:
			t.Fatal("the job has ended early: " + early)
		case <-time.After(10 * time.Millisecond):
		}
	}
	p.write("saved.tmp", "")
	if err := os.Rename(filepath.Join(p.dir, "saved.tmp"), filepath.Join(p.dir, "toolcrib.yaml")); err != nil {
		t.Fatal(err)
	}
	p.want(<-result, "stopped by its sandbox", "toolcrib.yaml was replaced")
}

func TestSandboxHosts(t *testing.T) {
	p := newProject(t)
	serve := func(text string) (port int) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }))
		t.Cleanup(server.Close)
		return server.Listener.Addr().(*net.TCPAddr).Port
	}
	listed, other := serve("listed-answer"), serve("other-answer")
	// get HOST PORT TARGET sends one request to a port, as a program that knows no proxy or as one that does.
	script := fmt.Sprintf(`get() { (exec 3<>"/dev/tcp/$1/$2" && printf 'GET %%s HTTP/1.0\r\n\r\n' "$3" >&3 && echo "$4:$(tail -n 1 <&3)"); }
		proxy=${HTTP_PROXY#http://}
		for port in %d %d; do
			get api.localhost $port / direct
			get 127.0.0.1 $port / address
			get "${proxy%%:*}" "${proxy#*:}" http://api.localhost:$port/ proxied
		done 2>/dev/null`, listed, other)
	hosts := fmt.Sprintf(`["api.localhost:%d", "127.0.0.1:%[1]d"]`, listed)
	wants := []string{"direct:listed-answer", "address:listed-answer", "proxied:listed-answer", "not on the allowlist", "!other-answer"}

	p.want(p.runs("{network: "+hosts+"}", script), wants...)
	p.want(p.runs("{}", script), "!answer")
	p.want(p.runs("{network: true}", script), "address:other-answer")
	shell := p.mustOpen("builtins: {bash: {network: "+hosts+"}}\npolicy: [{tool: bash, then: allow}]", nil)
	p.want(p.call(shell, "bash", fmt.Sprintf(`{"command": %q}`, script)), wants...)
}

func TestSandboxMistakes(t *testing.T) {
	p := newProject(t)
	for yaml, want := range map[string]string{
		"tools: [{name: a, description: A., command: ls, sandbox: {network: [a.test/x]}}]": `the host "a.test/x"`,
		"tools: [{name: a, description: A., command: ls, sandbox: {reed: [.]}}]":           "read",
		"tools: [{name: a, description: A., external: true, sandbox: true}]":               "nothing to confine",
		"builtins: {bash: {network: [a.test], sandbox: off}}":                              "holds only in a sandbox",
		"mcpServers: {a: {url: 'https://a.invalid/mcp', sandbox: true}}":                   "runs elsewhere",
		"mcpServers: {a: {command: cat, sandbox: {read: [missing]}, start_timeout: 1m}}":   "its sandbox cannot be enforced",
	} {
		crib, err := p.open(yaml, nil)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(crib.Problems())
		}
		p.want(got, want)
	}
}

func TestReloadKeepsShells(t *testing.T) {
	p := newProject(t)
	const allowed = "policy: [{tool: bash, then: allow}]\n"
	first := p.mustOpen(allowed+"builtins: {bash: true}", nil)
	p.call(first, "bash", `{"command": "sleep 600 &"}`)

	second := p.mustOpen(allowed+"builtins: {bash: true}\ntools: [{name: a, description: A., command: ls}]", first)
	first.Close()
	p.want(p.call(second, "bash", `{"command": "jobs"}`), "sleep 600")

	third := p.mustOpen(allowed+"builtins: {bash: {read: [docs]}}", second)
	second.Close()
	p.want(p.call(third, "bash", `{"command": "jobs"}`), "!sleep 600")
}
