//go:build interop

package interop

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/testkit/binary"
	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
)

// program builds the toolcrib command once, and returns its path.
var program func() (string, error)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "toolcrib-interop-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	program = sync.OnceValues(func() (string, error) { return binary.Build(dir) })
	m.Run()
}

// A site is "toolcrib console" on loopback. The test makes its calls and runs through
// a Crib of the same configuration, and so of the same store.
type site struct {
	t    *testing.T
	dir  string
	crib *config.Crib
	url  string // of the console's front page
	link string // signs the admin in, once
}

// newSite starts the console on a configuration, in a folder of its own.
func newSite(t *testing.T, yaml string) *site {
	t.Helper()
	s := &site{t: t, dir: t.TempDir()}
	t.Setenv("XDG_STATE_HOME", filepath.Join(s.dir, "state"))
	cribtest.Write(t, s.dir, map[string]string{config.FileName: yaml})
	s.startConsole()
	t.Chdir(s.dir) // so that rules are shown with a short path
	cfg, err := config.Load([]string{config.FileName}, nil)
	must(t, err)
	s.crib, err = cfg.Open(t.Context(), &config.OpenOptions{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	must(t, err)
	t.Cleanup(func() { must(t, s.crib.Close()) })
	return s
}

// command returns a toolcrib command that sees none of the user's files or keys.
func (s *site) command(args ...string) *exec.Cmd {
	path, err := program()
	must(s.t, err)
	cmd := exec.CommandContext(s.t.Context(), path, args...)
	cmd.Dir = s.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "XDG_STATE_HOME=" + filepath.Join(s.dir, "state")}
	return cmd
}

func (s *site) startConsole() {
	cmd := s.command("console", "--http", "127.0.0.1:0")
	stderr, err := cmd.StderrPipe()
	must(s.t, err)
	must(s.t, cmd.Start())
	var logging sync.WaitGroup
	s.t.Cleanup(func() {
		logging.Wait()
		_ = cmd.Wait() // the end of the test has killed it
	})
	announcement := regexp.MustCompile(`^Console: ((http://\S+/console/)sign-in#\S+)`)
	lines := bufio.NewReader(stderr)
	for s.link == "" {
		line, err := lines.ReadString('\n')
		if err != nil {
			s.t.Fatal("the console ended without showing a link")
		}
		fmt.Fprint(s.t.Output(), line)
		if match := announcement.FindStringSubmatch(line); match != nil {
			s.link = match[1]
			s.url = match[2]
		}
	}
	logging.Go(func() { _, _ = io.Copy(s.t.Output(), lines) })
}

// newToken returns a token with which a person signs in.
func (s *site) newToken(name string) string {
	s.t.Helper()
	token, err := s.command("tokens", "create", name, "--rights", "console").Output()
	must(s.t, err)
	return strings.TrimSpace(string(token))
}

func (s *site) as(caller string) context.Context {
	return toolcrib.WithCaller(s.t.Context(), toolcrib.Caller{ID: caller})
}

// ask makes a call that must wait, and returns the page of its approval.
func (s *site) ask(caller, tool, input string) string {
	s.t.Helper()
	result, err := s.crib.Dispatch(s.as(caller), toolcrib.Call{Tool: tool, Input: []byte(input), Door: "mcp"})
	must(s.t, err)
	if result.Pending == nil {
		s.t.Fatalf("%s did not wait: %s", tool, result.Text())
	}
	return "approvals/" + result.Pending.ID
}

// run sends a prompt to a model that plays the turns.
func (s *site) run(caller, id, prompt string, turns ...claudetest.Turn) *agent.Run {
	s.t.Helper()
	run, err := agent.New(claudetest.New(s.t, turns...).Client(), s.crib.Crib, nil).Send(s.as(caller), id, prompt)
	must(s.t, err)
	return run
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
