package schema

import (
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const redacted = "[secret]"

// IsSecret reports whether a schema marks its value as a secret.
func IsSecret(s *jsontree.Value) bool {
	return s.Get("writeOnly").True() || s.Get("format").Str() == "password"
}

// Redact returns a copy of input with "[secret]" in place of each value that the
// schema marks writeOnly or format "password", or input itself if it marks none.
// The input need not be valid: in doubt, a value is hidden.
func (s *Schema) Redact(input *jsontree.Value) *jsontree.Value {
	if !s.secrets || input == nil {
		return input
	}
	out := jsontree.NewString(redacted)
	if v, err := s.validator(); err == nil {
		// After an overrun, all stays hidden.
		_ = v.run(len(input.Bytes()), func() { out = v.redact(input, related(v.root), s.keys.original) })
	}
	return out
}

func (v *validator) redact(value *jsontree.Value, schemas []*jsonschema.Schema, original map[string]string) *jsontree.Value {
	v.spend(len(schemas) * (1 + len(value.Items) + len(value.Members)) / 4)
	secret := slices.ContainsFunc(schemas, func(s *jsonschema.Schema) bool { return s.WriteOnly })
	if secret || misshapen(value, schemas) && holdsSecret(schemas) {
		return jsontree.NewString(redacted)
	}
	return rebuild(value, func(key string, index int, child *jsontree.Value) *jsontree.Value {
		if was, renamed := original[key]; renamed {
			key = was
		}
		var subs []*jsonschema.Schema
		for _, s := range schemas {
			subs = append(subs, childSchemas(s, key, index)...)
			if index >= 0 {
				subs = append(subs, s.Contains, s.UnevaluatedItems)
			} else if s.Properties[key] == nil {
				subs = append(append(subs, s.UnevaluatedProperties), lookalikes(s, key)...)
			}
		}
		return v.redact(child, related(subs...), nil)
	})
}

// lookalikes returns the properties that key may be a misspelling of, as apiKey is of api_key.
func lookalikes(s *jsonschema.Schema, key string) (subs []*jsonschema.Schema) {
	bare := func(k string) string { return strings.ReplaceAll(strings.ReplaceAll(k, "_", ""), "-", "") }
	for name, sub := range s.Properties {
		if strings.EqualFold(bare(name), bare(key)) {
			subs = append(subs, sub)
		}
	}
	return subs
}

// misshapen reports whether value could hold a secret where the schemas expect
// another structure, such as an object sent as a string.
func misshapen(value *jsontree.Value, schemas []*jsonschema.Schema) bool {
	if !isContainer(value) && !value.Is(jsontree.String) {
		return false
	}
	return !slices.ContainsFunc(schemas, func(s *jsonschema.Schema) bool {
		typeFits := s.Types != nil && slices.Contains(s.Types.ToStrings(), value.Kind.String())
		describesObject := value.Is(jsontree.Object) && s.Properties != nil
		describesArray := value.Is(jsontree.Array) && s.Items2020 != nil
		return typeFits || describesObject || describesArray
	})
}

func holdsSecret(schemas []*jsonschema.Schema) (found bool) {
	descend(schemas, func(s *jsonschema.Schema) { found = found || s.WriteOnly })
	return found
}

// descend visits the schemas and all that describe a part of their values, once each.
func descend(schemas []*jsonschema.Schema, visit func(*jsonschema.Schema)) {
	seen := map[*jsonschema.Schema]bool{}
	for len(schemas) > 0 {
		var next []*jsonschema.Schema
		for _, s := range related(schemas...) {
			if seen[s] {
				continue
			}
			seen[s] = true
			visit(s)
			extra, _ := s.AdditionalProperties.(*jsonschema.Schema)
			next = append(next, extra, s.Items2020, s.Contains, s.UnevaluatedItems, s.UnevaluatedProperties)
			next = append(next, s.PrefixItems...)
			next = slices.AppendSeq(next, maps.Values(s.Properties))
			next = slices.AppendSeq(next, maps.Values(s.PatternProperties))
		}
		schemas = next
	}
}
