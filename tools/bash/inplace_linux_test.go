package bash_test

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
	"github.com/toolcrib/toolcrib/tools/bash"
)

const noNamespaces = "TOOLCRIB_TEST_NO_NAMESPACES"

// forbidNamespaces does to this process what a container's default profile does.
func forbidNamespaces() {
	const load, give = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_RET
	filter := []unix.SockFilter{
		{Code: load, K: 0}, {Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_CLONE, Jf: 3},
		{Code: load, K: 16}, {Code: unix.BPF_JMP | unix.BPF_JSET, K: unix.CLONE_NEWUSER, Jf: 1},
		{Code: give, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}, {Code: give, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) // the next call fails without it
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	runtime.UnlockOSThread()
	if errno != 0 {
		log.Fatal(errno)
	}
}

func inPlace(tool cribtest.Tool) bool { return tool.OK(do("echo $TMPDIR")) != "/tmp\n" }

func needNamespaces(t *testing.T) {
	if inPlace(open(t, t.TempDir(), nil)) {
		t.Skip("needs user namespaces")
	}
}

// TestWithoutNamespaces runs the sandbox's tests again, where only Landlock and seccomp are to be had.
func TestWithoutNamespaces(t *testing.T) {
	needNamespaces(t)
	self, _ := os.Executable()
	cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.skip=TestOutputIsBounded|/bare")
	cmd.Env = append(os.Environ(), noNamespaces+"=1")
	switch out, err := cmd.CombinedOutput(); {
	case err != nil:
		t.Fatalf("%v\n%s", err, out)
	case !strings.Contains(string(out), "--- PASS: TestInPlace"):
		t.Skip("needs the Landlock of Linux 6.12")
	}
}

func TestInPlace(t *testing.T) {
	dir := t.TempDir()
	tool := open(t, dir, nil)
	if !inPlace(tool) {
		t.Skip("TestWithoutNamespaces runs it")
	}
	temp := tool.OK(do(`mkdir -p ~/$'\xff'/mod/a; chmod 500 ~/*/mod ~/*; chmod 0 $TMPDIR; printf %s $TMPDIR`))
	tool.Fails(do("chmod 777 "+filepath.Dir(temp)), "not permitted")
	tool.OK(restart)
	if _, err := os.Stat(filepath.Dir(temp)); err == nil {
		t.Error("the temporary folder was left behind")
	}
	_, err := bash.New(dir, &bash.Options{ReadOnly: []string{filepath.Join(dir, "toolcrib.yaml")}}).List(t.Context())
	if text := fmt.Sprint(err); !strings.Contains(text, "toolcrib.yaml cannot be protected") || !strings.Contains(text, "sandbox: off") {
		t.Errorf("with a protected file in the workspace: %v", err)
	}
}

func TestTemporaryFoldersInPlace(t *testing.T) {
	dir, temp := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)
	cribtest.Write(t, temp, map[string]string{"toolcrib-sandbox-1/tmp/f": "of a process that was killed"})
	first := open(t, dir, nil)
	if !inPlace(first) {
		t.Skip("TestWithoutNamespaces runs it")
	}
	if _, err := os.Stat(filepath.Join(temp, "toolcrib-sandbox-1")); err == nil {
		t.Error("an abandoned folder was not removed")
	}
	own := first.OK(do("echo kept > ~/f; printf %s ~/f"))
	open(t, dir, nil).Fails(do("cat "+own), "Permission denied")
	prints(first, "cat ~/f", "kept\n")
	if _, err := bash.New(temp, nil).List(t.Context()); !strings.Contains(fmt.Sprint(err), "set TMPDIR") {
		t.Errorf("with the temporary folders in the workspace: %v", err)
	}
}
