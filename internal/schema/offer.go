package schema

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const (
	maxNote         = 2000
	tooLargeToMerge = "the alternatives and references at the root are too large to merge into one object"
)

// offer derives the schema that the model sees: one object at the root, with valid keys.
func (s *Schema) offer() Faults {
	if rootFaults(s.normal) == nil && s.normal.Get("$ref") == nil {
		s.offered = s.normal.Bytes()
		return nil
	}
	old := s.normal.Clone()
	refs := resolve(old)
	defs := old.Delete("$defs")
	definitions := old.Delete("definitions")
	old.Delete("$schema")

	// The old root stays whole, since a reference may lead to it.
	f := flattener{refs: refs}
	var merged *outline
	if faults := catchOverrun(func() { merged = f.flatten(old) }); faults != nil {
		return faults
	}
	if merged == nil {
		return Faults{{"", "a tool's input is an object, and this schema accepts none"}}
	}
	root := merged.schema(old)
	s.keys = newRenames(root)
	if len(s.keys.offered) > 0 {
		s.describeOriginalKeys(root.Get("properties"), refs)
		root = s.offerKeys(root, refs)
	}
	if defs != nil {
		root.Set("$defs", defs)
	}
	if definitions != nil {
		root.Set("definitions", definitions)
	}
	refs.relink(root, nil)
	root = root.Clone() // it shares subschemas with its definitions
	pruneDefinitions(root)
	s.offered = root.Bytes()
	s.note = s.explain(merged, refs)
	if len(s.offered) > maxBytes || root.Deeper(maxDepth) || subschemas(root) > maxExpansion {
		return Faults{{"", tooLargeToMerge}}
	}
	return nil
}

// describeOriginalKeys puts a property's original key into its description, where
// the offered key says less than the original did.
func (s *Schema) describeOriginalKeys(properties *jsontree.Value, refs links) {
	for i, p := range properties.Members {
		if validKey(p.Key) || !p.Value.Is(jsontree.Object) || s.keys.offer(p.Key) == plainKey(p.Key, "") {
			continue
		}
		named := &jsontree.Value{Kind: jsontree.Object, Members: slices.Clone(p.Value.Members)}
		describe(named.Set("name", jsontree.NewString(p.Key)), "name")
		if refs[p.Value] != nil {
			refs[named] = refs[p.Value]
		}
		properties.Members[i].Value = named
	}
}

// pruneDefinitions drops the definitions that nothing uses since they were merged into the root.
func pruneDefinitions(root *jsontree.Value) {
	refs := resolve(root)
	used := map[*jsontree.Value]bool{}
	var mark func(string, *jsontree.Value)
	mark = func(_ string, s *jsontree.Value) {
		if s == nil || used[s] {
			return
		}
		used[s] = true
		mark("", refs[s])
		for _, m := range s.Members {
			if s != root || !isDefinitions(m.Key) {
				eachSubschema(m, mark)
			}
		}
	}
	mark("", root)
	for _, k := range []string{"$defs", "definitions"} {
		if defs := root.Get(k); defs != nil {
			defs.Members = slices.DeleteFunc(defs.Members, func(m jsontree.Member) bool {
				return !holdsUsed(m.Value, used)
			})
			if len(defs.Members) == 0 {
				root.Delete(k)
			}
		}
	}
}

func holdsUsed(def *jsontree.Value, used map[*jsontree.Value]bool) (found bool) {
	Walk(def, func(_ string, sub *jsontree.Value) { found = found || used[sub] })
	return found
}

// explain says in words what flattening the root has lost.
func (s *Schema) explain(o *outline, refs links) string {
	var sentences []string
	for _, c := range o.choices {
		options := make([]string, len(c.options))
		for i, option := range c.options {
			options[i] = "(" + s.summary(option, refs) + ")"
		}
		amount := "at least one"
		if c.exclusive {
			amount = "exactly one"
		}
		sentences = append(sentences, "The arguments must fit "+amount+" of: "+strings.Join(options, " or ")+".")
	}
	for _, rule := range o.rules {
		sentences = append(sentences, "The arguments must also fit "+string(s.offerKeys(rule, refs).Bytes())+".")
	}
	return cut.Short(strings.Join(sentences, " "), maxNote)
}

func (s *Schema) summary(o *outline, refs links) string {
	var needed, optional []string
	required := nameSet{}
	for _, key := range o.required {
		needed = append(needed, s.keys.offer(key)+fixedValue(o.props[key]))
		required[key] = 1
	}
	for _, key := range o.order {
		if required[key] == 0 && !isFalse(o.props[key]) {
			optional = append(optional, s.keys.offer(key)+fixedValue(o.props[key]))
		}
	}
	parts := []string{strings.Join(needed, ", ")}
	if needed == nil {
		parts[0] = "nothing required"
	}
	if optional != nil {
		parts = append(parts, "optional: "+strings.Join(optional, ", "))
	}
	if more := s.explain(o, refs); more != "" {
		parts = append(parts, more)
	}
	return strings.Join(parts, "; ")
}

// fixedValue spells the value that tells one alternative from the others.
func fixedValue(prop *jsontree.Value) string {
	if enum := prop.Get("enum").Elems(); len(enum) == 1 {
		return " = " + brief(enum[0])
	}
	if c := prop.Get("const"); c != nil {
		return " = " + brief(c)
	}
	return ""
}
