package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/tools/internal/clip"
	"github.com/toolcrib/toolcrib/tools/internal/confine"
)

const (
	stopGrace = time.Second // after closing a child's input, and again after SIGTERM
	tailLines = 10
)

// stdio is the transport to a child.
type stdio struct {
	conn    *Conn
	child   *proc.Process
	release func() // of its sandbox
	stderr  clip.Tail
	writes  chan write
	joined  []byte // memory for the next batch; only writeLoop uses it
}

type write struct {
	line []byte
	done chan error
}

func startChild(_ context.Context, c *Conn) error {
	s := &stdio{conn: c, writes: make(chan write)}
	spec := c.dialer.Command
	spec.Stderr = &s.stderr
	child, release, err := confine.Start(spec, c.dialer.Sandbox)
	if err != nil {
		return err
	}
	s.child = child
	s.release = release
	c.transport = s
	c.dialer.child.Store(s)
	c.workers.Go(s.readLoop)
	c.workers.Go(s.writeLoop)
	return nil
}

func (s *stdio) readLoop() {
	lines := mcpwire.NewLineReader(s.child.Stdout, MaxMessage)
	for {
		line, err := lines.Next()
		if long, ok := errors.AsType[*mcpwire.LineTooLongError](err); ok {
			s.conn.unreadable(long.Head, long.Tail, long)
			continue
		}
		if err != nil {
			s.conn.fail(s.ending("it closed its output"))
			return
		}
		s.conn.receive(line, nil)
	}
}

// maxBatchBytes is the size past which no further message joins a write.
const maxBatchBytes = 64 << 10

// writeLoop is apart from the callers, so that a child that stops reading cannot hold them.
func (s *stdio) writeLoop() {
	for {
		select {
		case first := <-s.writes:
			s.writeBatch(s.withWaiting(first))
		case <-s.conn.Done():
			return
		}
	}
}

// withWaiting returns first and the writes that wait behind it. Under load, one system
// call for several messages saves much of our time and of the child's.
func (s *stdio) withWaiting(first write) []write {
	runtime.Gosched() // lets calls that are about to send get that far
	batch := []write{first}
	for size := len(first.line); size < maxBatchBytes; {
		select {
		case next := <-s.writes:
			batch = append(batch, next)
			size += len(next.line)
		default:
			return batch
		}
	}
	return batch
}

func (s *stdio) writeBatch(batch []write) {
	written, err := s.child.Stdin.Write(s.joinLines(batch))
	if err != nil {
		// The child's last answers are read before anything is failed.
		select {
		case <-s.conn.Done():
		case <-time.After(stopGrace):
			s.conn.fail(s.ending("it closed its input"))
		}
	}
	for _, w := range batch {
		if written >= len(w.line) {
			w.done <- nil
		} else {
			w.done <- &Failure{Err: s.conn.Err(), Unsent: written < len(w.line)-1}
		}
		written -= len(w.line)
	}
}

// joinLines returns the lines of a batch, which are valid until the next call.
func (s *stdio) joinLines(batch []write) []byte {
	if len(batch) == 1 {
		return batch[0].line
	}
	joined := s.joined[:0]
	for _, w := range batch {
		joined = append(joined, w.line...)
	}
	if len(joined) <= maxBatchBytes {
		s.joined = joined
	}
	return joined
}

func (s *stdio) send(ctx context.Context, msg []byte, _ *exchange) error {
	w := write{append(mcpwire.OneLine(msg), '\n'), make(chan error, 1)}
	select {
	case s.writes <- w:
	case <-s.conn.Done():
		return &Failure{Err: s.conn.Err(), Unsent: true}
	case <-ctx.Done():
		return &Failure{Err: errors.New("it does not read its input"), Unsent: true}
	}
	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
		return nil // it is on its way, and the caller will see that its context has ended
	}
}

// An exitError says how a child ended.
type exitError string

func (e exitError) Error() string { return string(e) }

// ending says how the child ended or, if it still runs, what it did.
func (s *stdio) ending(what string) error {
	select {
	case <-s.child.Done():
		what = "it exited"
		if err := s.child.Wait(); err != nil {
			what += " (" + err.Error() + ")"
		}
	case <-time.After(3 * stopGrace):
	}
	if cause := s.child.KillCause(); cause != nil {
		what = "its sandbox stopped it: " + cause.Error()
	} else if s.conn.dialer.Sandbox != nil {
		what += " in its sandbox" // which may lack a path or a host that it needs
	}
	return exitError(what + s.stderrClause())
}

// explain adds the end of the child's stderr to the failure of a handshake, and ends it.
func (s *stdio) explain(err error) error {
	defer s.child.Terminate(stopGrace / 4)
	if _, ok := errors.AsType[exitError](err); ok {
		return err
	}
	return fmt.Errorf("%w%s", err, s.stderrClause())
}

// StderrTail returns a clause that quotes the end of the newest child's stderr, or "".
func (d *Dialer) StderrTail() string {
	if s := d.child.Load(); s != nil {
		return s.stderrClause()
	}
	return ""
}

// Started reports whether a child has ever been started.
func (d *Dialer) Started() bool { return d.child.Load() != nil }

func (s *stdio) stderrClause() string {
	text := s.stderr.Text(s.conn.dialer.Mask)
	if text == "" {
		return ""
	}
	lines := strings.Split(text, "\n")
	return "; its stderr ends:\n  " + strings.Join(lines[max(0, len(lines)-tailLines):], "\n  ")
}

func (s *stdio) close() {
	s.child.Stop(stopGrace)
	s.release()
}
