package mcpwire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/tidwall/gjson"
)

// edge is how much of each end of an overlong line is kept.
const edge = 1024

// A LineTooLongError reports a line that was skipped. The next one can be read.
type LineTooLongError struct {
	Size, Limit int
	// Head and Tail are the ends of the line, where a message has its id.
	Head, Tail []byte
}

func (e *LineTooLongError) Error() string {
	return fmt.Sprintf("the message has %d bytes; the limit is %d", e.Size, e.Limit)
}

// ID returns the id, as JSON, if the message has it ahead of its bulk or at its very end.
func (e *LineTooLongError) ID() []byte {
	if id := gjson.GetBytes(e.Head, "id"); (id.Type == gjson.String || id.Type == gjson.Number) && id.Index+len(id.Raw) < len(e.Head) && gjson.Valid(id.Raw) {
		return []byte(id.Raw)
	}
	// Whatever follows the last key "id" closes one object only if that is the message itself.
	if i := bytes.LastIndex(e.Tail, []byte(`"id"`)); i >= 0 {
		if rest := "{" + string(e.Tail[i:]); gjson.Valid(rest) {
			return []byte(gjson.Get(rest, "id").Raw)
		}
	}
	return nil
}

// A LineReader reads the stdio transport's messages, in bounded memory.
type LineReader struct {
	r     *bufio.Reader
	limit int
}

// NewLineReader returns a reader of lines of at most limit bytes.
func NewLineReader(r io.Reader, limit int) *LineReader {
	return &LineReader{bufio.NewReaderSize(r, 256<<10), limit}
}

// Next returns the next line that is not blank, without a byte order mark or
// surrounding space. The caller owns the bytes. Only after a [*LineTooLongError]
// can reading go on.
func (l *LineReader) Next() ([]byte, error) {
	for {
		line, err := l.read()
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); len(line) > 0 {
			return line, nil // an error comes again at the next read
		}
		if err != nil {
			return nil, err
		}
	}
}

func (l *LineReader) read() (line []byte, err error) {
	var head []byte
	size := 0
	for more := true; more; {
		var part []byte
		part, err = l.r.ReadSlice('\n')
		more = errors.Is(err, bufio.ErrBufferFull)
		part = bytes.TrimSuffix(part, []byte("\n"))
		line = append(line, part...)
		if size += len(part); size > l.limit {
			if head == nil {
				head = bytes.Clone(line[:min(edge, len(line))])
			}
			line = bytes.Clone(line[max(0, len(line)-edge):])
		}
	}
	if head != nil {
		return nil, &LineTooLongError{Size: size, Limit: l.limit, Head: head, Tail: line}
	}
	return line, err
}
