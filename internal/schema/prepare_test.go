package schema_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/schema"
	"github.com/toolcrib/toolcrib/internal/testkit/shareddata"
)

const tagged = `{"oneOf":[{"properties":{"k":{"const":"s"},"v":{"type":"string"}},"required":["k"]},{"properties":{"k":{"const":"n"},"v":{"type":"integer"}},"required":["k"]}]}`

// Each has the schema of a, a value for it, and the repaired value or the error.
var preparations = [][3]string{
	{`{"type":"integer"}`, `"9007199254740993"`, `9007199254740993`},
	{`{"type":"integer"}`, `3.0`, `3`},
	{`{"type":"integer"}`, `"1e3"`, `1000`},
	{`{"type":"number"}`, `3.0`, `3.0`},
	{`{"enum":[1,2]}`, `"2"`, `2`},
	{`{"type":["integer","string"]}`, `"14"`, `"14"`},
	{`{"type":["integer","null"]}`, `null`, `null`},
	{`{"anyOf":[{"type":"integer"},{"type":"null"}]}`, `"7"`, `7`},
	{`{"items":{"properties":{"n":{"type":"integer"},"o":{"type":"string"}}},"type":"array"}`, `"[{\"n\":\"1\",\"o\":null}]"`, `[{"n":1}]`},
	{`{"properties":{"n":{"type":"integer"},"next":{"$ref":"#/properties/a"}}}`, `{"next":{"next":{"n":"1"}}}`, `{"next":{"next":{"n":1}}}`},
	{`{"enum":["Red","blue"]}`, `"RED"`, `"Red"`},
	{tagged, `{"k":"n","v":"1"}`, `{"k":"n","v":1}`},
	{tagged, `{"k":"S","v":"1"}`, `{"k":"s","v":"1"}`},
	{tagged, `{"k":"n","v":2.0}`, `{"k":"n","v":2}`},
	{`{"if":{"required":["k"]},"then":{"properties":{"v":{"type":"boolean"}}}}`, `{"k":1,"v":"true"}`, `{"k":1,"v":true}`},

	{`{"enum":["Red","red"]}`, `"RED"`, `a: must be one of "Red", "red"`},
	{`{"type":"integer"}`, `"007"`, `a: must be an integer, not a string`},
	{`{"type":"integer"}`, `1.5`, `a: must be an integer, not a number`},
	{`{"type":"string"}`, `5`, `a: must be a string, not a number`},
	{`{"type":"object"}`, `"{\"x\":1,\"x\":2}"`, `a: must be an object, not a string`},
	{`{"anyOf":[{"type":"integer"},{"type":"string","pattern":"^x"}]}`, `"14"`, `a: must match the pattern ^x`},
	{`{"anyOf":[{"type":"integer"},{"type":"null"}]}`, `[]`, `a: must be an integer or null, not an array`},
	{`{"additionalProperties":{"type":"string"}}`, `{"x y":null}`, `a["x y"]: must be a string, not null`},
	{`{"properties":{"x":{"type":"string"}},"required":["x"]}`, `{"x":null}`, `a.x: must be a string, not null`},
	{`{"properties":{"x":{"enum":[1,2]}},"required":["x"],"additionalProperties":false}`, `{"y":1}`, `a.x: is required (one of 1, 2); a.y: is not a known field; the fields are x`},
	{tagged, `{"k":"n","v":[]}`, `a.v: must be an integer, not an array`},
	{`{"oneOf":[{"required":["x"]},{"required":["y"]}]}`, `{}`, `a: fits none of the alternatives; mend one: (a.x: is required) or (a.y: is required)`},
	{`{"oneOf":[{"required":["x"]},{"required":["y"]}]}`, `{"x":1,"y":1}`, `a: must fit exactly one alternative, but fits both {"required":["x"]} and {"required":["y"]}`},
	{`{"propertyNames":{"maxLength":1}}`, `{"xy":1}`, `a.xy: is not an allowed key; keys must fit {"maxLength":1}`},
	{`{"not":{"const":1}}`, `1`, `a: must not fit {"const":1}`},
	{`{"minimum":0.25}`, `0`, `a: must be at least 0.25`},
	{`{"format":"date"}`, `"tomorrow"`, `a: must be in the format date, like 2026-01-31`},
	{`{"items":{"minimum":0}}`, `[1,1e999999999]`, `a[1]: a number may have at most 1000 digits, and an exponent of at most 1000`},
	{`{"type":"number"}`, `"1e999999999"`, `a: must be a number, not a string`},
	{`{"items":{"type":"null"}}`, `[null,null,1,1,1,1,null,null,null,null,1,1]`, `a[2]: must be null, not a number; a[3]: must be null, not a number; a[4]: must be null, not a number; a[5]: must be null, not a number; a[10]: must be null, not a number; and 1 more`},
}

func compile(tb testing.TB, raw string) *schema.Schema {
	tb.Helper()
	s, err := schema.Compile([]byte(raw))
	if err != nil {
		tb.Fatalf("Compile(%s): %v", raw, err)
	}
	return s
}

func TestPrepare(t *testing.T) {
	for _, c := range preparations {
		v, err := compile(t, field(c[0])).Prepare([]byte(`{"a":` + c[1] + `}`))
		got := string(v.Get("a").Bytes())
		if err != nil {
			got = err.Error()
		}
		if got != c[2] {
			t.Errorf("%s with %s:\n got %s\nwant %s", c[0], c[1], got, c[2])
		}
	}
}

func TestPrepareRefusesWhatIsNoObject(t *testing.T) {
	for input, want := range map[string]string{`[]`: "not an array", `{"a":1,"a":2}`: "repeated", `{"a":`: "not valid JSON"} {
		_, err := compile(t, "").Prepare([]byte(input))
		wantError(t, err, want)
	}
}

func TestFaultsUseOfferedKeys(t *testing.T) {
	_, err := compile(t, `{"properties":{"f[x]":{"type":"string"}},"required":["f[x]"]}`).Prepare(nil)
	wantError(t, err, "f_x: is required (a string)")
}

func TestReportIsBoundedAndStable(t *testing.T) {
	var input strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&input, `"%s%d":1,`, strings.Repeat("k", i%400), i)
	}
	s := compile(t, `{"additionalProperties":false}`)
	_, first := s.Prepare([]byte(`{` + input.String() + `"z":1}`))
	_, second := s.Prepare([]byte(`{"z":1,` + strings.TrimSuffix(input.String(), ",") + `}`))
	if len(first.Error()) > 9000 || first.Error() != second.Error() {
		t.Errorf("%d bytes: %.300s\n%.300s", len(first.Error()), first, second)
	}
}

func TestCostlyValidationStops(t *testing.T) {
	s := compile(t, `{"properties":{"a":{"allOf":[{"$ref":"#"},{"$ref":"#"}]}}}`)
	_, err := s.Prepare([]byte(strings.Repeat(`{"a":`, 60) + "{}" + strings.Repeat("}", 60)))
	wantError(t, err, "too intricate")
	var calls sync.WaitGroup
	for range 4 {
		calls.Go(func() {
			if _, err := s.Prepare([]byte(`{"a":{}}`)); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()

	_, err = compile(t, field(`{"not":{"pattern":"^(?=a)(a+)+$"}}`)).Prepare([]byte(`{"a":"` + strings.Repeat("a", 60) + `!"}`))
	wantError(t, err, "took too long")
}

func TestRedact(t *testing.T) {
	s := compile(t, `{"properties":{"api_key":{"format":"password"},"k[]":{"writeOnly":true},"user":{"type":"string"},
		"logins":{"type":"array","items":{"anyOf":[{"$ref":"#/$defs/L"},{"type":"null"}]}}},
		"$defs":{"L":{"type":"object","properties":{"pin":{"writeOnly":true}}}}}`)
	for input, want := range map[string]string{
		`{"api_key":"x","user":"u"}`:          `{"api_key":"[secret]","user":"u"}`,
		`{"apiKey":"x","k":1,"k[]":1}`:        `{"apiKey":"[secret]","k":"[secret]","k[]":"[secret]"}`,
		`{"logins":[{"pin":[1],"n":2},null]}`: `{"logins":[{"pin":"[secret]","n":2},null]}`,
		`{"logins":"[{\"pin\":1}]"}`:          `{"logins":"[secret]"}`,
		`{"logins":{"pin":1}}`:                `{"logins":"[secret]"}`,
		`"{\"api_key\":1}"`:                   `"[secret]"`,
	} {
		v := parse(t, input)
		if got := s.Redact(v); string(got.Bytes()) != want || string(v.Bytes()) != input {
			t.Errorf("Redact(%s) = %s; want %s", input, got.Bytes(), want)
		}
	}
	if v := parse(t, `{}`); compile(t, "").Redact(v) != v {
		t.Error("a schema without secrets made a copy")
	}
}

func TestWithDefaults(t *testing.T) {
	s := compile(t, `{"properties":{"n":{"default":9007199254740993},"given":{"default":1},"none":{"type":"string","default":null},
		"list":{"items":{"$ref":"#/$defs/I"}}},"$defs":{"I":{"properties":{"on":{"default":true}}}}}`)
	got := s.WithDefaults(parse(t, `{"given":0,"list":[{},{"on":false}]}`))
	if want := `{"given":0,"list":[{"on":true},{"on":false}],"n":9007199254740993}`; string(got.Bytes()) != want {
		t.Errorf("got %s", got.Bytes())
	}
}

// keeps reports whether repaired says all that given does, by the documented repairs alone.
func keeps(given, repaired *jsontree.Value, root bool) bool {
	if given.Is(jsontree.String) && !repaired.Is(jsontree.String) {
		given, _ = jsontree.Parse([]byte(given.Text))
	}
	switch {
	case given.Type() != repaired.Type():
		return false
	case given.Is(jsontree.String):
		return strings.EqualFold(given.Text, repaired.Text)
	case given.Is(jsontree.Array):
		return slices.EqualFunc(given.Items, repaired.Items, func(a, b *jsontree.Value) bool { return keeps(a, b, false) })
	case !given.Is(jsontree.Object):
		return given.Same(repaired)
	}
	rest := repaired.Members
	for _, m := range given.Members {
		if len(rest) > 0 && (root || rest[0].Key == m.Key) && keeps(m.Value, rest[0].Value, false) { // root keys may be mapped back
			rest = rest[1:]
		} else if !keeps(m.Value, jsontree.NewNull(), false) {
			return false
		}
	}
	return len(rest) == 0
}

func FuzzPrepare(f *testing.F) {
	for _, c := range preparations {
		f.Add(field(c[0]), `{"a":`+c[1]+`}`)
	}
	f.Fuzz(func(t *testing.T, raw, input string) {
		s, err := schema.Adapt([]byte(raw))
		if err != nil {
			return
		}
		once, err := s.Prepare([]byte(input))
		if err != nil {
			if !isFaults(err) {
				t.Fatal(err)
			}
			return
		}
		s.Redact(s.WithDefaults(once))
		twice, err := s.Prepare(once.Bytes())
		if errors.As(err, new(schema.Overrun)) {
			return
		}
		if err != nil || !twice.Same(once) {
			t.Errorf("%s was repaired to %s, and that to %s: %v", input, once.Bytes(), twice.Bytes(), err)
		}
		if given, err := jsontree.Parse([]byte(input)); err == nil && given.Is(jsontree.Object) && !keeps(given, once, true) {
			t.Errorf("%s was repaired to %s, which loses something", input, once.Bytes())
		}
	})
}

func BenchmarkPrepare(b *testing.B) {
	s := compile(b, `{"type":"object","properties":{"order_id":{"type":"string","pattern":"^ord_"},"cents":{"type":"integer","minimum":1},
		"reason":{"enum":["damaged","late"]},"note":{"type":"string","maxLength":500},"notify":{"type":"boolean"},
		"tags":{"type":"array","items":{"type":"string"}}},"required":["order_id","cents"],"additionalProperties":false}`)
	input := []byte(`{"order_id":"ord_8a31","cents":1250,"reason":"late","notify":true,"tags":["a","b","c"],"note":"` + strings.Repeat("word ", 40) + `"}`)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := s.Prepare(input); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkAdapt(b *testing.B) {
	var all [][]byte
	for _, file := range shareddata.Glob(b, "servers/*.json") {
		for _, tool := range load(b, file).Get("tools").Elems() {
			all = append(all, tool.Get("inputSchema").Bytes())
		}
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if _, err := schema.Adapt(all[i%len(all)]); err != nil {
			b.Fatal(err)
		}
	}
}
