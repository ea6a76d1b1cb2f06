package schema

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const maxKey = 64

func invalidInKey(r rune) bool {
	alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	return !alphanumeric && !strings.ContainsRune("_.-", r)
}

func validKey(key string) bool {
	return key != "" && len(key) <= maxKey && !strings.ContainsFunc(key, invalidInKey)
}

// plainKey returns the valid key nearest to key, or fallback if nothing of it is left.
func plainKey(key, fallback string) string {
	key = cmp.Or(strings.Join(strings.FieldsFunc(key, invalidInKey), "_"), fallback)
	return key[:min(len(key), maxKey)]
}

// A nameSet holds the names in use, each with the last suffix tried for it.
type nameSet map[string]int

func keySet(object *jsontree.Value) nameSet {
	set := nameSet{}
	for _, m := range object.Fields() {
		set[m.Key] = 1
	}
	return set
}

// claim takes name, with a numeric suffix if it is in use.
func (set nameSet) claim(name string) string {
	free := name
	for set[free] > 0 {
		set[name]++
		suffix := "_" + strconv.Itoa(set[name])
		free = name[:min(len(name), maxKey-len(suffix))] + suffix
	}
	set[free] = 1
	return free
}

// renames maps the root keys that the API refuses to their offered forms, and back.
type renames struct{ offered, original map[string]string }

func newRenames(root *jsontree.Value) renames {
	r := renames{map[string]string{}, map[string]string{}}
	taken := keySet(root.Get("properties"))
	for _, name := range stringsOf(root.Get("required")) {
		taken[name] = 1
	}
	for _, m := range root.Get("properties").Fields() {
		if !validKey(m.Key) {
			key := taken.claim(plainKey(m.Key, "arg"))
			r.offered[m.Key] = key
			r.original[key] = m.Key
		}
	}
	return r
}

func (r renames) offer(key string) string { return cmp.Or(r.offered[key], key) }

// restore gives an input its original keys, in place.
func (r renames) restore(input *jsontree.Value) (faults Faults) {
	if len(r.original) == 0 {
		return nil
	}
	given := keySet(input)
	for i, m := range input.Members {
		if key, renamed := r.original[m.Key]; renamed {
			if given[key] > 0 {
				faults.addf(m.Key, "is also given as %q; give it once, as %q", key, m.Key)
			}
			input.Members[i].Key = key
		}
	}
	return faults
}

// OfferInput returns input with the keys of the offered schema.
func (s *Schema) OfferInput(input *jsontree.Value) *jsontree.Value {
	if len(s.keys.offered) == 0 || !input.Is(jsontree.Object) {
		return input
	}
	offered := &jsontree.Value{Kind: jsontree.Object, Members: slices.Clone(input.Members)}
	given := keySet(input)
	for i, m := range offered.Members {
		if key := s.keys.offer(m.Key); given[key] == 0 {
			offered.Members[i].Key = key
		}
	}
	return offered
}

// offerKeys returns a copy of sub, a schema for the whole input, that speaks of the offered keys.
func (s *Schema) offerKeys(sub *jsontree.Value, refs links) *jsontree.Value {
	out := &jsontree.Value{Kind: sub.Kind, Text: sub.Text}
	if refs[sub] != nil {
		refs[out] = refs[sub]
	}
	for _, m := range sub.Members {
		v := m.Value
		if m.Key == "properties" || m.Key == "default" || m.Key == "const" || strings.HasPrefix(m.Key, "dependent") {
			v = s.OfferInput(v)
		}
		switch sh := shapeOf(m.Key); {
		case m.Key == "propertyNames":
			continue // true of the original keys only
		case sh == names:
			v = s.offerNames(v)
		case sh == namesMap:
			v = mapChildren(v, s.offerNames)
		case sh == list:
			v = mapChildren(v, s.OfferInput)
		case inPlace(m.Key) && sh == oneSchema:
			v = s.offerKeys(v, refs)
		case inPlace(m.Key):
			v = mapChildren(v, func(branch *jsontree.Value) *jsontree.Value { return s.offerKeys(branch, refs) })
		}
		out.Members = append(out.Members, jsontree.Member{Key: m.Key, Value: v})
	}
	return out
}

func (s *Schema) offerNames(names *jsontree.Value) *jsontree.Value {
	all := stringsOf(names)
	for i, name := range all {
		all[i] = s.keys.offer(name)
	}
	return stringList(distinct(all))
}

func mapChildren(v *jsontree.Value, f func(*jsontree.Value) *jsontree.Value) *jsontree.Value {
	return rebuild(v, func(_ string, _ int, child *jsontree.Value) *jsontree.Value { return f(child) })
}

// rebuild returns a copy of v with each member or item replaced by what f returns
// for it. A member is left out if that is nil.
func rebuild(v *jsontree.Value, f func(key string, index int, child *jsontree.Value) *jsontree.Value) *jsontree.Value {
	out := &jsontree.Value{Kind: v.Kind, Text: v.Text}
	for i, item := range v.Items {
		out.Items = append(out.Items, f("", i, item))
	}
	for _, m := range v.Members {
		m.Value = f(m.Key, -1, m.Value)
		if m.Value != nil {
			out.Members = append(out.Members, m)
		}
	}
	return out
}
