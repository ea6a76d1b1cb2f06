package computer

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"image"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"
	"github.com/jezek/xgb/xtest"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/internal/protect"
	"github.com/toolcrib/toolcrib/tools/internal/screen"
)

const cookieKind = "MIT-MAGIC-COOKIE-1"

// silenceLog keeps xgb from writing to stderr, as it does of authority files that we do not use.
var silenceLog = sync.OnceFunc(func() { xgb.Logger = log.New(io.Discard, "", 0) })

// A session is one scope's connection to a display, and whatever was started for it.
type session struct {
	conn       *xgb.Conn
	disconnect func()
	root       xproto.Window
	frame      screen.Frame
	keyboard
	shared    chan struct{} // nil for a private display
	programs  []*proc.Process
	gone      chan struct{} // closed with the connection
	cleanup   []func()
	acted     time.Time
	workspace *protect.List // where its programs work
}

// An address says how to reach a private display.
type address struct{ name, socket, authority string }

func (s *source) start(ctx context.Context, owner toolcrib.Scope) (_ *session, err error) {
	silenceLog()
	se := &session{gone: make(chan struct{}), keyboard: keyboard{borrowed: map[xproto.Keycode]time.Time{}}}
	defer func() {
		if err != nil {
			se.Close()
		}
	}()
	if s.opts.Display != "" {
		se.conn, err = xgb.NewConnDisplay(s.opts.Display)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.opts.Display, err)
		}
		se.shared = s.shared
		se.disconnect = se.conn.Close
		return se, se.attach()
	}
	se.workspace, err = s.protect.ForCaller(owner.Caller)
	if err != nil {
		return nil, err
	}
	if err := se.workspace.Create(); err != nil {
		return nil, err
	}
	at, err := se.startServer(ctx, s.frame)
	if err == nil {
		err = se.attach()
	}
	if err == nil {
		err = s.startPrograms(ctx, se, at)
	}
	return se, err
}

func (s *session) startServer(ctx context.Context, size screen.Frame) (at address, err error) {
	if runtime.GOOS == "windows" {
		return at, errors.New("a private display needs Xvfb, which Windows lacks; name an X display to use")
	}
	dir, err := os.MkdirTemp("", "toolcrib-display-")
	if err != nil {
		return at, err
	}
	s.cleanup = append(s.cleanup, func() { _ = os.RemoveAll(dir) })
	cookie := make([]byte, 16)
	rand.Read(cookie)
	// One entry, for any address and display.
	at.authority = filepath.Join(dir, "authority")
	entry := append([]byte("\xff\xff\x00\x00\x00\x00\x00\x12"+cookieKind+"\x00\x10"), cookie...)
	if err := os.WriteFile(at.authority, entry, 0o600); err != nil {
		return at, err
	}
	// With MIT-SHM, a program in the sandbox could have the server read shared memory outside it.
	server, err := proc.Start(proc.Spec{Argv: []string{
		"Xvfb", "-displayfd", "1", "-auth", at.authority, "-nolisten", "tcp", "-noreset", "-extension", "MIT-SHM",
		"-screen", "0", fmt.Sprintf("%dx%dx24", size.X, size.Y),
	}})
	if err != nil {
		return at, err
	}
	s.cleanup = append(s.cleanup, func() { server.Terminate(2 * time.Second) }) // so that it removes its socket
	defer context.AfterFunc(ctx, server.Kill)()
	number, err := bufio.NewReader(server.Stdout).ReadString('\n')
	if err != nil {
		return at, fmt.Errorf("Xvfb ended: %w: %s", server.Wait(), server.StderrTail())
	}
	number = strings.TrimSpace(number)
	at.name = ":" + number
	at.socket = "/tmp/.X11-unix/X" + number
	conn, err := net.Dial("unix", at.socket)
	if err != nil {
		return at, err
	}
	s.disconnect = func() { _ = conn.Close() }
	// X's connection set-up: little-endian, protocol 11.0, then the lengths and values of the cookie's kind and data.
	setup := append([]byte("l\x00\x0b\x00\x00\x00\x12\x00\x10\x00\x00\x00"+cookieKind+"\x00\x00"), cookie...)
	s.conn, err = xgb.NewConnNet(&cookieConn{Conn: conn, setup: setup})
	return at, err
}

// A cookieConn replaces the first message on a connection, since xgb takes a cookie only from our own environment.
type cookieConn struct {
	net.Conn
	setup []byte
}

func (g *cookieConn) Write(b []byte) (int, error) {
	if g.setup == nil {
		return g.Conn.Write(b)
	}
	_, err := g.Conn.Write(g.setup)
	g.setup = nil
	return len(b), err
}

func (s *session) attach() error {
	go func() {
		defer close(s.gone)
		for {
			if event, err := s.conn.WaitForEvent(); event == nil && err == nil {
				return
			}
		}
	}()
	s.root = xproto.Setup(s.conn).DefaultScreen(s.conn).Root
	if err := xtest.Init(s.conn); err != nil {
		return fmt.Errorf("it lacks the XTEST extension: %w", err)
	}
	// No program's grab of the server may hold us up.
	return xtest.GrabControlChecked(s.conn, true).Check()
}

func (s *session) fake(event, detail byte) error {
	return xtest.FakeInputChecked(s.conn, event, detail, 0, s.root, 0, 0, 0).Check()
}

func (s *session) move(to image.Point) error {
	return xtest.FakeInputChecked(s.conn, xproto.MotionNotify, 0, 0, s.root, int16(to.X), int16(to.Y), 0).Check()
}

// Alive reports whether the display answers and, if it is private, still has a program.
func (s *session) Alive() bool {
	select {
	case <-s.gone:
		return false
	default:
		return s.shared != nil || slices.ContainsFunc(s.programs, running)
	}
}

func running(p *proc.Process) bool {
	select {
	case <-p.Done():
		return false
	default:
		return true
	}
}

// Close ends a private display, and leaves a named one with its keyboard as it was.
func (s *session) Close() {
	if s.shared != nil {
		s.shared <- struct{}{}
		for code, used := range s.borrowed {
			time.Sleep(catchUp - time.Since(used))
			_ = s.assign(code, 0)
		}
		<-s.shared
	}
	if s.disconnect != nil {
		s.disconnect()
	}
	for _, cleanup := range slices.Backward(s.cleanup) {
		cleanup()
	}
}
