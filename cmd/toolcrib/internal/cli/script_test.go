package cli

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Other test files add to these from init.
var (
	// testPrograms are on the PATH of every script, each as a process of its own.
	testPrograms = map[string]func(){"toolcrib": func() { os.Exit(Main()) }}
	// testCommands run inside the test, so they can start servers and set variables.
	testCommands = map[string]func(ts *testscript.TestScript, neg bool, args []string){"status": status, "capture": capture}
)

func TestMain(m *testing.M) { testscript.Main(m, testPrograms) }

func TestScripts(t *testing.T) {
	repo, err := filepath.Abs("../../../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		Cmds:                testCommands,
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, ".home")
			for name, dir := range map[string]string{
				"HOME": "", "USERPROFILE": "", "XDG_CONFIG_HOME": "config", "AppData": "config", "XDG_STATE_HOME": "state",
			} {
				env.Setenv(name, filepath.Join(home, dir))
			}
			env.Setenv("REPO", repo)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return os.MkdirAll(home, 0o700)
		},
	})
}

// status N PROGRAM [ARG...] is exec with a check of the exact exit status.
func status(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: status N PROGRAM [ARG...]")
	}
	got, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// capture VAR FILE REGEXP sets VAR to the last group of the first match in FILE,
// which may be stdout or stderr.
func capture(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 3 {
		ts.Fatalf("usage: capture VAR FILE REGEXP")
	}
	match := regexp.MustCompile(args[2]).FindStringSubmatch(ts.ReadFile(args[1]))
	if match == nil {
		ts.Fatalf("no match for %s in %s", args[2], args[1])
	}
	ts.Setenv(args[0], match[len(match)-1])
}
