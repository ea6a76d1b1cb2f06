package schema

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// Prepare parses a call's input, restores its original keys, repairs it without
// loss and validates it. No input, or null, is an empty object. When the input is
// at fault the error is, or wraps, a [Faults] written for the model. It names places and never
// repeats values, which may be secret.
func (s *Schema) Prepare(input []byte) (*jsontree.Value, error) {
	value, faults := parseInput(input)
	if faults == nil {
		faults = s.keys.restore(value)
	}
	if faults != nil {
		return nil, bounded(faults)
	}
	v, err := s.validator()
	if err != nil {
		return nil, err
	}
	overran := v.run(len(input), func() { value, faults = s.repairAndValidate(v, value, len(input)) })
	if overran != nil {
		return nil, Overrun{overran}
	}
	if faults != nil {
		return nil, bounded(faults)
	}
	return value, nil
}

// repairAndValidate judges a value that was parsed from size bytes.
func (s *Schema) repairAndValidate(v *validator, value *jsontree.Value, size int) (*jsontree.Value, Faults) {
	if !needsPlainDigits(value) && v.root.Validate(value.Any()) == nil {
		return value, nil
	}
	if size <= MaxValues || decodedValues(value) <= MaxValues {
		value = v.repair(value, v.root)
	}
	if failure, ok := errors.AsType[*jsonschema.ValidationError](v.root.Validate(value.Any())); ok {
		return value, s.report(failure, value)
	}
	return value, nil
}

// isEncodedInput reports whether v is a whole input that was encoded once too often.
func isEncodedInput(v *jsontree.Value) bool {
	return v.Is(jsontree.String) && (v.Text == "" || strings.HasPrefix(strings.TrimSpace(v.Text), "{"))
}

func parseInput(input []byte) (*jsontree.Value, Faults) {
	input = bytes.TrimSpace(input)
	if len(input) == 0 || string(input) == "null" {
		return jsontree.NewObject(), nil
	}
	value, err := jsontree.ParseAtMost(input, MaxValues)
	switch {
	case errors.Is(err, jsontree.ErrTooMany):
		return nil, Faults{{"", fmt.Sprintf("the input has more than %d values; send less at a time", MaxValues)}}
	case err != nil:
		return nil, Faults{{"", "the input is not valid JSON: " + clip(err.Error())}}
	case isEncodedInput(value):
		return parseInput([]byte(value.Text))
	case !value.Is(jsontree.Object):
		return nil, Faults{{"", "the input must be a JSON object of named arguments, not " + article(value.Kind.String())}}
	case hasHugeNumber(value):
		return nil, Faults{{pathTo("", value, hasHugeNumber), tooManyDigits}}
	}
	return value, nil
}

// decodedValues returns the most values that v can have once repair has decoded its strings.
func decodedValues(v *jsontree.Value) int {
	n := 1
	if text := strings.TrimSpace(v.Str()); strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{") {
		for _, mark := range []string{",", "[", "{", `\u`} { // an escape may hide any of the others
			n += strings.Count(text, mark)
		}
	}
	for _, item := range v.Items {
		n += decodedValues(item)
	}
	for _, m := range v.Members {
		n += decodedValues(m.Value)
	}
	return n
}

// pathTo returns the path of the first leaf under v for which holds is true, as it is of v.
func pathTo(path string, v *jsontree.Value, holds func(*jsontree.Value) bool) string {
	for i, item := range v.Items {
		if holds(item) {
			return pathTo(indexPath(path, i), item, holds)
		}
	}
	for _, m := range v.Members {
		if holds(m.Value) {
			return pathTo(keyPath(path, m.Key), m.Value, holds)
		}
	}
	return path
}

// needsPlainDigits reports whether v holds an integer that is not in plain digits.
func needsPlainDigits(v *jsontree.Value) bool {
	if plain, whole := wholeNumber(v); whole {
		return plain != v.Text
	}
	return slices.ContainsFunc(v.Items, needsPlainDigits) ||
		slices.ContainsFunc(v.Members, func(m jsontree.Member) bool { return needsPlainDigits(m.Value) })
}
