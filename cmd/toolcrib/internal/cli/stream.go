package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/term"
)

// A stream is stdout or stderr. It remembers a failed write, which [app.report] turns
// into the exit status, so commands need not check theirs.
type stream struct {
	file     *os.File
	terminal bool
	color    term.Color
	onFail   func()

	mu  sync.Mutex
	err error
}

func newStream(f *os.File, onFail func()) *stream {
	return &stream{file: f, terminal: term.IsTerminal(f), color: term.ColorOf(f), onFail: onFail}
}

func (s *stream) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.err == nil {
			s.err = err
		}
		s.onFail()
		return n, s.err
	}
	return n, nil
}

func (s *stream) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func brokenPipe(err error) bool {
	// Windows has two codes of its own for a pipe whose reader has gone.
	const (
		errorBrokenPipe = syscall.Errno(109)
		errorNoData     = syscall.Errno(232)
	)
	if runtime.GOOS == "windows" && (errors.Is(err, errorBrokenPipe) || errors.Is(err, errorNoData)) {
		return true
	}
	return errors.Is(err, syscall.EPIPE)
}

// printf escapes nothing: pass untrusted text through package term first.
func (s *stream) printf(format string, args ...any) { fmt.Fprintf(s, format, args...) }

// text writes untrusted text and ends its line. A terminal gets it made safe, and a
// file or pipe gets it exactly.
func (s *stream) text(text string) {
	if s.terminal {
		text = term.Safe(strings.ReplaceAll(text, "\r\n", "\n"))
	}
	s.printf("%s\n", strings.TrimSuffix(text, "\n"))
}

// json writes v as indented JSON.
func (s *stream) json(v any) error {
	data, err := indentedJSON(v, "")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(s, term.JSON(string(data)))
	return err
}

// jsonLine writes v as one line of JSON.
func (s *stream) jsonLine(v any) error {
	data, err := jsontree.Marshal(v)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(s, term.JSON(string(data)))
	return err
}

// indentedJSON encodes v on several lines, all but the first of which start with prefix.
func indentedJSON(v any, prefix string) ([]byte, error) {
	data, err := jsontree.Marshal(v)
	if err != nil {
		return nil, err
	}
	var indented bytes.Buffer
	err = json.Indent(&indented, data, prefix, "  ")
	return indented.Bytes(), err
}

// nonNil returns a list that JSON shows as [] when it is empty, and never as null.
func nonNil[S ~[]E, E any](list S) S {
	if list == nil {
		return S{}
	}
	return list
}

// table returns a table that suits the stream. Print it with its Print method.
func (s *stream) table(header ...string) *term.Table {
	t := term.NewTable(header...)
	t.Color = s.color
	t.Width = term.Width(s.file)
	return t
}

// input returns stdin for reading to its end, which an interrupt cuts short.
func (a *app) input(ctx context.Context) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	start := sync.OnceFunc(func() {
		go func() {
			_, err := io.Copy(w, a.stdin)
			w.CloseWithError(err)
		}()
	})
	return readerFunc(func(p []byte) (int, error) {
		start()
		return r.Read(p)
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
