package schema

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// kinds is a set of JSON kinds. The bit of jsontree.Number stands for integers.
type kinds uint8

const (
	fractions kinds = 1 << 7
	allKinds  kinds = 0xff
)

func (k kinds) has(kind jsontree.Kind) bool { return k&(1<<kind) != 0 }

func kindsNamed(name string) kinds {
	switch name {
	case "integer":
		return 1 << jsontree.Number
	case "number":
		return 1<<jsontree.Number | fractions
	}
	for k := jsontree.Null; k <= jsontree.Object; k++ {
		if k.String() == name {
			return 1 << k
		}
	}
	return 0
}

// treeOf converts a value that the library holds.
func treeOf(value any) *jsontree.Value {
	if s, ok := value.(string); ok {
		return jsontree.NewString(s)
	}
	data, _ := json.Marshal(value) // it came from JSON
	tree, _ := jsontree.Parse(data)
	return tree
}

// listed returns the values that s itself limits a value to, or nil.
func listed(s *jsonschema.Schema) []any {
	switch {
	case s.Const != nil:
		return []any{*s.Const}
	case s.Enum != nil:
		return s.Enum.Values
	}
	return nil
}

// kindsOf returns the kinds that s may accept. It errs towards more, and so towards no repair.
func (v *validator) kindsOf(s *jsonschema.Schema) kinds {
	if s.Bool != nil && !*s.Bool {
		return 0
	}
	allowed := allKinds
	if s.Types != nil {
		allowed = 0
		for _, name := range s.Types.ToStrings() {
			allowed |= kindsNamed(name)
		}
	}
	if values := listed(s); values != nil {
		var some kinds
		for _, value := range values {
			tree := treeOf(value)
			if _, whole := wholeNumber(tree); tree.Is(jsontree.Number) && !whole {
				some |= fractions
			}
			some |= 1 << tree.Kind
		}
		allowed &= some
	}
	for _, part := range v.conjuncts(s) {
		allowed &= v.kindsOf(part)
	}
	for _, branches := range [][]*jsonschema.Schema{s.AnyOf, s.OneOf} {
		var some kinds
		for _, branch := range branches {
			some |= v.kindsOf(branch)
		}
		if branches != nil {
			allowed &= some
		}
	}
	return allowed
}

// repair returns value with the slips mended that have only one reading.
func (v *validator) repair(value *jsontree.Value, s *jsonschema.Schema) *jsontree.Value {
	if value.Is(jsontree.String) {
		allowed := v.kindsOf(s)
		if allowed.has(jsontree.String) {
			return v.matchEnumCase(value, s)
		}
		decoded, err := jsontree.Parse([]byte(value.Text))
		if err != nil || !allowed.has(decoded.Kind) || hasHugeNumber(decoded) || decoded.Deeper(maxDepth) {
			return value
		}
		value = decoded
	}
	if plain, whole := wholeNumber(value); whole && plain != value.Text && v.kindsOf(s)&fractions == 0 {
		return jsontree.NewNumber(plain)
	}
	if !isContainer(value) {
		return value
	}
	return v.repairInside(value, s)
}

func isContainer(v *jsontree.Value) bool { return v.Is(jsontree.Object) || v.Is(jsontree.Array) }

// matchEnumCase returns the one listed string that differs from value only in letter case.
func (v *validator) matchEnumCase(value *jsontree.Value, s *jsonschema.Schema) *jsontree.Value {
	var matches []string
	for _, sub := range related(s) {
		for _, option := range listed(sub) {
			if text, ok := option.(string); ok && strings.EqualFold(text, value.Text) && !slices.Contains(matches, text) {
				matches = append(matches, text)
			}
		}
	}
	if len(matches) != 1 || matches[0] == value.Text || v.accepts(s, value) {
		return value
	}
	return jsontree.NewString(matches[0])
}

func (v *validator) repairInside(value *jsontree.Value, s *jsonschema.Schema) *jsontree.Value {
	v.spend((len(value.Items) + len(value.Members)) / 4)
	value = rebuild(value, func(key string, index int, child *jsontree.Value) *jsontree.Value {
		if prop := s.Properties[key]; prop != nil && index < 0 && child.Is(jsontree.Null) &&
			!slices.Contains(s.Required, key) && !v.accepts(prop, child) {
			return nil
		}
		for _, sub := range childSchemas(s, key, index) {
			child = v.repair(child, sub)
		}
		return child
	})
	for _, part := range v.conjuncts(s) {
		value = v.repairInside(value, part)
	}
	value = v.repairEither(v.repairEither(value, s.AnyOf), s.OneOf)
	for _, part := range v.conditional(s, value) {
		value = v.repairInside(value, part)
	}
	return value
}

// conditional returns the subschemas that apply to value because of what it holds.
func (v *validator) conditional(s *jsonschema.Schema, value *jsontree.Value) (parts []*jsonschema.Schema) {
	if s.If != nil {
		part := s.Else
		if v.accepts(s.If, value) {
			part = s.Then
		}
		if part != nil {
			parts = append(parts, part)
		}
	}
	for _, m := range value.Members {
		if part := s.DependentSchemas[m.Key]; part != nil {
			parts = append(parts, part)
		}
	}
	return parts
}

// repairEither repairs value for the alternative that needs the least of it.
func (v *validator) repairEither(value *jsontree.Value, branches []*jsonschema.Schema) *jsontree.Value {
	branches = slices.DeleteFunc(slices.Clone(branches), func(b *jsonschema.Schema) bool {
		return !v.kindsOf(b).has(value.Kind)
	})
	if len(branches) == 1 {
		return v.repairInside(value, branches[0])
	}
	if i := slices.IndexFunc(branches, func(b *jsonschema.Schema) bool { return v.accepts(b, value) }); i >= 0 {
		if !needsPlainDigits(value) {
			return value
		}
		return v.repairInside(value, branches[i])
	}
	best := value
	kept := 0
	for _, branch := range branches {
		// Decoding a string and dropping a null both shorten, so the longest has changed least.
		if repaired := v.repairInside(value, branch); v.accepts(branch, repaired) {
			if n := len(repaired.Bytes()); n > kept {
				best = repaired
				kept = n
			}
		}
	}
	return best
}

// related returns the schemas, and every subschema that may describe the same value, once each.
func related(schemas ...*jsonschema.Schema) []*jsonschema.Schema {
	var all []*jsonschema.Schema
	seen := map[*jsonschema.Schema]bool{nil: true}
	add := func(subs ...*jsonschema.Schema) {
		for _, s := range subs {
			if !seen[s] {
				seen[s] = true
				all = append(all, s)
			}
		}
	}
	add(schemas...)
	for i := 0; i < len(all); i++ { //nolint:intrange // the list grows
		s := all[i]
		add(s.Ref, s.Then, s.Else)
		add(slices.Concat(s.AllOf, s.AnyOf, s.OneOf)...)
		for _, part := range s.DependentSchemas {
			add(part)
		}
	}
	return all
}
