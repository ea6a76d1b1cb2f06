package schema_test

import (
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/schema"
	"github.com/toolcrib/toolcrib/internal/testkit/shareddata"
)

func TestStrict(t *testing.T) {
	for sub, want := range map[string]string{
		`{"type":"integer","description":"Count.","minimum":1}`:    `{"type":"integer","description":"Count. (minimum: 1)"}`,
		`{"type":"string","format":"uuid","pattern":"^[(?=]\\d$"}`: `{"type":"string","format":"uuid","pattern":"^[(?=]\\d$"}`,
		`{"type":"string","format":"x","pattern":"\\ba"}`:          `{"type":"string","description":"(format: \"x\", pattern: \"\\\\ba\")"}`,
		`{"oneOf":[{"properties":{"b":{"const":1}}},{"const":2}]}`: `{"anyOf":[{"properties":{"b":{"const":1}},"type":"object","additionalProperties":false},{"const":2}]}`,
	} {
		got, cost, err := schema.Strict([]byte(field(sub)))
		if want = strings.TrimSuffix(field(want), "}") + `,"additionalProperties":false}`; string(got) != want || cost.Optional == 0 {
			t.Errorf("Strict(%s) = %s, %v, %v\nwant %s", sub, got, cost, err, want)
		}
	}
	for sub, want := range map[string]string{
		`{"$ref":"#"}`:      "recursive",
		`{"type":"object"}`: "/properties/a: an object with free-form keys",
		`{}`:                "any type",
		`{"allOf":[{"properties":{"x":{"const":1}}},{"properties":{"y":{"const":1}}}]}`: "several schemas",
	} {
		_, _, err := schema.Strict([]byte(field(sub)))
		wantError(t, err, want)
	}
}

func TestStrictRulesMatchRecordings(t *testing.T) {
	for _, file := range shareddata.Glob(t, "recordings/rig/strict-*.json") {
		exchange := load(t, file).Get("exchanges").Items[0]
		var total schema.Cost
		var faults schema.Faults
		tools := exchange.Get("request").Get("tools").Elems()
		for _, tool := range tools {
			cost, more := schema.CheckStrict(tool.Get("input_schema"))
			faults = append(append(faults, more...), schema.Check(tool.Get("input_schema"))...)
			total = schema.Cost{Optional: total.Optional + cost.Optional, Unions: total.Unions + cost.Unions}
		}
		refused := faults != nil || total.Optional > 24 || total.Unions > 16 || len(tools) > 20
		if refused != (exchange.Get("status").Text == "400") && !strings.Contains(file, "internal-limit") {
			t.Errorf("%s: %v, %v", file, total, faults)
		}
	}
}
