package bash_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
	"github.com/toolcrib/toolcrib/tools/bash"
)

// The test binary doubles as a program that tries things in the sandbox.
func TestMain(m *testing.M) {
	var err error
	switch os.Args[1%len(os.Args)] {
	case "dial":
		_, err = net.Dial(os.Args[2], os.Args[3])
	case "listen":
		var l net.Listener
		if l, err = net.Listen(os.Args[2], os.Args[3]); err == nil {
			_, err = net.Dial(os.Args[2], l.Addr().String())
		}
	case "datagram-pair":
		var pair [2]int
		if pair, err = syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_DGRAM, 0); err == nil {
			err = syscall.Sendto(pair[0], []byte("x"), 0, &syscall.SockaddrUnix{Name: os.Args[2]})
		}
	case "user-namespace":
		_, err = syscall.ForkExec("/bin/true", nil, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER}})
	case "limit":
		pid, _ := strconv.Atoi(os.Args[2])
		err = unix.Prlimit(pid, unix.RLIMIT_CORE, nil, new(unix.Rlimit))
	case "attribute":
		err = unix.Setxattr(os.Args[2], "user.note", []byte("x"), 0)
	case "read-attribute":
		_, err = unix.Listxattr(os.Args[2], nil)
	case "open":
		_, err = unix.Open(os.Args[2], unix.O_ACCMODE, 0)
	case "watch":
		var fd int
		if fd, err = unix.InotifyInit1(0); err == nil {
			_, err = unix.InotifyAddWatch(fd, os.Args[2], unix.IN_ALL_EVENTS)
		}
	default:
		if os.Getenv(noNamespaces) != "" {
			forbidNamespaces()
		}
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func withProbe(opts bash.Options) *bash.Options {
	self, _ := os.Executable()
	opts.Read, opts.Env = append(opts.Read, self), map[string]string{"probe": self}
	return &opts
}

func TestFilesOutsideAreOutOfReach(t *testing.T) {
	top := t.TempDir()
	t.Setenv("HOME", filepath.Join(top, "home"))
	cribtest.Write(t, top, map[string]string{"outside": "secret", "home/key": "secret", "toolchain/cc": "listed", "toolchain/tokens/t": "secret"})
	tool := open(t, filepath.Join(top, "work"), withProbe(bash.Options{
		Read: []string{filepath.Join(top, "toolchain")}, Hidden: []string{filepath.Join(top, "toolchain/tokens")},
	}))
	prints(tool, "echo a > f; echo b > $TMPDIR/private; echo c > ~/f; cat f $TMPDIR/private ~/f <(echo d) ../toolchain/cc", "a\nb\nc\nd\nlisted")
	for _, command := range []string{
		"cat ../outside", "cat " + top + "/home/key", "ln -s ../outside link; cat link", "cat /proc/1/root" + top + "/outside",
		"cat ../toolchain/tokens/t", "echo x > ../outside", "echo x > link", "echo x > " + top + "/new",
		"echo x > ../toolchain/cc", "chmod 0 ../toolchain/cc", "ln ../toolchain/cc hard", "mkdir ../new", "ls ../home",
		"chmod 0 ../outside", "chmod 0 link", "touch ../toolchain/cc", "touch -c -d 2001-01-01 ../toolchain/cc", "chown $(id -u) ../toolchain/cc",
		"chmod 0 /proc/self/fd/3 3< ../toolchain/cc", "truncate -s 0 ../outside", "mv ../outside moved", "rm ../outside",
		"$probe read-attribute ../home/key", "$probe open ../home/key", "$probe watch ../home",
	} {
		tool.Fails(do(command), "Exit status")
	}
	if !inPlace(tool) {
		prints(tool, "test -w /usr || test -w /proc/sys/kernel/hostname || grep CapEff /proc/self/status", "CapEff:\t0000000000000000\n")
	}
	cribtest.Holds(t, top, "outside", "secret")
	cribtest.Holds(t, top, "work/f", "a\n")
}

func TestOwnFilesCanBeChangedInEveryWay(t *testing.T) {
	tool := open(t, t.TempDir(), nil)
	prints(tool, `mkdir d; echo 'echo ran' > d/f; (cd d; chmod 751 f); d/f; touch -d @86400 "$PWD/d/f"; chown $(id -u):$(id -g) d/f; ln -s f d/l; touch -h d/l
		cp -a d $TMPDIR/e; tar -C $TMPDIR -c e | tar -xp; stat -c '%a %Y' e/f; timeout 0.01 sleep 300; echo $?`, "ran\n751 86400\n124\n")
}

func TestHomeInAReadableFolderIsHidden(t *testing.T) {
	top := t.TempDir()
	at := func(name string) string { return filepath.Join(top, name) }
	t.Setenv("HOME", at("users/me"))
	cribtest.Write(t, top, map[string]string{"users/tool": "a", "users/me/key": "secret", "users/me/.cargo/bin/cargo": "b", "users/me/.cargo/token": "secret", "users/me/state/db": "secret"})
	for _, workspace := range []string{"work", "users/me/work"} {
		tool := open(t, at(workspace), &bash.Options{Read: []string{top, at("users/me/.cargo/bin")}, Hidden: []string{at("users/me/state")}})
		prints(tool, "echo c > f; cat "+at("users/tool")+" ~/.cargo/bin/cargo f", "abc\n")
		for _, name := range []string{"key", ".cargo/token", "state/db"} {
			tool.Fails(do("cat "+at("users/me/"+name)), "Exit status")
		}
		tool.Fails(do("touch "+at("users/me/new")), "Exit status")
	}
	prints(open(t, at("work"), &bash.Options{Read: []string{top, at("users/me")}}), "cat "+at("users/me/key"), "secret")
}

func TestHomeInTheWorkspaceIsHidden(t *testing.T) {
	needNamespaces(t)
	dir := t.TempDir()
	cribtest.Write(t, dir, map[string]string{"home/.ssh/key": "secret", "home/notes": "plain"})
	t.Setenv("HOME", filepath.Join(dir, "home"))
	open(t, dir, nil).Fails(do("cat home/notes"), "Permission denied")
	inHome := open(t, filepath.Join(dir, "home"), nil)
	inHome.Fails(do("cat .ssh/key"), "Permission denied")
	prints(inHome, "cat notes", "plain")
}

func TestOurProcessIsOutOfReach(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "dummy-key")
	tool := open(t, t.TempDir(), withProbe(bash.Options{}))
	if got := tool.OK(do(fmt.Sprintf("env; cat /proc/{$$,%d}/environ; true", os.Getpid()))); strings.Contains(got, "dummy-key") {
		t.Error("the key is in the sandbox")
	}
	if !inPlace(tool) {
		prints(tool, "echo /proc/[0-9]*", "/proc/1\n")
	}
	if os.Getpid() > 1000 { // a lower id may be given out again in the sandbox
		for _, command := range []string{"kill -0 %d", "cat /proc/%d/cmdline", "$probe limit %d"} {
			tool.Fails(do(fmt.Sprintf(command, os.Getpid())), "Exit status")
		}
	}
	tool.Fails(do("$probe attribute $probe"), "Exit status")
	tool.Fails(do("$probe user-namespace"), "not permitted")
}

func TestNoConnections(t *testing.T) {
	dir := t.TempDir()
	closed, shared := open(t, dir, withProbe(bash.Options{})), open(t, dir, withProbe(bash.Options{Network: true}))
	for _, at := range [][2]string{{"tcp", "127.0.0.1:0"}, {"unix", filepath.Join(dir, "s")}, {"unix", fmt.Sprint("@toolcrib-test-", os.Getpid())}} {
		l, err := net.Listen(at[0], at[1])
		if err != nil {
			t.Fatal(err)
		}
		dial := do(fmt.Sprintf("$probe dial %s %s", at[0], l.Addr()))
		closed.Fails(dial, "dial "+at[0])
		if at[0] == "tcp" {
			shared.OK(dial)
		} else {
			shared.Fails(dial, " permi") // denied, or not permitted
		}
		l.Close()
	}
	datagrams, err := net.ListenPacket("unixgram", filepath.Join(dir, "d"))
	if err != nil {
		t.Fatal(err)
	}
	defer datagrams.Close()
	closed.Fails(do("$probe datagram-pair d"), "permission denied")
	if !inPlace(closed) {
		closed.OK(do("$probe listen tcp 127.0.0.1:0"))
	}
}

func TestUnixSocketsOfItsOwn(t *testing.T) {
	tool := open(t, t.TempDir(), withProbe(bash.Options{}))
	// mv would hide a refused rename by copying.
	prints(tool, "mkdir a b; echo moved > a/f; ln a/f b/f; cat b/f", "moved\n")
	if version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno != 0 || version < 9 {
		t.Skip("needs version 9 of Landlock")
	}
	if inPlace(tool) {
		tool.Fails(do("$probe listen unix @$HOME"), "permission denied") // programs outside could dial it
		tool = open(t, t.TempDir(), withProbe(bash.Options{Network: true}))
	}
	tool.OK(do("$probe listen unix s && $probe listen unix ~/s && $probe listen unix @$HOME"))
}

func TestListedToolchainsAreFound(t *testing.T) {
	top := t.TempDir()
	at := func(name string) string { return filepath.Join(top, name) }
	t.Setenv("HOME", at("home"))
	cribtest.Write(t, top, map[string]string{"home/.cargo/bin/cargo": "a", "home/.cargo/credentials": "secret", "local/f": "", "opt/go/bin": "b"})
	if err := os.Symlink(at("opt/go"), at("local/go")); err != nil {
		t.Fatal(err)
	}
	tool := open(t, at("work"), &bash.Options{Read: []string{at("home/.cargo/bin"), at("home/.cargo/bin/cargo"), at("local"), at("local/go")}})
	prints(tool, "cat ~/.cargo/bin/cargo ../local/go/bin; touch ~/.cargo/lock; ls ~/.cargo", "abbin\nlock\n")
}

func TestGitCanCommit(t *testing.T) {
	tool := open(t, t.TempDir(), nil)
	if tool.Call(do("test -x /usr/bin/git")).Err != nil {
		t.Skip("needs git")
	}
	commit := "/usr/bin/git commit -q --allow-empty -m x; /usr/bin/git log -1 --format=%an"
	prints(tool, "git init -q 2>/dev/null; "+commit, "Claude\n")
	prints(tool, "git config user.name Project; "+commit, "Project\n")
}

func governed(t *testing.T) (dir string, opts *bash.Options) {
	needNamespaces(t)
	dir = t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	cribtest.Write(t, dir, map[string]string{"toolcrib.yaml": "policy", "a/b/state.db": "rows", "tokens/kb": "token"})
	return dir, &bash.Options{
		Hidden: []string{at("a/b/state.db"), at("tokens"), at("later/memory") + "/"}, ReadOnly: []string{at("toolcrib.yaml"), at("toolcrib.lock")},
	}
}

func TestProtectedPathsInTheWorkspace(t *testing.T) {
	dir, opts := governed(t)
	for name, target := range map[string]string{"hard": "a/b/state.db", "hard-token": "tokens/kb", "hard-config": "toolcrib.yaml"} {
		if err := os.Link(filepath.Join(dir, target), filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	tool := open(t, dir, opts)
	prints(tool, "echo new > f; mv f a/b/f; cat a/b/f toolcrib.yaml", "new\npolicy")
	for _, command := range []string{
		"cat a/b/state.db", "cat tokens/kb", "cat hard", "cat hard-token", "chmod 600 a/b/state.db", "echo x > a/b/state.db-wal", "echo x > tokens/new",
		"echo x > later/memory/n", "echo x >> toolcrib.yaml", "echo x > hard-config", "echo x > toolcrib.lock", "rm toolcrib.lock", "sed -i s/p/x/ toolcrib.yaml",
		"ln toolcrib.yaml other", "mv toolcrib.yaml other", "mv a c", "mv a/b a/c", "mv later sooner", "umount toolcrib.yaml", "rm -rf ./*",
	} {
		tool.Fails(do(command), "Exit status")
	}
	// The placeholder of the lock file stays for as long as any sandbox needs it.
	second := open(t, dir, opts)
	_ = tool.Crib.Close()
	second.Fails(do("echo x > toolcrib.lock"), "Read-only")
	_ = second.Crib.Close()
	if _, err := os.Stat(filepath.Join(dir, "toolcrib.lock")); err == nil {
		t.Error("the placeholder was left behind")
	}
	for name, want := range map[string]string{"toolcrib.yaml": "policy", "a/b/state.db": "rows", "a/b/state.db-wal": "", "tokens/kb": "token"} {
		cribtest.Holds(t, dir, name, want)
	}
}

func TestReplacedFileStaysProtected(t *testing.T) {
	dir, opts := governed(t)
	tool := open(t, dir, opts)
	allEnded := lifeline(t, tool, dir)
	cribtest.Write(t, dir, map[string]string{"saved": "new policy"})
	if err := os.Rename(filepath.Join(dir, "saved"), filepath.Join(dir, "toolcrib.yaml")); err != nil {
		t.Fatal(err)
	}
	allEnded()
	tool.Fails(do("echo x > toolcrib.yaml"), "replaced from outside")
	tool.Fails(do("echo x > toolcrib.yaml"), "Read-only")
	cribtest.Holds(t, dir, "toolcrib.yaml", "new policy")
}

func TestLinkToAProtectedFileIsRefused(t *testing.T) {
	dir := t.TempDir()
	name := filepath.Join(dir, "toolcrib.yaml")
	if err := os.Symlink(filepath.Join(t.TempDir(), "real.yaml"), name); err != nil {
		t.Fatal(err)
	}
	if _, err := bash.New(dir, &bash.Options{ReadOnly: []string{name}}).List(t.Context()); !strings.Contains(fmt.Sprint(err), "symbolic link in the workspace") {
		t.Errorf("got %v", err)
	}
}

func TestDaemonEndsWithTheShell(t *testing.T) {
	dir := t.TempDir()
	tool := open(t, dir, nil)
	allEnded := lifeline(t, tool, dir)
	tool.OK(restart)
	allEnded()
}

// lifeline starts a daemon in the sandbox, and returns a function that fails unless it ends.
func lifeline(t *testing.T, tool cribtest.Tool, dir string) func() {
	tool.OK(do("mkfifo lifeline"))
	r, err := os.OpenFile(filepath.Join(dir, "lifeline"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	tool.OK(do("(setsid sleep 300 &) > lifeline"))
	return func() {
		defer r.Close()
		_ = r.SetReadDeadline(time.Now().Add(time.Minute))
		if _, err := io.ReadAll(r); err != nil {
			t.Fatalf("the daemon is still alive: %v", err)
		}
	}
}
