package schema

import (
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// Bounds on what a report says.
const (
	maxQuoted  = 200  // bytes of one value, key or path
	maxListed  = 40   // values or keys in one list
	maxMessage = 1200 // bytes of one fault
	maxRepeats = 5    // items of a list with the same fault
	maxReport  = 6000 // bytes after which no fault is added
)

const tooManyDigits = "a number may have at most 1000 digits, and an exponent of at most 1000"

// demand says what a value that broke one keyword should have been.
func demand(broken jsonschema.ErrorKind) string {
	value := func(v any) string { return brief(treeOf(v)) }
	size := func(bound string, want int, unit string, got int) string {
		return fmt.Sprintf("must have at %s %d %s, not %d", bound, want, unit, got)
	}
	switch k := broken.(type) {
	case *kind.Type:
		return "must be " + anyOfTypes(k.Want) + ", not " + article(k.Got)
	case *kind.Enum:
		return "must be one of " + series(k.Want, value)
	case *kind.Const:
		return "must be " + value(k.Want)
	case *kind.Format:
		return "must be in the format " + k.Want + formatExample(k.Want)
	case *kind.Pattern:
		return "must match the pattern " + clip(k.Want)
	case *kind.Minimum:
		return "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be greater than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + decimal(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + decimal(k.Want)
	case *kind.MinLength:
		return size("least", k.Want, "characters", k.Got)
	case *kind.MaxLength:
		return size("most", k.Want, "characters", k.Got)
	case *kind.MinItems:
		return size("least", k.Want, "items", k.Got)
	case *kind.MaxItems:
		return size("most", k.Want, "items", k.Got)
	case *kind.MinProperties:
		return size("least", k.Want, "fields", k.Got)
	case *kind.MaxProperties:
		return size("most", k.Want, "fields", k.Got)
	case *kind.MinContains:
		return size("least", k.Want, `items that fit "contains"`, len(k.Got))
	case *kind.MaxContains:
		return size("most", k.Want, `items that fit "contains"`, len(k.Got))
	case *kind.UniqueItems:
		return fmt.Sprintf("must not repeat an item, but [%d] and [%d] are equal", k.Duplicates[0], k.Duplicates[1])
	case *kind.FalseSchema:
		return "is not allowed; leave it out"
	}
	return "does not fit the schema's " + strings.Join(broken.KeywordPath(), "/")
}

func formatExample(format string) string {
	example, ok := map[string]string{
		"date-time": "2026-01-31T09:30:00Z",
		"date":      "2026-01-31",
		"time":      "09:30:00Z",
		"duration":  "PT1H30M",
		"email":     "name@example.com",
		"uri":       "https://example.com/page",
		"uuid":      "123e4567-e89b-12d3-a456-426614174000",
	}[format]
	if !ok {
		return ""
	}
	return ", like " + example
}

func anyOfTypes(types []string) string {
	words := make([]string, len(types))
	for i, t := range types {
		words[i] = article(t)
	}
	return strings.Join(words, " or ")
}

func article(typeName string) string {
	switch typeName {
	case "null":
		return typeName
	case "integer", "object", "array":
		return "an " + typeName
	}
	return "a " + typeName
}

func series[T any](all []T, spell func(T) string) string {
	var words []string
	for _, item := range all[:min(len(all), maxListed)] {
		words = append(words, spell(item))
	}
	if len(all) > maxListed {
		words = append(words, fmt.Sprintf("and %d more", len(all)-maxListed))
	}
	return strings.Join(words, ", ")
}

func brief(v *jsontree.Value) string { return clip(string(v.Bytes())) }

func clip(s string) string { return cut.Short(s, maxQuoted) }
