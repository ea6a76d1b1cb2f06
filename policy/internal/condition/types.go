package condition

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// kinds is a set of JSON kinds.
type kinds uint8

const (
	null    kinds = 1 << jsontree.Null
	boolean kinds = 1 << jsontree.Bool
	number  kinds = 1 << jsontree.Number
	text    kinds = 1 << jsontree.String
	list    kinds = 1 << jsontree.Array
	object  kinds = 1 << jsontree.Object
	anyKind       = null | boolean | number | text | list | object
)

var kindNames = map[string]kinds{
	"null":    null,
	"boolean": boolean,
	"number":  number,
	"integer": number,
	"string":  text,
	"array":   list,
	"object":  object,
}

func kindOf(v *jsontree.Value) kinds { return 1 << v.Kind }

func (k kinds) String() string {
	var names []string
	for kind, name := range []string{"", "null", "true or false", "a number", "text", "a list", "an object"} {
		if k&(1<<kind) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// A Type is what a JSON Schema says that a value may be. Where the schema is unclear, it admits more.
type Type struct {
	kinds kinds
	root  *jsontree.Value
	parts []*jsontree.Value // each subschema that may apply
}

// TypeOf returns the type of a schema whose references are pointers into itself.
func TypeOf(schema *jsontree.Value) Type { return Type{root: schema}.of(schema) }

// of returns the type of a value that any of the subschemas describes.
func (t Type) of(schemas ...*jsontree.Value) Type {
	sub := Type{root: t.root}
	seen := map[*jsontree.Value]kinds{}
	for _, s := range schemas {
		sub.kinds |= sub.add(s, seen)
	}
	if sub.kinds == 0 {
		sub.kinds = anyKind
	}
	return sub
}

// add adds s and the subschemas that apply with it, and returns the kinds that s admits.
func (t *Type) add(s *jsontree.Value, seen map[*jsontree.Value]kinds) kinds {
	if known, ok := seen[s]; ok || !s.Is(jsontree.Object) {
		return known
	}
	seen[s] = anyKind // what a reference back to s admits
	t.parts = append(t.parts, s)
	admits := kindNames[s.Get("type").Str()]
	for _, name := range s.Get("type").Elems() {
		admits |= kindNames[name.Str()]
	}
	admits = cmp.Or(admits, anyKind)
	if pointer, ok := strings.CutPrefix(s.Get("$ref").Str(), "#"); ok {
		target := jsontree.Finder{}.At(t.root, unescape(pointer))
		admits &= cmp.Or(t.add(target, seen), anyKind)
	}
	for _, part := range s.Get("allOf").Elems() {
		admits &= cmp.Or(t.add(part, seen), anyKind)
	}
	var either kinds
	for _, branch := range slices.Concat(s.Get("anyOf").Elems(), s.Get("oneOf").Elems()) {
		either |= cmp.Or(t.add(branch, seen), anyKind)
	}
	t.add(s.Get("then"), seen)
	t.add(s.Get("else"), seen)
	for _, m := range s.Get("dependentSchemas").Fields() {
		t.add(m.Value, seen)
	}
	seen[s] = admits & cmp.Or(either, anyKind)
	return seen[s]
}

// fields returns the names that an object declares.
func (t Type) fields() (names []string) {
	for _, part := range t.parts {
		for _, m := range part.Get("properties").Fields() {
			names = append(names, m.Key)
		}
		for _, name := range part.Get("required").Elems() {
			names = append(names, name.Str())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// field returns the type under a key, unless the schema gives no reason to expect the key.
func (t Type) field(name string) (Type, bool) {
	var declared, others []*jsontree.Value
	closed := false
	for _, part := range t.parts {
		if s := part.Get("properties").Get(name); s != nil {
			declared = append(declared, s)
		}
		for _, m := range part.Get("patternProperties").Fields() {
			others = append(others, m.Value)
		}
		// A plain true is what generators write for every object, and says nothing.
		if s := part.Get("additionalProperties"); len(s.Fields()) > 0 {
			others = append(others, s)
		} else if s.Is(jsontree.Bool) && !s.True() {
			closed = true
		}
	}
	if len(declared) > 0 {
		return t.of(declared...), true
	}
	fields := t.fields()
	freeForm := len(fields) == 0 && !closed
	required := slices.Contains(fields, name)
	return t.of(others...), len(others) > 0 || freeForm || required
}

// optional reports whether an object declares a field, and no subschema requires it.
func (t Type) optional(name string) bool {
	for _, part := range t.parts {
		for _, required := range part.Get("required").Elems() {
			if required.Str() == name {
				return false
			}
		}
	}
	return slices.Contains(t.fields(), name)
}

// defaultValue returns the default that the schema declares, or nil unless it has just one.
func (t Type) defaultValue() *jsontree.Value {
	var defaults []*jsontree.Value
	for _, part := range t.parts {
		if v := part.Get("default"); v != nil {
			defaults = append(defaults, v)
		}
	}
	if len(defaults) != 1 {
		return nil
	}
	return defaults[0]
}

// item returns the type of a list's items.
func (t Type) item() Type {
	var items []*jsontree.Value
	for _, part := range t.parts {
		if part.Get("prefixItems") != nil {
			return t.of()
		}
		items = append(items, part.Get("items"))
	}
	return t.of(items...)
}

// choices returns the only texts that the value can be, or nil if it can be any.
func (t Type) choices() (texts []string) {
	for _, part := range t.parts {
		values := part.Get("enum").Elems()
		if value := part.Get("const"); value != nil {
			values = []*jsontree.Value{value}
		}
		delegates := part.Get("$ref") != nil || part.Get("anyOf") != nil
		if values == nil && !delegates && part.Get("type").Str() != "null" {
			return nil
		}
		for _, value := range values {
			if value.Is(jsontree.String) {
				texts = append(texts, value.Text)
			}
		}
	}
	return texts
}

func unescape(pointer string) string {
	if plain, err := url.PathUnescape(pointer); err == nil {
		return plain
	}
	return pointer
}
