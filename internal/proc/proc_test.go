//go:build unix

package proc

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

func shell(t *testing.T, script string, files ...*os.File) *Process {
	t.Helper()
	p, err := Start(Spec{Argv: []string{"sh", "-c", script}, Env: map[string]string{"GIVEN": "yes"}, Files: files})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

func readAll(t *testing.T, r io.Reader) string {
	t.Helper()
	b, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(b)
}

// lifeline returns a pipe for children to inherit, and a function that fails unless all of them end.
func lifeline(t *testing.T) (*os.File, func()) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	return w, func() {
		t.Helper()
		defer r.Close()
		w.Close()
		_ = r.SetReadDeadline(time.Now().Add(time.Minute))
		if _, err := io.ReadAll(r); err != nil {
			t.Fatalf("a descendant is still alive: %v", err)
		}
	}
}

// family starts descendants that ignore SIGTERM, one of them in a session of its own where that can be followed.
func family() string {
	if runtime.GOOS == "linux" {
		return `trap '' TERM; sleep 300 & setsid sh -c 'echo ready; exec sleep 300' & wait`
	}
	return `trap '' TERM; sleep 300 & echo ready; wait`
}

func TestEnvironment(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "dummy")
	env := readAll(t, shell(t, "env").Stdout)
	if strings.Contains(env, "dummy") || !strings.Contains(env, "GIVEN=yes") || !strings.Contains(env, "PATH=") {
		t.Errorf("environment:\n%s", env)
	}
}

func TestStderrIsDrained(t *testing.T) {
	p := shell(t, "head -c 3000000 /dev/zero >&2; echo last words >&2; exit 7")
	var exit *exec.ExitError
	if err := p.Wait(); !errors.As(err, &exit) || exit.ExitCode() != 7 {
		t.Fatalf("Wait = %v", err)
	}
	if tail := p.StderrTail(); len(tail) > tailBytes || !strings.HasSuffix(tail, "last words") {
		t.Errorf("tail of %d bytes lacks the end", len(tail))
	}
}

func TestBackgroundChildEnds(t *testing.T) {
	w, allEnded := lifeline(t)
	p := shell(t, "sleep 300 & echo done", w)
	_ = p.Wait()
	if out := readAll(t, p.Stdout); out != "done\n" {
		t.Errorf("output after exit = %q", out)
	}
	allEnded()
}

func TestDaemonDoesNotHoldThePipe(t *testing.T) {
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip("needs setsid")
	}
	r, w, _ := os.Pipe()
	defer closeAll(r, w) // ends the daemon
	if out := readAll(t, shell(t, "setsid cat <&3 & echo done", r).Stdout); out != "done\n" {
		t.Errorf("output = %q", out)
	}
}

func TestStopClosesStdinFirst(t *testing.T) {
	p := shell(t, "cat; echo orderly >&2")
	p.Stop(time.Minute)
	if err := p.Wait(); err != nil || p.StderrTail() != "orderly" {
		t.Errorf("Wait = %v, stderr = %q", err, p.StderrTail())
	}
}

func TestStopKillsTheStubborn(t *testing.T) {
	w, allEnded := lifeline(t)
	p := shell(t, family(), w)
	_, _ = bufio.NewReader(p.Stdout).ReadString('\n')
	p.Stop(10 * time.Millisecond)
	allEnded()
}

func TestNothingOutlivesSIGKILL(t *testing.T) {
	if os.Getenv("PROC_TEST_PARENT") != "" {
		_ = shell(t, "true").Wait()
		p := shell(t, family(), os.NewFile(3, "lifeline"))
		_, _ = bufio.NewReader(p.Stdout).ReadString('\n')
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	w, allEnded := lifeline(t)
	parent := exec.Command(os.Args[0], "-test.run=^TestNothingOutlivesSIGKILL$")
	parent.Env = append(os.Environ(), "PROC_TEST_PARENT=1")
	parent.ExtraFiles = []*os.File{w}
	if out, err := parent.CombinedOutput(); !strings.Contains(fmt.Sprint(err), "killed") {
		t.Fatalf("parent: %v\n%s", err, out)
	}
	allEnded()
}

func TestStartErrors(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"local": "#!/bin/sh\n", "crlf": "#!/bin/sh\r\n", "bom": "\uFEFF#!/bin/sh\n"} {
		_ = os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700)
	}
	_ = os.WriteFile(filepath.Join(dir, "plain"), nil, 0o600)
	for program, want := range map[string]string{
		"no-such-program": "not on PATH", "git status": "each argument separately", "local": "write ./local",
		"./absent": "does not exist", "./plain": "chmod +x", "./crlf": "CRLF", "./bom": "first bytes", "": "empty",
	} {
		if _, err := Start(Spec{Argv: []string{program}, Dir: dir}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", program, err, want)
		}
	}
}
