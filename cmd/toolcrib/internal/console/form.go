package console

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/schema"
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

// newForm returns the form of a schema. input is the input to edit, or nil for an
// empty form. shown is input with its secrets hidden.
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
		next.Required = slices.ContainsFunc(object.Get("required").Elems(), jsontree.NewString(m.Key).Equal)
		next.was = input.Get(m.Key)
		if next.was != nil {
			secret := !next.was.Equal(shown.Get(m.Key))
			next.fill(secret)
		}
		f.Fields = append(f.Fields, next)
	}
	return f
}

// resolve follows references, and a choice between one schema and null.
func resolve(finder jsontree.Finder, root, s *jsontree.Value) *jsontree.Value {
	for range 8 {
		options := slices.Concat(s.Get("anyOf").Elems(), s.Get("oneOf").Elems(), s.Get("allOf").Elems())
		options = slices.DeleteFunc(options, func(o *jsontree.Value) bool { return o.Get("type").Str() == "null" })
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
	f.Secret = schema.IsSecret(s)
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
		f.String = false // a choice is sent as JSON
		f.Choices = append(f.Choices, choice{Value: term.JSON(string(value.Bytes())), Label: label(value)})
	}
	return f
}

func label(value *jsontree.Value) string {
	return term.Line(cmp.Or(value.Str(), string(value.Bytes())))
}

// fill shows the value that is being edited. A string that a browser would change,
// or not show whole, is edited as JSON.
func (f *field) fill(secret bool) {
	isString := f.was.Is(jsontree.String)
	f.Secret = secret
	if secret {
		f.Choices = nil
		f.String = isString
		f.Hint = "Hidden. Leave it empty to keep it."
		return
	}
	asJSON := term.JSON(string(f.was.Bytes()))
	if slices.ContainsFunc(f.Choices, func(c choice) bool { return c.Value == asJSON }) {
		f.Text = asJSON
		return
	}
	f.Choices = nil
	plainText := isString && term.Safe(f.was.Text) == f.was.Text
	takesString := f.String || f.Type == "JSON"
	if plainText && takesString {
		f.String = true
		f.Text = f.was.Text
		f.Type = "string"
		f.Hint = ""
		return
	}
	f.String = false
	f.Text = indent([]byte(asJSON))
	if isString {
		f.Type = "string, as JSON"
		f.Long = true
	}
}

// read returns the input that was sent, and keeps what was typed for showing again.
// A field that was not touched keeps its value exactly.
func (f *form) read(sent url.Values) ([]byte, error) {
	f.AsJSON = sent.Has("json")
	if f.AsJSON {
		f.JSON = sent.Get("json")
		input, err := jsontree.Parse([]byte(f.JSON))
		if err != nil {
			return nil, fmt.Errorf("The input is not valid JSON: %w", err)
		}
		return input.Bytes(), nil
	}
	input := jsontree.NewObject()
	var errs []error
	for i := range f.Fields { // all of them, so that each keeps what was typed
		if err := f.Fields[i].readInto(input, sent); err != nil {
			errs = append(errs, err)
		}
	}
	if len(errs) > 0 {
		return nil, errs[0]
	}
	return input.Bytes(), nil
}

// readInto sets the field's property in input, unless the field is left without a value.
func (f *field) readInto(input *jsontree.Value, sent url.Values) error {
	text := strings.ReplaceAll(sent.Get(f.Name()), "\r\n", "\n") // as browsers send every line's end
	untouched := !sent.Has(f.Name()) || text == f.Text
	if untouched {
		if f.was != nil {
			input.Set(f.Key, f.was)
		}
		return nil
	}
	if !f.Secret {
		f.Text = text
	}
	if f.String {
		input.Set(f.Key, jsontree.NewString(text))
		return nil
	}
	if strings.TrimSpace(text) == "" {
		return nil
	}
	value, err := jsontree.Parse([]byte(text))
	switch {
	case err != nil && f.Long:
		return fmt.Errorf("%s must be written as JSON: %w", f.Key, err)
	case err != nil:
		return fmt.Errorf("%s must be a number, such as 12 or 0.5.", f.Key)
	}
	input.Set(f.Key, value)
	return nil
}
