package schema_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/schema"
)

// randomSchema tangles references, combinators, odd keys and old habits, which byte-level fuzzing rarely does.
func randomSchema(r *rand.Rand, depth int) string {
	pick := func(s ...string) string { return s[r.IntN(len(s))] }
	if depth == 0 {
		return pick(`{}`, `true`, `false`, `{"type":"integer"}`, `{"$ref":"#"}`, `{"$ref":"#/$defs/A"}`, `{"$ref":"#/properties/a b"}`, `{"$ref":"#/anyOf/0"}`, `{"$ref":"#k"}`, `null`, `"str"`)
	}
	m := map[string]string{}
	for range r.IntN(5) {
		switch r.IntN(9) {
		case 0, 1:
			m["properties"] = `{"` + pick("a", "a b", "$a", "") + `":` + randomSchema(r, depth-1) + `,"b":` + randomSchema(r, depth-1) + `}`
		case 2:
			m[pick("anyOf", "oneOf", "allOf", "items", "prefixItems")] = `[` + randomSchema(r, depth-1) + `,` + randomSchema(r, depth-1) + `]`
		case 3:
			m[pick("not", "if", "then", "items", "additionalProperties", "additionalItems", "propertyNames", "unevaluatedProperties", "foo")] = randomSchema(r, depth-1)
		case 4:
			m[pick("$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties")] = `{"A":` + randomSchema(r, depth-1) + `}`
		case 5:
			m[pick("required", "enum", "examples", "default", "const")] = pick(`["a"]`, `["a b","a_b"]`, `true`, `{"a b":1,"a_b":2}`, `[]`)
		case 6:
			m[pick("nullable", "writeOnly", "exclusiveMinimum")] = "true"
		case 7:
			m[pick("$ref", "$dynamicRef", "$id", "$anchor", "id", "$schema")] = pick(`"#"`, `"#/$defs/A"`, `"k"`, `"#k"`, `"#/foo"`, `"http://x/y"`, `"%zz"`)
		case 8:
			m["type"] = pick(`"object"`, `["object","null"]`, `"array"`)
		}
	}
	var p []string
	for _, k := range slices.Sorted(maps.Keys(m)) {
		p = append(p, `"`+k+`":`+m[k])
	}
	return "{" + strings.Join(p, ",") + "}"
}

// TestAdaptingKeepsMeaning has the library judge by the schema as it was written.
func TestAdaptingKeepsMeaning(t *testing.T) {
	r, compared := rand.New(rand.NewPCG(3, 4)), 0
	for range 6000 {
		raw := parse(t, randomSchema(r, 1+r.IntN(3)))
		if !raw.Is(jsontree.Object) || strings.Contains(string(raw.Bytes()), `"$a"`) {
			continue // $a is offered as a, which the inputs use
		}
		raw.Set("type", jsontree.NewString("object"))
		c := jsonschema.NewCompiler()
		c.UseLoader(jsonschema.SchemeURLLoader{})
		_ = c.AddResource("schema:///s", raw.Any())
		written, err := c.Compile("schema:///s")
		s, hopeless := schema.Adapt(raw.Bytes())
		if err != nil || hopeless != nil || schema.Unknown(raw) != nil {
			continue
		}
		offered := adapt(t, string(s.Offered()))
		for _, text := range []string{`{}`, `{"a":1}`, `{"a b":{"b":[1,{}]},"b":2}`, `{"a":{"a":1},"b":{},"A":[]}`} {
			compared++
			input := parse(t, text)
			got, err := s.Prepare(input.Bytes())
			if want := written.Validate(input.Any()) == nil; want != (err == nil) || want && !got.Equal(input) {
				t.Errorf("%s with %s: %s, %v; want valid = %v", raw.Bytes(), text, got.Bytes(), err, want)
			}
			if _, refused := offered.Prepare(s.OfferInput(input).Bytes()); err == nil && refused != nil && s.Note() == "" && s.OfferInput(input) == input {
				t.Errorf("%s is offered as %s, which refuses %s", raw.Bytes(), s.Offered(), text)
			}
		}
	}
	if compared < 2000 {
		t.Errorf("only %d comparisons", compared)
	}
}

func TestTangledSchemasAdaptOrFail(t *testing.T) {
	r, adapted := rand.New(rand.NewPCG(1, 2)), 0
	for range 4000 {
		s := mustBeAcceptableOrHopeless(t, []byte(randomSchema(r, 1+r.IntN(3))))
		if s == nil {
			continue
		}
		adapted++
		_, _, _ = schema.Strict(s.Offered())
		for _, input := range []string{`{"a":"1","b":{"a":null,"b":["1"]},"A":1}`, `{"a b":[1,2]}`} {
			s.Redact(parse(t, input))
			if v, err := s.Prepare([]byte(input)); err == nil {
				s.WithDefaults(v)
				if _, err := s.Prepare(v.Bytes()); err != nil {
					t.Errorf("%s: %s was repaired to %s, which is refused: %v", s.Normal().Bytes(), input, v.Bytes(), err)
				}
			}
		}
	}
	if adapted < 1000 {
		t.Errorf("only %d schemas were adapted", adapted)
	}
}
