package mcpwire

import (
	"bytes"
	"sync"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// A reader walks a result once, however deep its texts lie, and copies only what
// it decodes. Its first error makes all later reads empty.
type reader struct {
	dec jsontext.Decoder
	raw []byte
	err error
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func newReader(raw []byte) *reader {
	r := readers.Get().(*reader)
	r.raw, r.err = raw, nil
	r.dec.Reset(bytes.NewBuffer(raw), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return r
}

// value returns the next value as part of raw.
func (r *reader) value() []byte {
	if r.err != nil {
		return nil
	}
	var v jsontext.Value
	v, r.err = r.dec.ReadValue()
	end := r.offset()
	return r.raw[end-len(v) : end : end]
}

func (r *reader) offset() int { return int(r.dec.InputOffset()) }

// since returns the value that was read after an offset.
func (r *reader) since(offset int) []byte {
	return bytes.TrimLeft(r.raw[offset:r.offset():r.offset()], " \t\r\n,:")
}

// members yields the keys of the next value if it is an object. The loop reads each value.
func (r *reader) members(yield func(string) bool) {
	r.within('{', '}', func() { yield(unquote(r.value())) })
}

// items is like members for an array.
func (r *reader) items(yield func() bool) { r.within('[', ']', func() { yield() }) }

func (r *reader) within(open, end jsontext.Kind, each func()) {
	if r.err != nil || r.dec.PeekKind() != open {
		r.value()
		return
	}
	for _, r.err = r.dec.ReadToken(); r.err == nil && r.dec.PeekKind() != end; {
		each()
	}
	if r.err == nil {
		_, r.err = r.dec.ReadToken()
	}
}

func isString(value []byte) bool { return len(value) > 0 && value[0] == '"' }

// unquote returns the text of a JSON string, and "" for any other value.
func unquote(value []byte) string {
	if !isString(value) {
		return ""
	}
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(value)), value) // what is not UTF-8 becomes U+FFFD
	return unsafe.String(unsafe.SliceData(text), len(text))               // nothing else holds these bytes
}
