package schema

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A field is a struct field that encoding/json decodes.
type field struct {
	reflect.StructField
	key        string
	options    []string // of its json tag
	rank       int      // among fields of one key, the lowest wins
	viaPointer bool     // an embedded pointer leads to it
	unsettable bool     // that pointer is unexported, so it cannot be allocated
}

// optional reports whether the field's type and json tag let an input leave it out.
func (f field) optional() bool {
	omitted := slices.Contains(f.options, "omitempty") || slices.Contains(f.options, "omitzero")
	return omitted || f.viaPointer || f.Type.Kind() == reflect.Pointer
}

// quoted reports whether the field is a scalar that is written inside a string.
func (f field) quoted() bool {
	return slices.Contains(f.options, "string") && quotedPattern(pointee(f.Type)) != ""
}

// fieldsOf returns the fields in order, with those of embedded structs in their
// place. Of several with one key the shallowest wins, then the tagged; a tie hides all.
func fieldsOf(t reflect.Type) []field {
	all := collectFields(t, field{}, nil)
	ranksByKey := map[string][]int{}
	for _, f := range all {
		ranksByKey[f.key] = append(ranksByKey[f.key], f.rank)
	}
	return slices.DeleteFunc(all, func(f field) bool {
		ranks := ranksByKey[f.key]
		slices.Sort(ranks)
		tie := len(ranks) > 1 && ranks[1] == ranks[0]
		return tie || f.rank != ranks[0]
	})
}

// collectFields lists every field of t, which the field via embeds in the structs outer.
func collectFields(t reflect.Type, via field, outer []reflect.Type) (all []field) {
	if slices.Contains(outer, t) {
		return nil
	}
	for sf := range t.Fields() {
		tag := sf.Tag.Get("json")
		isPointer := sf.Type.Kind() == reflect.Pointer
		embedded := sf.Anonymous && pointee(sf.Type).Kind() == reflect.Struct
		if tag == "-" || !sf.IsExported() && !embedded {
			continue
		}
		options := strings.Split(tag, ",")
		name := options[0]
		if strings.ContainsFunc(name, invalidInTagName) {
			name = "" // encoding/json ignores such a name
		}
		f := field{
			StructField: sf,
			key:         cmp.Or(name, sf.Name),
			options:     options[1:],
			rank:        2 * len(outer),
			viaPointer:  via.viaPointer,
			unsettable:  via.unsettable || isPointer && !sf.IsExported(),
		}
		if name == "" {
			f.rank++
		}
		if embedded && name == "" {
			f.viaPointer = f.viaPointer || isPointer
			all = append(all, collectFields(pointee(sf.Type), f, append(outer, t))...)
		} else {
			all = append(all, f)
		}
	}
	return all
}

func invalidInTagName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", r)
}

// hasTaggedFields tells a struct whose UnmarshalJSON only adds checks or defaults
// from one that has a form of its own.
func hasTaggedFields(t reflect.Type) bool {
	tagged := func(f field) bool { return f.Tag.Get("json") != "" }
	return t.Kind() == reflect.Struct && slices.ContainsFunc(fieldsOf(t), tagged)
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func decodesItself(t reflect.Type) bool {
	return implements[json.Unmarshaler](t) || implements[encoding.TextUnmarshaler](t)
}

// isBytes reports whether encoding/json decodes a t from base64.
func isBytes(t reflect.Type) bool {
	if t.Kind() != reflect.Slice || t.Elem().Kind() != reflect.Uint8 {
		return false
	}
	return !decodesItself(t) && !decodesItself(t.Elem())
}

// pointee returns the type that t points to, through any number of pointers, or else t.
func pointee(t reflect.Type) reflect.Type {
	if t.Kind() != reflect.Pointer {
		return t
	}
	t = t.Elem()
	for t.Kind() == reflect.Pointer && t.Name() == "" { // a named pointer may point to itself
		t = t.Elem()
	}
	return t
}
