// Package jsontree holds JSON as an editable tree that keeps the order of keys
// and every digit of a number, both of which map[string]any loses.
package jsontree

import (
	"encoding/json"
	"slices"
)

// Kind is the JSON type of a [Value].
type Kind uint8

// The kinds. Missing is the kind of a nil *Value.
const (
	Missing Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

// String returns the kind's name as JSON Schema spells it.
func (k Kind) String() string {
	return [...]string{"missing", "null", "boolean", "number", "string", "array", "object"}[k]
}

// A Value is one JSON value. Methods that only read accept a nil receiver, so
// look-ups can be chained.
type Value struct {
	Kind    Kind
	Text    string // a string's content, or the literal of a number, boolean or null
	Items   []*Value
	Members []Member
}

// A Member is one key of an object with its value.
type Member struct {
	Key   string
	Value *Value
}

// NewString returns a string.
func NewString(s string) *Value { return &Value{Kind: String, Text: s} }

// NewNumber returns the number that the valid JSON literal spells.
func NewNumber(literal string) *Value { return &Value{Kind: Number, Text: literal} }

// NewNull returns null.
func NewNull() *Value { return &Value{Kind: Null, Text: "null"} }

// NewArray returns an array.
func NewArray(items ...*Value) *Value { return &Value{Kind: Array, Items: items} }

// NewObject returns an empty object, to fill with [Value.Set].
func NewObject() *Value { return &Value{Kind: Object} }

// NewBool returns true or false.
func NewBool(b bool) *Value {
	if b {
		return &Value{Kind: Bool, Text: "true"}
	}
	return &Value{Kind: Bool, Text: "false"}
}

// Type returns the value's kind, which is Missing for nil.
func (v *Value) Type() Kind {
	if v == nil {
		return Missing
	}
	return v.Kind
}

// Is reports whether the value is of kind k.
func (v *Value) Is(k Kind) bool { return v.Type() == k }

// Str returns a string's content, and "" for any other kind.
func (v *Value) Str() string {
	if !v.Is(String) {
		return ""
	}
	return v.Text
}

// True reports whether the value is the boolean true.
func (v *Value) True() bool { return v.Is(Bool) && v.Text == "true" }

// Elems returns an array's items, and nil for any other kind.
func (v *Value) Elems() []*Value {
	if v == nil {
		return nil
	}
	return v.Items
}

// Fields returns an object's members, and nil for any other kind.
func (v *Value) Fields() []Member {
	if v == nil {
		return nil
	}
	return v.Members
}

// Get returns the value under key, or nil. It is a linear search.
func (v *Value) Get(key string) *Value {
	for _, m := range v.Fields() {
		if m.Key == key {
			return m.Value
		}
	}
	return nil
}

// Set replaces the value under key in place, or else appends it, and returns v.
func (v *Value) Set(key string, value *Value) *Value {
	for i := range v.Members {
		if v.Members[i].Key == key {
			v.Members[i].Value = value
			return v
		}
	}
	v.Members = append(v.Members, Member{key, value})
	return v
}

// Delete removes key and returns the value that it had, or nil.
func (v *Value) Delete(key string) *Value {
	for i, m := range v.Fields() {
		if m.Key == key {
			v.Members = slices.Delete(v.Members, i, i+1)
			return m.Value
		}
	}
	return nil
}

// Clone returns a deep copy.
func (v *Value) Clone() *Value {
	if v == nil {
		return nil
	}
	c := &Value{Kind: v.Kind, Text: v.Text, Items: slices.Clone(v.Items), Members: slices.Clone(v.Members)}
	for i, item := range c.Items {
		c.Items[i] = item.Clone()
	}
	for i, m := range c.Members {
		c.Members[i].Value = m.Value.Clone()
	}
	return c
}

// Any returns the value as encoding/json would decode it with UseNumber.
func (v *Value) Any() any {
	switch v.Type() {
	case Bool:
		return v.True()
	case Number:
		return json.Number(v.Text)
	case String:
		return v.Text
	case Array:
		items := make([]any, len(v.Items))
		for i, item := range v.Items {
			items[i] = item.Any()
		}
		return items
	case Object:
		members := make(map[string]any, len(v.Members))
		for _, m := range v.Members {
			members[m.Key] = m.Value.Any()
		}
		return members
	default:
		return nil
	}
}

// Deeper reports whether anything lies more than so many levels below v.
func (v *Value) Deeper(levels int) bool {
	return levels < 0 ||
		slices.ContainsFunc(v.Elems(), func(item *Value) bool { return item.Deeper(levels - 1) }) ||
		slices.ContainsFunc(v.Fields(), func(m Member) bool { return m.Value.Deeper(levels - 1) })
}
