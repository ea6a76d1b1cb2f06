package lint

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/schema"
	"github.com/toolcrib/toolcrib/internal/words"
)

// A property is one argument of a tool, at any depth.
type property struct {
	name      string
	nameWords []string
	path      string // a pointer from the definition's root
	required  bool
	schema    *jsontree.Value
	// parts are the schema and those that say what its value is: the branches of
	// a union, the target of a reference and the items of a list.
	parts       []*jsontree.Value
	description prose
}

// maxParts bounds the work on references that fan out or form a circle.
const maxParts = 32

var combinators = []string{"anyOf", "oneOf", "allOf"}

func (t *tool) readProperties() {
	t.subschemas = map[string]*jsontree.Value{}
	var objects []string
	refs := map[string][]string{} // the definitions that the root, as "", and each definition refer to
	schema.Walk(t.schema, func(path string, sub *jsontree.Value) {
		t.subschemas[path] = sub
		if _, target, ok := strings.Cut(sub.Get("$ref").Str(), "#"); ok {
			refs[definitionOf(path)] = append(refs[definitionOf(path)], definitionOf(target))
		}
		if sub.Get("properties") != nil {
			objects = append(objects, path)
		}
	})
	used := map[string]bool{}
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		if !used[queue[0]] {
			used[queue[0]] = true
			queue = append(queue, refs[queue[0]]...)
		}
	}
	for _, path := range objects {
		if !used[definitionOf(path)] || constrains(path) {
			continue
		}
		object := t.subschemas[path]
		required := requiredOf(object)
		for _, m := range object.Get("properties").Fields() {
			p := &property{
				name:      m.Key,
				nameWords: words.All(m.Key),
				required:  required[m.Key],
				schema:    m.Value,
				path:      jsontree.Extend(t.schemaPath+path+"/properties", m.Key),
				parts:     t.partsOf(m.Value),
			}
			p.description = newProse(p.get("description").Str())
			t.properties = append(t.properties, p)
		}
	}
}

// definitionOf returns the entry of the root's definitions that a pointer lies in, or "".
func definitionOf(pointer string) string {
	steps := tokens(pointer)
	if len(steps) > 1 && (steps[0] == "$defs" || steps[0] == "definitions") {
		return steps[1]
	}
	return ""
}

// constrains reports whether a subschema only restates properties for a condition.
func constrains(pointer string) bool {
	return slices.ContainsFunc([]string{"/if", "/then", "/else", "/not"}, func(keyword string) bool {
		parent, ok := strings.CutSuffix(pointer, keyword)
		return ok && !strings.HasSuffix(parent, "/properties")
	})
}

func requiredOf(object *jsontree.Value) map[string]bool {
	required := map[string]bool{}
	for _, name := range object.Get("required").Elems() {
		required[name.Str()] = true
	}
	return required
}

func (t *tool) partsOf(s *jsontree.Value) []*jsontree.Value {
	parts := []*jsontree.Value{s}
	for i := 0; i < len(parts) && len(parts) < maxParts; i++ {
		if ref, ok := strings.CutPrefix(parts[i].Get("$ref").Str(), "#"); ok && t.subschemas[ref] != nil {
			parts = append(parts, t.subschemas[ref])
		}
		for _, keyword := range combinators {
			parts = append(parts, parts[i].Get(keyword).Elems()...)
		}
		if items := parts[i].Get("items"); items != nil {
			parts = append(parts, items)
		}
	}
	return parts
}

// get returns the first value that a part has for one of the keywords, other than null.
func (p *property) get(keywords ...string) *jsontree.Value {
	for _, part := range p.parts {
		for _, keyword := range keywords {
			if v := part.Get(keyword); v != nil && !v.Is(jsontree.Null) {
				return v
			}
		}
	}
	return nil
}

// is reports whether the value, or its items, may be of a JSON type.
func (p *property) is(jsonType string) bool {
	named := func(v *jsontree.Value) bool { return v.Str() == jsonType }
	return slices.ContainsFunc(p.parts, func(part *jsontree.Value) bool {
		return named(part.Get("type")) || slices.ContainsFunc(part.Get("type").Elems(), named)
	})
}

func (p *property) lastWord() string {
	if len(p.nameWords) == 0 {
		return ""
	}
	return p.nameWords[len(p.nameWords)-1]
}

// choices returns the strings that the schema limits the value to.
func (p *property) choices() []string {
	var all []string
	for _, part := range p.parts {
		for _, v := range append([]*jsontree.Value{part.Get("const")}, part.Get("enum").Elems()...) {
			if v.Is(jsontree.String) {
				all = append(all, v.Text)
			}
		}
	}
	return all
}
