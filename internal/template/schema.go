package template

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// Check reports the first placeholder that the input schema does not declare.
func (t Template) Check(schema *jsontree.Value) error {
	for _, name := range t.Names() {
		if declares(schema, schema, name) {
			continue
		}
		var known []string
		for _, p := range properties(schema, schema, true) {
			known = append(known, p.Key)
		}
		has := "it has none"
		if len(known) > 0 {
			has = "it has " + strings.Join(known, ", ")
		}
		return fmt.Errorf("{%s} is not a property of the input schema (%s); write {{%[1]s}} to keep the braces as text", name, has)
	}
	return nil
}

func declares(root, schema *jsontree.Value, name string) bool {
	first, rest, nested := strings.Cut(name, ".")
	for _, p := range properties(root, schema, true) {
		if p.Key == name || nested && p.Key == first && declares(root, p.Value, rest) {
			return true
		}
	}
	_, err := strconv.Atoi(first)
	for _, s := range applying(root, schema, true, nil) {
		if items := s.Get("items"); err == nil && items != nil && (!nested || declares(root, items, rest)) {
			return true
		}
	}
	return false
}

// ApplyDefaults gives each absent property of input, at any depth, the default that its schema states.
func ApplyDefaults(schema, input *jsontree.Value) { applyDefaults(schema, schema, input) }

func applyDefaults(root, schema, input *jsontree.Value) {
	for _, item := range input.Elems() {
		for _, s := range applying(root, schema, false, nil) {
			applyDefaults(root, s.Get("items"), item)
		}
	}
	if !input.Is(jsontree.Object) {
		return
	}
	for _, p := range properties(root, schema, false) {
		if given := input.Get(p.Key); given != nil {
			applyDefaults(root, p.Value, given)
			continue
		}
		for _, s := range applying(root, p.Value, false, nil) {
			if value := s.Get("default"); value != nil && !value.Is(jsontree.Null) {
				input.Set(p.Key, value.Clone())
				break
			}
		}
	}
}

func properties(root, schema *jsontree.Value, alternatives bool) []jsontree.Member {
	var all []jsontree.Member
	for _, s := range applying(root, schema, alternatives, nil) {
		all = append(all, s.Get("properties").Fields()...)
	}
	return all
}

// applying appends schema and those that it draws in: by local reference and
// allOf, which always apply, and if asked by anyOf and oneOf, which may.
func applying(root, schema *jsontree.Value, alternatives bool, found []*jsontree.Value) []*jsontree.Value {
	if schema == nil || slices.Contains(found, schema) {
		return found
	}
	found = append(found, schema)
	drawn := schema.Get("allOf").Elems()
	if alternatives {
		drawn = slices.Concat(drawn, schema.Get("anyOf").Elems(), schema.Get("oneOf").Elems())
	}
	if pointer, local := strings.CutPrefix(schema.Get("$ref").Str(), "#"); local {
		found = applying(root, resolve(root, pointer), alternatives, found)
	}
	for _, s := range drawn {
		found = applying(root, s, alternatives, found)
	}
	return found
}

func resolve(v *jsontree.Value, pointer string) *jsontree.Value {
	for _, key := range strings.Split(pointer, "/")[1:] {
		v = v.Get(strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~"))
	}
	return v
}
