// Package textfile is the one way to read a file that a user wrote: as text, as a
// tree of YAML or JSON that knows its lines, or strictly into Go values.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Stdin is the name that stands for standard input.
const Stdin = "-"

// Read returns the text of the named file, or of stdin if that is not nil and the
// name is [Stdin], as UTF-8 without a byte order mark. It refuses more than limit bytes.
func Read(name string, stdin io.Reader, limit Size) ([]byte, error) {
	text, err := read(name, stdin, limit)
	if err != nil {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err
		}
		return nil, &Error{Pos: Pos{File: Label(name)}, Err: err}
	}
	return text, nil
}

func read(name string, r io.Reader, limit Size) ([]byte, error) {
	if name != Stdin || r == nil {
		f, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		r = f
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if Size(len(data)) > limit {
		return nil, fmt.Errorf("it is larger than the limit of %v", limit)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// Load is [Read] and then [Parse].
func Load(name string, stdin io.Reader, limit Size) (Node, error) {
	text, err := Read(name, stdin, limit)
	if err != nil {
		return Node{}, err
	}
	return Parse(Label(name), text)
}

// Label returns what messages call the named file.
func Label(name string) string {
	if name == Stdin {
		return "stdin"
	}
	return name
}
