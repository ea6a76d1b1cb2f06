//go:build unix

package bash_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
	"github.com/toolcrib/toolcrib/tools/bash"
)

const secret = "ZQ-0123456789abcdefghijklmnopqrstuvwxyz"

// A cluster makes Cribs that share a store and a workspace, as processes do.
type cluster struct {
	t     *testing.T
	dir   string
	store toolcrib.Store
	opts  bash.Options
}

func newCluster(t *testing.T, opts bash.Options) *cluster {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	dir = filepath.Join(dir, "work")
	_ = open(t, dir, &opts).Crib.Close() // skips if there is no sandbox
	return &cluster{t: t, dir: dir, store: toolcrib.NewMemoryStore(), opts: opts}
}

// process returns the tool in a new Crib, in which only rm waits for approval.
func (c *cluster) process() cribtest.Tool {
	policy := toolcrib.PolicyFunc(func(_ context.Context, r *toolcrib.Request) toolcrib.Decision {
		if slices.Contains(r.Facts["programs"], "rm") {
			return toolcrib.Decision{Action: toolcrib.Ask}
		}
		return toolcrib.Decision{Action: toolcrib.Allow}
	})
	opts := &toolcrib.Options{Store: c.store, Policy: policy, Secrets: []string{secret}}
	crib, err := toolcrib.New(c.t.Context(), opts, bash.New(c.dir, &c.opts))
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = crib.Close() })
	return cribtest.Tool{T: c.t, Crib: crib, Caller: "local", Run: "run"}
}

// restored checks a command's output, and that it ran in a restored shell.
func restored(tool cribtest.Tool, command, want string) {
	tool.T.Helper()
	if got := tool.OK(do(command)); !strings.HasPrefix(got, want+"\n[This ran in a new shell, with the folder") {
		tool.T.Errorf("%.200s\ngot  %.900q\nwant %.900q, and a note", command, got, want)
	}
}

func TestStateIsRestoredInAnotherProcess(t *testing.T) {
	const setUp = `mkdir -p 'a b/c' other; ln -s 'a b' link; cd other; pushd ../link/c >/dev/null
		plain='$(x) "y" \'; export lines=$'one\ndeclare -x two=\'\xff'; list=(1 '2 3' [7]=$'4\n'); declare -ri n=5; unset PAGER
		PATH=$PATH:/opt; shopt -s extglob nullglob; set -o pipefail -C -u; umask 027; set -- p 'q r'; alias l='ls '"'"
		f() { cat <<END
it's $1
END
		}; export -f f; trap 'echo "bye"' USR1`
	const show = `pwd; pwd -P; dirs -l; printf '<%q>' "$plain" "$lines" "${list[@]}" "${!list[@]}" "$@" "${PAGER-none}" "$PATH" "$OLDPWD"
		declare -p n; shopt -p extglob nullglob; set +o; umask; alias; trap; g b; bash -c 'f ${#lines}'`
	for _, bare := range []bool{false, true} {
		c := newCluster(t, bash.Options{NoSandbox: bare})
		first := c.process()
		first.OK(do(setUp))
		first.OK(do(`g() { case $1 in @(a|b)) echo matched;; esac; }`))
		want := first.OK(do(show))
		if !strings.HasSuffix(want, "matched\nit's 21\n") {
			t.Fatal(want)
		}
		restored(c.process(), show, want)
		restored(c.process(), show, want)
	}
}

func TestProcessesTakeOverFromEachOther(t *testing.T) {
	c := newCluster(t, bash.Options{})
	first, second := c.process(), c.process()
	first.OK(do("mkdir -p a/b; cd a; ls() { date; }"))
	if got := second.Inspect(do("ls")); fmt.Sprint(got.Facts["programs"], got.Facts["folder"]) != "[date ls] [a]" {
		t.Errorf("another process sees %v", got)
	}
	second.OK(do("cd b; PATH=$PATH:."))
	restored(first, "echo ${PWD##*/}", "b\n")
	if !first.Inspect(do("cat")).Partial {
		t.Error("what another process did to PATH is not known")
	}

	// Outside a run, the local caller may be two clients.
	first.Run, second.Run = "", ""
	first.OK(do("cd a"))
	second.OK(do("cd b"))
	first.Fails(do("touch f"), "in the folder a.")
	prints(first, "ls", "b\n")
}

func TestStateIsRestoredAfterTheShellEnds(t *testing.T) {
	for end, want := range map[string]string{"exit 1": "has exited", "set -e; false": "has exited", "sleep 300": "timed out"} {
		c := newCluster(t, bash.Options{})
		c.process().OK(do("mkdir sub; cd sub; x=1"))
		if want == "timed out" {
			c.opts.Timeout = 200 * time.Millisecond
		}
		c.process().Fails(do("cd ..; x=2; "+end), want)
		c.opts.Timeout = 0
		restored(c.process(), "echo ${PWD##*/} $x", "sub 1\n")
	}
}

func TestNothingRunsInAShellThatCannotBeRestored(t *testing.T) {
	for command, want := range map[string]string{
		"mkdir gone; cd gone; rmdir ../gone":                  "cannot be entered",
		"mkdir a b; ln -s a link; cd link; ln -sfn b ../link": "another place",
		"cd $(mktemp -d)":                       "cannot be entered",
		"d=$(mktemp -d)":                        "variable d names a temporary file",
		"key=" + secret[:9] + "''" + secret[9:]: "variable key held a secret",
		"printf -v big %1000000s":               "too large",
		"printf -v big %5000000s":               "too large",
	} {
		c := newCluster(t, bash.Options{})
		first, second := c.process(), c.process()
		first.OK(do(command))
		prints(first, "echo alive", "alive\n")
		_ = first.Crib.Close()
		second.Fails(do("touch "+c.dir+"/ran"), want)
		second.Fails(do("touch "+c.dir+"/ran"), want)
		if _, err := os.Stat(c.dir + "/ran"); err == nil {
			t.Errorf("after %s, the command ran", command)
		}
		second.OK(restart)
		prints(second, "pwd", c.dir+"\n")
	}
}

func TestAConfiguredSecretIsSavedByName(t *testing.T) {
	c := newCluster(t, bash.Options{Env: map[string]string{"TOKEN": secret}})
	c.process().OK(do(`header="Bearer $TOKEN"`))
	c.opts.Env = map[string]string{"TOKEN": "rotated"}
	restored(c.process(), "echo $header", "Bearer rotated\n")
}

func TestAnApprovedCommandRunsOnlyInTheFolderShown(t *testing.T) {
	c := newCluster(t, bash.Options{})
	cribtest.Write(t, c.dir, map[string]string{"notes": "keep", "build/notes": "remove"})
	first := c.process()
	approveInBuild := func(command string) {
		first.OK(do("cd build"))
		pending := first.Call(do(command)).Pending
		if pending == nil || !slices.Equal(pending.Facts["folder"], []string{"build"}) {
			t.Fatalf("the approver sees %+v", pending)
		}
		if err := first.Crib.Decide(t.Context(), pending.ID, toolcrib.Verdict{By: toolcrib.Caller{ID: "local"}, Approved: true}); err != nil {
			t.Fatal(err)
		}
	}
	approveInBuild("rm notes")
	first.OK(do("cd .."))
	if first.Call(do("rm notes")).Pending == nil {
		t.Error("the approval was spent in another folder")
	}
	approveInBuild("rm -f notes")
	_ = first.Crib.Close()
	c.process().OK(do("rm -f notes"))
	cribtest.Holds(t, c.dir, "notes", "keep")
	cribtest.Holds(t, c.dir, "build/notes", "")
}

func TestAQueuedCommandDoesNotStartOnceItsClientHasLeft(t *testing.T) {
	c := newCluster(t, bash.Options{})
	tool := c.process()
	// Acquire comes before a call's deadline starts. Holding the shell through it queues the calls there.
	_, release, err := tool.Crib.Tool("bash").Acquire(t.Context(), &toolcrib.Call{Caller: toolcrib.Caller{ID: "local"}, Run: "run"})
	if err != nil {
		t.Fatal(err)
	}
	var patient sync.WaitGroup
	patient.Go(func() { tool.OK(do("echo ran > patient")) })
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := tool.Crib.Dispatch(ctx, toolcrib.Call{Tool: "bash", Run: "run", Input: []byte(`{"command":"echo ran > left"}`)}); err == nil {
		t.Error("a call whose client left has a result")
	}
	cribtest.Holds(t, c.dir, "patient", "")
	release()
	patient.Wait()
	prints(tool, "ls", "patient\n")
}

func TestNoPartOfASecretShowsAtTheCuts(t *testing.T) {
	tool := newCluster(t, bash.Options{MaxOutput: 200, Env: map[string]string{"TOKEN": secret}}).process()
	tool.OK(restart)
	for _, middle := range []int{100, 100_000} {
		for outer := 100 - len(secret); outer <= 100; outer++ {
			got := tool.OK(do(fmt.Sprintf("printf '%%%ds%%s%%%ds%%s%%%[1]ds' '' $TOKEN '' $TOKEN ''", outer, middle)))
			head, _, _ := strings.Cut(got, "\n")
			tail := got[strings.LastIndex(got, "\n")+1:]
			if rest := strings.TrimSpace(strings.ReplaceAll(head+tail, "[secret]", "")); rest != "" {
				t.Fatalf("with %d bytes outside the secrets, %q shows", outer, rest)
			}
		}
	}
}
