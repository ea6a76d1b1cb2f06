package toolcrib_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
)

func TestRedactLeavesTheWordNowhere(t *testing.T) {
	wire := func(text string) toolcrib.Wire { return toolcrib.Wire{Protocol: "p", JSON: json.RawMessage(text)} }
	blocks := func(content ...toolcrib.Block) toolcrib.Result { return toolcrib.Result{Content: content} }
	hide := strings.NewReplacer("Bluebird", `"x"`).Replace
	for place, original := range map[string]toolcrib.Result{
		"a text":          toolcrib.TextResult("Bluebird"),
		"a title":         blocks(toolcrib.Block{Type: toolcrib.LinkBlock, Title: "Bluebird plan", URI: "x://a"}),
		"a URI":           blocks(toolcrib.Block{Type: toolcrib.LinkBlock, URI: "x://Bluebird"}),
		"a file":          blocks(toolcrib.Block{Type: toolcrib.DocumentBlock, Data: []byte("Bluebird")}),
		"an opaque block": blocks(toolcrib.Block{Type: toolcrib.OpaqueBlock, Wire: wire(`{"name":"Bluebird"}`)}),
		"the wire alone":  toolcrib.TextResult("a").WithWire(wire(`{"_meta":["Bluebird"]}`)),
		"a repeated key":  toolcrib.TextResult("a").WithWire(wire(`{"a":"Bluebird","a":1}`)),
		"escaped JSON":    {Structured: []byte(`{"Bluebird":["\u0042luebird"]}`)},
		"an error":        {Err: &toolcrib.Error{Kind: toolcrib.NotFound, Message: "Bluebird", Cause: errors.New("Bluebird")}},
	} {
		everything := func(r toolcrib.Result) string {
			encoded, err := json.Marshal(r)
			if err != nil {
				t.Fatal(err)
			}
			text := string(encoded)
			for _, block := range r.Content {
				text += string(block.Data)
			}
			if r.Err != nil {
				text += fmt.Sprint(r.Err.Cause)
			}
			return text
		}
		before := everything(original)
		tool := toolcrib.Raw("t", "", "", func(context.Context, *toolcrib.Call) (toolcrib.Result, error) { return original, nil })
		redacting := afterHandler(func(r *toolcrib.Result) { *r = r.Redact(hide) })
		crib := newCrib(t, &toolcrib.Options{Middleware: []toolcrib.Middleware{redacting}}, tool)
		result := dispatch(t.Context(), t, crib, call("t", ""))
		if got := everything(result); strings.Contains(got, "luebird") || (result.Err == nil) != (original.Err == nil) {
			t.Errorf("with the word in %s, the result is %s", place, got)
		}
		if everything(original) != before {
			t.Errorf("with the word in %s, the handler's own result has changed", place)
		}
	}
}

func TestRedactKeepsAResultWithoutTheWord(t *testing.T) {
	redacting := afterHandler(func(r *toolcrib.Result) { *r = r.Redact(strings.NewReplacer("Bluebird", "x").Replace) })
	crib := newCrib(t, &toolcrib.Options{Middleware: []toolcrib.Middleware{redacting}}, toolcrib.Raw("t", "", "", relayed))
	original, _ := relayed(t.Context(), nil)
	want, _ := json.Marshal(original)
	if got, _ := json.Marshal(dispatch(t.Context(), t, crib, call("t", ""))); string(got) != string(want) {
		t.Errorf("got %s; want %s", got, want)
	}
}
