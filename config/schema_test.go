package config

import (
	"bytes"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

var update = flag.Bool("update", false, "rewrite toolcrib.schema.json")

func TestSchemaFileIsCurrent(t *testing.T) {
	const path = "../toolcrib.schema.json"
	if *update {
		if err := os.WriteFile(path, Schema(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if have, err := os.ReadFile(path); err != nil || !bytes.Equal(bytes.ReplaceAll(have, []byte("\r"), nil), Schema()) {
		t.Errorf("%s is stale (%v); run: go generate ./config", path, err)
	}
}

var compiledSchema = sync.OnceValue(func() *jsonschema.Schema {
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema()))
	compiler := jsonschema.NewCompiler()
	if err != nil || compiler.AddResource("schema.json", doc) != nil {
		panic(err)
	}
	return compiler.MustCompile("schema.json")
})

// schemaAgrees reports whether a file of ours loads, and fails if it does but the
// schema refuses it. Every file that a test saves comes through here.
func schemaAgrees(t testing.TB, path string) bool {
	t.Helper()
	cfg, err := Load([]string{path}, nil)
	if err != nil || cfg.files[0].client != nil {
		return false
	}
	if value := cfg.files[0].At.Value; value != nil && !hugeNumber.Match(value.Bytes()) {
		if err := compiledSchema().Validate(value.Any()); err != nil {
			t.Errorf("the schema refuses a file that loads:\n%s\n%v", value.Bytes(), err)
		}
	}
	return true
}

// hugeNumber finds what the validator cannot make a number of.
var hugeNumber = regexp.MustCompile(`\d[eE][-+]?\d{4}`)

func TestSchemaAcceptsEveryConfigurationInTheRepository(t *testing.T) {
	fence := regexp.MustCompile("(?s)```(?:yaml|json)[^\n]*\n(.*?)```")
	path, loaded := filepath.Join(t.TempDir(), FileName), 0
	try := func(content []byte) {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		if schemaAgrees(t, path) {
			loaded++
		}
	}
	err := filepath.WalkDir("..", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != ".." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir // such as .git, whose files come and go
		} else if err != nil || entry.IsDir() || !slices.Contains([]string{".md", ".txtar", ".yaml"}, filepath.Ext(name)) {
			return err
		}
		content, err := os.ReadFile(name)
		try(content)
		for _, block := range fence.FindAllSubmatch(content, -1) {
			try(block[1])
		}
		for _, file := range txtar.Parse(content).Files {
			try(file.Data)
		}
		return err
	})
	if err != nil || loaded < 50 {
		t.Errorf("found %d configurations, %v", loaded, err)
	}
	t.Log(loaded, "configurations")
}

func TestSchemaAcceptsLooseForms(t *testing.T) {
	for _, text := range []string{
		"", "tools:\nlimits:", "x-a: 1\n$schema: s.json", "limits: {timeout: 2 Minutes, concurrency: '8'}", "serve: {hold: 0, search: Yes}",
		"max_result_size: 1.5 KiB", "policy: [{tool: 5, effect: [READ], then: Deny}]", "approvals: {webhook: '${HOOK}'}",
		"builtins: {bash: {sandbox: false, env: {N: 1}}, memory: true, text_editor: }", "mcpServers: {a: {command: x, timeout: 5000, select: {t: a}}}",
		"tools: [{name: a, command: [x, {id}, [-n, {n}], {if: all, then: -a}], select: a}]",
	} {
		if !schemaAgrees(t, saved(t, t.TempDir(), text)) {
			t.Errorf("%q does not load", text)
		}
	}
}

func TestSchemaRefuses(t *testing.T) {
	for _, text := range []string{
		"tool: []", "Tools: []", "tools: [{name: a, descripton: b}]", "tools: [{description: b}]", "tools: [{name: a, effect: readonly}]",
		"tools: [{name: a, http: {url: u, header: {}}}]", "tools: [{name: a, command: [{if: a, than: b}]}]", "limits: {timeout: 30}", "limits: {timeout: soon}",
		"limits: {concurrency: many}", "policy: [{tools: a}]", "policy: {tool: a}", "builtins: {bash: {netwrk: true}}", "builtins: {bash: {network: maybe}}",
		"mcpServers: {a: {overrides: {t: {efect: read}}}}", "approvals: {webhook: {uri: u}}", "max_result_size: 3 parsecs", "server_tools: [websearch]",
	} {
		root, err := textfile.Parse(FileName, []byte(text))
		if err != nil || compiledSchema().Validate(root.Value.Any()) == nil {
			t.Errorf("%q is accepted (%v)", text, err)
		}
	}
}

func TestSchemaDescribesEveryKey(t *testing.T) {
	var walk func(v *jsontree.Value, path string)
	walk = func(v *jsontree.Value, path string) {
		for _, key := range v.Get("properties").Fields() {
			if key.Value.Get("description").Str() == "" {
				t.Errorf("%s/%s needs a desc tag", path, key.Key)
			}
			walk(key.Value, path+"/"+key.Key)
		}
		for _, sub := range append([]*jsontree.Value{v.Get("items"), v.Get("additionalProperties")}, v.Get("anyOf").Elems()...) {
			if sub != nil {
				walk(sub, path)
			}
		}
	}
	root, _ := jsontree.Parse(Schema())
	walk(root, "")
}
