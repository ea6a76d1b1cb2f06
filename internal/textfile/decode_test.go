package textfile

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"
)

type embedded struct {
	Wait Duration `json:"wait"`
}

type item struct {
	At   Node   `json:"-"`
	Name string `json:"name" required:"true"`
	Mode string `json:"mode" enum:"read,write"`
}

type sample struct {
	embedded
	Items []item            `json:"items"`
	Args  Strings           `json:"args"`
	Env   map[string]string `json:"env"`
	Order Map[int]          `json:"order"`
	On    *bool             `json:"on"`
	Ratio float64           `json:"ratio"`
	Size  Size              `json:"size"`
	Raw   json.RawMessage   `json:"raw"`
}

func parsed(t *testing.T, text string) Node {
	t.Helper()
	n, err := Parse("f.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestDecode(t *testing.T) {
	var s sample
	err := parsed(t, `wait: 1d2h
items:
  - {name: a, mode: Read}
args: [8080, 1.10, 0x10, 007, True, no, 2026-01-31, 1e3]
env: {N: 1}
order: {z: 1, a: "2"}
on: No
ratio: 0.5
size: 1.5 KiB
raw: {b: 1.0, a: [x]}
`).Decode(&s)
	if err != nil {
		t.Fatal(err)
	}
	got := []any{time.Duration(s.Wait), s.Items[0].At.Pos().Line, s.Items[0].Mode, strings.Join(s.Args, " "), s.Env["N"], s.Order[0].Key, s.Order[1].Value, *s.On, s.Ratio, s.Size, string(s.Raw)}
	want := []any{26 * time.Hour, 3, "read", "8080 1.10 0x10 007 True no 2026-01-31 1e3", "1", "z", 2, false, 0.5, Size(1536), `{"b":1.0,"a":["x"]}`}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestDecodeFaults(t *testing.T) {
	for text, want := range map[string]string{
		"items:\n  - nmae: a":            `f.yaml:2: items[0]: unknown key "nmae"; did you mean "name"?`,
		"Items: []":                      `f.yaml:1: unknown key "Items"; did you mean "items"?`,
		"items: [{name: a, colour: b}]":  `f.yaml:1: items[0]: unknown key "colour"; use one of: name, mode`,
		"items: [{mode: read}]":          "f.yaml:1: items[0]: name is missing",
		"items: [{name: a, mode: reed}]": `f.yaml:1: items[0].mode: unknown value "reed"; did you mean "read"?`,
		"items: {name: a}":               "f.yaml:1: items: expected a list, such as [a, b], found keys with values",
		"args: [a, {id}]":                `f.yaml:1: args[1]: expected text, found {id} without quotes; write "{id}"`,
		"args: [a, ~]":                   "f.yaml:1: args[1]: the item is empty; remove it, or put it in quotes if it is text",
		"wait: 30":                       "f.yaml:1: wait: expected a duration with its unit, such as 500ms, 30s, 5m, 2h or 7d, found a number",
		"size: 3 parsecs":                "f.yaml:1: size: expected a size, such as 4096, 64KiB or 10MB, found text",
		"order: {a: 1.5}":                "f.yaml:1: order.a: 1.5 is not a whole number that fits here",
		"on: maybe\nratio: []":           "f.yaml:1: on: expected true or false, found text\nf.yaml:2: ratio: expected a number, found a list",
		"args: [a, “b”]":                 `f.yaml:1: args[1]: curly quotes are not quotes to YAML; use " or ', around them if they belong to the text`,
		"- a":                            "f.yaml:1: expected keys with values, found a list",
	} {
		if err := parsed(t, text).Decode(new(sample)); err == nil || err.Error() != want {
			t.Errorf("%q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestDecodeLoose(t *testing.T) {
	var s sample
	if err := parsed(t, "theme: dark\nitems: [{name: a, icon: b}]\nargs: one").DecodeLoose(&s); err != nil || s.Items[0].Name != "a" || s.Args[0] != "one" {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestParseDurationRefuses(t *testing.T) {
	for _, text := range []string{"", "d", "-1s", "-1d", "1d-1h", "999999d", "soon", "1M", "1 30s", "30", "2 months", "1,5s"} {
		if d, ok := ParseDuration(text); ok {
			t.Errorf("%q gives %v", text, d)
		}
	}
}

func TestDurationsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0s", "30 s": "30s", "30S": "30s", " 30 Seconds": "30s", "1h 30min": "1h30m0s", "1.5d": "36h0m0s", "2 days": "48h0m0s", "250µs": "250µs", "5MS": "5ms",
	} {
		if d, ok := ParseDuration(text); !ok || d.String() != want {
			t.Errorf("%q gives %v, %v; want %s", text, d, ok, want)
		}
	}
}

func TestShortForms(t *testing.T) {
	var s struct {
		Links List[struct {
			URL  string `json:"url" required:"true" short:"true"`
			Note string `json:"note"`
		}] `json:"links"`
	}
	for text, last := range map[string]string{"links: a": "a", "links: {url: b}": "b", "links: [a, {url: c, note: '“so”'}]": "c", "links:\n  url: “d” or “e”": "“d” or “e”"} {
		if err := parsed(t, text).Decode(&s); err != nil || s.Links[len(s.Links)-1].URL != last {
			t.Errorf("%q gives %+v, %v", text, s, err)
		}
	}
}
