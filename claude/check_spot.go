package claude

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A spot is a place in a request. Its value is nil if nothing is there.
type spot struct {
	*jsontree.Value
	up    *spot
	key   string // in an object
	index int    // in an array
	tool  string // the tool that everything below concerns
}

func (s *spot) at(key string) *spot { return &spot{Value: s.Get(key), up: s, key: key} }

func (s *spot) each() []*spot {
	spots := make([]*spot, len(s.Elems()))
	for i, item := range s.Elems() {
		spots[i] = &spot{Value: item, up: s, index: i}
	}
	return spots
}

// below names the place that a JSON pointer leads to, without looking it up.
func (s *spot) below(pointer string) *spot {
	for token := range jsontext.Pointer(pointer).Tokens() {
		s = &spot{up: s, key: token}
	}
	return s
}

func (s *spot) path(origins map[*jsontree.Value]string) string {
	if s == nil || s.up == nil {
		return ""
	}
	if origin, ok := origins[s.Value]; ok {
		return origin
	}
	step := s.key
	if s.up.Is(jsontree.Array) {
		step = strconv.Itoa(s.index)
	}
	return strings.TrimPrefix(s.up.path(origins)+"."+step, ".")
}

func (s *spot) given() bool { return s.Type() != jsontree.Missing && !s.Is(jsontree.Null) }

func (s *spot) str(key string) string { return s.Get(key).Str() }

// number returns NaN for anything else, so that every comparison is false.
func (s *spot) number() float64 {
	literal := "NaN"
	if s.Is(jsontree.Number) {
		literal = s.Text
	}
	n, _ := strconv.ParseFloat(literal, 64)
	return n
}

func (s *spot) lists(text string) bool {
	return slices.ContainsFunc(s.Elems(), func(v *jsontree.Value) bool { return v.Str() == text })
}

// drop marks the value for removal. It stays in place until sweep, so that other
// spots stay right and many removals take linear time.
func (s *spot) drop() {
	if s.Value != nil {
		s.Kind = jsontree.Missing
	}
}

// take removes the value and returns it, to be put elsewhere; or nil if another
// mend has removed it.
func (s *spot) take() *jsontree.Value {
	if s.Type() == jsontree.Missing {
		return nil
	}
	moved := *s.Value
	*s.Value = jsontree.Value{}
	return &moved
}

// put replaces the value, unless another mend has removed it.
func (s *spot) put(v *jsontree.Value) {
	switch {
	case s.Value == nil:
		s.up.Set(s.key, v)
	case s.Kind != jsontree.Missing:
		*s.Value = *v
	}
}

// putText returns a mend that puts a string there.
func (s *spot) putText(text string) func() { return func() { s.put(jsontree.NewString(text)) } }

// blocks returns the content under key as an array, which it makes of a string.
func (s *spot) blocks(key string) *jsontree.Value {
	content := s.Get(key)
	if !content.Is(jsontree.Array) {
		list := jsontree.NewArray()
		if content.Str() != "" {
			list.Items = append(list.Items, textNode(content.Text))
		}
		content = list
		s.Set(key, content)
	}
	return content
}

func sweep(v *jsontree.Value) {
	v.Items = slices.DeleteFunc(v.Items, func(item *jsontree.Value) bool { return item.Is(jsontree.Missing) })
	v.Members = slices.DeleteFunc(v.Members, func(m jsontree.Member) bool { return m.Value.Is(jsontree.Missing) })
	for _, item := range v.Items {
		sweep(item)
	}
	for _, m := range v.Members {
		sweep(m.Value)
	}
}

// stringsNode returns an object of keys and string values, given in turn.
func stringsNode(pairs ...string) *jsontree.Value {
	v := jsontree.NewObject()
	for pair := range slices.Chunk(pairs, 2) {
		v.Set(pair[0], jsontree.NewString(pair[1]))
	}
	return v
}

func textNode(text string) *jsontree.Value { return stringsNode("type", "text", "text", text) }

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
