// Package proc is the one way that toolcrib starts a child process.
//
// A child gets a process group of its own (a job object on Windows), no
// terminal, and only the environment that it is given plus a few basics. What
// it starts ends when it does, and all of it ends when this process does, even
// by SIGKILL. On Unix a daemon that leaves both its group and its parent is
// beyond reach.
package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	tailBytes = 8 << 10
	// linger lets a filter such as tee pass on the last output of a child that has exited.
	linger = 250 * time.Millisecond
)

// A Spec describes a child.
type Spec struct {
	// Argv is the program and its arguments. A bare name is looked up in the
	// child's PATH, and a relative path starts at Dir.
	Argv []string
	// Dir is the working folder; empty means ours.
	Dir string
	// Env is added to, and overrides, the basics that are inherited.
	Env map[string]string
	// Stderr, if set, also gets what the child writes there. It must not block.
	Stderr io.Writer
	// Files become the child's descriptors 3 and up, on Unix only. The caller closes its copies.
	Files []*os.File
	// Attr holds further attributes, such as namespaces, on Unix only. Start adds its own to it.
	Attr *syscall.SysProcAttr
}

// A Process is a started child. Call [Process.Stop] or [Process.Kill] when done
// with it, even if it has exited. Its methods are safe for concurrent use.
type Process struct {
	// Stdin is the child's input.
	Stdin io.WriteCloser
	// Stdout is the child's output, which the caller must read. It reaches EOF
	// once the child has exited and its output has been read, whoever else
	// still holds the pipe.
	Stdout io.ReadCloser

	pid  int
	tail tail
	done chan struct{}
	err  error

	mu        sync.Mutex
	group     *group // nil once ended, since its id may then be reused
	killCause error
}

// Start starts a child. The error for a missing program wraps [exec.ErrNotFound].
func Start(spec Spec) (*Process, error) {
	path, err := spec.LookPath()
	if err != nil {
		return nil, err
	}
	env, err := environ(spec.Env)
	if err != nil {
		return nil, err
	}
	inR, inW, inErr := os.Pipe()
	outR, outW, outErr := os.Pipe()
	errR, errW, errErr := os.Pipe()
	defer closeAll(inR, outW, errW)

	cmd := &exec.Cmd{
		Path:        path,
		Args:        spec.Argv,
		Dir:         spec.Dir,
		Env:         env,
		Stdin:       inR,
		Stdout:      outW,
		Stderr:      errW,
		ExtraFiles:  spec.Files,
		SysProcAttr: spec.Attr,
	}
	var g *group
	if err = errors.Join(inErr, outErr, errErr); err == nil {
		g, err = startGroup(cmd)
	}
	if err != nil {
		closeAll(inW, outR, errR)
		return nil, fmt.Errorf("cannot start %s: %w", spec.Argv[0], err)
	}

	stdout := newOutput(outR)
	stderr := newOutput(errR)
	p := &Process{Stdin: inW, Stdout: stdout, pid: cmd.Process.Pid, group: g, done: make(chan struct{})}
	p.tail.also = spec.Stderr
	var drained sync.WaitGroup
	drained.Go(func() {
		_, _ = io.Copy(&p.tail, stderr)
		_ = stderr.Close()
	})
	go func() {
		p.err = cmd.Wait()
		p.endGroup()
		_ = inW.Close()
		stdout.finish()
		stderr.finish()
		drained.Wait()
		close(p.done)
	}()
	return p, nil
}

// endGroup ends whatever the child has left behind.
func (p *Process) endGroup() {
	for deadline := time.Now().Add(linger); p.group.alive() && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.group.close()
	p.group = nil
}

// Pid returns the child's process id.
func (p *Process) Pid() int { return p.pid }

// Done is closed when the child has exited and its group has been killed.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for [Process.Done]. It returns nil or, as a rule, an [*exec.ExitError].
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// StderrTail returns the last 8 KiB that the child wrote to stderr, as valid UTF-8.
func (p *Process) StderrTail() string { return p.tail.String() }

// Stop ends the child in order: it closes stdin, then calls [Process.Terminate]
// if the child has not exited within grace.
func (p *Process) Stop(grace time.Duration) {
	_ = p.Stdin.Close()
	p.await(grace)
	p.Terminate(grace)
}

// Terminate asks the group to end (SIGTERM), and calls [Process.Kill] after at most grace.
func (p *Process) Terminate(grace time.Duration) {
	p.signal((*group).terminate)
	p.await(grace)
	p.Kill()
}

// Kill ends the group at once, waits for the child, and closes Stdout.
func (p *Process) Kill() {
	p.signal((*group).kill)
	<-p.done
	_ = p.Stdout.Close()
}

// SetKillCause notes why the child is about to be killed. The first cause counts,
// and none does once the child has ended.
func (p *Process) SetKillCause(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.group != nil && p.killCause == nil {
		p.killCause = cause
	}
}

// KillCause returns what [Process.SetKillCause] was told, or nil.
func (p *Process) KillCause() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.killCause
}

func (p *Process) signal(send func(*group)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.group != nil {
		send(p.group)
	}
}

func (p *Process) await(limit time.Duration) {
	select {
	case <-p.done:
	case <-time.After(limit):
	}
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// tail keeps the end of what is written to it.
type tail struct {
	also io.Writer
	mu   sync.Mutex
	buf  []byte
}

func (t *tail) Write(b []byte) (int, error) {
	if t.also != nil {
		_, _ = t.also.Write(b) // a broken log must not stop the draining
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.buf = append(t.buf, b...)
	if extra := len(t.buf) - tailBytes; extra > 0 {
		t.buf = t.buf[:copy(t.buf, t.buf[extra:])]
	}
	return len(b), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(t.buf), "\uFFFD"))
}
