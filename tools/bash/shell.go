package bash

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/internal/protect"
	"github.com/toolcrib/toolcrib/internal/sandbox"
	"github.com/toolcrib/toolcrib/tools/internal/shellscan"
)

// The shell reads what we send as its script. Descriptor 99 keeps our pipe, so
// that no redirection in a command outlasts it, and the shell's own stderr goes
// nowhere, so that set -x does not trace us. The status has a line of its own,
// since some errors drop the rest of a line. A set -e that lasted would end the
// shell at some later command.
const (
	prologue = "exec 99>&1 2>/dev/null\n"
	// An open quote in eval corrupts the memory of bash 5.2, so another bash reads a doubtful command first.
	checkLine = "%s -O extglob -n <<<%s 2>&99 && "
	runLine   = "%s\\builtin eval -- %s </dev/null >&99 2>&99 99>&-\n\\builtin printf " +
		"'%%s%%03d' %s \"$?\" >&99; \\builtin set +e\n"
)

var errExited = errors.New("the shell has exited")

type shell struct {
	*proc.Process
	path    string
	inPlace bool
	intact  func() error
	close   func()
	buf     []byte
	pending []byte // what background jobs wrote after the last command's end
}

func (s *source) start(ctx context.Context) (*shell, error) {
	env := map[string]string{"PATH": s.path(), "TERM": "dumb", "PAGER": "cat"}
	maps.Copy(env, s.opts.Env)
	// Not by the PATH that the user gives the shell, which may lead into the workspace.
	bash, err := proc.Spec{Argv: []string{"bash"}, Env: map[string]string{"PATH": s.path()}}.LookPath()
	if err != nil {
		return nil, err
	}
	argv := []string{bash, "--noprofile", "--norc"}

	box := &sandbox.Box{Intact: func() error { return nil }, Release: func() {}}
	if s.opts.NoSandbox {
		box.Process, err = proc.Start(proc.Spec{Argv: argv, Dir: s.protect.Workspace, Env: env})
	} else {
		box, err = sandbox.Start(sandbox.Spec{
			Argv:    argv,
			Env:     env,
			Protect: s.protect,
			Read:    s.read,
			Network: s.opts.Network,
		})
	}
	if err != nil {
		return nil, err
	}
	sh := &shell{
		Process: box.Process,
		path:    bash,
		inPlace: box.InPlace,
		intact:  box.Intact,
		buf:     make([]byte, 32<<10),
	}
	sh.close = sync.OnceFunc(func() {
		box.Kill()
		box.Release()
	})
	_, _ = io.WriteString(sh.Stdin, prologue)
	if _, _, err := sh.run(ctx, ":", false, 0); err != nil {
		sh.close()
		return nil, fmt.Errorf("%w: %s", err, sh.StderrTail())
	}
	return sh, nil
}

// path returns our PATH without the entries through which a file in the workspace could pass for a known program.
func (s *source) path() string {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		real, _, err := protect.Resolve(dir)
		return err != nil || !filepath.IsAbs(dir) || protect.Within(s.protect.Workspace, real) ||
			!s.opts.NoSandbox && protect.Within("/tmp", dir) && !s.reads(dir)
	})
	return cmp.Or(strings.Join(dirs, string(filepath.ListSeparator)), "/usr/local/bin:/usr/bin:/bin")
}

func (s *source) reads(name string) bool {
	return slices.ContainsFunc(s.read, func(dir string) bool { return protect.Within(dir, name) })
}

func (sh *shell) ended() bool {
	select {
	case <-sh.Done():
		return true
	default:
		return false
	}
}

func (sh *shell) usable() error {
	if err := sh.intact(); err != nil || !sh.ended() {
		return err
	}
	return errors.New("it was idle for too long, or was killed")
}

// run returns when the command does, whatever its background jobs go on writing. After an error the
// shell is of no more use.
func (sh *shell) run(
	ctx context.Context,
	command string,
	doubtful bool,
	limit int,
) (output string, status int, err error) {
	defer context.AfterFunc(ctx, sh.close)()
	marker := []byte(rand.Text())
	quoted := shellscan.Quote(command)
	check := ""
	if doubtful {
		check = fmt.Sprintf(checkLine, shellscan.Quote(sh.path), quoted)
	}
	// Apart from the reading, so that neither of us waits for the other's full pipe. If it fails, so does the reading.
	go func() { _, _ = fmt.Fprintf(sh.Stdin, runLine, check, quoted, marker) }()

	kept := ends{limit: limit}
	size := len(marker) + len("000")
	for {
		if i := bytes.Index(sh.pending, marker); i >= 0 && i+size <= len(sh.pending) {
			kept.add(sh.pending[:i])
			status, err = strconv.Atoi(string(sh.pending[i+len(marker) : i+size]))
			sh.pending = sh.pending[i+size:]
			return kept.String(), status, err
		}
		if safe := len(sh.pending) - size; safe > 0 {
			kept.add(sh.pending[:safe])
			sh.pending = sh.pending[:copy(sh.pending, sh.pending[safe:])]
		}
		n, err := sh.Stdout.Read(sh.buf)
		sh.pending = append(sh.pending, sh.buf[:n]...)
		if err != nil {
			break
		}
	}
	kept.add(sh.pending)
	if exit, ok := errors.AsType[*exec.ExitError](sh.Wait()); ok {
		status = exit.ExitCode()
	}
	if err = cmp.Or(ctx.Err(), sh.intact()); err == nil && status < 0 {
		err = errors.New("a signal ended it")
	}
	return kept.String(), status, cmp.Or(err, errExited)
}

// ends keeps the start and the end of a stream, where the command and its verdict tend to be.
type ends struct {
	limit, total int
	head, tail   []byte
}

func (e *ends) add(b []byte) {
	e.total += len(b)
	n := min(len(b), e.limit/2-len(e.head))
	e.head = append(e.head, b[:n]...)
	e.tail = append(e.tail, b[n:]...)
	if len(e.tail) > 2*e.limit {
		e.tail = e.tail[:copy(e.tail, e.tail[len(e.tail)-e.limit:])]
	}
}

func (e *ends) String() string {
	if e.total <= e.limit {
		return strings.ToValidUTF8(string(e.head)+string(e.tail), "\uFFFD")
	}
	tail := e.tail[len(e.tail)-e.limit/2:]
	return fmt.Sprintf(
		"%s\n[%d bytes of output are left out here. To see them, send the output to a file and read parts of it.]\n%s",
		bytes.ToValidUTF8(e.head, nil),
		e.total-len(e.head)-len(tail),
		bytes.ToValidUTF8(tail, nil),
	)
}
