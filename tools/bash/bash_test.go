//go:build unix

package bash_test

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
	"github.com/toolcrib/toolcrib/tools/bash"
)

func do(command string) cribtest.Input { return cribtest.Input{"command": command} }

var restart = cribtest.Input{"restart": true}

// open skips the test where no sandbox can be made, except in CI on Linux.
func open(t *testing.T, dir string, opts *bash.Options) cribtest.Tool {
	t.Helper()
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("needs bash")
	}
	source := bash.New(dir, opts)
	if _, err := source.List(t.Context()); err != nil && strings.Contains(err.Error(), "no sandbox can be made") && (os.Getenv("CI") == "" || runtime.GOOS != "linux") {
		t.Skip(err)
	}
	tool := cribtest.Open(t, source)
	if r := tool.Call(restart); r.Err != nil {
		t.Fatal(r.Text())
	}
	return tool
}

func bothWays(t *testing.T, opts bash.Options, test func(*testing.T, cribtest.Tool)) {
	for name, off := range map[string]bool{"sandboxed": false, "bare": true} {
		t.Run(name, func(t *testing.T) {
			opts.NoSandbox = off
			test(t, open(t, t.TempDir(), &opts))
		})
	}
}

func prints(tool cribtest.Tool, command, want string) {
	tool.T.Helper()
	if got := tool.OK(do(command)); got != want {
		tool.T.Errorf("%.200s\ngot  %.300q\nwant %.300q", command, got, want)
	}
}

func TestStatePersistsUntilRestart(t *testing.T) {
	bothWays(t, bash.Options{}, func(t *testing.T, tool cribtest.Tool) {
		tool.OK(do("mkdir sub && cd sub; x=1; f() { echo called; }"))
		prints(tool, `echo "${PWD##*/}" $x; f >&2; printf 'no newline'`, "sub 1\ncalled\nno newline")
		other := tool
		other.Run = "another"
		if got := other.OK(do(`echo "[$x]"`)); !strings.HasPrefix(got, "[]\n") || !strings.Contains(got, "new shell") {
			t.Errorf("another run sees %q", got)
		}
		tool.OK(restart)
		prints(tool, `echo "[$x]"; ls`, "[]\nsub\n")
	})
}

func TestShellSurvives(t *testing.T) {
	bothWays(t, bash.Options{}, func(t *testing.T, tool cribtest.Tool) {
		tool.OK(do("kept=yes"))
		for _, command := range []string{
			"cat; read x; true", "echo 'open", "echo $(open", "if true; then", "cat <<EOF\nopen", "echo \\", "echo $((1/0))", "exec >/dev/null 2>&1",
			"exec </dev/zero", "exec 99>&-", "set -e", "false", "break", "return", "set -x", "set +x", "--help", "printf() { :; }; eval() { :; }", "IFS=0; PATH=",
		} {
			tool.Call(do(command))
			if got := tool.OK(do("echo $kept")); !strings.HasSuffix(got, "yes\n") {
				t.Fatalf("after %q: %q", command, got)
			}
		}
		tool.Fails(do("echo out; (exit 7)"), "Exit status 7\nout")
		tool.Fails(do("echo bye; exit 3"), "Exit status 3\nbye")
		restored(tool, "echo \"[$kept]\"", "[yes]\n")
	})
}

func TestBackgroundJobDoesNotHoldTheCall(t *testing.T) {
	bothWays(t, bash.Options{MaxOutput: 1000}, func(t *testing.T, tool cribtest.Tool) {
		tool.OK(do("yes &"))
		tool.OK(do("kill $!; wait; true"))
		prints(tool, "echo quiet", "quiet\n")
	})
}

func TestTimeoutKillsEverything(t *testing.T) {
	bothWays(t, bash.Options{Timeout: 500 * time.Millisecond}, func(t *testing.T, tool cribtest.Tool) {
		tool.Crib.Door("agent").CloseScope(toolcrib.Scope{Caller: tool.Caller})
		tool.Fails(do("trap '' TERM; while :; do echo >>beat; sleep 0.01; done & sleep 300"), "timed out after 500ms")
		// On a loaded machine this one may time out too, which proves nothing either way.
		if r := tool.Call(do("rm -f beat; sleep 0.1; ls")); strings.Contains(r.Text(), "beat") || r.Err != nil && r.Err.Kind != toolcrib.OutcomeUnknown {
			t.Errorf("afterwards: %s", r.Text())
		}
	})
}

func TestOutputIsBounded(t *testing.T) {
	bothWays(t, bash.Options{MaxOutput: 101}, func(t *testing.T, tool cribtest.Tool) {
		got := tool.OK(do("echo first; yes é | head -n 1000000; echo last"))
		if !strings.HasPrefix(got, "first\n") || !strings.HasSuffix(got, "last\n") || !strings.Contains(got, "2999911 bytes") || len(got) > 300 {
			t.Errorf("got %q", got)
		}
		prints(tool, "wc -c <<'EOF' | tr -d ' '\n"+strings.Repeat("x'", 100_000)+"\nEOF", "200001\n")
	})
}

func TestFacts(t *testing.T) {
	tool := open(t, t.TempDir(), &bash.Options{NoSandbox: true})
	got := tool.Inspect(do("ls | xargs env rm > log"))
	if !slices.Equal(got.Facts["programs"], []string{">", "env", "ls", "rm", "xargs"}) || got.Facts["writes"][0] != "log" || got.Partial {
		t.Errorf("got %+v", got)
	}
	if action := tool.Crib.Tool("bash").DefaultFor(got.Effect); action != toolcrib.Ask {
		t.Errorf("the default is %s", action)
	}
	tool.OK(do("PATH=.:$PATH"))
	other := tool
	other.Run = "another"
	if !tool.Inspect(do("ls")).Partial || other.Inspect(do("ls")).Partial {
		t.Error("a changed PATH must make later calls partial, in that shell only")
	}
	if tool.OK(restart); tool.Inspect(do("ls")).Partial {
		t.Error("a restart must clear that")
	}
}
