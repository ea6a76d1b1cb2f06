package schema

import (
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// property returns a field's schema, with its tags applied, and whether it is required.
func (in *inferrer) property(f field) (s *jsontree.Value, required bool, err error) {
	if f.barred {
		return nil, false, errors.New("JSON cannot be decoded through an embedded pointer to an unexported struct")
	}
	if s, err = in.schema(f.Type); err != nil {
		return nil, false, err
	}
	if pattern := quotedPattern(pointee(f.Type)); pattern != "" && slices.Contains(f.options, "string") {
		s = typed("string").Set("pattern", jsontree.NewString(pattern))
	}
	required = f.Type.Kind() != reflect.Pointer && !f.behind &&
		!slices.Contains(f.options, "omitempty") && !slices.Contains(f.options, "omitzero")
	for _, name := range []string{"desc", "enum", "format", "min", "max", "pattern", "default", "example", "secret", "required"} {
		value, ok := f.Tag.Lookup(name)
		switch {
		case !ok && malformed(f.Tag, name):
			return nil, false, fmt.Errorf(`tag %s is malformed: write %s:"…", with each backslash doubled`, name, name)
		case !ok:
		case name == "required":
			required, err = parseFlag(value)
		default:
			required = required && name != "default"
			err = applyTag(s, f, name, value)
		}
		if err != nil {
			return nil, false, fmt.Errorf("tag %s:%q: %w", name, value, err)
		}
	}
	return s, required, nil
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

func parseFlag(value string) (bool, error) {
	if value != "true" && value != "false" {
		return false, errors.New(`must be "true" or "false"`)
	}
	return value == "true", nil
}

func applyTag(s *jsontree.Value, f field, name, value string) error {
	// On a list, the tags that describe a scalar describe its items.
	scalar := s
	for scalar.Get("items").Is(jsontree.Object) {
		scalar = scalar.Get("items")
	}
	switch name {
	case "desc":
		if pointee(f.Type) == reflect.TypeFor[time.Duration]() {
			value = strings.TrimSpace(value + " " + s.Get("description").Str())
		}
		s.Set("description", jsontree.NewString(value))
	case "enum":
		values, err := literals(scalar, f, value)
		scalar.Set("enum", values)
		return err
	case "format":
		scalar.Set(name, jsontree.NewString(value))
	case "pattern":
		if scalar.Get("type") != nil && !hasType(scalar, "string") {
			return errors.New("applies only to strings")
		}
		if why := patternFault(value); why != "" {
			return errors.New(why)
		}
		scalar.Set(name, jsontree.NewString(value))
	case "min", "max":
		return applyBound(s, f, name, value)
	case "default":
		v, err := literal(s, f, value)
		s.Set(name, v)
		return err
	case "example":
		v, err := literal(s, f, value)
		s.Set("examples", jsontree.NewArray(v))
		return err
	case "secret":
		secret, err := parseFlag(value)
		if secret {
			s.Set("writeOnly", jsontree.NewBool(true))
		}
		return err
	}
	return nil
}

func applyBound(s *jsontree.Value, f field, name, value string) error {
	suffix := map[string]string{"integer": "imum", "number": "imum", "string": "Length", "array": "Items", "object": "Properties"}[s.Get("type").Str()]
	if suffix == "" || slices.Contains(f.options, "string") {
		return errors.New("applies only to numbers, strings, slices and maps, without the string option")
	}
	of := s
	if suffix != "imum" {
		of = integer(64, false)
	}
	bound, err := literal(of, f, value)
	if err != nil {
		return err
	}
	s.Set(name+suffix, bound)
	if exceeds(s.Get("min"+suffix), s.Get("max"+suffix)) {
		return errors.New("leaves no value between min and max")
	}
	return nil
}

// exceeds reports whether a and b are numbers, and a the greater.
func exceeds(a, b *jsontree.Value) bool {
	if !a.Is(jsontree.Number) || !b.Is(jsontree.Number) || unwieldy(a) || unwieldy(b) {
		return false
	}
	x, _ := new(big.Rat).SetString(a.Text)
	y, _ := new(big.Rat).SetString(b.Text)
	return x.Cmp(y) > 0
}

func literals(s *jsontree.Value, f field, commaList string) (*jsontree.Value, error) {
	values := jsontree.NewArray()
	for item := range strings.SplitSeq(commaList, ",") {
		v, err := literal(s, f, strings.TrimSpace(item))
		if err != nil {
			return nil, err
		}
		values.Items = append(values.Items, v)
	}
	return values, nil
}

// literal reads a tag's text as a value of the schema s.
func literal(s *jsontree.Value, f field, text string) (*jsontree.Value, error) {
	want := s.Get("type").Str()
	if d, err := time.ParseDuration(text); err == nil && want == "integer" && pointee(f.Type) == reflect.TypeFor[time.Duration]() {
		return intValue(int64(d)), nil
	}
	v, err := jsontree.Parse([]byte(text))
	switch {
	case want == "string", want == "" && err != nil:
		return jsontree.NewString(text), nil
	case want == "array" && !v.Is(jsontree.Array):
		return literals(s.Get("items"), f, text)
	case want == "integer":
		plain, whole := wholeNumber(v)
		if !whole {
			return nil, fmt.Errorf("%q is not an integer", text)
		}
		v = jsontree.NewNumber(plain)
	case want != "" && v.Type().String() != want:
		return nil, fmt.Errorf("%q is not %s", text, article(want))
	}
	if exceeds(s.Get("minimum"), v) || exceeds(v, s.Get("maximum")) {
		return nil, fmt.Errorf("%s is out of the field's range", text)
	}
	return v, nil
}
