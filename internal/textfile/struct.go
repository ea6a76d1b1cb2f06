package textfile

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/nearest"
)

func (d *decoder) object(n Node, v reflect.Value) {
	var keys []string
	var fields []reflect.StructField
	for _, f := range keyedFields(v.Type(), nil) {
		if key, _, _ := strings.Cut(f.Tag.Get("json"), ","); key != "-" {
			keys, fields = append(keys, key), append(fields, f)
		} else if f.Type == reflect.TypeFor[Node]() {
			d.value(n, v.FieldByIndex(f.Index))
		}
	}
	misspelt := false
	isObject := d.members(n, func(key string, member Node) {
		i := slices.Index(keys, key)
		if i < 0 {
			if !d.loose {
				misspelt = true
				d.fail(&Error{Pos: member.Pos(), Path: n.path, Err: Unknown("key", key, keys)})
			}
			return
		}
		if enum := fields[i].Tag.Get("enum"); enum != "" {
			checked := member.Value.Clone()
			d.oneOf(member, checked, strings.Split(enum, ","))
			member.Value = checked
		}
		d.value(member, v.FieldByIndex(fields[i].Index))
	})
	for i, f := range fields {
		if isObject && !misspelt && f.Tag.Get("required") == "true" && !n.Key(keys[i]).Set() {
			d.fail(n.Errorf("%s is missing", keys[i]))
		}
	}
}

// keyedFields lists the tagged fields of a struct and of those that it embeds. Unlike
// reflect.VisibleFields it keeps fields whose Go names collide.
func keyedFields(t reflect.Type, index []int) (fields []reflect.StructField) {
	for f := range t.Fields() {
		f.Index = slices.Concat(index, f.Index)
		switch tagged := f.Tag.Get("json") != ""; {
		case tagged && f.IsExported():
			fields = append(fields, f)
		case !tagged && f.Anonymous && f.Type.Kind() == reflect.Struct:
			fields = append(fields, keyedFields(f.Type, f.Index)...)
		}
	}
	return fields
}

// oneOf checks a scalar, or each item of a list, against the allowed values, and
// gives it their letter case. v is a copy of what stands at n.
func (d *decoder) oneOf(n Node, v *jsontree.Value, allowed []string) {
	for i, item := range v.Elems() {
		d.oneOf(n.Index(i), item, allowed)
	}
	if v.Kind == jsontree.Null || v.Kind >= jsontree.Array {
		return
	}
	if i := slices.IndexFunc(allowed, func(word string) bool { return strings.EqualFold(word, v.Text) }); i >= 0 {
		*v = *jsontree.NewString(allowed[i])
	} else {
		d.fail(n.Wrap(Unknown("value", v.Text, allowed)))
	}
}

// Unknown returns the error for a word that is not among the known ones, with the
// nearest of them or else all.
func Unknown(what, word string, known []string) error {
	if near := nearest.Name(word, known); near != "" {
		return fmt.Errorf("unknown %s %.80q; did you mean %q?", what, word, near)
	}
	if len(known) == 0 {
		return fmt.Errorf("unknown %s %.80q; there are none here", what, word)
	}
	return fmt.Errorf("unknown %s %.80q; use one of: %s", what, word, strings.Join(known, ", "))
}
