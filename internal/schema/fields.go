package schema

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A field is a struct field that encoding/json decodes.
type field struct {
	reflect.StructField
	key     string
	options []string
	rank    int  // among fields of one key, the lowest wins
	behind  bool // an embedded pointer leads to it
	barred  bool // that pointer is unexported, so it cannot be allocated
}

// fieldsOf returns the fields in order, with those of embedded structs in their
// place. Of several with one key the shallowest wins, then the tagged; a tie hides all.
func fieldsOf(t reflect.Type) []field {
	all := collectFields(t, field{}, nil)
	rivals := map[string][]int{}
	for _, f := range all {
		rivals[f.key] = append(rivals[f.key], f.rank)
	}
	return slices.DeleteFunc(all, func(f field) bool {
		ranks := rivals[f.key]
		slices.Sort(ranks)
		return f.rank != ranks[0] || len(ranks) > 1 && ranks[1] == ranks[0]
	})
}

func collectFields(t reflect.Type, via field, outer []reflect.Type) (all []field) {
	if slices.Contains(outer, t) {
		return nil
	}
	for sf := range t.Fields() {
		tag, inner := sf.Tag.Get("json"), pointee(sf.Type)
		embedded := sf.Anonymous && inner.Kind() == reflect.Struct
		if tag == "-" || !sf.IsExported() && !embedded {
			continue
		}
		options := strings.Split(tag, ",")
		name := options[0]
		if strings.ContainsFunc(name, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", r)
		}) {
			name = "" // encoding/json ignores such a name
		}
		f := field{StructField: sf, key: cmp.Or(name, sf.Name), options: options[1:], rank: 2 * len(outer), behind: via.behind}
		f.barred = via.barred || inner != sf.Type && !sf.IsExported()
		if name == "" {
			f.rank++
		}
		if embedded && name == "" {
			f.behind = f.behind || inner != sf.Type
			all = append(all, collectFields(inner, f, append(outer, t))...)
		} else {
			all = append(all, f)
		}
	}
	return all
}

// hasTaggedFields tells a struct whose UnmarshalJSON only adds checks or defaults
// from one that has a form of its own.
func hasTaggedFields(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && slices.ContainsFunc(fieldsOf(t), func(f field) bool { return f.Tag.Get("json") != "" })
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
