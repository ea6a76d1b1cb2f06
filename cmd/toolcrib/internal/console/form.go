package console

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/term"
)

// A form has a field for each property of an input, or takes it whole as JSON.
type form struct {
	Fields []field
	JSON   string // the whole input
	AsJSON bool   // JSON is what was sent
	// Private says that the input holds a secret, so that it cannot be edited whole.
	Private bool
}

type field struct {
	Key, Description, Hint string
	Type                   string // as a person reads it
	Required               bool
	String                 bool // what is typed is a string's content, and otherwise JSON
	Long, Secret           bool
	Choices                []choice
	Text                   string

	was *jsontree.Value // the value that is being edited
}

type choice struct{ Value, Label string }

// Name is the field's name in the request, in which a browser changes no character.
func (f field) Name() string { return "f." + url.QueryEscape(f.Key) }

// Rows is the height of the field, where the browser does not fit it to the text.
func (f field) Rows() int { return min(strings.Count(f.Text, "\n")+1, 20) }

// newForm returns the form of a schema. To edit an input, pass it, and as shown a
// copy in which its secrets differ.
func newForm(rawSchema []byte, input, shown *jsontree.Value) *form {
	root, _ := jsontree.Parse(rawSchema) // the Crib has parsed it before
	f := &form{JSON: "{}", Private: !input.Equal(shown)}
	if input != nil && !f.Private {
		f.JSON = term.JSON(indent(input.Bytes()))
	}
	finder := jsontree.Finder{}
	object := resolve(finder, root, root)
	properties := object.Get("properties")
	if len(properties.Fields()) > maxFields || len(input.Fields()) > maxFields {
		f.AsJSON = true
		return f
	}
	for _, m := range slices.Concat(input.Fields(), properties.Fields()) {
		if slices.ContainsFunc(f.Fields, func(known field) bool { return known.Key == m.Key }) {
			continue
		}
		written := properties.Get(m.Key)
		next := newField(m.Key, resolve(finder, root, written))
		next.Description = cmp.Or(written.Get("description").Str(), next.Description)
		next.Required = slices.ContainsFunc(object.Get("required").Elems(), func(name *jsontree.Value) bool { return name.Str() == m.Key })
		if next.was = input.Get(m.Key); next.was != nil {
			next.fill(!next.was.Equal(shown.Get(m.Key)))
		}
		f.Fields = append(f.Fields, next)
	}
	return f
}

// resolve follows references, and a choice between one schema and null.
func resolve(finder jsontree.Finder, root, s *jsontree.Value) *jsontree.Value {
	for range 8 {
		options := slices.DeleteFunc(slices.Concat(s.Get("anyOf").Elems(), s.Get("oneOf").Elems(), s.Get("allOf").Elems()),
			func(option *jsontree.Value) bool { return option.Get("type").Str() == "null" })
		pointer, local := strings.CutPrefix(s.Get("$ref").Str(), "#")
		switch {
		case s.Get("properties") != nil:
			return s
		case local:
			s = finder.At(root, pointer)
		case len(options) == 1 && s.Get("type") == nil:
			s = options[0]
		default:
			return s
		}
	}
	return s
}

func newField(key string, s *jsontree.Value) field {
	var types []string
	for _, t := range append(slices.Clip(s.Get("type").Elems()), s.Get("type")) {
		if name := t.Str(); name != "" && name != "null" {
			types = append(types, name)
		}
	}
	f := field{Key: key, Description: s.Get("description").Str(), Type: cmp.Or(strings.Join(types, " or "), "JSON")}
	f.String = f.Type == "string"
	f.Long = !slices.Contains([]string{"number", "integer"}, f.Type)
	f.Secret = s.Get("writeOnly").True() || s.Get("format").Str() == "password"
	if preset := s.Get("default"); preset != nil {
		f.Hint = "Default: " + label(preset)
	} else if !f.String && f.Long {
		f.Hint = cmp.Or(map[string]string{"array": "[…]", "object": "{…}"}[f.Type], "JSON")
	}
	values := s.Get("enum").Elems()
	if f.Type == "boolean" && values == nil {
		values = []*jsontree.Value{jsontree.NewBool(true), jsontree.NewBool(false)}
	}
	for _, value := range values {
		f.String, f.Choices = false, append(f.Choices, choice{term.JSON(string(value.Bytes())), label(value)})
	}
	return f
}

func label(value *jsontree.Value) string {
	return term.Line(cmp.Or(value.Str(), string(value.Bytes())))
}

// fill shows the value that is being edited. A string that a browser would change,
// or not show whole, is edited as JSON.
func (f *field) fill(secret bool) {
	asJSON := term.JSON(string(f.was.Bytes()))
	switch f.Secret = secret; {
	case secret:
		f.Choices, f.Hint = nil, "Hidden. Leave it empty to keep it."
		f.String = f.was.Is(jsontree.String)
	case slices.ContainsFunc(f.Choices, func(c choice) bool { return c.Value == asJSON }):
		f.Text = asJSON
	case f.was.Is(jsontree.String) && term.Safe(f.was.Text) == f.was.Text && (f.String || f.Type == "JSON"):
		f.Choices, f.String, f.Text, f.Type, f.Hint = nil, true, f.was.Text, "string", ""
	default:
		f.Choices, f.String, f.Text = nil, false, indent([]byte(asJSON))
		if f.was.Is(jsontree.String) {
			f.Type, f.Long = "string, as JSON", true
		}
	}
}

// read returns the input that was sent, and keeps what was typed for showing again.
// A field that was not touched keeps its value exactly.
func (f *form) read(sent url.Values) ([]byte, error) {
	if f.AsJSON = sent.Has("json"); f.AsJSON {
		f.JSON = sent.Get("json")
		input, err := jsontree.Parse([]byte(f.JSON))
		if err != nil {
			return nil, fmt.Errorf("The input is not valid JSON: %w", err)
		}
		return input.Bytes(), nil
	}
	input := jsontree.NewObject()
	var first error
	for i := range f.Fields {
		value, err := f.Fields[i].read(sent)
		if first = cmp.Or(first, err); value != nil {
			input.Set(f.Fields[i].Key, value)
		}
	}
	return input.Bytes(), first
}

func (f *field) read(sent url.Values) (*jsontree.Value, error) {
	text := strings.ReplaceAll(sent.Get(f.Name()), "\r\n", "\n") // as browsers send every line's end
	if !sent.Has(f.Name()) || text == f.Text {
		return f.was, nil
	}
	if !f.Secret {
		f.Text = text
	}
	if f.String {
		return jsontree.NewString(text), nil
	} else if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	value, err := jsontree.Parse([]byte(text))
	if err != nil && !f.Long {
		return nil, fmt.Errorf("%s must be a number, such as 12 or 0.5.", f.Key)
	} else if err != nil {
		return nil, fmt.Errorf("%s must be written as JSON: %w", f.Key, err)
	}
	return value, nil
}
