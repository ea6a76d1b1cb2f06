package jsontree

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The limits of [Parse]. A value takes about 100 bytes of memory, however short its text.
const (
	MaxDepth  = 256
	MaxValues = 4_000_000
)

// ErrTooMany reports JSON with more values than the limit.
var ErrTooMany = errors.New("JSON has too many values")

// usualMembers is the room that an object starts with.
const usualMembers = 4

type parser struct {
	dec  *Decoder
	room int // how many more values may be read
}

// Parse reads one JSON value. It refuses a repeated key, since readers disagree
// on which one counts. Invalid UTF-8 and lone surrogates become U+FFFD.
func Parse(data []byte) (*Value, error) { return ParseAtMost(data, MaxValues) }

// ParseAtMost is like [Parse] with a lower limit on the number of values.
func ParseAtMost(data []byte, values int) (*Value, error) {
	dec := NewDecoder(data, jsontext.AllowInvalidUTF8(true))
	defer dec.Release()
	p := parser{dec: dec, room: values}
	v, err := p.value()
	if errors.Is(err, ErrTooMany) {
		return nil, fmt.Errorf("%w: more than %d", err, values)
	}
	if err != nil {
		return nil, locate(data, err)
	}
	if rest := bytes.TrimLeft(data[p.dec.InputOffset():], " \t\r\n"); len(rest) > 0 {
		return nil, errorAt(data, int64(len(data)-len(rest)), "text follows the JSON value")
	}
	return v, nil
}

func (p *parser) value() (*Value, error) {
	tok, err := p.dec.ReadToken()
	p.room--
	switch {
	case err != nil:
		return nil, err
	case p.room < 0:
		return nil, ErrTooMany
	case p.dec.StackDepth() > MaxDepth:
		return nil, fmt.Errorf("JSON is nested more than %d levels deep", MaxDepth)
	}
	switch tok.Kind() {
	case '"':
		return NewString(tok.String()), nil
	case '0':
		return NewNumber(tok.String()), nil
	case 't', 'f':
		return NewBool(tok.Bool()), nil
	case '[':
		return p.array()
	case '{':
		return p.object()
	default:
		return NewNull(), nil
	}
}

func (p *parser) array() (*Value, error) {
	v := NewArray()
	for p.dec.PeekKind() != ']' {
		item, err := p.value()
		if err != nil {
			return nil, err
		}
		v.Items = append(v.Items, item)
	}
	_, err := p.dec.ReadToken()
	return v, err
}

func (p *parser) object() (*Value, error) {
	v := NewObject()
	for p.dec.PeekKind() != '}' {
		tok, err := p.dec.ReadToken()
		if err != nil {
			return nil, err
		}
		key := tok.String() // the next read voids the token
		value, err := p.value()
		if err != nil {
			return nil, err
		}
		if v.Members == nil {
			v.Members = make([]Member, 0, usualMembers)
		}
		v.Members = append(v.Members, Member{key, value})
	}
	_, err := p.dec.ReadToken()
	return v, err
}

// locate rewrites a decoder's error with the line and column that people look for.
func locate(data []byte, err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("there is no JSON value")
	case !ok:
		return err
	case errors.Is(err, jsontext.ErrDuplicateName):
		return errorAt(data, syntax.ByteOffset, fmt.Sprintf("key %q is repeated", syntax.JSONPointer.LastToken()))
	default:
		return errorAt(data, syntax.ByteOffset, syntax.Err.Error())
	}
}

func errorAt(data []byte, offset int64, cause string) error {
	before := data[:min(int(offset), len(data))]
	return fmt.Errorf("line %d, column %d: %s",
		bytes.Count(before, []byte{'\n'})+1, len(before)-bytes.LastIndexByte(before, '\n'), cause)
}

// Bytes returns the value as compact JSON; nil encodes as null.
func (v *Value) Bytes() []byte { return v.append(make([]byte, 0, v.roughSize()), false) }

// roughSize returns about the length of Bytes, with some room for escapes.
func (v *Value) roughSize() int {
	if v == nil {
		return len("null")
	}
	size := len(v.Text) + len(v.Text)/16 + len(`"",`)
	for _, item := range v.Items {
		size += item.roughSize()
	}
	for _, m := range v.Members {
		size += len(m.Key) + len(`"":`) + m.Value.roughSize()
	}
	return size
}

// Canonical is like Bytes with the keys sorted, for comparing and hashing.
func (v *Value) Canonical() []byte { return v.append(nil, true) }

// Append appends Bytes to b.
func (v *Value) Append(b []byte) []byte { return v.append(b, false) }

// AppendCanonical appends Canonical to b.
func (v *Value) AppendCanonical(b []byte) []byte { return v.append(b, true) }

// Equal reports whether two values differ at most in the order of keys.
func (v *Value) Equal(w *Value) bool { return bytes.Equal(v.Canonical(), w.Canonical()) }

func (v *Value) append(b []byte, sorted bool) []byte {
	switch v.Type() {
	case Missing:
		return append(b, "null"...)
	case String:
		return AppendString(b, v.Text)
	case Array:
		b = append(b, '[')
		for i, item := range v.Items {
			if i > 0 {
				b = append(b, ',')
			}
			b = item.append(b, sorted)
		}
		return append(b, ']')
	case Object:
		members := v.Members
		if sorted {
			members = slices.Clone(members)
			slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.Key, b.Key) })
		}
		b = append(b, '{')
		for i, m := range members {
			if i > 0 {
				b = append(b, ',')
			}
			b = AppendString(b, m.Key)
			b = append(b, ':')
			b = m.Value.append(b, sorted)
		}
		return append(b, '}')
	default:
		return append(b, v.Text...)
	}
}

// AppendString appends s as a JSON string, with U+FFFD in place of invalid UTF-8.
func AppendString(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // its only error reports that replacement
	return b
}

// Marshal is json.Marshal without the escaping for HTML, which costs a model
// tokens and would change the bytes of raw messages.
func Marshal(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(buf.Bytes(), []byte{'\n'}), err
}
