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
	Size  int
	Limit int
	// Head and Tail are the ends of the line, where a message has its id.
	Head, Tail []byte
}

func (e *LineTooLongError) Error() string {
	return fmt.Sprintf("the message has %d bytes; the limit is %d", e.Size, e.Limit)
}

// ID returns the message's id as JSON, if that is near the start of the line or is
// its last member. Otherwise it returns nil.
func (e *LineTooLongError) ID() []byte {
	id := gjson.GetBytes(e.Head, "id")
	isID := id.Type == gjson.String || id.Type == gjson.Number
	uncut := id.Index+len(id.Raw) < len(e.Head)
	if isID && uncut && gjson.Valid(id.Raw) {
		return []byte(id.Raw)
	}
	i := bytes.LastIndex(e.Tail, []byte(`"id"`))
	if i < 0 {
		return nil
	}
	// If the key belongs to a nested object, more than one brace closes after it.
	rest := "{" + string(e.Tail[i:])
	if !gjson.Valid(rest) {
		return nil
	}
	return []byte(gjson.Get(rest, "id").Raw)
}

// A LineReader reads the stdio transport's messages, in bounded memory.
type LineReader struct {
	r     *bufio.Reader
	limit int
}

// NewLineReader returns a reader of lines of at most limit bytes.
func NewLineReader(r io.Reader, limit int) *LineReader {
	return &LineReader{r: bufio.NewReaderSize(r, 256<<10), limit: limit}
}

// Next returns the next line that is not blank, without a byte order mark or
// surrounding space. The caller owns the bytes. Only after a [*LineTooLongError]
// can reading go on.
func (l *LineReader) Next() ([]byte, error) {
	for {
		line, err := l.read()
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
		if len(line) > 0 {
			return line, nil // an error comes again at the next read
		}
		if err != nil {
			return nil, err
		}
	}
}

// read returns one line without its newline.
func (l *LineReader) read() ([]byte, error) {
	var line []byte
	for {
		part, more, err := l.readPart()
		line = append(line, part...)
		if len(line) > l.limit {
			return nil, l.skipRest(line, more)
		}
		if !more {
			return line, err
		}
	}
}

// readPart returns as much of a line as the buffer holds, and whether more of it follows.
func (l *LineReader) readPart() (part []byte, more bool, err error) {
	part, err = l.r.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return part, true, nil
	}
	return bytes.TrimSuffix(part, []byte("\n")), false, err
}

// skipRest reads to the end of an overlong line, of which start has been read.
func (l *LineReader) skipRest(start []byte, more bool) *LineTooLongError {
	tooLong := &LineTooLongError{
		Size:  len(start),
		Limit: l.limit,
		Head:  bytes.Clone(start[:min(edge, len(start))]),
		Tail:  tailOf(start),
	}
	for more {
		var part []byte
		part, more, _ = l.readPart() // an error comes again at the next read
		tooLong.Size += len(part)
		tooLong.Tail = tailOf(append(tooLong.Tail, part...))
	}
	return tooLong
}

func tailOf(data []byte) []byte { return bytes.Clone(data[max(0, len(data)-edge):]) }
