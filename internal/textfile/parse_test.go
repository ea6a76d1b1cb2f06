package textfile

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestReadEncodings(t *testing.T) {
	const text = "name: café 工具\r\n"
	encodings := map[string]string{"plain": text, "bom": "\uFEFF" + text}
	for name, order := range map[string]unicode.Endianness{"utf-16le": unicode.LittleEndian, "utf-16be": unicode.BigEndian} {
		encodings[name], _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	}
	for name, data := range encodings {
		n, err := Load(Stdin, strings.NewReader(data), KiB)
		if got := n.Key("name").Value.Str(); err != nil || got != "café 工具" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestReadFailures(t *testing.T) {
	_, err := Read(Stdin, strings.NewReader(strings.Repeat("x", 1025)), KiB)
	if want := "stdin: it is larger than the limit of 1 KiB"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	if _, err := Read("absent.yaml", nil, KiB); !errors.Is(err, fs.ErrNotExist) || strings.Count(err.Error(), "absent.yaml") != 1 {
		t.Errorf("a missing file gives %v", err)
	}
}

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"":                       "null",
		"# only a comment\n":     "null",
		"---\na: 1\n---\n":       `{"a":1}`,
		"{a: [1, b]}":            `{"a":[1,"b"]}`,
		"a: !!str 1\nb: hi! you": `{"a":"1","b":"hi! you"}`,
		"z: [2026-01-31, no, 007, 1.10, 12345678901234567890123]": `{"z":["2026-01-31","no","007",1.10,12345678901234567890123]}`,
		"// note\n{\"b\": [1,], /* c */ \"a\": \"//\",} // end":   `{"b":[1],"a":"//"}`,
		"{\n\t\"a\": \"\\/\\ud83d\\ude00\"\n}":                    `{"a":"/😀"}`,
	} {
		n, err := Parse("f.yaml", []byte(text))
		if got := string(n.Value.Bytes()); err != nil || got != want {
			t.Errorf("Parse(%q) = %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestParseNamesTheCause(t *testing.T) {
	laughs := "l0: &l0 [x, x]\n"
	for i := range 30 {
		laughs += fmt.Sprintf("l%d: &l%[1]d [*l%d, *l%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ name, text, want string }{
		{"f.yaml", "a:\n\tb: 1\n", "f.yaml:2: it is indented with a tab"},
		{"f.yaml", "a:\n  b: 1\n\n\n\tc: 2\n", "f.yaml:5: it is indented with a tab"},
		{"f.yaml", "a: 1\nb: 2\na: 3\n", `f.yaml:3: key "a" is repeated`},
		{"f.yaml", "a: 1\n---\nb: 2\n", "f.yaml:2: a second YAML document"},
		{"f.yaml", "a: 1\nb: Use when: asked\n", "f.yaml:2: mapping values are not allowed in this context; check"},
		{"f.yaml", "a: 1\nb: [${HOME}/x]\n", "in quotes"},
		{"f.yaml", "a: 1\nb: *.go\n", "in quotes"},
		{"f.yaml", `a: "C:\Users\me"`, "single quotes"},
		{"f.yaml", "a: 1\nwhen: !input.force\n", "f.yaml:2: YAML takes a leading !"},
		{"f.yaml", "é: ! input.force\n", "f.yaml:1: YAML takes a leading !"},
		{"f.yaml", "a: 1\nb: caf\xe9\n", "f.yaml:2: it is not UTF-8"},
		{"f.json", "{\"a\":\n\"caf\xe9\"}", "f.json:2: it is not UTF-8"},
		{"f.yaml", "a\x00:\x00", "f.yaml:1: it is not UTF-8 text"},
		{"f.json", "```json\n{}\n```\n", "f.json:1: remove the Markdown fence"},
		{"f.yaml", "a:\n  b:\u00a01\n  c: 2\n", "f.yaml:2: it has a no-break space"},
		{"f.yaml", laughs, "aliases expand"},
		{"f.yaml", "a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a, ", 1025) + "]", "aliases expand to more than 64 MiB"},
		{"f.yaml", "a: [" + strings.Repeat("1,", freeYAMLValues) + "]", "limit of 500000 values"},
		{"f.yaml", "a: [" + strings.Repeat("a: b,", freeYAMLValues/2) + "]", "limit of 500000 values"},
		{"f.yaml", strings.Repeat("-\r", freeYAMLValues+1), "limit of 500000 values"},
		{"f.yaml", strings.Repeat("- a line of twenty-six b.\n", maxYAMLValues+1), "limit of 1000000 values"},
		{"f.yaml", "a:\n" + strings.Repeat("#\n #\n", freeYAMLValues/2+1), "limit of 500000 values"},
		{"f.json", "[" + strings.Repeat("1,", maxCommentedValues) + "]", "only in a file of at most 500000 values"},
		{"f.json", "[" + strings.Repeat("1,", maxJSONValues) + "1]", "limit of 3000000 values"},
		{"f.json", `{"a": "C:\Users"}`, "f.json:1: a text holds a line break, a tab or a lone backslash"},
		{"f.json", "{\n“a”: 1}", "straight double quotes"},
		{"f.json", "{'a': 1}", "straight double quotes"},
		{"f.json", `{"a": True}`, "a word has no quotes"},
		{"f.yaml", "a: 1\nb:true\nc: 2", "a colon and a space"},
		{"f.yaml", "a: &a [*a]", "nested more than"},
		{"f.yaml", strings.Repeat("[", 258) + "x" + strings.Repeat("]", 258), "nested more than"},
		{"f.json", "{\n\"a\": 1\n\"b\": 2}", "f.json:3: "},
		{"f.json", "{\"a\": 1, // one\n\"a\": 2}", `f.json:2: key "a" is repeated`},
		{"f.json", "//\n" + strings.Repeat("[", maxCommentedBrackets), "f.json"},
		{"f.json", strings.Repeat("[", 10*maxCommentedBrackets), "nested more than"},
	} {
		_, err := Parse(c.name, []byte(c.text))
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), c.want) {
			t.Errorf("Parse(%.40q) = %v; want %s", c.text, err, c.want)
		}
	}
}

func TestLines(t *testing.T) {
	for name, text := range map[string]string{
		"f.yaml": "base: &b\n  a/b: 1\nlist:\n  - x\n  - <<: *b\n    own:\n      2\n",
		"f.json": "{\"base\": { // c\n\"a/b\": 1},\n\"list\": [\n\"x\",\n{\n\"own\":\n2}]}",
	} {
		root, err := Parse(name, []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		lines := map[string]int{"": 1, "/base/a~1b": 2, "/list": 3, "/list/0": 4, "/list/1/own": 6, "/list/1/absent/x": 5}
		if name == "f.yaml" {
			lines["/list/1/a~1b"] = 2
		}
		for pointer, want := range lines {
			if got := root.At(pointer).Pos(); got != (Pos{name, want}) {
				t.Errorf("%s is at %v, want line %d", pointer, got, want)
			}
		}
	}
}

func TestAListInBracketsOnStdin(t *testing.T) {
	n, err := Load(Stdin, strings.NewReader("[\n  {tool: refund, input: {cents: 9}}\n]"), KiB)
	if want := `[{"tool":"refund","input":{"cents":9}}]`; err != nil || string(n.Value.Bytes()) != want {
		t.Errorf("YAML gives %s and %v, want %s", n.Value.Bytes(), err, want)
	}
	if n, err := Load(Stdin, strings.NewReader(`[{"tool": refund}]`), KiB); err == nil {
		t.Errorf("broken JSON is read as %s", n.Value.Bytes())
	}
}
