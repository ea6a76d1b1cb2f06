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
		if key := keyOf(f); key != "-" {
			keys, fields = append(keys, key), append(fields, f)
		} else if f.Type == reflect.TypeFor[Node]() {
			d.value(n, v.FieldByIndex(f.Index))
		}
	}
	if i := slices.IndexFunc(fields, isShort); i >= 0 && n.Value.Is(jsontree.String) {
		d.field(n, v, fields[i])
		return
	}
	misspelt := false
	isObject := d.members(n, func(key string, member Node) {
		if i := slices.Index(keys, key); i >= 0 {
			d.field(member, v, fields[i])
		} else if !d.loose {
			misspelt = true
			d.fail(&Error{Pos: member.Pos(), Path: n.path, Err: Unknown("key", key, keys)})
		}
	})
	for i, f := range fields {
		if isObject && !misspelt && isRequired(f) && !n.Key(keys[i]).Set() {
			d.fail(n.Errorf("%s is missing", keys[i]))
		}
	}
}

func (d *decoder) field(n Node, parent reflect.Value, f reflect.StructField) {
	if allowed := enumOf(f); allowed != nil {
		checked := n.Value.Clone()
		d.oneOf(n, checked, allowed)
		n.Value = checked
	}
	d.value(n, parent.FieldByIndex(f.Index))
}

func keyOf(f reflect.StructField) string {
	key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return key
}

func enumOf(f reflect.StructField) []string {
	if enum := f.Tag.Get("enum"); enum != "" {
		return strings.Split(enum, ",")
	}
	return nil
}

func isShort(f reflect.StructField) bool    { return f.Tag.Get("short") == "true" }
func isRequired(f reflect.StructField) bool { return f.Tag.Get("required") == "true" }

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
