package schema

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// durationNote ends the description of a time.Duration.
const durationNote = "In nanoseconds."

// describer is a type that gives its own schema.
type describer interface{ JSONSchema() json.RawMessage }

// Infer returns the schema of the JSON that encoding/json decodes into t, which
// must decode from an object. Struct tags add what a type cannot say.
func Infer(t reflect.Type) ([]byte, error) {
	if t == nil {
		return nil, errors.New("the input type is nil")
	}
	in := inferrer{open: map[reflect.Type]*jsontree.Value{}, recursive: map[reflect.Type]*jsontree.Value{}, refs: links{}}
	root, err := in.schema(t)
	if err != nil {
		return nil, err
	}
	if target := in.refs[root]; target != nil && len(root.Members) == 1 {
		root = mapChildren(target, func(v *jsontree.Value) *jsontree.Value { return v })
	}
	if len(root.Members) == 0 {
		root = typed("object").Set("additionalProperties", jsontree.NewBool(true))
	}
	if root.Get("type") != nil && !hasType(root, "object") {
		return nil, fmt.Errorf("a tool's input is a JSON object, so its type must be a struct or a map, not %s", t)
	}
	if len(in.refs) > 0 {
		in.refs.relink(root, nil)
	}
	return root.Bytes(), nil
}

type inferrer struct {
	open      map[reflect.Type]*jsontree.Value // the named types being described
	recursive map[reflect.Type]*jsontree.Value // those found inside themselves
	refs      links
}

func (in *inferrer) schema(t reflect.Type) (*jsontree.Value, error) {
	if t.Name() == "" {
		return in.describe(t)
	}
	if s := in.open[t]; s != nil {
		in.recursive[t] = s
	}
	if in.recursive[t] == nil {
		s := jsontree.NewObject()
		in.open[t] = s
		described, err := in.describe(t)
		delete(in.open, t)
		if err != nil || in.recursive[t] == nil {
			return described, err
		}
		if in.refs[described] == s {
			return nil, fmt.Errorf("%s only points to itself", t)
		}
		*s = *described
	}
	ref := jsontree.NewObject().Set("$ref", jsontree.NewString("#/$defs/"+plainKey(t.Name(), "type")))
	in.refs[ref] = in.recursive[t]
	return ref, nil
}

func (in *inferrer) describe(t reflect.Type) (*jsontree.Value, error) {
	switch {
	case t.Kind() == reflect.Pointer:
		return in.schema(t.Elem())
	case implements[describer](t):
		return in.own(t)
	case t == reflect.TypeFor[time.Time]():
		return typed("string").Set("format", jsontree.NewString("date-time")), nil
	case t == reflect.TypeFor[time.Duration]():
		return typed("integer").Set("description", jsontree.NewString(durationNote)), nil
	case t == reflect.TypeFor[json.Number]():
		return typed("number"), nil
	case t.PkgPath() == "math/big" && t.Name() == "Int":
		return typed("integer"), nil
	case implements[encoding.TextUnmarshaler](t):
		return typed("string"), nil
	case implements[json.Unmarshaler](t) && !hasTaggedFields(t):
		return jsontree.NewObject(), nil
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Bool:
		return typed("boolean"), nil
	case t.Kind() == reflect.String:
		return typed("string"), nil
	case zero.CanInt(), zero.CanUint():
		return integer(t.Bits(), zero.CanInt()), nil
	case zero.CanFloat():
		return typed("number"), nil
	case t.Kind() == reflect.Interface && t.NumMethod() == 0:
		return jsontree.NewObject(), nil
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return in.list(t)
	case t.Kind() == reflect.Map:
		return in.dictionary(t)
	case t.Kind() == reflect.Struct:
		return in.object(t)
	}
	return nil, fmt.Errorf("JSON cannot be decoded into %s", t)
}

func (in *inferrer) own(t reflect.Type) (*jsontree.Value, error) {
	d, _ := reflect.TypeAssert[describer](reflect.New(t))
	s, err := jsontree.Parse(d.JSONSchema())
	if err != nil {
		return nil, fmt.Errorf("%s.JSONSchema: %w", t, err)
	}
	if !s.Is(jsontree.Object) {
		return nil, fmt.Errorf("%s.JSONSchema must return a JSON object", t)
	}
	s.Delete("$schema")
	for holder, target := range resolve(s) {
		in.refs[holder] = target // its pointers start at s, which is about to be nested
	}
	return s, nil
}

func intValue(n int64) *jsontree.Value { return jsontree.NewNumber(strconv.FormatInt(n, 10)) }

// integer states a type's range where a model could plausibly leave it.
func integer(bits int, signed bool) *jsontree.Value {
	s := typed("integer")
	switch {
	case signed && bits < 64:
		s.Set("minimum", intValue(-1<<(bits-1))).Set("maximum", intValue(1<<(bits-1)-1))
	case !signed && bits < 64:
		s.Set("minimum", intValue(0)).Set("maximum", intValue(1<<bits-1))
	case !signed:
		s.Set("minimum", intValue(0))
	}
	return s
}

func (in *inferrer) list(t reflect.Type) (*jsontree.Value, error) {
	if isBytes(t) {
		return typed("string").Set("contentEncoding", jsontree.NewString("base64")), nil
	}
	items, err := in.schema(t.Elem())
	if err != nil {
		return nil, err
	}
	s := typed("array").Set("items", items)
	if t.Kind() == reflect.Array {
		s.Set("minItems", intValue(int64(t.Len()))).Set("maxItems", intValue(int64(t.Len())))
	}
	return s, nil
}

func (in *inferrer) dictionary(t reflect.Type) (*jsontree.Value, error) {
	s := typed("object")
	if key := t.Key(); key.Kind() != reflect.String && !implements[encoding.TextUnmarshaler](key) {
		if zero := reflect.Zero(key); !zero.CanInt() && !zero.CanUint() {
			return nil, fmt.Errorf("JSON cannot be decoded into a map with %s keys", key)
		}
		s.Set("propertyNames", jsontree.NewObject().Set("pattern", jsontree.NewString(quotedPattern(key))))
	}
	values, err := in.schema(t.Elem())
	if err != nil {
		return nil, err
	}
	if len(values.Members) == 0 {
		values = jsontree.NewBool(true)
	}
	return s.Set("additionalProperties", values), nil
}

// quotedPattern matches a scalar of type t written inside a string, or is "" for any other type.
func quotedPattern(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		return `^-?[0-9]+$`
	case zero.CanUint():
		return `^[0-9]+$`
	case zero.CanFloat(), t == reflect.TypeFor[json.Number]():
		return `^-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?$`
	case t.Kind() == reflect.Bool:
		return `^(true|false)$`
	case t.Kind() == reflect.String:
		return `^".*"$`
	}
	return ""
}

func (in *inferrer) object(t reflect.Type) (*jsontree.Value, error) {
	if err := checkEmbedded(t); err != nil {
		return nil, err
	}
	props := jsontree.NewObject()
	var required []string
	for _, f := range fieldsOf(t) {
		if f.omitted() {
			continue
		}
		p, err := in.property(f)
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.Name, err)
		}
		props.Members = append(props.Members, jsontree.Member{Key: f.key, Value: p.schema})
		if p.required {
			required = append(required, f.key)
		}
	}
	s := typed("object").Set("properties", props)
	if required != nil {
		s.Set("required", stringList(required))
	}
	return s.Set("additionalProperties", jsontree.NewBool(false)), nil
}
