package template

import (
	"errors"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

func tree(t testing.TB, s string) *jsontree.Value {
	v, err := jsontree.Parse([]byte(s))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

var fills = map[string]string{
	"/orders/{id}":               "/orders/9007199254740993",
	"{user.name}@{tags.1}":       "{id}@b",
	"{a.b} {größe} {tags}":       `dotted true ["a","b"]`,
	`{"n":{"id":{id}}}`:          `{"n":{"id":9007199254740993}}`,
	"stash@{0} {} {id.} {a..b}":  "stash@{0} {} {id.} {a..b}",
	"{print $1} {a: .b} x{2,3}":  "{print $1} {a: .b} x{2,3}",
	"HEAD^{{tree}} {{{id}}} {id": "HEAD^{tree} {{id}} {id",
	"{{range .}}{{.ID}}{{end}}":  "{{range .}}{{.ID}}{{end}}",
}

func TestFill(t *testing.T) {
	input := tree(t, `{"id":9007199254740993,"user":{"name":"{id}"},"tags":["a","b"],"a.b":"dotted","größe":true,"none":null}`)
	for text, want := range fills {
		if got, err := Parse(text).Fill(input, nil); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
	for _, name := range []string{"none", "absent", "tags.2", "id.x.y"} {
		var missing *MissingError
		if _, err := Parse("{"+name+"}").Fill(input, nil); !errors.As(err, &missing) || missing.Name != name {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

const schema = `{"properties":{"n":{"default":5},"who":{"$ref":"#/$defs/who"},"all":{"items":{"$ref":"#/$defs/who"}}},
	"anyOf":[{"properties":{"maybe":{"default":1}}},{"$ref":"#"}],
	"$defs":{"who":{"properties":{"role":{"default":"user"},"boss":{"$ref":"#/$defs/who"}}}}}`

func TestCheck(t *testing.T) {
	for text, ok := range map[string]bool{
		"{n}{maybe}{who.boss.role}{all.0.role}{{print}}": true, "{print}": false, "{who.name}": false, "{n.0}": false,
	} {
		if err := Parse(text).Check(tree(t, schema)); (err == nil) != ok {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

// Filling each placeholder with its own spelling loses nothing but the braces that escape.
func FuzzParse(f *testing.F) {
	for text := range fills {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, input := Parse(text), jsontree.NewObject()
		for _, name := range parsed.Names() {
			input.Set(name, jsontree.NewString("{"+name+"}"))
		}
		got, err := parsed.Fill(input, nil)
		if strings.Contains(text, "{{") {
			unbrace := strings.NewReplacer("{", "", "}", "")
			got, text = unbrace.Replace(got), unbrace.Replace(text)
		}
		if err != nil || got != text {
			t.Errorf("got %q, %v; want %q", got, err, text)
		}
	})
}
