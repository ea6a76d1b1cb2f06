package claude

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A node is a place in a request. Its value is nil if nothing is there.
type node struct {
	*jsontree.Value
	parent *node
	key    string // in an object
	index  int    // in an array
	tool   string // the tool that everything below concerns
}

func (s *node) at(key string) *node { return &node{Value: s.Get(key), parent: s, key: key} }

func (s *node) items() []*node {
	nodes := make([]*node, len(s.Elems()))
	for i, item := range s.Elems() {
		nodes[i] = &node{Value: item, parent: s, index: i}
	}
	return nodes
}

// below names the place that a JSON pointer leads to, without looking it up.
func (s *node) below(pointer string) *node {
	for token := range jsontext.Pointer(pointer).Tokens() {
		s = &node{parent: s, key: token}
	}
	return s
}

func (s *node) path(origins map[*jsontree.Value]string) string {
	if s == nil || s.parent == nil {
		return ""
	}
	if origin, ok := origins[s.Value]; ok {
		return origin
	}
	step := s.key
	if s.parent.Is(jsontree.Array) {
		step = strconv.Itoa(s.index)
	}
	return strings.TrimPrefix(s.parent.path(origins)+"."+step, ".")
}

func (s *node) given() bool { return s.Type() != jsontree.Missing && !s.Is(jsontree.Null) }

func (s *node) str(key string) string { return s.Get(key).Str() }

// number returns NaN for anything else, so that every comparison is false.
func (s *node) number() float64 {
	literal := "NaN"
	if s.Is(jsontree.Number) {
		literal = s.Text
	}
	n, _ := strconv.ParseFloat(literal, 64)
	return n
}

func (s *node) lists(text string) bool {
	return slices.ContainsFunc(s.Elems(), func(v *jsontree.Value) bool { return v.Str() == text })
}

// drop marks the value for removal. It stays in place until removeDropped, so that other
// nodes stay right and many removals take linear time.
func (s *node) drop() {
	if s.Value != nil {
		s.Kind = jsontree.Missing
	}
}

// take removes the value and returns it, to be put elsewhere; or nil if another
// mend has removed it.
func (s *node) take() *jsontree.Value {
	if s.Type() == jsontree.Missing {
		return nil
	}
	moved := *s.Value
	*s.Value = jsontree.Value{}
	return &moved
}

// put replaces the value, unless another mend has removed it.
func (s *node) put(v *jsontree.Value) {
	switch {
	case s.Value == nil:
		s.parent.Set(s.key, v)
	case s.Kind != jsontree.Missing:
		*s.Value = *v
	}
}

// putText returns a mend that puts a string there.
func (s *node) putText(text string) func() { return func() { s.put(jsontree.NewString(text)) } }

// blocks returns the content under key as an array, which it makes of a string.
func (s *node) blocks(key string) *jsontree.Value {
	content := s.Get(key)
	if !content.Is(jsontree.Array) {
		list := jsontree.NewArray()
		if content.Str() != "" {
			list.Items = append(list.Items, textBlock(content.Text))
		}
		content = list
		s.Set(key, content)
	}
	return content
}

func removeDropped(v *jsontree.Value) {
	v.Items = slices.DeleteFunc(v.Items, func(item *jsontree.Value) bool { return item.Is(jsontree.Missing) })
	v.Members = slices.DeleteFunc(v.Members, func(m jsontree.Member) bool { return m.Value.Is(jsontree.Missing) })
	for _, item := range v.Items {
		removeDropped(item)
	}
	for _, m := range v.Members {
		removeDropped(m.Value)
	}
}

// stringsObject returns an object of keys and string values, given in turn.
func stringsObject(pairs ...string) *jsontree.Value {
	v := jsontree.NewObject()
	for pair := range slices.Chunk(pairs, 2) {
		v.Set(pair[0], jsontree.NewString(pair[1]))
	}
	return v
}

func textBlock(text string) *jsontree.Value { return stringsObject("type", "text", "text", text) }

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
