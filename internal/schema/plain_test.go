package schema

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

func TestPlainPassesOnlyWhatTheValidatorLeavesAlone(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	pick := func(options string) string {
		all := strings.Fields(options)
		return all[r.IntN(len(all))]
	}
	const numbers = "0 1 2 -1 -0 1.5 2.0 1e0 9223372036854775807 9223372036854775808 -9223372036854775808 -9223372036854775809"
	var schemaOf, valueOf func(depth int) string
	schemaOf = func(depth int) string {
		if depth == 0 {
			return pick(`{} true false`)
		}
		s := jsontree.NewObject()
		for range r.IntN(4) {
			text := pick(`"type":"object" "type":"integer" "type":"number" "type":"array" "type":["string","null"] "properties":{"a":S,"b":S} "properties":{"a":S}
				"required":["a"] "required":["a","b"] "additionalProperties":S "items":S "enum":["a",1] "enum":[] "minimum":N "maximum":N "minLength":2 "maxLength":1
				"minItems":1 "maxItems":1 "pattern":"^a" "format":"date" "const":1 "patternProperties":{"a":S} "title":"t"`)
			for strings.Contains(text, ":S") {
				text = strings.Replace(text, ":S", ":"+schemaOf(depth-1), 1)
			}
			m, _ := jsontree.Parse([]byte("{" + strings.Replace(text, ":N", ":"+pick(numbers), 1) + "}"))
			s.Set(m.Members[0].Key, m.Members[0].Value)
		}
		return string(s.Bytes())
	}
	valueOf = func(depth int) string {
		if depth == 0 || r.IntN(2) == 0 {
			return pick(numbers + ` null true "" "a" "A" "ab" "é" "1" [] {}`)
		}
		return strings.NewReplacer("V", valueOf(depth-1), "W", valueOf(depth-1)).Replace(pick(`[V] [V,W] {"a":V} {"a":V,"b":W} {"b":V,"c":W}`))
	}
	passed := 0
	for i := range 800 {
		raw := `{"properties":{"x":` + schemaOf(3) + `}}`
		s, faults := build([]byte(raw), i%2 == 0)
		if faults != nil {
			t.Fatal(raw, faults)
		}
		v, err := s.validator()
		if err != nil {
			t.Fatal(raw, err)
		}
		for range 40 {
			input, _ := jsontree.Parse([]byte(`{"x":` + valueOf(2) + `}`))
			if !s.plain().passes(input) {
				continue
			}
			passed++
			_ = v.run(0, func() {
				if err := v.root.Validate(input.Any()); err != nil || respellable(input) && !v.repair(input, v.root).Equal(input) {
					t.Errorf("%s passed %s: %v", raw, input.Bytes(), err)
				}
			})
		}
	}
	if passed < 8000 {
		t.Errorf("only %d inputs passed", passed)
	}
}
