package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// Decode fills what into points to from a tool's input, as encoding/json does
// with UseNumber. If the input is at fault, the error is a [Faults] that names
// the field. It leaves out what the field's own decoder said, since decoders
// quote the value, which may be secret.
func Decode(input []byte, into any) error {
	err := unmarshal(input, into)
	if err == nil {
		return nil
	}
	if _, misused := errors.AsType[*json.InvalidUnmarshalError](err); misused {
		return err
	}
	value, err := jsontree.Parse(input)
	if err != nil {
		return Faults{{"", "the input is not valid JSON"}}
	}
	return bounded(Faults{decodeFault("", value, reflect.TypeOf(into).Elem())})
}

func unmarshal(data []byte, into any) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	return dec.Decode(into)
}

// decodes reports whether value can be decoded into a t.
func decodes(value *jsontree.Value, t reflect.Type) bool {
	return unmarshal(value.Bytes(), reflect.New(t).Interface()) == nil
}

// takes reports whether value can be decoded into the field.
func (f field) takes(value *jsontree.Value) bool {
	if !f.quoted() {
		return decodes(value, f.Type)
	}
	holder := reflect.StructOf([]reflect.StructField{{Name: "V", Type: f.Type, Tag: `json:",string"`}})
	return decodes(jsontree.NewObject().Set("V", value), holder)
}

// decodeFault finds the innermost part of value that keeps it from being decoded
// into a t. encoding/json does not say where a type's own decoder failed, so each
// part is tried alone.
func decodeFault(path string, value *jsontree.Value, t reflect.Type) Fault {
	t = pointee(t)
	if decodesItself(t) && !hasTaggedFields(t) {
		return Fault{path, undecodable(t)}
	}
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		for i, item := range value.Items {
			if !decodes(item, t.Elem()) {
				return decodeFault(indexPath(path, i), item, t.Elem())
			}
		}
	case reflect.Map:
		for _, m := range value.Members {
			if !decodes(m.Value, t.Elem()) {
				return decodeFault(keyPath(path, m.Key), m.Value, t.Elem())
			}
		}
		if value.Is(jsontree.Object) {
			return Fault{path, "has a key that " + undecodable(t.Key())}
		}
	case reflect.Struct:
		fields := fieldsOf(t)
		for _, m := range value.Members {
			f, found := fieldFor(fields, m.Key)
			if found && !f.takes(m.Value) {
				return decodeFault(keyPath(path, m.Key), m.Value, f.Type)
			}
		}
	}
	if path == "" {
		return Fault{"", "the input " + undecodable(t)}
	}
	return Fault{path, undecodable(t)}
}

// fieldFor returns the field that encoding/json fills from key.
func fieldFor(fields []field, key string) (field, bool) {
	i := slices.IndexFunc(fields, func(f field) bool { return f.key == key })
	if i < 0 {
		i = slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.key, key) })
	}
	if i < 0 {
		return field{}, false
	}
	return fields[i], true
}

// undecodable says of a value that it is no t.
func undecodable(t reflect.Type) string {
	switch {
	case isBytes(t):
		return "is not valid base64"
	case t.Name() == "":
		return "is not valid"
	}
	name, _, _ := strings.Cut(t.Name(), "[") // type arguments carry import paths
	return "is not a valid " + name
}
