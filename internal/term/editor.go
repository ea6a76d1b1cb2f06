package term

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"strings"

	xterm "golang.org/x/term"
)

const (
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
	prompt     = "> "
)

// An Editor reads messages that a person types, with editing and history. Pasted
// lines stay in one message, so none can be taken as the answer to a later question.
type Editor struct {
	tty  *os.File
	keys keyReader
	term *xterm.Terminal
}

// NewEditor returns an editor for the terminal tty, whose input it gets from in.
func NewEditor(tty *os.File, in io.ByteReader, out io.Writer) *Editor {
	e := &Editor{tty: tty, keys: keyReader{in: in, Writer: out}}
	e.term = xterm.NewTerminal(&e.keys, prompt)
	return e
}

// Read returns the next message. Ctrl-C, and Ctrl-D on an empty line, give io.EOF.
func (e *Editor) Read() (string, error) {
	fd := int(e.tty.Fd())
	before, err := xterm.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer xterm.Restore(fd, before) //nolint:errcheck // only if the terminal is gone
	return e.message()
}

func (e *Editor) message() (string, error) {
	_ = e.term.SetSize(cmp.Or(Width(e.tty), 80), 24) // it only repaints; the height is unused
	e.term.SetBracketedPasteMode(true)
	defer e.term.SetBracketedPasteMode(false)
	defer e.term.SetPrompt(prompt)
	var lines []string
	for {
		line, err := e.term.ReadLine()
		if err != nil && !errors.Is(err, xterm.ErrPasteIndicator) {
			return "", err
		}
		lines = append(lines, line)
		if !e.keys.pasting {
			return strings.Join(lines, "\n"), nil
		}
		e.term.SetPrompt("  ")
	}
}

// A keyReader notices pastes, and hands on one byte at a time, so that what follows a message stays unread.
type keyReader struct {
	io.Writer
	in      io.ByteReader
	recent  []byte
	pasting bool
}

func (k *keyReader) Read(p []byte) (int, error) {
	b, err := k.in.ReadByte()
	if err != nil {
		return 0, err
	}
	k.recent = append(k.recent[max(0, len(k.recent)-len(pasteStart)+1):], b)
	switch {
	case bytes.HasSuffix(k.recent, []byte("\r\n")) && k.pasting:
		return 0, nil
	case string(k.recent) == pasteStart, string(k.recent) == pasteEnd:
		k.pasting = string(k.recent) == pasteStart
	}
	return copy(p, []byte{b}), nil
}
