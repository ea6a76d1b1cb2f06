package schema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A fieldListKey identifies the list of a schema's fields in a message. At the root
// the list has the offered keys, and elsewhere the original ones.
type fieldListKey struct {
	schema *jsontree.Value
	root   bool
}

// A reporter turns the validator's tree of errors into faults.
type reporter struct {
	*Schema
	input *jsontree.Value
	refs  links
	find  jsontree.Finder
	lists map[fieldListKey]string
}

func (s *Schema) report(failure *jsonschema.ValidationError, input *jsontree.Value) Faults {
	r := reporter{s, input, resolve(s.normal), jsontree.Finder{}, map[fieldListKey]string{}}
	return r.faults(failure)
}

func (r *reporter) faults(e *jsonschema.ValidationError) (faults Faults) {
	path := r.path(e.InstanceLocation)
	missing := func(keys []string, why string) {
		props := r.schemaAt(e).Get("properties")
		for _, key := range keys {
			faults.addf(r.member(path, key), "is required%s%s", why, r.expected(r.find.Child(props, key)))
		}
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range e.Causes {
			faults = append(faults, r.faults(cause)...)
		}
	case *kind.AnyOf:
		return r.alternatives(path, e)
	case *kind.OneOf:
		if k.Subschemas == nil {
			return r.alternatives(path, e)
		}
		faults.addf(path, "must fit exactly one alternative, but fits both %s and %s",
			r.branch(e, k.Subschemas[0]), r.branch(e, k.Subschemas[1]))
	case *kind.Required:
		missing(k.Missing, "")
	case *kind.DependentRequired:
		missing(k.Missing, " when "+r.member(path, k.Prop)+" is given")
	case *kind.AdditionalProperties:
		list := fieldListKey{r.schemaAt(e), path == ""}
		if r.lists[list] == "" {
			r.lists[list] = "is not a known field; " + r.known(path, list.schema)
		}
		for _, key := range k.Properties {
			faults = append(faults, Fault{r.member(path, key), r.lists[list]})
		}
	case *kind.PropertyNames:
		faults.addf(r.member(path, k.Property), "is not an allowed key; keys must fit %s", brief(r.schemaAt(e)))
	case *kind.Not:
		faults.addf(path, "must not fit %s", brief(r.offerKeysAt(path, r.schemaAt(e).Get("not"))))
	case *kind.Contains:
		faults.addf(path, "must have an item that fits %s", brief(r.schemaAt(e).Get("contains")))
	default:
		faults.addf(path, "%s", demand(k))
	}
	return faults
}

// alternatives reports on the branch that the value was meant for, if that is plain, or else on all.
func (r *reporter) alternatives(path string, e *jsonschema.ValidationError) Faults {
	var types []string
	var got string
	// A branch is near if the value has its type and its tag, and far if only its type.
	var near, far []Faults
	for _, cause := range e.Causes {
		if t := wrongType(cause, len(e.InstanceLocation)); t != nil {
			types = append(types, t.Want...)
			got = t.Got
		} else if wrongTag(cause, len(e.InstanceLocation)+1) {
			far = append(far, sorted(r.faults(cause)))
		} else {
			near = append(near, sorted(r.faults(cause)))
		}
	}
	if near == nil {
		near = far
	}
	switch len(near) {
	case 0:
		return Faults{{path, demand(&kind.Type{Got: got, Want: distinct(types)})}}
	case 1:
		return near[0]
	}
	options := make([]string, len(near))
	for i, faults := range near {
		for j := range faults {
			if faults[j].Path == path {
				faults[j].Path = ""
			}
		}
		options[i] = "(" + cut.Short(faults.Error(), maxMessage/3) + ")"
	}
	message := "fits none of the alternatives; mend one: " + strings.Join(slices.Compact(options), " or ")
	return Faults{{path, cut.Short(message, maxMessage)}}
}

// wrongType returns the error that says that the value at depth has the wrong type, if e is only that.
func wrongType(e *jsonschema.ValidationError, depth int) *kind.Type {
	for len(e.Causes) == 1 {
		e = e.Causes[0]
	}
	if t, ok := e.ErrorKind.(*kind.Type); ok && len(e.InstanceLocation) == depth {
		return t
	}
	return nil
}

// wrongTag reports whether a member at depth lacks the one value that the branch demands.
func wrongTag(e *jsonschema.ValidationError, depth int) bool {
	switch k := e.ErrorKind.(type) {
	case *kind.Const:
		return len(e.InstanceLocation) == depth
	case *kind.Enum:
		return len(e.InstanceLocation) == depth && len(k.Want) == 1
	}
	return len(e.InstanceLocation) <= depth &&
		slices.ContainsFunc(e.Causes, func(cause *jsonschema.ValidationError) bool { return wrongTag(cause, depth) })
}

func (r *reporter) branch(e *jsonschema.ValidationError, i int) string {
	return brief(r.offerKeysAt(r.path(e.InstanceLocation), r.schemaAt(e).Get("oneOf").Items[i]))
}

func (r *reporter) offerKeysAt(path string, s *jsontree.Value) *jsontree.Value {
	if path != "" || s == nil {
		return s
	}
	return r.offerKeys(s, maps.Clone(r.refs))
}

func (r *reporter) schemaAt(e *jsonschema.ValidationError) *jsontree.Value {
	return r.find.At(r.normal, pointerOf(e.SchemaURL))
}

// expected says what belongs in a missing field.
func (r *reporter) expected(prop *jsontree.Value) string {
	for ; prop != nil; prop = r.refs[prop] {
		if enum := prop.Get("enum").Elems(); enum != nil {
			return " (one of " + series(enum, brief) + ")"
		}
		if types := stringsOf(prop.Get("type")); types != nil {
			return " (" + anyOfTypes(types) + ")"
		}
	}
	return ""
}

func (r *reporter) known(path string, s *jsontree.Value) string {
	var keys []string
	for _, p := range s.Get("properties").Fields() {
		if path == "" {
			p.Key = r.keys.offer(p.Key)
		}
		keys = append(keys, p.Key)
	}
	for _, p := range s.Get("patternProperties").Fields() {
		keys = append(keys, "any that matches "+p.Key)
	}
	if keys == nil {
		return "there are none"
	}
	return "the fields are " + series(keys, clip)
}

func (r *reporter) path(tokens []string) (path string) {
	at := r.input
	for _, token := range tokens {
		if i, err := strconv.Atoi(token); err == nil && at.Is(jsontree.Array) {
			path = indexPath(path, i)
		} else {
			path = r.member(path, token)
		}
		at = r.find.Child(at, token)
	}
	return path
}

// member names a key as the model knows it.
func (r *reporter) member(path, key string) string {
	if path == "" {
		key = r.keys.offer(key)
	}
	return keyPath(path, key)
}

func indexPath(path string, i int) string { return path + "[" + strconv.Itoa(i) + "]" }

func keyPath(path, key string) string {
	switch {
	case !validKey(key):
		return path + "[" + strconv.Quote(clip(key)) + "]"
	case path == "":
		return key
	}
	return path + "." + key
}

// sorted orders faults by path, item 2 before item 10, since the validator's order is random.
func sorted(faults Faults) Faults {
	slices.SortFunc(faults, func(a, b Fault) int {
		return cmp.Or(comparePaths(a.Path, b.Path), strings.Compare(a.Message, b.Message))
	})
	return slices.Compact(faults)
}

func comparePaths(a, b string) int {
	for a != "" && b != "" {
		var x, y string
		x, a, _ = strings.Cut(a, "[")
		y, b, _ = strings.Cut(b, "[")
		if order := cmp.Or(strings.Compare(x, y), cmp.Compare(strings.IndexByte(a, ']'), strings.IndexByte(b, ']'))); order != 0 {
			return order
		}
	}
	return strings.Compare(a, b)
}

// bounded sorts faults and keeps as many as a model can use. A mistake that
// repeats down a list must not crowd out the others.
func bounded(faults Faults) Faults {
	var kept Faults
	repeats := map[string]int{}
	size := 0
	faults = sorted(faults)
	for _, f := range faults {
		f = Fault{clip(f.Path), cut.Short(f.Message, maxMessage)}
		field := strings.Join(strings.FieldsFunc(f.Path, unicode.IsDigit), "")
		repeats[field+f.Message]++
		if size < maxReport && (repeats[field+f.Message] <= maxRepeats || !strings.Contains(f.Path, "[")) {
			kept = append(kept, f)
			size += len(f.Path) + len(f.Message)
		}
	}
	if left := len(faults) - len(kept); left > 0 {
		kept = append(kept, Fault{"", fmt.Sprintf("and %d more", left)})
	}
	return kept
}
