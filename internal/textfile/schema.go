package textfile

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// Forms is how a [Decoder] tells [Schema] what it reads.
type Forms interface {
	// Forms returns, for each way of writing the value, a [Literal], a [Pattern]
	// or a value of a type that is written so. The usual way comes first.
	Forms() []any
}

// A Literal is a form given as JSON Schema.
type Literal string

// A Pattern is the form of a text that matches a regular expression.
type Pattern string

// Schema returns a JSON Schema (draft 7, which editors know best) that accepts
// whatever [Node.Decode] accepts for a T. The tag desc describes a key. It follows
// this package's lenient decoding, where schema.Infer follows encoding/json's.
func Schema[T any]() *jsontree.Value { return anyOf(orNull(formsOf(reflect.TypeFor[T](), nil))) }

// formsOf returns a schema for each way of writing a t. enum, if set, limits its texts.
func formsOf(t reflect.Type, enum []string) []*jsontree.Value {
	switch target := reflect.New(t).Interface().(type) {
	case Forms:
		return ownForms(target, enum)
	case Decoder:
		panic("textfile: " + t.String() + " has DecodeNode, and needs Forms")
	case *Node, **jsontree.Value, *json.RawMessage, *any:
		return []*jsontree.Value{jsontree.NewObject()}
	case interface{ ordered() }:
		return mapForms(t.Elem().Field(1).Type)
	case interface{ oneOrMany() }:
		return append(listForms(t, enum), formsOf(t.Elem(), enum)...)
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return formsOf(t.Elem(), enum)
	case kind == reflect.Struct:
		return structForms(t)
	case kind == reflect.Map:
		return mapForms(t.Elem())
	case kind == reflect.Slice:
		return listForms(t, enum)
	case enum != nil:
		return enumForms(enum)
	case kind == reflect.String:
		return []*jsontree.Value{typed("string", "number", "boolean")}
	case kind == reflect.Bool:
		return []*jsontree.Value{typed("boolean"), matching(`^` + anyCase("true", "false", "yes", "no", "on", "off") + `$`)}
	case reflect.Zero(t).CanInt():
		return []*jsontree.Value{typed("integer"), matching(`^[-+]?\d+(\.0?)?$`)}
	}
	return []*jsontree.Value{typed("number"), matching(`^[-+]?[\d.]`)}
}

func ownForms(own Forms, enum []string) (forms []*jsontree.Value) {
	for _, form := range own.Forms() {
		switch form := form.(type) {
		case Pattern:
			forms = append(forms, matching(string(form)))
		case Literal:
			parsed, err := jsontree.Parse([]byte(form))
			if err != nil {
				panic(err)
			}
			forms = append(forms, parsed)
		default:
			forms = append(forms, formsOf(reflect.TypeOf(form), enum)...)
		}
	}
	return forms
}

func structForms(t reflect.Type) []*jsontree.Value {
	properties := jsontree.NewObject()
	object := typed("object").Set("additionalProperties", jsontree.NewBool(false)).Set("properties", properties)
	forms := []*jsontree.Value{object}
	var required []string
	for _, f := range keyedFields(t, nil) {
		if keyOf(f) == "-" {
			continue
		}
		value := formsOf(f.Type, enumOf(f))
		if isRequired(f) {
			required = append(required, keyOf(f))
		} else {
			value = orNull(value)
		}
		property := jsontree.NewObject().Set("description", jsontree.NewString(f.Tag.Get("desc")))
		property.Members = append(property.Members, anyOf(value).Members...)
		properties.Set(keyOf(f), property)
		if isShort(f) {
			forms = append(forms, formsOf(f.Type, enumOf(f))...)
		}
	}
	if required != nil {
		object.Set("required", texts(required))
	}
	return forms
}

func listForms(t reflect.Type, enum []string) []*jsontree.Value {
	return []*jsontree.Value{typed("array").Set("items", anyOf(formsOf(t.Elem(), enum)))}
}

func mapForms(elem reflect.Type) []*jsontree.Value {
	return []*jsontree.Value{typed("object").Set("additionalProperties", anyOf(orNull(formsOf(elem, nil))))}
}

// enumForms lists the words for an editor to suggest, and lets them have any letter case.
func enumForms(enum []string) []*jsontree.Value {
	return []*jsontree.Value{jsontree.NewObject().Set("enum", texts(enum)), matching(`^` + anyCase(enum...) + `$`)}
}

func orNull(forms []*jsontree.Value) []*jsontree.Value {
	if len(forms[0].Members) == 0 { // it takes anything
		return forms
	}
	return append(forms, typed("null"))
}

// anyOf joins forms. Those of different types become one schema, since a keyword
// applies to one type only and editors then say better what is wrong.
func anyOf(forms []*jsontree.Value) *jsontree.Value {
	joined := forms[:1:1]
	for _, form := range forms[1:] {
		last := joined[len(joined)-1]
		have := typesOf(last)
		add := typesOf(form)
		if have == nil || add == nil || slices.ContainsFunc(add, func(t string) bool {
			return slices.Contains(have, t)
		}) {
			joined = append(joined, form)
			continue
		}
		for _, m := range form.Members {
			last.Set(m.Key, m.Value)
		}
		last.Set("type", texts(append(have, add...)))
	}
	if len(joined) == 1 {
		return joined[0]
	}
	return jsontree.NewObject().Set("anyOf", jsontree.NewArray(joined...))
}

func typesOf(form *jsontree.Value) (types []string) {
	if one := form.Get("type").Str(); one != "" {
		return []string{one}
	}
	for _, t := range form.Get("type").Elems() {
		types = append(types, t.Str())
	}
	return types
}

func typed(types ...string) *jsontree.Value {
	if len(types) == 1 {
		return jsontree.NewObject().Set("type", jsontree.NewString(types[0]))
	}
	return jsontree.NewObject().Set("type", texts(types))
}

func matching(pattern string) *jsontree.Value {
	return typed("string").Set("pattern", jsontree.NewString(pattern))
}

func texts(words []string) *jsontree.Value {
	list := jsontree.NewArray()
	for _, word := range words {
		list.Items = append(list.Items, jsontree.NewString(word))
	}
	return list
}

// anyCase returns a pattern for any of words. JSON Schema has no flag to ignore case.
func anyCase(words ...string) string {
	var pattern strings.Builder
	for _, r := range strings.Join(words, "|") {
		switch {
		case r >= 'a' && r <= 'z':
			pattern.WriteString("[" + string(r) + string(r-'a'+'A') + "]")
		case r == '|':
			pattern.WriteRune(r)
		default:
			pattern.WriteString(regexp.QuoteMeta(string(r)))
		}
	}
	return "(" + pattern.String() + ")"
}
