package trim_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/trim"
)

func answering(result toolcrib.Result) toolcrib.Tool {
	return toolcrib.Raw("list_issues", "Lists issues.", "", func(context.Context, *toolcrib.Call) (toolcrib.Result, error) { return result, nil })
}

func ExampleSelect() {
	tool := answering(toolcrib.TextResult(`{"items":[{"id":1,"url":"…","user":{"login":"ada","avatar":"…"}}],"total":1}`))
	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil, trim.Select(tool, map[string][]string{"list_*": {"items.id", "items.user.login"}}))
	if err != nil {
		log.Panic(err)
	}
	defer crib.Close()
	result, _ := crib.Dispatch(ctx, toolcrib.Call{Tool: "list_issues"})
	fmt.Println(result.Text())
	// Output: {"items":[{"id":1,"user":{"login":"ada"}}]}
}

func run(t *testing.T, tool toolcrib.Tool, fields ...string) (toolcrib.Tool, toolcrib.Result) {
	t.Helper()
	listing, err := trim.Select(tool, map[string][]string{"*": fields}).List(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	result, _ := listing.Tools[0].Handler(t.Context(), nil)
	return listing.Tools[0], result
}

func TestFields(t *testing.T) {
	for _, c := range [][3]string{
		{`[{"id":9007199254740993,"x":1},{"x":2}]`, "$[*].id", `[{"id":9007199254740993},{}]`},
		{`{"m":{"a":{"n":1,"x":1},"b":null,"c":"text"}}`, "m.*.n", `{"m":{"a":{"n":1},"b":null}}`},
		{`{"@odata.next":"u","@odata":1,"ab":1,"a":{"b":1}}`, "@odata.next a", `{"@odata.next":"u","a":{"b":1}}`},
		{`{"items":[],"x":1}`, "items[].id", `{"items":[]}`},
		{`not JSON`, "id", `not JSON`},
		{`{"error":"no"}`, "id", "{}\n[The result has none of the fields that this tool is set to keep. It had: error]"},
	} {
		if _, got := run(t, answering(toolcrib.TextResult(c[0])), strings.Fields(c[1])...); got.Text() != c[2] {
			t.Errorf("%s of %s = %s", c[1], c[0], got.Text())
		}
	}
}

func TestOutdatedFormsAreDropped(t *testing.T) {
	const whole = `{"a":1,"b":2}`
	wire := toolcrib.Wire{Protocol: "p", JSON: []byte(`{"name":"n","outputSchema":{}}`)}
	original := toolcrib.Result{Structured: []byte(whole), Wire: wire, Content: []toolcrib.Block{{Type: toolcrib.TextBlock, Text: whole, Wire: wire}}}
	tool := answering(original)
	tool.Wire, tool.OutputSchema = wire, []byte(`{}`)
	tool, r := run(t, tool, "a")
	if string(r.Structured) != `{"a":1}` || r.Wire.JSON != nil || r.Content[0].Wire.JSON != nil || original.Content[0].Text != whole {
		t.Errorf("%+v", r)
	}
	if tool.OutputSchema != nil || string(tool.Wire.JSON) != `{"name":"n"}` {
		t.Errorf("%+v", tool)
	}

	original.Err = &toolcrib.Error{Kind: toolcrib.NotFound}
	if _, r := run(t, answering(original), "a"); string(r.Structured) != whole {
		t.Error("an error was trimmed")
	}
}

func TestMistakes(t *testing.T) {
	tool := answering(toolcrib.Result{})
	for _, fields := range [][]string{nil, {"a..b"}, {"a[0]"}, {"a,b"}} {
		if _, err := trim.Select(tool, map[string][]string{"*": fields}).List(t.Context()); err == nil {
			t.Errorf("%q was accepted", fields)
		}
	}
	if listing, _ := trim.Select(tool, map[string][]string{"other": {"a"}}).List(t.Context()); len(listing.Problems) != 1 {
		t.Errorf("problems: %v", listing.Problems)
	}
}

func TestFieldsThatFitOneForm(t *testing.T) {
	wrapped := toolcrib.TextResult(`{"id":1,"x":2}`)
	wrapped.Structured = []byte(`{"result":[{"id":1,"x":2}]}`)
	if _, r := run(t, answering(wrapped), "id"); r.Structured != nil || r.Text() != `{"id":1}` {
		t.Errorf("structured %s, text %s", r.Structured, r.Text())
	}
	const want = `{"result":[{"id":1}]}`
	if _, r := run(t, answering(wrapped), "result.id"); string(r.Structured) != want || !strings.HasSuffix(r.Text(), want) {
		t.Errorf("structured %s, text %s", r.Structured, r.Text())
	}
}
