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
		for _, p := range properties(schema, schema) {
			known = append(known, p.Key)
		}
		has := "it has none"
		if len(known) > 0 {
			has = "it has " + strings.Join(known, ", ")
		}
		return fmt.Errorf(
			"{%s} is not a property of the input schema (%s); write {{%[1]s}} to keep the braces as text", name, has)
	}
	return nil
}

func declares(root, schema *jsontree.Value, name string) bool {
	first, rest, nested := strings.Cut(name, ".")
	for _, p := range properties(root, schema) {
		if p.Key == name || nested && p.Key == first && declares(root, p.Value, rest) {
			return true
		}
	}
	if _, err := strconv.Atoi(first); err != nil {
		return false
	}
	for _, s := range applicable(root, schema, nil) {
		if items := s.Get("items"); items != nil && (!nested || declares(root, items, rest)) {
			return true
		}
	}
	return false
}

func properties(root, schema *jsontree.Value) []jsontree.Member {
	var all []jsontree.Member
	for _, s := range applicable(root, schema, nil) {
		all = append(all, s.Get("properties").Fields()...)
	}
	return all
}

// applicable appends schema and those that it draws in by local reference or combination.
func applicable(root, schema *jsontree.Value, found []*jsontree.Value) []*jsontree.Value {
	if schema == nil || slices.Contains(found, schema) {
		return found
	}
	found = append(found, schema)
	drawn := slices.Concat(schema.Get("allOf").Elems(), schema.Get("anyOf").Elems(), schema.Get("oneOf").Elems())
	if pointer, local := strings.CutPrefix(schema.Get("$ref").Str(), "#"); local {
		found = applicable(root, jsontree.Finder{}.At(root, pointer), found)
	}
	for _, s := range drawn {
		found = applicable(root, s, found)
	}
	return found
}
