package schema

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A shape is what a keyword's value must look like.
type shape uint8

const (
	notKeyword shape = iota
	oneSchema
	schemaList
	schemaMap
	dependencyMap
	text
	flag
	number
	positive
	count
	names
	namesMap
	flagMap
	typeNames
	anchor
	identifier
	list
	anything
)

// shapeOf is the draft 2020-12 metaschema as a table, which is far cheaper to apply
// and says in one sentence what is wrong. The tests hold it to the real one.
func shapeOf(keyword string) shape {
	switch keyword {
	case "items", "contains", "additionalProperties", "propertyNames", "if", "then", "else", "not",
		"unevaluatedItems", "unevaluatedProperties", "contentSchema":
		return oneSchema
	case "allOf", "anyOf", "oneOf", "prefixItems":
		return schemaList
	case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
		return schemaMap
	case "dependencies":
		return dependencyMap
	case "$schema", "$ref", "$dynamicRef", "$recursiveRef", "$comment", "title", "description", "format",
		"pattern", "contentEncoding", "contentMediaType":
		return text
	case "uniqueItems", "deprecated", "readOnly", "writeOnly":
		return flag
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return number
	case "multipleOf":
		return positive
	case "minLength", "maxLength", "minItems", "maxItems", "minContains", "maxContains", "minProperties", "maxProperties":
		return count
	case "required":
		return names
	case "dependentRequired":
		return namesMap
	case "$vocabulary":
		return flagMap
	case "type":
		return typeNames
	case "$anchor", "$dynamicAnchor", "$recursiveAnchor":
		return anchor
	case "$id":
		return identifier
	case "enum", "examples":
		return list
	case "const", "default":
		return anything
	}
	return notKeyword
}

var (
	jsonTypes     = []string{"string", "number", "integer", "boolean", "object", "array", "null"}
	combinators   = []string{"allOf", "anyOf", "oneOf"}
	anchorPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_][-A-Za-z0-9._]*$`) })
)

// fits reports whether v has the shape, and describes the shape. Subschemas are
// judged when they are visited.
func (sh shape) fits(v *jsontree.Value) (ok bool, want string) {
	switch sh {
	case oneSchema:
		return isSchema(v), "a schema (an object or a boolean)"
	case schemaList:
		return len(v.Items) > 0, "a list of one or more schemas"
	case schemaMap:
		return v.Is(jsontree.Object), "an object whose values are schemas"
	case dependencyMap:
		return allValues(v, func(d *jsontree.Value) bool {
			return isSchema(d) || isNames(d)
		}), "an object of schemas or lists of names"
	case text:
		return v.Is(jsontree.String), "a string"
	case flag:
		return v.Is(jsontree.Bool), "true or false"
	case number:
		return v.Is(jsontree.Number), "a number"
	case positive:
		digits, _, _ := strings.Cut(strings.ToLower(v.Text), "e")
		return v.Is(jsontree.Number) && v.Text[0] != '-' && strings.Trim(digits, "0.") != "", "a number above 0"
	case count:
		n, whole := wholeNumber(v)
		return whole && n[0] != '-', "a whole number, 0 or more"
	case names:
		return isNames(v), "a list of property names, each given once"
	case namesMap:
		return allValues(v, isNames), "an object of lists of names"
	case flagMap:
		return allValues(v, func(f *jsontree.Value) bool { return f.Is(jsontree.Bool) }), "an object of booleans"
	case typeNames:
		unknown := func(t *jsontree.Value) bool { return !slices.Contains(jsonTypes, t.Str()) }
		return !unknown(v) || len(v.Items) > 0 && isNames(v) && !slices.ContainsFunc(v.Items, unknown),
			"string, number, integer, boolean, object, array or null, or a list of these"
	case anchor:
		return anchorPattern().MatchString(v.Str()), "a name of letters, digits, '-', '_' and '.'"
	case identifier:
		_, fragment, _ := strings.Cut(v.Text, "#")
		return v.Is(jsontree.String) && fragment == "", "a URI without a fragment"
	case list:
		return v.Is(jsontree.Array), "a list"
	default:
		return true, ""
	}
}

func isSchema(v *jsontree.Value) bool { return v.Is(jsontree.Object) || v.Is(jsontree.Bool) }

func isFalse(v *jsontree.Value) bool { return v.Is(jsontree.Bool) && !v.True() }

func isNames(v *jsontree.Value) bool {
	return v.Is(jsontree.Array) && len(stringsOf(v)) == len(v.Items)
}

func allValues(v *jsontree.Value, ok func(*jsontree.Value) bool) bool {
	return v.Is(jsontree.Object) && !slices.ContainsFunc(v.Members, func(m jsontree.Member) bool { return !ok(m.Value) })
}

// stringsOf returns the distinct strings of a list, or the one that v is.
func stringsOf(v *jsontree.Value) []string {
	if v.Is(jsontree.String) {
		return []string{v.Text}
	}
	var all []string
	for _, item := range v.Elems() {
		if item.Is(jsontree.String) {
			all = append(all, item.Text)
		}
	}
	return distinct(all)
}

// distinct removes repeats in place, and keeps the order.
func distinct(all []string) []string {
	seen := map[string]bool{}
	kept := all[:0]
	for _, s := range all {
		if !seen[s] {
			seen[s] = true
			kept = append(kept, s)
		}
	}
	return kept
}

func stringList(all []string) *jsontree.Value {
	v := jsontree.NewArray()
	for _, s := range all {
		v.Items = append(v.Items, jsontree.NewString(s))
	}
	return v
}

func hasType(s *jsontree.Value, name string) bool {
	return slices.Contains(stringsOf(s.Get("type")), name)
}

// ensure returns the value under key, which it first sets to empty if absent.
func ensure(s *jsontree.Value, key string, empty jsontree.Kind) *jsontree.Value {
	if !s.Get(key).Is(empty) {
		s.Set(key, &jsontree.Value{Kind: empty})
	}
	return s.Get(key)
}

// addAllOf makes s also demand the schema extra.
func addAllOf(s, extra *jsontree.Value) {
	all := ensure(s, "allOf", jsontree.Array)
	all.Items = append(all.Items, extra)
}

// describe moves keywords out of s and into its description, where the model still reads them.
func describe(s *jsontree.Value, keywords ...string) {
	if len(keywords) == 0 {
		return
	}
	parts := make([]string, len(keywords))
	for i, k := range keywords {
		parts[i] = k + ": " + string(s.Delete(k).Bytes())
	}
	s.Set("description",
		jsontree.NewString(strings.TrimSpace(s.Get("description").Str()+" ("+strings.Join(parts, ", ")+")")))
}

// Walk visits s and every subschema, parents first, each with its JSON pointer.
// It does not follow references. The visitor may edit the subschema that it is given.
func Walk(s *jsontree.Value, visit func(path string, sub *jsontree.Value)) {
	if s != nil {
		walk("", s, visit)
	}
}

func walk(path string, s *jsontree.Value, visit func(string, *jsontree.Value)) {
	visit(path, s)
	for _, m := range s.Members {
		eachSubschema(m, func(step string, sub *jsontree.Value) { walk(path+"/"+m.Key+step, sub, visit) })
	}
}

// eachSubschema visits what one keyword holds, with the rest of the pointer to it.
func eachSubschema(m jsontree.Member, visit func(step string, sub *jsontree.Value)) {
	switch sh := shapeOf(m.Key); {
	case sh == oneSchema && isSchema(m.Value), m.Key == "additionalItems" && isSchema(m.Value):
		visit("", m.Value)
	case sh == schemaList, m.Key == "items":
		for i, sub := range m.Value.Items {
			visit("/"+strconv.Itoa(i), sub)
		}
	case sh == schemaMap, sh == dependencyMap:
		for _, sub := range m.Value.Members {
			if sh == schemaMap || isSchema(sub.Value) {
				visit(jsontree.Extend("", sub.Key), sub.Value)
			}
		}
	}
}
