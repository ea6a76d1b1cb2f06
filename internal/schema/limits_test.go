package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/schema"
)

// many joins n copies of text, with # as the number of each.
func many(n int, text string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(text, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func TestLimitsOfASchema(t *testing.T) {
	atRoot := func(leaf string) string {
		raw := strings.Replace(doubling(11), `"properties":{"a":{"$ref":"#/$defs/d0"}}`, `"$ref":"#/$defs/d0"`, 1)
		return strings.TrimSuffix(raw, "{}}}") + leaf + "}}"
	}
	chain := func(n int) string {
		var defs strings.Builder
		for i := range n {
			fmt.Fprintf(&defs, `"d%d":{"$ref":"#/$defs/d%d"},`, i, i+1)
		}
		return fmt.Sprintf(`{"$defs":{%s"d%d":{}}}`, &defs, n)
	}
	for _, c := range [][2]string{
		{chain(127), ""},
		{chain(1280), "more than 128 subschemas in a row"},
		{`{"properties":{` + many(19_999, `"p#":{}`) + `}}`, ""},
		{`{"properties":{` + many(20_000, `"p#":{}`) + `}}`, "more than 20000 subschemas"},
		{field(`{"properties":{"` + strings.Repeat("k", 8000) + `":{}}}`), ""},
		{field(`{"properties":{"` + strings.Repeat("k", 80_000) + `":{}}}`), "more than 8192 bytes"},
		{`{"allOf":[` + many(200, `{"properties":{"p":{"minimum":#}}}`) + `]}`, ""},
		{atRoot(`{"properties":{"p":{}}}`), ""},
		{atRoot(`{"properties":{"p":{"description":"` + strings.Repeat("x", 1<<20) + `"}}}`), "too large to merge"},
		{atRoot(`{"properties":{` + many(5000, `"p#":{}`) + `}}`), "too large to merge"},
	} {
		if _, err := schema.Adapt([]byte(c[0])); c[1] != "" {
			wantError(t, err, c[1])
		} else if err != nil {
			t.Errorf("%.100s: %v", c[0], err)
		}
	}
}

func TestLimitsOfACall(t *testing.T) {
	for _, c := range [][3]string{
		{`{"items":{"anyOf":[` + many(40, `{"const":"v#"}`) + `]}}`, many(1000, `"v39"`), ""},
		{`{"items":{"anyOf":[` + many(1000, `{"const":"v#"}`) + `]}}`, many(10_000, "1"), "too intricate"},
		{`{"items":{"enum":[` + many(600, `"v#"`) + `]}}`, many(600, `"v#"`), ""},
		{`{"items":{"enum":[` + many(600, `"v#"`) + `]}}`, `"V1","x"`, `a[1]: must be one of "v0"`},
		{`{"items":{"enum":[` + many(20_000, `"v#"`) + `]}}`, many(10_000, `"x"`), "too intricate"},
		{`{"items":{"required":[` + many(10_000, `"v#"`) + `]}}`, many(10_000, `{}`), "too intricate"},
		{`{}`, strings.Repeat("0,", schema.MaxValues-3) + "0", ""},
		{`{}`, strings.Repeat("0,", schema.MaxValues) + "0", "more than 250000 values"},
		{`{"items":{"type":"array"}}`, many(3, `"[`+strings.Repeat("0,", 100_000)+`0]"`), "must be an array"},
		{`{"items":{"pattern":"^` + strings.Repeat("[a-z]{0,1000}", 500) + `$","format":"regex"}}`, `"abc"`, ""},
		{`{"items":{"format":"regex"}}`, `"(?=a)","("`, "a[1]: must be in the format regex"},
	} {
		if _, err := compile(t, field(c[0])).Prepare([]byte(`{"a":[` + c[1] + `]}`)); c[2] != "" {
			wantError(t, err, c[2])
		} else if err != nil {
			t.Errorf("%.100s: %v", c[0], err)
		}
	}
}
