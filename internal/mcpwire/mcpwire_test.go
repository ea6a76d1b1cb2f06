package mcpwire_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/schema"
	"github.com/toolcrib/toolcrib/internal/testkit/shareddata"
)

func equal[S ~string | ~[]byte](t *testing.T, got S, want string) {
	t.Helper()
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func mount(t *testing.T, definitions []gjson.Result, change func(*toolcrib.Tool)) []*toolcrib.Entry {
	t.Helper()
	var listing toolcrib.Listing
	for _, definition := range definitions {
		tool, err := mcpwire.ParseTool([]byte(definition.Raw))
		if err != nil {
			t.Fatal(err)
		}
		tool.Handler = func(context.Context, *toolcrib.Call) (toolcrib.Result, error) { return toolcrib.Result{}, nil }
		change(&tool)
		listing.Tools = append(listing.Tools, tool)
	}
	crib, err := toolcrib.New(t.Context(), &toolcrib.Options{Logger: slog.New(slog.DiscardHandler)}, listing)
	if err != nil {
		t.Fatal(err)
	}
	defer crib.Close()
	return crib.Tools(t.Context())
}

func TestDefinitionPatchesOnlyWhatDiffers(t *testing.T) {
	const input = `"inputSchema":{"type":"object"}`
	unchanged := func(*toolcrib.Tool) {}
	for _, c := range []struct {
		given  string
		change func(*toolcrib.Tool)
		want   string
	}{
		{`{"icons":[],"name":"a",` + input + `,"annotations":{"title":"A","readOnlyHint":true}}`, unchanged, ""},
		{`{"name":"a",` + input + `}`, func(t *toolcrib.Tool) { t.Name, t.Description = "s_a", "New." }, `{"name":"s_a",` + input + `,"description":"New."}`},
		{
			`{"name":"a",` + input + `,"annotations":{"readOnlyHint":true,"openWorldHint":false}}`, func(t *toolcrib.Tool) { t.Effect = toolcrib.Write },
			`{"name":"a",` + input + `,"annotations":{"readOnlyHint":false,"openWorldHint":false,"destructiveHint":false}}`,
		},
		{`{"name":"a","description":null,` + input + `,"outputSchema":{"type":"array"},"annotations":{"readOnlyHint":"yes"}}`, unchanged, `{"name":"a",` + input + `,"annotations":{}}`},
		{
			`{"name":"a","inputSchema":{"type":"object","properties":{"any":true,"n":{"type":"number","x-mcp-header":"N"}}}}`, unchanged,
			`{"name":"a","inputSchema":{"type":"object","properties":{"any":{},"n":{"type":"number"}}}}`,
		},
	} {
		if c.want == "" {
			c.want = c.given
		}
		equal(t, mcpwire.Definition(mount(t, []gjson.Result{gjson.Parse(c.given)}, c.change)[0], mcpwire.Legacy), c.want)
	}
}

func eachList(t *testing.T, names []string, visit func(name string, given []gjson.Result, e *toolcrib.Entry, listed *jsontree.Value)) {
	if len(names) == 0 {
		t.Fatal("there are no lists")
	}
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		given := gjson.GetBytes(data, "tools").Array()
		for _, e := range mount(t, given, func(*toolcrib.Tool) {}) {
			listed, _ := jsontree.Parse(mcpwire.Definition(e, mcpwire.Legacy))
			visit(name, given, e, listed)
		}
	}
}

func TestFaultyDefinitionsAreListedSound(t *testing.T) {
	names, _ := filepath.Glob("../../testdata/cases/definitions/*.json")
	eachList(t, names, func(name string, given []gjson.Result, e *toolcrib.Entry, listed *jsontree.Value) {
		if faults := schema.Check(listed.Get("inputSchema")); faults != nil {
			t.Errorf("%s: %s: %v", name, e.Name, faults)
		}
		if first, _ := jsontree.Parse([]byte(given[0].Raw)); e.Name == first.Get("name").Str() {
			equal(t, listed.Bytes(), string(first.Bytes()))
		}
	})
}

func TestRealDefinitionsKeepSoundSchemas(t *testing.T) {
	eachList(t, shareddata.Glob(t, "servers/*.json"), func(name string, _ []gjson.Result, e *toolcrib.Entry, listed *jsontree.Value) {
		given, _ := jsontree.Parse(e.InputSchema)
		if faults := schema.Check(listed.Get("inputSchema")); faults != nil {
			t.Errorf("%s: %s: %v", name, e.Name, faults)
		} else if schema.Check(given) == nil && !given.Equal(listed.Get("inputSchema")) {
			t.Errorf("%s: the schema of %s was changed", name, e.Name)
		}
	})
}

func TestCallResult(t *testing.T) {
	const blocks = `"content":[{"type":"text","text":"a"},{"type":"image","data":"AQI=","mimeType":"image/png"},` +
		`{"type":"resource_link","uri":"x://y","name":"y"},{"type":"resource","resource":{"uri":"x://z","blob":"AQI="}},{"type":"new"}]`
	for _, c := range []struct {
		given, version, want string
		encoded              bool // as after a change, which clears Wire
	}{
		{`{` + blocks + `,"structuredContent":{"n":1.10}}`, mcpwire.Legacy, "", true},
		{`{"content":[{"type":"text","text":"no"}],"isError":true}`, mcpwire.Legacy, "", true},
		{`{"resultType":"input_required","inputRequests":{"k":{}},"requestState":"s"}`, mcpwire.Modern, "", false},
		{`{"content":[],"resultType":"complete","_meta":{"io.modelcontextprotocol/serverInfo":{},"k":1}}`, mcpwire.Legacy, `{"content":[],"_meta":{"k":1}}`, false},
		{`{"structuredContent":{"n":1}}`, mcpwire.Legacy, `{"content":[{"type":"text","text":"{\"n\":1}"}],"structuredContent":{"n":1}}`, false},
		{`{"content":[],"structuredContent":[1]}`, mcpwire.Legacy, `{"content":[{"type":"text","text":"[1]"}]}`, false},
		{`{"content":[{"type":"resource_link","uri":"x://y","name":"y"}]}`, "2025-03-26", `{"content":[{"type":"text","text":"[link y x://y]"}]}`, false},
	} {
		result, err := mcpwire.ParseCallResult([]byte(c.given))
		if err != nil {
			t.Fatal(err)
		}
		if c.encoded {
			result.Wire = toolcrib.Wire{}
		}
		if c.want == "" {
			c.want = c.given
		}
		equal(t, mcpwire.CallResult(&result, c.version), c.want)
	}
	for _, bad := range []string{`null`, `[]`, `{"resultType":"task"}`} {
		if _, err := mcpwire.ParseCallResult([]byte(bad)); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func TestContentRoundTrips(t *testing.T) {
	const (
		read   = `{"contents":[{"uri":"x://a","mimeType":"text/plain","text":""},{"uri":"x://b","blob":"AQI="}]}`
		prompt = `{"messages":[{"role":"user","content":{"type":"text","text":"a"}},{"role":"assistant","content":{"type":"text","text":"b"}}]}`
	)
	r, readErr := mcpwire.ParseReadResult([]byte(read))
	p, promptErr := mcpwire.ParsePromptResult([]byte(prompt))
	if err := errors.Join(readErr, promptErr); err != nil {
		t.Fatal(err)
	}
	equal(t, mcpwire.ReadResult(&r, mcpwire.Modern), `{"resultType":"complete","ttlMs":0,"cacheScope":"private",`+read[1:])
	r.Wire, p.Wire = toolcrib.Wire{}, toolcrib.Wire{}
	equal(t, mcpwire.ReadResult(&r, mcpwire.Legacy), read)
	equal(t, mcpwire.PromptResult(&p, mcpwire.Legacy), prompt)
}

func TestLineReader(t *testing.T) {
	bulk := `"` + strings.Repeat("x", 1<<20) + `"`
	lines := mcpwire.NewLineReader(strings.NewReader(strings.Join([]string{
		"\uFEFFone\r", "", `{"id":"a","result":` + bulk + `}`, `{"result":` + bulk + `,"id":7}`, `{"result":{"k":` + bulk + `,"id":8}}`, "last",
	}, "\n")), 1000)
	var got []string
	for {
		line, err := lines.Next()
		if long, ok := errors.AsType[*mcpwire.LineTooLongError](err); ok {
			line = append([]byte("long"), long.ID()...)
		} else if errors.Is(err, io.EOF) {
			break
		}
		got = append(got, string(line))
	}
	equal(t, strings.Join(got, " "), `one long"a" long7 long last`)
}

func TestHeaderValuesRoundTrip(t *testing.T) {
	equal(t, mcpwire.EncodeHeader("us west"), "us west")
	for _, value := range []string{" a", "a\r\nb: c", "é", "=?base64?YQ==?="} {
		encoded := mcpwire.EncodeHeader(value)
		if decoded, ok := mcpwire.DecodeHeader(encoded); encoded == value || decoded != value || !ok {
			t.Errorf("%q became %q and then %q", value, encoded, decoded)
		}
	}
}
