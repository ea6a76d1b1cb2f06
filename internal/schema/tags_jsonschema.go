package schema

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// Two libraries read a struct tag named jsonschema. For the MCP go-sdk it is the
// description. For invopop/jsonschema, which Anthropic's tool runner uses, it is a
// list of keywords: jsonschema:"required,enum=c,enum=f,description=The unit".

// bareKeywords are those that need no value.
var bareKeywords = []string{"required", "nullable", "uniqueItems"}

// A tagKeyword is one keyword of a jsonschema tag, with each value that it is given.
type tagKeyword struct {
	name   string
	values []string
}

// omitted reports whether a field is tagged to be left out of the schema.
func (f field) omitted() bool { return splitTag(f.Tag.Get("jsonschema"))[0] == "-" }

func (p *property) applyJSONSchemaTag(tag string) error {
	parts := splitTag(tag)
	if !slices.ContainsFunc(parts, isKeyword) {
		p.setDescription(tag)
		return nil
	}
	for _, k := range groupKeywords(parts) {
		if err := p.applyKeyword(k); err != nil {
			return fmt.Errorf("%q: %w", k.name, err)
		}
	}
	if slices.Contains(parts, "required") {
		p.required = true // even with a default
	}
	return nil
}

// splitTag splits at each comma that has no backslash before it.
func splitTag(tag string) []string {
	var parts []string
	for part := range strings.SplitSeq(tag, ",") {
		if last := len(parts) - 1; last >= 0 && strings.HasSuffix(parts[last], `\`) {
			parts[last] = strings.TrimSuffix(parts[last], `\`) + "," + part
		} else {
			parts = append(parts, part)
		}
	}
	return parts
}

// isKeyword tells a keyword from a piece of a sentence.
func isKeyword(part string) bool {
	name, _, hasValue := strings.Cut(part, "=")
	return hasValue && !strings.Contains(name, " ") || slices.Contains(bareKeywords, part)
}

// groupKeywords gathers the values of each keyword. A description keeps the commas
// of its sentence, as in "description=A city, such as Oslo".
func groupKeywords(parts []string) []*tagKeyword {
	var all []*tagKeyword
	var last *tagKeyword
	for _, part := range parts {
		if last != nil && last.name == "description" && continuesSentence(part) {
			last.values[len(last.values)-1] += "," + part
			continue
		}
		name, value, _ := strings.Cut(strings.TrimLeft(part, " "), "=")
		if name == "" && value == "" {
			continue
		}
		i := slices.IndexFunc(all, func(k *tagKeyword) bool { return k.name == name })
		if i < 0 {
			i = len(all)
			all = append(all, &tagKeyword{name: name})
		}
		last = all[i]
		last.values = append(last.values, value)
	}
	return all
}

func continuesSentence(part string) bool {
	name, _, hasValue := strings.Cut(strings.TrimSpace(part), "=")
	namesKeyword := hasValue && shapeOf(name) != notKeyword
	return strings.HasPrefix(part, " ") && !namesKeyword
}

func (p *property) applyKeyword(k *tagKeyword) error {
	switch {
	case k.name == "enum":
		return p.setEnum(k.values)
	case k.name == "example":
		return p.setExample(k.values...)
	case k.name == "default" && hasType(p.schema, "array"):
		items, err := p.literals(p.schema.Get("items"), k.values)
		if err != nil {
			return err
		}
		return p.setDefault(string(items.Bytes()))
	case len(k.values) > 1:
		return errors.New("is given more than once")
	}
	value := k.values[0]
	switch k.name {
	case "required", "nullable":
		if value != "" {
			return errors.New("takes no value")
		}
		p.nullable = p.nullable || k.name == "nullable"
	case "description":
		p.setDescription(value)
	case "title":
		p.schema.Set("title", jsontree.NewString(value))
	case "type":
		if !hasType(p.schema, value) {
			return fmt.Errorf("is not the type of %s", p.field.Type)
		}
	case "format":
		return p.setFormat(value)
	case "pattern":
		return p.setPattern(value)
	case "default":
		return p.setDefault(value)
	case "readOnly", "writeOnly":
		return setFlag(p.schema, k.name, value)
	default:
		return p.applyLimit(k.name, value)
	}
	return nil
}

// applyLimit applies a keyword that limits a number, a string or a list.
func (p *property) applyLimit(keyword, value string) error {
	scalar, _ := p.scalar()
	switch keyword {
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf":
		if !isNumeric(scalar) {
			return errors.New("applies only to numbers")
		}
		return p.setBound(scalar, keyword, value)
	case "minLength", "maxLength":
		if !hasType(scalar, "string") {
			return errors.New("applies only to strings")
		}
		return p.setBound(scalar, keyword, value)
	case "minItems", "maxItems":
		if !hasType(p.schema, "array") || pointee(p.field.Type).Kind() == reflect.Array {
			return errors.New("applies only to slices")
		}
		return p.setBound(p.schema, keyword, value)
	case "uniqueItems":
		if !hasType(p.schema, "array") {
			return errors.New("applies only to slices and arrays")
		}
		if value == "" {
			value = "true"
		}
		return setFlag(p.schema, keyword, value)
	}
	return errors.New(`is not a supported keyword; in a value, write a comma as \\,`)
}
