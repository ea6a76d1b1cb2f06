//go:build unix

package proc

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// maxPipeBytes is the most that a pipe can hold. Anything more was written after the child's exit.
const maxPipeBytes = 1 << 20

// An output is the reading end of a child's pipe.
type output struct {
	file *os.File
	left int // how much may still be read after finish
}

func newOutput(f *os.File) *output { return &output{file: f, left: maxPipeBytes} }

// finish makes Read return what the pipe holds and then EOF, without waiting for a daemon that has inherited it.
func (o *output) finish() { _ = o.file.SetReadDeadline(time.Unix(1, 0)) }

func (o *output) Close() error { return o.file.Close() }

func (o *output) Read(b []byte) (int, error) {
	n, err := o.file.Read(b)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	raw, err := o.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	// The descriptor is non-blocking, so an empty pipe fails at once.
	if err := raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), b[:min(len(b), o.left)]) }); err != nil {
		return 0, err
	}
	if n <= 0 {
		return 0, io.EOF
	}
	o.left -= n
	return n, nil
}
