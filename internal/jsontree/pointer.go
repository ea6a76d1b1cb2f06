package jsontree

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Extend returns a JSON pointer to what key names in the value at pointer.
func Extend(pointer, key string) string { return string(jsontext.Pointer(pointer).AppendToken(key)) }

// Index returns an object's members by key, for many look-ups in a large one.
func (v *Value) Index() map[string]*Value {
	index := make(map[string]*Value, len(v.Fields()))
	for _, m := range v.Fields() {
		index[m.Key] = m.Value
	}
	return index
}

// A Finder follows JSON pointers in a tree that no longer changes. It indexes the
// objects on the way, so it is not safe for concurrent use.
type Finder map[*Value]map[string]*Value

// At returns the value at a pointer such as "/a/0", or nil.
func (f Finder) At(v *Value, pointer string) *Value {
	for token := range jsontext.Pointer(pointer).Tokens() {
		v = f.Child(v, token)
	}
	return v
}

// Child returns the item or member of v that token names, or nil.
func (f Finder) Child(v *Value, token string) *Value {
	if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(v.Elems()) {
		return v.Items[i]
	}
	if f[v] == nil {
		f[v] = v.Index()
	}
	return f[v][token]
}
