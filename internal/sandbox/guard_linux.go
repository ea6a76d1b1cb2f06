package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/internal/protect"
)

// placeholderTime marks an empty file that exists only to be mounted over.
var placeholderTime = time.Unix(1, 0)

// A guard makes sure that the protected paths of one sandbox exist, and notices when one is replaced.
type guard struct {
	held                  map[string]fs.FileInfo
	handles, placeholders []*os.File
	events                *os.File
	eventsFD              int // since events.Fd would make reads block past Close
}

func newGuard() *guard { return &guard{held: map[string]fs.FileInfo{}} }

// hold creates p if it is absent, since only what exists can be mounted over, and starts to watch it.
func (g *guard) hold(p protect.Path) error {
	if _, ok := g.held[p.Name]; ok {
		return nil
	}
	if err := create(p); err != nil {
		return err
	}
	if g.events == nil {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		if err != nil {
			return fmt.Errorf("inotify: %w", err)
		}
		g.events = os.NewFile(uintptr(fd), "inotify")
		g.eventsFD = fd
	}
	if _, err := unix.InotifyAddWatch(g.eventsFD, filepath.Dir(p.Name), unix.IN_DELETE|unix.IN_MOVE); err != nil {
		return fmt.Errorf("inotify: %w", err)
	}
	// The handle keeps the inode's number from being reused. Unlike an
	// ordinary one, closing it leaves this process's SQLite locks in place.
	handle, err := os.OpenFile(p.Name, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	g.handles = append(g.handles, handle)
	info, err := handle.Stat()
	if err != nil {
		return err
	}
	g.held[p.Name] = info
	// A hidden placeholder stays for good: SQLite may have opened it and not yet written.
	if !p.Hidden && isPlaceholder(info) {
		f, err := os.Open(p.Name)
		if err != nil {
			return err
		}
		g.placeholders = append(g.placeholders, f)
		_ = unix.Flock(int(f.Fd()), unix.LOCK_SH|unix.LOCK_NB)
	}
	return nil
}

func create(p protect.Path) error {
	if p.Dir {
		return os.MkdirAll(p.Name, 0o700)
	}
	if err := os.MkdirAll(filepath.Dir(p.Name), 0o700); err != nil {
		return err
	}
	switch err := unix.Mknod(p.Name, unix.S_IFREG|0o600, 0); {
	case errors.Is(err, fs.ErrExist):
		return nil
	case err != nil:
		return err
	}
	return os.Chtimes(p.Name, placeholderTime, placeholderTime)
}

func isPlaceholder(info fs.FileInfo) bool {
	return info.Mode().IsRegular() && info.Size() == 0 && info.ModTime().Equal(placeholderTime)
}

func (g *guard) intact() error {
	for name, was := range g.held {
		if now, err := os.Lstat(name); err != nil || !os.SameFile(was, now) {
			return fmt.Errorf("the protected path %s was replaced from outside", name)
		}
	}
	return nil
}

// watch kills p as soon as a held path is replaced.
func (g *guard) watch(p *proc.Process) {
	if g.events == nil {
		return
	}
	go func() {
		defer p.Kill()
		events := make([]byte, 4096)
		for {
			if err := g.intact(); err != nil {
				p.SetKillCause(fmt.Errorf("%w, which would have exposed it; keep it out of the folders that the sandbox lists", err))
				return
			}
			if _, err := g.events.Read(events); err != nil {
				return
			}
		}
	}()
}

// release removes the placeholders that no other sandbox, in any process, still uses.
func (g *guard) release() {
	for _, f := range g.placeholders {
		if unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			if info, err := os.Lstat(f.Name()); err == nil && isPlaceholder(info) {
				_ = os.Remove(f.Name())
			}
		}
		_ = f.Close()
	}
	for _, f := range g.handles {
		_ = f.Close()
	}
	_ = g.events.Close()
}
