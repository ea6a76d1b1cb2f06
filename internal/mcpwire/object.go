package mcpwire

import (
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// An Object is a JSON object under construction. Unlike an encoder it copies raw
// values without scanning or changing them. The zero value is empty. As with append,
// each method returns the object to go on with.
type Object []byte

// usualSize is the room that an object starts with.
const usualSize = 128

// Key starts a member, whose value the caller appends.
func (o Object) Key(key string) Object {
	if len(o) == 0 {
		o = append(slices.Grow(o, usualSize), '{')
	} else {
		o = append(o, ',')
	}
	return append(jsontree.AppendString(o, key), ':')
}

// Raw adds a member whose value is JSON, unless there are no bytes.
func (o Object) Raw(key string, value []byte) Object {
	if len(value) == 0 {
		return o
	}
	return append(o.Key(key), value...)
}

// Literal adds a member whose value is JSON held in a string.
func (o Object) Literal(key, value string) Object { return append(o.Key(key), value...) }

// String adds a string member.
func (o Object) String(key, value string) Object { return jsontree.AppendString(o.Key(key), value) }

// Text adds a string member, unless the string is empty.
func (o Object) Text(key, value string) Object {
	if value == "" {
		return o
	}
	return o.String(key, value)
}

// base64 adds a string member that holds data in base64.
func (o Object) base64(key string, data []byte) Object {
	o = append(o.Key(key), '"')
	o = base64.StdEncoding.AppendEncode(o, data)
	return append(o, '"')
}

// Close returns the finished object.
func (o Object) Close() json.RawMessage {
	if len(o) == 0 {
		o = append(o, '{')
	}
	return json.RawMessage(append(o, '}'))
}

// Array returns the JSON array of what encode makes of each item.
func Array[T any](items []T, encode func(T) json.RawMessage) json.RawMessage {
	b := []byte{'['}
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(b, encode(item)...)
	}
	return append(b, ']')
}
