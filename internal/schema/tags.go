package schema

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// tagNames lists the struct tags in the order in which they apply. Those of other
// libraries come first, so that toolcrib's own have the last word.
var tagNames = []string{
	"jsonschema_description", "jsonschema", "jsonschema_extras",
	"desc", "enum", "format", "min", "max", "pattern", "default", "example", "secret", "required",
}

// enforcedFormats lists the formats that the validator checks.
var enforcedFormats = []string{
	"date", "date-time", "time", "duration", "period", "email", "hostname", "ipv4", "ipv6", "uuid", "semver", "regex",
	"uri", "uri-reference", "uri-template", "iri", "iri-reference", "json-pointer", "relative-json-pointer",
}

// A property is the schema of a struct field, to which its tags are applied.
type property struct {
	field    field
	schema   *jsontree.Value
	required bool
	nullable bool
}

func (in *inferrer) property(f field) (*property, error) {
	if f.unsettable {
		return nil, errors.New("JSON cannot be decoded through an embedded pointer to an unexported struct")
	}
	s, err := in.schema(f.Type)
	if err != nil {
		return nil, err
	}
	if f.quoted() {
		s = typed("string").Set("pattern", jsontree.NewString(quotedPattern(pointee(f.Type))))
	}
	p := &property{field: f, schema: s, required: !f.optional()}
	for _, name := range tagNames {
		value, found := f.Tag.Lookup(name)
		if !found {
			if malformed(f.Tag, name) {
				return nil, fmt.Errorf(`tag %s is malformed: write %s:"…", with each backslash doubled`, name, name)
			}
			continue
		}
		if err := p.applyTag(name, value); err != nil {
			return nil, fmt.Errorf("tag %s:%q: %w", name, value, err)
		}
	}
	if p.nullable {
		allowNull(s, in.refs)
	}
	return p, nil
}

// malformed reports whether tag has a key that Lookup did not find, as when a
// pattern holds a lone backslash.
func malformed(tag reflect.StructTag, name string) bool {
	rest := string(tag)
	for {
		key, after, found := strings.Cut(rest, ":")
		if !found || strings.TrimLeft(key, " ,;\t\n") == name {
			return found
		}
		quoted, err := strconv.QuotedPrefix(after)
		if err != nil {
			return strings.Contains(after, " "+name+`:"`)
		}
		rest = after[len(quoted):]
	}
}

// checkEmbedded refuses a tag on a struct that t embeds. Such a struct gives t its
// fields, and has no schema of its own for the tag to apply to.
func checkEmbedded(t reflect.Type) error {
	for _, sf := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(sf.Tag.Get("json"), ",")
		if !sf.Anonymous || name != "" || pointee(sf.Type).Kind() != reflect.Struct {
			continue
		}
		for _, tag := range tagNames {
			if _, found := sf.Tag.Lookup(tag); found {
				return fmt.Errorf("field %s: tag %s does not apply to an embedded struct; tag its fields", sf.Name, tag)
			}
		}
	}
	return nil
}

func (p *property) applyTag(name, value string) error {
	switch name {
	case "jsonschema":
		return p.applyJSONSchemaTag(value)
	case "jsonschema_extras":
		return errors.New("is not supported; give the field's type a JSONSchema method")
	case "desc", "jsonschema_description":
		p.setDescription(value)
		return nil
	case "enum":
		return p.setEnum(commaList(value))
	case "format":
		return p.setFormat(value)
	case "pattern":
		return p.setPattern(value)
	case "min", "max":
		return p.setMinOrMax(name, value)
	case "default":
		return p.setDefault(value)
	case "example":
		return p.setExample(value)
	case "secret":
		return setFlag(p.schema, "writeOnly", value)
	default:
		required, err := parseFlag(value)
		p.required = required
		return err
	}
}

func parseFlag(value string) (bool, error) {
	if value != "true" && value != "false" {
		return false, errors.New(`must be "true" or "false"`)
	}
	return value == "true", nil
}

func setFlag(s *jsontree.Value, keyword, value string) error {
	on, err := parseFlag(value)
	if on {
		s.Set(keyword, jsontree.NewBool(true))
	}
	return err
}

// scalar returns the schema to which a tag about one value applies. On a list
// that is the schema of its items, which lie depth lists deep.
func (p *property) scalar() (s *jsontree.Value, depth int) {
	s = p.schema
	for s.Get("items").Is(jsontree.Object) {
		s = s.Get("items")
		depth++
	}
	return s, depth
}

// scalarType returns the Go type of the values that scalar describes.
func (p *property) scalarType() reflect.Type {
	t := pointee(p.field.Type)
	_, depth := p.scalar()
	for range depth {
		if t.Kind() == reflect.Slice || t.Kind() == reflect.Array {
			t = pointee(t.Elem())
		}
	}
	return t
}

// mayBeString reports whether s, which describes a Go type, can accept a string.
func mayBeString(s *jsontree.Value) bool {
	return hasType(s, "string") || s.Get("type") == nil && s.Get("$ref") == nil
}

func isNumeric(s *jsontree.Value) bool { return hasType(s, "integer") || hasType(s, "number") }

func (p *property) setDescription(text string) {
	if pointee(p.field.Type) == reflect.TypeFor[time.Duration]() {
		text = strings.TrimSpace(text + " " + durationNote)
	}
	p.schema.Set("description", jsontree.NewString(text))
}

func (p *property) setEnum(texts []string) error {
	scalar, depth := p.scalar()
	values, err := p.literals(scalar, texts)
	if err != nil {
		return err
	}
	for _, value := range values.Items {
		for range depth {
			value = jsontree.NewArray(value)
		}
		if err := p.checkDecodes(value); err != nil {
			return err
		}
	}
	scalar.Set("enum", values)
	return nil
}

func (p *property) setFormat(format string) error {
	scalar, _ := p.scalar()
	if format != "password" { // it marks a secret, of any type
		switch t := p.scalarType(); {
		case !mayBeString(scalar), isBytes(t):
			return errors.New("applies only to strings")
		case t == reflect.TypeFor[time.Time]() && format != "date-time":
			return errors.New("a time.Time decodes only from a date-time; use a string, or a type with UnmarshalText")
		case !slices.Contains(enforcedFormats, format):
			known := strings.Join(enforcedFormats, ", ")
			return errors.New("this format cannot be enforced; use pattern, or one of " + known)
		}
	}
	scalar.Set("format", jsontree.NewString(format))
	return nil
}

func (p *property) setPattern(pattern string) error {
	scalar, _ := p.scalar()
	if !mayBeString(scalar) {
		return errors.New("applies only to strings")
	}
	if why := patternFault(pattern); why != "" {
		return errors.New(why)
	}
	scalar.Set("pattern", jsontree.NewString(pattern))
	return nil
}

// setMinOrMax bounds a number's value, a string's length, or the size of a slice or map.
func (p *property) setMinOrMax(name, value string) error {
	t := pointee(p.field.Type)
	switch {
	case p.field.quoted():
		return errors.New("does not apply to a field with the string option")
	case isNumeric(p.schema):
		return p.setBound(p.schema, name+"imum", value)
	case decodesItself(t):
		// To bound the length of a decimal's text would let 99999 pass a max of 500.
		return fmt.Errorf("does not apply to %s, which decodes itself; use a number, or check it in the handler", t)
	case isBytes(t):
		return errors.New("does not apply to bytes, which are sent as base64")
	case t.Kind() == reflect.String && hasType(p.schema, "string"):
		return p.setBound(p.schema, name+"Length", value)
	case t.Kind() == reflect.Slice && hasType(p.schema, "array"):
		return p.setBound(p.schema, name+"Items", value)
	case t.Kind() == reflect.Map && hasType(p.schema, "object"):
		return p.setBound(p.schema, name+"Properties", value)
	}
	return errors.New("applies only to numbers, strings, slices and maps")
}

// setBound sets a keyword of s that takes a number, such as minimum or maxItems.
func (p *property) setBound(s *jsontree.Value, keyword, text string) error {
	boundSchema := s
	if shapeOf(keyword) == count {
		boundSchema = integer(64, false)
	}
	bound, err := p.literal(boundSchema, text)
	if err != nil {
		return err
	}
	s.Set(keyword, bound)
	for _, suffix := range []string{"imum", "Length", "Items", "Properties"} {
		if exceeds(s.Get("min"+suffix), s.Get("max"+suffix)) {
			return errors.New("leaves no value between min and max")
		}
	}
	return nil
}

func (p *property) setDefault(text string) error {
	value, err := p.literal(p.schema, text)
	if err != nil {
		return err
	}
	p.schema.Set("default", value)
	p.required = false
	return p.checkDecodes(value)
}

func (p *property) setExample(texts ...string) error {
	examples, err := p.literals(p.schema, texts)
	if err != nil {
		return err
	}
	for _, example := range examples.Items {
		if err := p.checkDecodes(example); err != nil {
			return err
		}
	}
	p.schema.Set("examples", examples)
	return nil
}

func (p *property) checkDecodes(value *jsontree.Value) error {
	if !p.field.takes(value) {
		return fmt.Errorf("%s cannot be decoded into %s", brief(value), p.field.Type)
	}
	return nil
}

func commaList(text string) []string {
	items := strings.Split(text, ",")
	for i, item := range items {
		items[i] = strings.TrimSpace(item)
	}
	return items
}

func (p *property) literals(s *jsontree.Value, texts []string) (*jsontree.Value, error) {
	values := jsontree.NewArray()
	for _, text := range texts {
		v, err := p.literal(s, text)
		if err != nil {
			return nil, err
		}
		values.Items = append(values.Items, v)
	}
	return values, nil
}

// literal reads a tag's text as a value of the schema s.
func (p *property) literal(s *jsontree.Value, text string) (*jsontree.Value, error) {
	want := s.Get("type").Str()
	if want == "integer" && pointee(p.field.Type) == reflect.TypeFor[time.Duration]() {
		if d, err := time.ParseDuration(text); err == nil {
			return intValue(int64(d)), nil
		}
	}
	v, err := jsontree.Parse([]byte(text))
	switch {
	case want == "string", want == "" && err != nil:
		return jsontree.NewString(text), nil
	case want == "array" && !v.Is(jsontree.Array):
		return p.literals(s.Get("items"), commaList(text))
	case want == "integer":
		digits, whole := wholeNumber(v)
		if !whole {
			return nil, fmt.Errorf("%q is not an integer", text)
		}
		v = jsontree.NewNumber(digits)
	case want != "" && v.Type().String() != want:
		return nil, fmt.Errorf("%q is not %s", text, article(want))
	}
	if exceeds(s.Get("minimum"), v) || exceeds(v, s.Get("maximum")) {
		return nil, fmt.Errorf("%s is out of the field's range", text)
	}
	return v, nil
}
