package schema_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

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
