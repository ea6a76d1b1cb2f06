package schema

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// WithDefaults returns a valid input with the defaults of its absent properties
// filled in, at any depth. The input is not changed; it is returned itself if the
// schema has no defaults.
func (s *Schema) WithDefaults(input *jsontree.Value) *jsontree.Value {
	if !s.defaults || input == nil {
		return input
	}
	if v, err := s.validator(); err == nil {
		_ = v.run(len(input.Bytes()), func() { input = v.fill(input, v.root) }) // Prepare has done more within the same allowance
	}
	return input
}

func (v *validator) fill(value *jsontree.Value, s *jsonschema.Schema) *jsontree.Value {
	if !isContainer(value) {
		return value
	}
	v.spend((len(value.Items) + len(value.Members) + len(s.Properties)) / entriesPerStep)
	parts := slices.Concat(v.conjuncts(s), v.conditional(s, value))
	for _, branches := range [][]*jsonschema.Schema{s.AnyOf, s.OneOf} {
		if i := slices.IndexFunc(branches, func(b *jsonschema.Schema) bool { return v.accepts(b, value) }); i >= 0 {
			parts = append(parts, branches[i])
		}
	}
	value = rebuild(value, func(key string, index int, child *jsontree.Value) *jsontree.Value {
		for _, sub := range childSchemas(s, key, index) {
			child = v.fill(child, sub)
		}
		return child
	})
	if value.Is(jsontree.Object) {
		given := keySet(value)
		for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
			if d := v.defaultOf(s.Properties[key]); d != nil && given[key] == 0 && v.accepts(s.Properties[key], d) {
				value.Members = append(value.Members, jsontree.Member{Key: key, Value: d})
			}
		}
	}
	for _, part := range parts {
		value = v.fill(value, part)
	}
	return value
}

func (v *validator) defaultOf(s *jsonschema.Schema) *jsontree.Value {
	if s.Default != nil {
		return treeOf(*s.Default)
	}
	for _, part := range v.conjuncts(s) {
		if d := v.defaultOf(part); d != nil {
			return d
		}
	}
	return nil
}

// checkDefaults finds the defaults that their own schema refuses. Null, which
// generators write for "none", is let through and never filled in.
func (s *Schema) checkDefaults() (faults Faults) {
	v, err := s.validator()
	if err != nil {
		return Faults{{"", err.Error()}}
	}
	overran := v.run(len(s.offered), func() {
		descend([]*jsonschema.Schema{v.root}, func(sub *jsonschema.Schema) {
			if sub.Default == nil || *sub.Default == nil {
				return
			}
			if failure, ok := errors.AsType[*jsonschema.ValidationError](sub.Validate(*sub.Default)); ok {
				faults.addf(pointerOf(sub.Location)+"/default", "%s", bounded(s.report(failure, treeOf(*sub.Default))))
			}
		})
	})
	return sorted(append(faults, overran...))
}

// pointerOf returns the JSON pointer in one of the library's locations.
func pointerOf(location string) string {
	_, pointer, _ := strings.Cut(location, "#")
	pointer, _ = url.PathUnescape(pointer) // the library escaped it
	return pointer
}
