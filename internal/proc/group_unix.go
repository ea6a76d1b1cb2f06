//go:build unix

package proc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

var inherited = []string{"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE"}

// A group is a child that leads a session, with all that it has started.
type group struct {
	pid int
	// detached are the descendants that had left the group when it was signalled. The
	// handles stay valid when the signal orphans them or their ids are reused.
	detached []*os.Process
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	// A session rather than just a group, so that the child cannot read from or type into our terminal.
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setsid = true
	start := (*exec.Cmd).Start
	if !watchdog.ready() {
		start = startTied
	}
	switch err := start(cmd); {
	case errors.Is(err, syscall.ENOENT):
		return nil, fmt.Errorf("its interpreter is missing; check its #! line, which must not end in CRLF: %w", err)
	case errors.Is(err, syscall.ENOEXEC):
		return nil, fmt.Errorf("it is neither a program for this machine nor a script whose first bytes are #!: %w", err)
	case err != nil:
		return nil, err
	}
	watchdog.add(cmd.Process.Pid)
	return &group{pid: cmd.Process.Pid}, nil
}

func (g *group) alive() bool { return syscall.Kill(-g.pid, 0) == nil }
func (g *group) terminate()  { g.signal(syscall.SIGTERM) }
func (g *group) kill()       { g.signal(syscall.SIGKILL) }

func (g *group) signal(sig syscall.Signal) {
	g.findDetached(g.pid)
	_ = syscall.Kill(-g.pid, sig)
	for _, p := range g.detached {
		_ = p.Signal(sig)
	}
}

// findDetached notes the descendants of pid that have left the group, where /proc tells.
func (g *group) findDetached(pid int) {
	for _, child := range Children(pid) {
		if pgid, err := syscall.Getpgid(child); err == nil && pgid != g.pid {
			p, _ := os.FindProcess(child) // never fails on Unix
			g.detached = append(g.detached, p)
		}
		g.findDetached(child)
	}
}

// Children returns the ids of a process's children, where /proc tells.
func Children(pid int) []int {
	var children []int
	tasks := fmt.Sprintf("/proc/%d/task/", pid)
	threads, _ := os.ReadDir(tasks)
	for _, thread := range threads {
		list, _ := os.ReadFile(tasks + thread.Name() + "/children")
		for field := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(field); err == nil {
				children = append(children, child)
			}
		}
	}
	return children
}

func (g *group) close() {
	g.kill()
	for _, p := range g.detached {
		_ = p.Release()
	}
	watchdog.remove(g.pid)
}
