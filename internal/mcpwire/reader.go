package mcpwire

import (
	"bytes"
	"io"
	"unicode/utf8"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// between is what lies between the values of JSON.
const between = " \t\r\n,:"

// A reader walks a result that was validated when its message was read. Unlike a
// decoder it leaps over texts, which are nearly all of a large result. Its first
// error makes all later reads empty.
type reader struct {
	raw []byte
	at  int
	err error
}

// peek moves to the next value or closing bracket, and returns its first byte.
func (r *reader) peek() byte {
	rest := bytes.TrimLeft(r.raw[r.at:], between)
	if r.at = len(r.raw) - len(rest); len(rest) == 0 {
		r.err = io.ErrUnexpectedEOF
		return 0
	}
	return rest[0]
}

// value returns the next value as part of raw.
func (r *reader) value() []byte {
	start := r.at
	for depth := 0; ; {
		switch c := r.peek(); {
		case r.err != nil:
			return nil
		case c == '"':
			r.skipString()
		case c == '{', c == '[':
			depth, r.at = depth+1, r.at+1
		case c == '}', c == ']':
			depth, r.at = depth-1, r.at+1
		default:
			r.at += 1 + max(0, bytes.IndexAny(r.raw[r.at+1:], between+"}]"))
		}
		if depth <= 0 {
			return r.since(start)
		}
	}
}

// skipString moves past the first quote that no odd run of backslashes escapes.
func (r *reader) skipString() {
	for raw, at := r.raw, r.at+1; ; at++ {
		i := bytes.IndexByte(raw[at:], '"')
		if i < 0 {
			r.at, r.err = len(raw), io.ErrUnexpectedEOF
			return
		}
		at += i
		run := 0
		for raw[at-1-run] == '\\' { // the opening quote ends it at the latest
			run++
		}
		if run%2 == 0 {
			r.at = at + 1
			return
		}
	}
}

// since returns the value that was read after an offset.
func (r *reader) since(offset int) []byte {
	return bytes.TrimLeft(r.raw[offset:r.at:r.at], between)
}

// members yields the keys of the next value if it is an object. The loop reads each value.
func (r *reader) members(yield func(string) bool) {
	r.within('{', '}', func() { yield(unquote(r.value())) })
}

// items is like members for an array.
func (r *reader) items(yield func() bool) { r.within('[', ']', func() { yield() }) }

func (r *reader) within(open, end byte, each func()) {
	if r.peek() != open {
		r.value()
		return
	}
	for r.at++; r.peek() != end && r.err == nil; {
		each()
	}
	if r.err == nil {
		r.at++
	}
}

func isString(value []byte) bool { return len(value) > 1 && value[0] == '"' }

// unquote returns the text of a JSON string, and "" for any other value.
func unquote(value []byte) string {
	if !isString(value) {
		return ""
	}
	text, ok := appendProse(make([]byte, 0, len(value)), value[1:len(value)-1])
	if !ok {
		text, _ = jsontext.AppendUnquote(text[:0], value) // what is not UTF-8 becomes U+FFFD
	}
	return unsafe.String(unsafe.SliceData(text), len(text)) //nolint:gosec // nothing else holds these bytes
}

// appendProse decodes the inside of a string that has only a few, short escapes, in
// half the time of a decoder that looks at every byte. It reports false for any other.
func appendProse(text, rest []byte) (_ []byte, ok bool) {
	if bytes.Count(rest, []byte{'\\'}) > len(rest)/32 || !utf8.Valid(rest) {
		return text, false
	}
	for {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 {
			return append(text, rest...), true
		} else if i+1 == len(rest) || shortEscapes[rest[i+1]] == 0 {
			return text, false
		}
		text, rest = append(append(text, rest[:i]...), shortEscapes[rest[i+1]]), rest[i+2:]
	}
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
