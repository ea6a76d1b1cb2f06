package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/schema"
)

// field wraps the schema of one property, a.
func field(sub string) string { return `{"type":"object","properties":{"a":` + sub + `}}` }

func adapt(tb testing.TB, raw string) *schema.Schema {
	tb.Helper()
	s, err := schema.Adapt([]byte(raw))
	if err != nil {
		tb.Fatalf("Adapt(%s): %v", raw, err)
	}
	return s
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error is %v; want %q", err, want)
	}
}

var adaptations = []struct{ name, raw, offered, note, good, bad string }{
	{name: "empty", raw: `{}`, offered: `{"type":"object"}`},
	{name: "encoded twice", raw: `"{\"type\":\"object\"}"`, offered: `{"type":"object"}`},
	{name: "nullable root", raw: `{"type":["object","null"],"properties":[],"required":null}`, offered: `{"type":"object","properties":{}}`},
	{name: "bare properties", raw: `{"a":{"type":"string","required":true}}`, offered: `{"type":"object","properties":{"a":{"type":"string"}},"required":["a"]}`, bad: `{}`},
	{name: "listed properties", raw: `{"type":"object","properties":[{"name":"a","type":"int"}]}`, offered: field(`{"type":"integer"}`)},
	{name: "exclusive bounds", raw: field(`{"minimum":0,"exclusiveMinimum":true,"maximum":5.0,"exclusiveMaximum":false}`), offered: field(`{"exclusiveMinimum":0,"maximum":5.0}`), good: `{"a":5}`, bad: `{"a":0}`},
	{name: "nullable enum", raw: field(`{"type":"string","enum":["x"],"nullable":true}`), offered: field(`{"type":["string","null"],"enum":["x",null]}`), good: `{"a":null}`},
	{
		name: "nullable reference", raw: `{"properties":{"a":{"$ref":"#/components/schemas/A","nullable":true}},"components":{"schemas":{"A":{"type":"int"}}}}`,
		offered: `{"type":"object","properties":{"a":{"anyOf":[{"$ref":"#/$defs/A"},{"type":"null"}]}},"$defs":{"A":{"type":"integer"}}}`, good: `{"a":null}`, bad: `{"a":[]}`,
	},
	{name: "keywords in data", raw: field(`{"default":{"nullable":true,"$ref":"x"},"properties":{"nullable":{},"$ref":{}}}`), offered: field(`{"default":{"nullable":true,"$ref":"x"},"properties":{"nullable":{},"$ref":{}}}`)},
	{
		name: "reference into a tuple", raw: field(`{"items":[{"type":"number"},{"$ref":"#/properties/a/items/0"}],"additionalItems":false}`),
		offered: field(`{"prefixItems":[{"type":"number"},{"$ref":"#/properties/a/prefixItems/0"}],"items":false}`), good: `{"a":[1,2]}`, bad: `{"a":[1,2,3]}`,
	},
	{name: "misplaced definitions", raw: field(`{"items":{"$ref":"#/$defs/N"},"$defs":{"N":{"type":"null"}}}`), offered: field(`{"items":{"$ref":"#/properties/a/$defs/N"},"$defs":{"N":{"type":"null"}}}`), bad: `{"a":[1]}`},
	{name: "ids and anchors", raw: `{"type":"object","$id":"https://example.com/s","properties":{"a":{"$ref":"#n"},"b":{"$ref":"t"}},"$defs":{"n":{"$anchor":"n","type":"null"},"t":{"$id":"t","type":"array"}}}`, good: `{"a":null,"b":[]}`, bad: `{"b":1}`},
	{name: "quoted keywords", raw: field(`{"type":["String","string"],"maxLength":"3","examples":"abc"}`), offered: field(`{"type":"string","maxLength":3,"examples":["abc"]}`), bad: `{"a":"abcd"}`},
	{name: "unknown keywords", raw: field(`{"type":"file","x-order":1,"unit":"ms","example":2}`), offered: field(`{"examples":[2],"description":"(type: \"file\", unit: \"ms\")"}`)},
	{name: "broken pattern", raw: field(`{"pattern":"(["}`), offered: field(`{"description":"(pattern: \"([\")"}`)},
	{name: "lookahead", raw: field(`{"pattern":"^(?!x)\\w+$"}`), good: `{"a":"ax"}`, bad: `{"a":"xa"}`},
	{name: "dependencies", raw: `{"dependencies":{"a":["b"]}}`, offered: `{"type":"object","dependentRequired":{"a":["b"]}}`, bad: `{"a":1}`},
	{name: "formats are advice", raw: field(`{"format":"date-time"}`), good: `{"a":"2026-01-01"}`},
	{name: "huge count", raw: field(`{"maxLength":18446744073709551615}`), good: `{"a":"x"}`},
	{
		name: "odd keys", raw: `{"type":"object","properties":{"f[x]":{"type":"null"},"$top":{},"top":{"$ref":"#/properties/f%5Bx%5D"}},"required":["f[x]"]}`,
		offered: `{"type":"object","properties":{"f_x":{"type":"null"},"top_2":{"description":"(name: \"$top\")"},"top":{"$ref":"#/properties/f_x"}},"required":["f_x"]}`, good: `{"f[x]":null}`, bad: `{"f_x":null,"f[x]":null}`,
	},
	{
		name: "root alternatives", raw: `{"oneOf":[{"properties":{"k":{"const":"x"},"a":{}},"required":["k","a"]},{"properties":{"k":{"const":"y"},"b":{}},"required":["k"]}]}`,
		offered: `{"type":"object","properties":{"k":{"anyOf":[{"const":"x"},{"const":"y"}]},"a":{},"b":{}},"required":["k"]}`,
		note:    `The arguments must fit exactly one of: (k = "x", a) or (k = "y"; optional: b).`, good: `{"k":"y"}`, bad: `{"k":"x"}`,
	},
	{name: "root reference", raw: `{"$ref":"#/$defs/A","$defs":{"A":{"properties":{"a":{}},"additionalProperties":false}}}`, offered: `{"type":"object","properties":{"a":{}},"additionalProperties":false}`, bad: `{"b":1}`},
	{
		name: "recursion through a renamed root", raw: `{"properties":{"a b":{"$ref":"#"}}}`, good: `{"a b":{"a b":{}}}`,
		offered: `{"type":"object","properties":{"a_b":{"$ref":"#/$defs/root"}},"$defs":{"root":{"type":"object","properties":{"a b":{"$ref":"#/$defs/root"}}}}}`,
	},
}

func TestAdapt(t *testing.T) {
	for _, c := range adaptations {
		t.Run(c.name, func(t *testing.T) {
			s := adapt(t, c.raw)
			mustBeAcceptable(t, s)
			if c.offered == "" {
				c.offered = c.raw
			}
			if string(s.Offered()) != c.offered || s.Note() != c.note {
				t.Errorf("offered %s %q\n   want %s %q", s.Offered(), s.Note(), c.offered, c.note)
			}
			if c.good != "" {
				if got, err := s.Prepare(s.OfferInput(parse(t, c.good)).Bytes()); string(got.Bytes()) != c.good {
					t.Errorf("Prepare(%s) = %s, %v", c.good, got.Bytes(), err)
				}
			}
			if _, err := s.Prepare([]byte(c.bad)); c.bad != "" && err == nil {
				t.Errorf("%s was accepted", c.bad)
			}
		})
	}
}

// doubling has definitions that each use the next one twice.
func doubling(levels int) string {
	var defs strings.Builder
	for i := range levels {
		fmt.Fprintf(&defs, `"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]},`, i, i+1)
	}
	return fmt.Sprintf(`{"properties":{"a":{"$ref":"#/$defs/d0"}},"$defs":{%s"d%d":{}}}`, &defs, levels)
}

func TestHopeless(t *testing.T) {
	for raw, want := range map[string]string{
		`{"type":"string"}`:                 `/type: a tool's input is an object`,
		`[1]`:                               "not an array",
		`{"anyOf":[{"type":"string"}]}`:     "accepts none",
		field(`{"$ref":"#/$defs/Gone"}`):    "/properties/a/$ref: the reference",
		field(`{"$ref":"other.json"}`):      "never loaded",
		field(`{"$ref":"#/properties/a"}`):  "circle",
		field(`{"$ref":"#/properties"}`):    "leads nowhere",
		doubling(40):                        "expand to more than",
		`{"type":"object","type":"object"}`: "repeated",
		strings.Repeat(`{"not":`, 200) + "{}" + strings.Repeat("}", 200): "128 levels",
	} {
		_, err := schema.Adapt([]byte(raw))
		wantError(t, err, want)
	}
}

func TestCompileNamesMistakes(t *testing.T) {
	for raw, want := range map[string]string{
		field(`{"type":"str"}`):                    `/properties/a/type: must be string, number`,
		field(`{"required":true}`):                 "parent's required",
		field(`{"items":[{}]}`):                    "prefixItems",
		field(`"string"`):                          "/properties/a: must be a schema",
		field(`{"pattern":"("}`):                   "/properties/a/pattern: is not a regular expression",
		field(`{"maximum":1e99999}`):               "/properties/a/maximum: a number may have",
		field(`{"enum":["x"],"default":"y"}`):      `/properties/a/default: must be one of "x"`,
		`{"type":"object","requried":["a"]}`:       `"requried" is not a JSON Schema keyword`,
		`{"type":"object","properties":null}`:      "/properties: must be an object",
		field(`{"exclusiveMinimum":true}`):         "the bound itself",
		field(`{"$ref":"#/required"}`):             "leads nowhere",
		field(`{"required":["b","b"]}`):            "each given once",
		field(`{"type":"integer","minLength":-1}`): "0 or more",
	} {
		_, err := schema.Compile([]byte(raw))
		wantError(t, err, want)
	}
}

func TestCompileUpgradesDeclaredDraft(t *testing.T) {
	s, err := schema.Compile([]byte(`{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","properties":{"a":{"items":[{}]}}}`))
	if err != nil || string(s.Offered()) != field(`{"prefixItems":[{}]}`) {
		t.Fatal(s, err)
	}
}

func TestCheckAgreesWithMetaschema(t *testing.T) {
	keywords := strings.Fields(`items contains additionalProperties propertyNames if then else not unevaluatedItems
		unevaluatedProperties contentSchema allOf anyOf oneOf prefixItems properties patternProperties dependentSchemas $defs
		definitions dependencies $comment title description format pattern contentEncoding contentMediaType uniqueItems deprecated
		readOnly writeOnly minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems
		minContains maxContains minProperties maxProperties required dependentRequired type $anchor $dynamicAnchor $id enum
		examples const default`)
	values := strings.Fields(`null true 0 -1 2.0 1.5 0e5 "a" "string" "#a" [] ["a"] ["a","a"] ["null","array"] [{}] [1] {} {"a":{}} {"a":["b"]} {"a":1} {"type":1}`)
	for _, k := range keywords {
		for _, v := range values {
			s := parse(t, field(`{"`+k+`":`+v+`}`))
			if faults, err := schema.Check(s), metaschema.Validate(s.Any()); (faults == nil) != (err == nil) {
				t.Errorf("%s: Check says %v, the metaschema %v", s.Bytes(), faults, err)
			}
			mustBeAcceptableOrHopeless(t, s.Bytes())
		}
	}
}

func mustBeAcceptableOrHopeless(t *testing.T, raw []byte) *schema.Schema {
	t.Helper()
	s, err := schema.Adapt(raw)
	if err != nil {
		return nil
	}
	mustBeAcceptable(t, s)
	return s
}

func FuzzAdapt(f *testing.F) {
	for _, c := range adaptations {
		f.Add(c.raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		_, _ = schema.Compile([]byte(raw))
		s := mustBeAcceptableOrHopeless(t, []byte(raw))
		if s == nil {
			return
		}
		if again := adapt(t, string(s.Offered())); string(again.Offered()) != string(s.Offered()) {
			t.Errorf("adapting twice turns %s into %s", s.Offered(), again.Offered())
		}
		if strict, cost, err := schema.Strict(s.Offered()); err == nil {
			v := parse(t, string(strict))
			if again, faults := schema.CheckStrict(v); again != cost || len(faults)+len(schema.Check(v))+len(schema.StrictDoubts(v)) > 0 {
				t.Errorf("%s is made %s, which the API would refuse", s.Offered(), strict)
			}
		}
	})
}
