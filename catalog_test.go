package toolcrib_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolcrib/toolcrib"
)

func TestOwnMistakesFailRegistration(t *testing.T) {
	var s spy
	type bad struct {
		N int `json:"n" min:"few"`
	}
	for want, tool := range map[string]toolcrib.Tool{
		`"a.b": a name has at most`:      s.tool("a.b"),
		`"dup": two tools`:               s.tool("dup"),
		`"t": input_examples[0]: `:       s.tool("t").WithExamples(`{"cents":0}`),
		`/properties/x/type`:             toolcrib.Raw("t", "", `{"type":"object","properties":{"x":{"type":"strng"}}}`, s.handle),
		`"t": it has no handler`:         toolcrib.Raw("t", "", `{"type":"object"}`, nil),
		`few`:                            toolcrib.Func("t", "", func(context.Context, bad) (string, error) { return "", nil }),
		`"t": effect "sometimes" is not`: {Name: "t", Effect: "sometimes", Handler: s.handle},
	} {
		_, err := toolcrib.New(t.Context(), nil, s.tool("dup"), tool)
		if _, typed := errors.AsType[*toolcrib.DefinitionError](err); !typed || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func foreign(service, name string) toolcrib.Tool {
	return toolcrib.Tool{Name: name, Service: service, Foreign: true, Effect: toolcrib.Read, Handler: func(context.Context, *toolcrib.Call) (toolcrib.Result, error) {
		return toolcrib.TextResult(service + " " + name), nil
	}}
}

func TestForeignNamesAreValidDistinctAndStable(t *testing.T) {
	long := strings.Repeat("x", 130)
	hopeless := foreign("a", "hopeless")
	hopeless.InputSchema = json.RawMessage(`{"type":"string"}`)
	tools := []toolcrib.Tool{
		foreign("a", "get"), foreign("b", "get"), foreign("a", "x.y"), foreign("a", "x/y"), foreign("a", "x_y"), foreign("a", "only.one"),
		foreign("a", long+"1"), foreign("a", long+"2"), foreign("a", "twice"), foreign("a", "twice"), hopeless,
	}
	routes := func() (routes []string) {
		crib := newCrib(t, nil, toolcrib.Listing{Tools: tools})
		for _, e := range crib.Tools(t.Context()) {
			result := dispatch(t.Context(), t, crib, call(e.Name, ""))
			if len(e.Name) > 128 || strings.ContainsAny(e.Name, "./") || result.Text() != e.Service+" "+e.OriginalName {
				t.Errorf("%s leads to %s", e.Name, result.Text())
			}
			routes = append(routes, e.Name+"="+result.Text())
		}
		problems := crib.Problems()
		for _, tool := range []string{"hopeless", "twice"} {
			if !slices.ContainsFunc(problems, func(p toolcrib.Problem) bool { return p.Tool == tool }) {
				t.Errorf("%s is not reported in %v", tool, problems)
			}
		}
		return routes
	}
	first := routes()
	slices.Reverse(tools)
	if again := routes(); len(first) != 9 || !slices.Equal(first, again) || !slices.Contains(first, "x_y=a x_y") || !slices.Contains(first, "only_one=a only.one") {
		t.Errorf("routes:\n%q\n%q", first, again)
	}
}

type changing struct {
	name   atomic.Value
	notify func(toolcrib.Change)
	closed bool
}

func (c *changing) List(ctx context.Context) (toolcrib.Listing, error) {
	return foreign("s", c.name.Load().(string)).List(ctx)
}
func (c *changing) Watch(notify func(toolcrib.Change)) { c.notify = notify }
func (c *changing) Close() error                       { c.closed = true; return nil }

func TestSourcesChangeAndClose(t *testing.T) {
	source := &changing{}
	source.name.Store("old")
	crib := newCrib(t, nil, source)
	changes := make(chan toolcrib.Change, 1)
	defer crib.Watch(func(c toolcrib.Change) { changes <- c })()
	source.name.Store("new")
	source.notify(toolcrib.Change{})
	if change := <-changes; !change.Tools || change.Prompts || crib.Tool("old") != nil || crib.Tool("new") == nil {
		t.Errorf("after %+v the tools are %v", change, crib.Tools(t.Context()))
	}
	if err := crib.Close(); err != nil || !source.closed {
		t.Errorf("Close = %v, closed = %v", err, source.closed)
	}
	if _, err := crib.Dispatch(t.Context(), call("new", "")); !errors.Is(err, toolcrib.ErrClosed) {
		t.Errorf("Dispatch after Close = %v", err)
	}
}

func TestResourcesAndPrompts(t *testing.T) {
	echo := func(_ context.Context, f *toolcrib.Fetch) (toolcrib.Result, error) {
		return toolcrib.TextResult(f.Args["id"] + " hunter2hunter2"), nil
	}
	crib := newCrib(t, &toolcrib.Options{Secrets: []string{"hunter2hunter2"}},
		toolcrib.Resource{URI: "shop://orders/{id}", Read: echo, Untrusted: true},
		toolcrib.Prompt{Name: "triage", Arguments: []toolcrib.PromptArgument{{Name: "id", Required: true}}, Get: echo})
	r, err := crib.ReadResource(t.Context(), toolcrib.Fetch{Name: "shop://orders/a%20b"})
	if err != nil || !r.Untrusted || r.Content[0].Type != toolcrib.DocumentBlock || r.Content[0].Text != "a b [secret]" {
		t.Errorf("ReadResource = %+v, %v", r, err)
	}
	if _, err := crib.ReadResource(t.Context(), toolcrib.Fetch{Name: "shop://other"}); err == nil {
		t.Error("an unknown resource was read")
	}
	if _, err := crib.GetPrompt(t.Context(), toolcrib.Fetch{Name: "triage"}); err == nil || !strings.Contains(err.Error(), `"id"`) {
		t.Errorf("a prompt without its argument: %v", err)
	}
}

// closedTo denies every call at one door.
type closedTo string

func (c closedTo) Hides(_ toolcrib.Caller, door string, _ *toolcrib.Entry) bool {
	return door == string(c)
}

func (c closedTo) Judge(_ context.Context, r *toolcrib.Request) toolcrib.Decision {
	if r.Door == string(c) {
		return toolcrib.Decision{Action: toolcrib.Deny}
	}
	return toolcrib.Decision{}
}

func TestADoorOffersOnlyWhatItMayCall(t *testing.T) {
	var s spy
	crib := newCrib(t, &toolcrib.Options{Policy: closedTo("mcp")}, s.tool("t"))
	for door, offered := range map[string]int{"": 1, "agent": 1, "mcp": 0} {
		view, err := crib.Door(door).With()
		if err != nil {
			t.Fatal(err)
		}
		result := dispatch(t.Context(), t, view.Crib, call("t", `{"cents":5}`))
		if got := len(view.Tools(t.Context())); got != offered || (result.Err == nil) != (offered == 1) {
			t.Errorf("door %q offers %d tools, and its call ends with %v", door, got, result.Err)
		}
	}
}
