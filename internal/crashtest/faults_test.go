//go:build unix && !race

package crashtest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"
)

var resume = []string{"resume", "r", "--script", "script.yaml"}

// approved returns a project whose run r has an approved call that has not run.
func approved(t *testing.T) *project {
	t.Parallel()
	p := newProject(t, "state/state.db", "[{calls: [{name: append, input: {line: gated}}]}, {say: Done.}]")
	run := p.want(3, "run", "--id", "r", "--script", "script.yaml", "--format", "json", "Go.")
	p.want(0, "approvals", "approve", gjson.Get(run, "pending.0.id").Str)
	return p
}

func (p *project) race(args ...string) []outcome {
	outcomes := make([]outcome, 16)
	var wg sync.WaitGroup
	for i := range outcomes {
		wg.Go(func() { outcomes[i] = finish(p.command(args...)) })
	}
	wg.Wait()
	return outcomes
}

func (p *project) wantEffects(n int) {
	p.Helper()
	if got := p.effects("gated"); got != n {
		p.Fatalf("the call took effect %d times, want %d", got, n)
	}
}

func TestSixteenResume(t *testing.T) {
	p := approved(t)
	for _, got := range p.race(resume...) {
		if done := got.status == 0 && strings.Contains(got.stdout, "Done."); !done && !strings.Contains(got.stderr, "someone else") {
			t.Errorf("%+v", got)
		}
	}
	p.wantEffects(1)
}

func TestSixteenCreateOneStore(t *testing.T) {
	t.Parallel()
	p := newProject(t, "state/state.db", "")
	asked := map[string]bool{}
	for _, got := range p.race("call", "append", `{"line": "gated"}`, "--format", "json") {
		if asked[gjson.Get(got.stdout, "pending.0.id").Str] = true; got.status != 3 || len(asked) > 1 {
			t.Fatalf("%+v", got)
		}
	}
}

// refused checks that neither the approved call nor a new one runs, and that the message says why.
func (p *project) refused(cause string, adjust func(*exec.Cmd)) {
	p.Helper()
	for _, args := range [][]string{resume, {"call", "append", `{"line": "new"}`}} {
		cmd := p.command(args...)
		adjust(cmd)
		if got := finish(cmd); got.status != 1 || !strings.Contains(got.stderr, cause) || !strings.Contains(got.stderr, "state.db") || p.effects("new") > 0 {
			p.Errorf("%s: %+v", args[0], got)
		}
	}
	p.wantEffects(0)
}

// limitFiles lets no file grow past some blocks of 512 bytes, which needs no privilege.
func limitFiles(blocks int) func(*exec.Cmd) {
	return func(cmd *exec.Cmd) {
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", fmt.Sprintf(`ulimit -f %d; exec "$@"`, blocks), "sh"}, cmd.Args...)
	}
}

func TestFullDisk(t *testing.T) {
	p := approved(t)
	p.refused("disk is full", limitFiles(1))
	p.want(0, resume...)
	p.wantEffects(1)
}

func TestReadOnlyFolder(t *testing.T) {
	p := approved(t)
	const nobody = 65534
	asUser := func(*exec.Cmd) {}
	if os.Geteuid() == 0 { // whom no permission stops
		check(t, filepath.WalkDir(p.dir, func(path string, _ fs.DirEntry, _ error) error { return os.Chown(path, nobody, nobody) }))
		asUser = func(cmd *exec.Cmd) {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
	}
	for _, name := range []string{"state", "state/state.db"} {
		check(t, os.Chmod(p.path(name), 0o500))
		p.refused("read-only", asUser)
		check(t, os.Chmod(p.path(name), 0o700))
	}
	cmd := p.command(resume...)
	asUser(cmd)
	if got := finish(cmd); got.status != 0 {
		t.Errorf("once it is writable again: %+v", got)
	}
	p.wantEffects(1)
}

func TestDamagedFile(t *testing.T) {
	p := approved(t)
	path := p.path("state/state.db")
	sound := must(os.ReadFile(path))
	const page = 4096
	for from := 0; from < len(sound); from += page {
		check(t, os.WriteFile(path, []byte(string(sound[:from])+strings.Repeat("x", page)+string(sound[from+page:])), 0o600))
		p.refused("damaged", func(*exec.Cmd) {})
	}
}
