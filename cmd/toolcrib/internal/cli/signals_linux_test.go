package cli

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
)

// The tools hold the pipe "alive" open, and so does a child of theirs.
var shellFiles = map[string]string{
	"toolcrib.yaml": `
tools:
  - {name: look, description: Hangs., effect: read, command: [sh, -c, "exec >alive; sleep 600 & wait"]}
  - {name: save, description: Waits for a line., command: [sh, -c, "exec 3>alive; head -n1 go"]}
  - {name: count, description: Counts., effect: read, command: [seq, "100000"]}
  - {name: risky, description: Asks., ask: true, command: [echo, it ran]}`,
	"mount.yaml": `mcpServers: {slow: {command: sh, args: [-c, "exec 3>alive; sleep 600 & wait"]}}`,
	"script.yaml": `
- {when: look, calls: [{name: look}]}
- {when: risk, calls: [{name: risky}]}
- {say: Hello there.}
- {say: "{{results}}"}`,
	"cases.yaml": "- {prompt: Count., expect: count}",
}

// A process is toolcrib in a folder of its own.
type process struct {
	*exec.Cmd
	t *testing.T
}

func newProcess(t *testing.T, args string, env ...string) process {
	cmd := exec.CommandContext(t.Context(), "toolcrib", strings.Fields(args)...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(env, "HOME="+cmd.Dir, "PATH="+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0")
	cribtest.Write(t, cmd.Dir, shellFiles)
	p := process{cmd, t}
	for _, name := range []string{"alive", "go"} {
		p.must(syscall.Mkfifo(filepath.Join(cmd.Dir, name), 0o600))
	}
	return p
}

func (p process) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// awaitChild returns once a child runs. gone returns once it and its own children have ended.
func (p process) awaitChild() (gone func()) {
	alive, err := os.Open(filepath.Join(p.Dir, "alive"))
	p.must(err)
	return func() {
		_, err := io.Copy(io.Discard, alive)
		p.must(err)
		alive.Close()
	}
}

func (p process) awaitText(r *bufio.Reader, text string) (seen string) {
	p.t.Helper()
	for !strings.HasSuffix(seen, text) {
		b, err := r.ReadByte()
		if err != nil {
			p.t.Fatalf("%v before %q, after %q", err, text, seen)
		}
		seen += string([]byte{b})
	}
	return seen
}

// ends waits for the process, and checks the status that a shell would report.
func (p process) ends(want int) {
	p.t.Helper()
	_ = p.Wait() // the status says more
	status := p.ProcessState.Sys().(syscall.WaitStatus)
	got := status.ExitStatus()
	if status.Signaled() {
		got = 128 + int(status.Signal())
	} else if want > 128 && !signal.Ignored(syscall.Signal(want-128)) {
		p.t.Error("it did not die of the signal, so a shell's loop would go on")
	}
	if got != want {
		p.t.Errorf("status %d, want %d", got, want)
	}
}

func TestAnInterruptLeavesNoChild(t *testing.T) {
	for args, sig := range map[string]syscall.Signal{
		"call look":                     syscall.SIGINT,
		"call look {}":                  syscall.SIGTERM,
		"run --script script.yaml look": syscall.SIGINT,
		"tools -c mount.yaml":           syscall.SIGINT,
		"lint -c mount.yaml":            syscall.SIGINT,
	} {
		t.Run(args, func(t *testing.T) {
			t.Parallel()
			p := newProcess(t, args)
			p.must(p.Start())
			defer p.awaitChild()()
			p.must(p.Process.Signal(sig))
			p.ends(128 + int(sig))
		})
	}
}

func TestAWriteOutlivesOneInterrupt(t *testing.T) {
	for name, status := range map[string]int{"one": 0, "two": 130} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProcess(t, "call save")
			stderr, err := p.StderrPipe()
			p.must(err)
			p.must(p.Start())
			defer p.awaitChild()()
			p.must(p.Process.Signal(os.Interrupt))
			p.awaitText(bufio.NewReader(stderr), "Interrupt again")
			if status == 0 {
				p.must(os.WriteFile(filepath.Join(p.Dir, "go"), []byte("saved\n"), 0o600))
			} else {
				p.must(p.Process.Signal(os.Interrupt))
			}
			p.ends(status)
		})
	}
}

func TestAnInterruptEndsAWaitForTheModel(t *testing.T) {
	for _, args := range []string{"run Hello", "eval cases.yaml"} {
		t.Run(args, func(t *testing.T) {
			t.Parallel()
			asked := make(chan struct{}, 100)
			api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body) // only then is a hang-up noticed
				asked <- struct{}{}
				<-r.Context().Done()
			}))
			defer api.Close()
			p := newProcess(t, args, "ANTHROPIC_API_KEY=dummy", "ANTHROPIC_BASE_URL="+api.URL)
			p.must(p.Start())
			<-asked
			p.must(p.Process.Signal(os.Interrupt))
			p.ends(130)
		})
	}
}

func TestAnInterruptEndsAWaitForStdin(t *testing.T) {
	for _, args := range []string{"call count -", "run --script script.yaml", "check -", "lint -", "search --queries -", "approvals approve apr_1 --input -"} {
		t.Run(args, func(t *testing.T) {
			t.Parallel()
			p := newProcess(t, args)
			stdin, err := p.StdinPipe()
			p.must(err)
			p.must(p.Start())
			_, err = stdin.Write([]byte(strings.Repeat(" ", 1<<20+1))) // more than a pipe holds, so it is being read
			p.must(err)
			p.must(p.Process.Signal(os.Interrupt))
			p.ends(130)
		})
	}
}

func TestAReaderMayHaveHadEnough(t *testing.T) {
	for _, args := range []string{"call count", "tools", "lint", "schema", "--help", "completion bash", "run --script script.yaml Hi"} {
		t.Run(args, func(t *testing.T) {
			t.Parallel()
			p := newProcess(t, args)
			r, w, err := os.Pipe()
			p.must(err)
			defer w.Close()
			r.Close()
			var stderr strings.Builder
			p.Stdout, p.Stderr = w, &stderr
			p.must(p.Start())
			if p.ends(0); strings.Contains(stderr.String(), "toolcrib:") {
				t.Errorf("it complains: %s", &stderr)
			}
		})
	}
}
