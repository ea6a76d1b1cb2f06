package mcpwire

import (
	"bytes"
	"encoding/json"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// isSeparator reports whether c lies between the values of valid JSON, as white space does.
func isSeparator(c byte) bool { return c <= ' ' || c == ',' || c == ':' }

// A reader walks a result that was validated when its message was read. A decoder
// would check every byte again; this searches a string only for its end. Strings
// are nearly all of a large result, so the gateway's benchmark shows the difference.
//
// After its first error, all reads are empty.
type reader struct {
	raw    []byte
	offset int
	err    error
}

// peek moves to the next value or closing bracket, and returns its first byte.
func (r *reader) peek() byte {
	r.offset = r.pastSeparators(r.offset)
	if r.offset == len(r.raw) {
		r.err = io.ErrUnexpectedEOF
		return 0
	}
	return r.raw[r.offset]
}

// pastSeparators returns the first offset, from the one given, that holds no separator.
func (r *reader) pastSeparators(offset int) int {
	for offset < len(r.raw) && isSeparator(r.raw[offset]) {
		offset++
	}
	return offset
}

// value reads the next value, and returns it as a part of raw.
func (r *reader) value() []byte {
	start := r.offset
	depth := 0
	for {
		first := r.peek()
		if r.err != nil {
			return nil
		}
		switch first {
		case '"':
			r.skipString()
		case '{', '[':
			depth++
			r.offset++
		case '}', ']':
			depth--
			r.offset++
		default:
			r.skipLiteral()
		}
		if depth <= 0 {
			return r.since(start)
		}
	}
}

// skipLiteral moves past a number, true, false or null.
func (r *reader) skipLiteral() {
	r.offset++
	if length := bytes.IndexAny(r.raw[r.offset:], " \t\r\n,:}]"); length > 0 {
		r.offset += length
	}
}

// skipString moves from an opening quote past the closing one.
func (r *reader) skipString() {
	r.offset++
	for {
		length := bytes.IndexByte(r.raw[r.offset:], '"')
		if length < 0 {
			r.offset = len(r.raw)
			r.err = io.ErrUnexpectedEOF
			return
		}
		text := r.raw[r.offset : r.offset+length]
		r.offset += length + 1
		backslashes := len(text) - len(bytes.TrimRight(text, `\`))
		if escaped := backslashes%2 == 1; !escaped {
			return
		}
	}
}

// since returns the value that was read from an earlier offset on.
func (r *reader) since(start int) []byte {
	start = min(r.pastSeparators(start), r.offset)
	return r.raw[start:r.offset:r.offset]
}

// members yields the keys of the next value, if it is an object. The loop must read
// the value of each key, and must not break.
func (r *reader) members(yield func(key string) bool) {
	r.each('{', '}', func() { yield(unquote(r.value())) })
}

// Members yields the keys and values of an object that is valid JSON, and nothing
// for any other value. Unlike gjson it makes no copy: each value is a part of object.
func Members(object []byte) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		in := &reader{raw: object}
		wanted := true
		for key := range in.members {
			value := in.value()
			wanted = wanted && yield(key, value)
		}
	}
}

// items is like members for an array.
func (r *reader) items(yield func() bool) {
	r.each('[', ']', func() { yield() })
}

// each calls read for each element between two brackets. It skips any other value.
func (r *reader) each(opening, closing byte, read func()) {
	if r.peek() != opening {
		r.value()
		return
	}
	r.offset++
	for {
		next := r.peek()
		if r.err != nil {
			return
		}
		if next == closing {
			r.offset++
			return
		}
		read()
	}
}

func isString(value []byte) bool { return len(value) > 1 && value[0] == '"' }

// unquote returns the text of a JSON string, and "" for any other value.
func unquote(value []byte) string {
	if !isString(value) {
		return ""
	}
	if text, ok := unquoteSimple(value[1 : len(value)-1]); ok {
		return text
	}
	text, _ := jsontext.AppendUnquote(nil, value) // its error says that what is not UTF-8 became U+FFFD
	return string(text)
}

// unquoteSimple decodes the inside of a string that has few escapes, and none with
// \u, by copying the runs between them. It reports false for any other.
func unquoteSimple(rest []byte) (string, bool) {
	const minBytesPerEscape = 32 // with shorter runs, the library is as fast
	if bytes.Count(rest, []byte{'\\'}) > len(rest)/minBytesPerEscape || !utf8.Valid(rest) {
		return "", false
	}
	var text strings.Builder
	text.Grow(len(rest))
	for {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 {
			text.Write(rest)
			return text.String(), true
		}
		if i+1 == len(rest) || shortEscapes[rest[i+1]] == 0 {
			return "", false
		}
		text.Write(rest[:i])
		text.WriteByte(shortEscapes[rest[i+1]])
		rest = rest[i+2:]
	}
}

// shortEscapes maps the byte after a backslash to the byte that the pair stands for.
var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
