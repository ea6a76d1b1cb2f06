package schema_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/schema"
	"github.com/toolcrib/toolcrib/internal/testkit/shareddata"
)

var metaschema = jsonschema.NewCompiler().MustCompile("https://json-schema.org/draft/2020-12/schema")

func parse(tb testing.TB, text string) *jsontree.Value {
	tb.Helper()
	v, err := jsontree.Parse([]byte(text))
	if err != nil {
		tb.Fatalf("%s: %v", text, err)
	}
	return v
}

func load(tb testing.TB, file string) *jsontree.Value {
	tb.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		tb.Fatal(err)
	}
	return parse(tb, string(data))
}

func cases(t *testing.T, folder string) []string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join("..", "..", "testdata", "cases", folder, "*.json"))
	if len(files) == 0 {
		t.Fatal("no cases in", folder)
	}
	return files
}

// mustBeAcceptable checks an adapted schema by our rules and by the real metaschema.
func mustBeAcceptable(t *testing.T, s *schema.Schema) {
	t.Helper()
	offered := parse(t, string(s.Offered()))
	if faults := append(schema.Check(offered), schema.Unknown(offered)...); faults != nil {
		t.Fatalf("%s: %v", s.Offered(), faults)
	}
	if err := metaschema.Validate(offered.Any()); err != nil && !strings.Contains(err.Error(), "is not valid ") {
		t.Fatalf("%s: %v", s.Offered(), err)
	}
	if _, err := s.Prepare(nil); err != nil && !isFaults(err) {
		t.Fatalf("%s: %v", s.Normal().Bytes(), err)
	}
}

func isFaults(err error) bool {
	_, ok := errors.AsType[schema.Faults](err)
	return ok
}

func adaptAll(t *testing.T, files []string) (tools, changed, tightened int) {
	for _, file := range files {
		for _, tool := range load(t, file).Get("tools").Elems() {
			tools++
			original := tool.Get("inputSchema")
			s, err := schema.Adapt(original.Bytes())
			if err != nil {
				t.Errorf("%s, %s: %v", file, tool.Get("name").Str(), err)
				continue
			}
			mustBeAcceptable(t, s)
			if string(s.Offered()) != string(original.Bytes()) {
				changed++
				if schema.Check(original) == nil && schema.Unknown(original) == nil {
					t.Errorf("sound schema changed:\n%s\n%s", original.Bytes(), s.Offered())
				}
			}
			if strict, _, err := schema.Strict(s.Offered()); err == nil {
				tightened++
				if faults := schema.Check(parse(t, string(strict))); faults != nil {
					t.Errorf("%s: %v", strict, faults)
				}
			}
		}
	}
	return tools, changed, tightened
}

func TestDefinitionCases(t *testing.T) { adaptAll(t, cases(t, "definitions")) }

func TestRealServers(t *testing.T) {
	tools, changed, tightened := adaptAll(t, shareddata.Glob(t, "servers/*.json"))
	t.Logf("%d tools, %d changed, %d can be strict", tools, changed, tightened)
	if tools < 801 || tightened < tools*3/4 {
		t.Error("too few")
	}
}

func TestArgumentCases(t *testing.T) {
	for _, file := range cases(t, "arguments") {
		c := load(t, file)
		s, err := schema.Compile(c.Get("tool").Get("input_schema").Bytes())
		if err != nil {
			t.Fatal(err)
		}
		got, err := s.Prepare(c.Get("input").Bytes())
		if want := c.Get("expect").Get("handler_receives"); want != nil && !got.Equal(want) {
			t.Errorf("%s: got %s, %v", file, got.Bytes(), err)
		}
		for _, name := range c.Get("expect").Get("error_names").Elems() {
			if err == nil || !strings.Contains(err.Error(), name.Text) {
				t.Errorf("%s: %v does not name %s", file, err, name.Text)
			}
		}
	}
}
