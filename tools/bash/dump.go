package bash

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
)

// maxDump bounds what is kept of one dump.
const maxDump = 4 << 20

// dumpCommands each print one section of a dump. They are builtins, so a dump starts no process.
var dumpCommands = []string{
	`pwd -P`,
	`pwd -L`,
	`declare -p`,
	`declare -f`,
	`umask -p`,
	`set +o`,
	`shopt -p`,
	`alias -p`,
	`trap -p`,
	`printf '%q\n' "$#" ${1+"$@"}`,
	`printf '%q\n' "${DIRSTACK[@]-}"`,
}

// A dump is a shell's own account of its state.
type dump struct {
	folder, path string
	variables    []string // each a declare command
	functions    string
	settings     []string // each a command of a builtin
	arguments    []string // quoted
	stack        []string // quoted, without the working folder
	// tooLarge says that the dump was not kept, so that the other fields are empty.
	tooLarge bool
}

// dumpLine returns the line of script that writes a dump between two markers, with a NUL after each section.
func dumpLine(marker string) string {
	var line strings.Builder
	fmt.Fprintf(&line, `\builtin printf %%s '<%s' >&98; `, marker)
	for _, command := range dumpCommands {
		fmt.Fprintf(&line, `\builtin %s >&98; \builtin printf '\0' >&98; `, command)
	}
	fmt.Fprintf(&line, "\\builtin printf %%s '%s>' >&98\n", marker)
	return line.String()
}

func parseDump(text string) (*dump, error) {
	sections := strings.Split(text, "\x00")
	if len(sections) != len(dumpCommands)+1 {
		return nil, errors.New("the shell's account of its state cannot be read")
	}
	d := &dump{
		folder:    strings.TrimSuffix(sections[0], "\n"),
		path:      strings.TrimSuffix(sections[1], "\n"),
		variables: splitCommands(sections[2]),
		functions: sections[3],
		settings:  splitCommands(strings.Join(sections[4:9], "")),
		arguments: afterFirstLine(sections[9]),
		stack:     afterFirstLine(sections[10]),
	}
	return d, nil
}

func afterFirstLine(text string) []string {
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")[1:]
}

// splitCommands splits what bash prints for reuse, at the line breaks that are not quoted.
// The parser of package shellscan would not do: it takes the keys of an array for arithmetic.
func splitCommands(text string) []string {
	var (
		commands []string
		start    int
		quote    byte // the one that is open
		escapes  = true
	)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && escapes:
			i++
		case c == quote:
			quote = 0
			escapes = true
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
			escapes = c == '"' || i > 0 && text[i-1] == '$'
		case quote == 0 && c == '\n':
			commands = append(commands, text[start:i])
			start = i + 1
		}
	}
	return commands
}

// A dumpReceiver collects dumps from the pipe that was the shell's stderr. No
// command has that pipe, so the output of a background job cannot mix with them.
type dumpReceiver struct {
	written chan struct{}

	mu   sync.Mutex
	text []byte
}

func newDumpReceiver() *dumpReceiver { return &dumpReceiver{written: make(chan struct{}, 1)} }

// Write keeps only the end of a dump that is too large, which is enough to tell when it is over.
func (r *dumpReceiver) Write(b []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.text) > maxDump {
		r.text = bytes.Clone(r.text[len(r.text)-100:])
	}
	r.text = append(r.text, b...)
	select {
	case r.written <- struct{}{}:
	default:
	}
	return len(b), nil
}

// receive waits for the dump with that marker, or for the shell to exit.
func (r *dumpReceiver) receive(ctx context.Context, marker string, exited <-chan struct{}) (*dump, error) {
	for {
		if text, ok := r.takeUntil(marker + ">"); ok {
			_, text, whole := strings.Cut(text, "<"+marker)
			if !whole {
				return &dump{tooLarge: true}, nil
			}
			return parseDump(text)
		}
		select {
		case <-r.written:
		case <-exited:
			return nil, errExited
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (r *dumpReceiver) takeUntil(end string) (string, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	text, _, ok := bytes.Cut(r.text, []byte(end))
	if !ok {
		return "", false
	}
	r.text = nil
	return string(text), true
}
