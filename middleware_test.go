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

// relayed returns what a mounted server's tool returns: content, and its own bytes.
func relayed(context.Context, *toolcrib.Call) (toolcrib.Result, error) {
	wire := func(text string) toolcrib.Wire { return toolcrib.Wire{Protocol: "p", JSON: json.RawMessage(text)} }
	return toolcrib.Result{
		Content: []toolcrib.Block{
			toolcrib.Text("card 4242"),
			{Type: toolcrib.ImageBlock, Data: []byte("4242")},
			{Type: toolcrib.OpaqueBlock, Text: "tab 4242", Wire: wire(`"opaque original"`)},
		},
		Structured: json.RawMessage(`{"card":4242}`),
	}.WithWire(wire(`"whole original"`)), nil
}

func afterHandler(change func(*toolcrib.Result)) toolcrib.Middleware {
	return func(next toolcrib.Handler) toolcrib.Handler {
		return func(ctx context.Context, call *toolcrib.Call) (toolcrib.Result, error) {
			result, err := next(ctx, call)
			change(&result)
			return result, err
		}
	}
}

func TestAChangedResultLosesItsWireForm(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*toolcrib.Result)
		gone   []string
	}{
		"nothing":          {func(*toolcrib.Result) {}, nil},
		"a text":           {func(r *toolcrib.Result) { r.Content[0].Text = "card" }, []string{"whole"}},
		"data in place":    {func(r *toolcrib.Result) { r.Content[1].Data[0] = 'x' }, []string{"whole"}},
		"structured":       {func(r *toolcrib.Result) { r.Structured[8] = '1' }, []string{"whole"}},
		"an error":         {func(r *toolcrib.Result) { r.Err = &toolcrib.Error{Kind: toolcrib.NotFound} }, []string{"whole"}},
		"an opaque's text": {func(r *toolcrib.Result) { r.Content[2].Text = "tab" }, []string{"whole", "opaque"}},
		"fewer blocks":     {func(r *toolcrib.Result) { r.Content = r.Content[:1] }, []string{"whole", "opaque"}},
	} {
		asMiddleware := newCrib(t, &toolcrib.Options{Middleware: []toolcrib.Middleware{afterHandler(c.change)}}, toolcrib.Raw("t", "", "", relayed))
		asWrapper := newCrib(t, nil, toolcrib.Raw("t", "", "", afterHandler(c.change)(relayed)))
		for _, crib := range []*toolcrib.Crib{asMiddleware, asWrapper} {
			encoded, _ := json.Marshal(dispatch(t.Context(), t, crib, call("t", "")))
			var gone []string
			for _, original := range []string{"whole", "opaque"} {
				if !strings.Contains(string(encoded), original+" original") {
					gone = append(gone, original)
				}
			}
			if fmt.Sprint(gone) != fmt.Sprint(c.gone) {
				t.Errorf("changing %s dropped %v; want %v", name, gone, c.gone)
			}
		}
	}
}

func TestMiddlewareWrapsEveryRunningStep(t *testing.T) {
	var seen []string
	noting := func(name string) toolcrib.Middleware {
		return func(next toolcrib.Handler) toolcrib.Handler {
			return func(ctx context.Context, call *toolcrib.Call) (toolcrib.Result, error) {
				seen = append(seen, name+" "+call.Tool)
				return next(ctx, call)
			}
		}
	}
	var s spy
	opts := &toolcrib.Options{Middleware: []toolcrib.Middleware{noting("outer"), noting("inner")}}
	crib := newCrib(t, opts, s.tool("runs"), s.tool("waits").Ask(), &library{name: "wiki"})
	dispatch(t.Context(), t, crib, call("runs", ""))
	dispatch(t.Context(), t, crib, call("waits", ""))
	_, readErr := crib.ReadResource(t.Context(), toolcrib.Fetch{Name: "doc://home"})
	_, promptErr := crib.GetPrompt(t.Context(), toolcrib.Fetch{Name: "review"})
	const want = "outer runs, inner runs, outer wiki_resources, inner wiki_resources, outer wiki_prompts, inner wiki_prompts"
	if got := strings.Join(seen, ", "); got != want || readErr != nil || promptErr != nil {
		t.Errorf("middleware saw %s (%v, %v)", got, readErr, promptErr)
	}
}

func TestAHandlersPendingIsNoSuccess(t *testing.T) {
	var crib *toolcrib.Crib
	delegate := func(ctx context.Context, _ *toolcrib.Call) (toolcrib.Result, error) {
		return crib.Dispatch(ctx, call("inner", ""))
	}
	var s spy
	crib = newCrib(t, nil, s.tool("inner").Ask(), toolcrib.Raw("write", "", "", delegate), toolcrib.Raw("read", "", "", delegate).ReadOnly())

	id := pending(t, dispatch(t.Context(), t, crib, call("read", "")))
	wantKind(t, dispatch(t.Context(), t, crib, call("write", "")), toolcrib.OutcomeUnknown, id)
	decide(t, crib, id, toolcrib.Approve("boss"))
	dispatch(t.Context(), t, crib, call("read", ""))
	s.want(t, "{}")
}

func TestContentPassesPolicyApprovalAndAudit(t *testing.T) {
	action := toolcrib.Deny
	var asked []string
	crib := newCrib(t, &toolcrib.Options{Policy: toolcrib.PolicyFunc(func(_ context.Context, r *toolcrib.Request) toolcrib.Decision {
		asked = append(asked, r.Tool.Name+string(r.Input))
		return toolcrib.Decision{Action: action}
	})}, &library{name: "first"}, &library{name: "wiki"})
	ctx := t.Context()
	page := toolcrib.Fetch{Name: "wiki+doc://pages/7"}

	_, readErr := crib.ReadResource(ctx, page)
	_, promptErr := crib.GetPrompt(ctx, toolcrib.Fetch{Name: "review", Args: map[string]string{"file": "a.go"}})
	for _, err := range []error{readErr, promptErr} {
		if refusal, ok := errors.AsType[*toolcrib.Error](err); !ok || refusal.Kind != toolcrib.PermissionDenied {
			t.Errorf("under a policy that denies everything, a read gave %v", err)
		}
	}
	const want = `wiki_resources{"uri":"doc://pages/7"} first_prompts{"name":"review","arguments":{"file":"a.go"}}`
	if got := strings.Join(asked, " "); got != want {
		t.Errorf("policy saw %s", got)
	}
	if found, _ := crib.Resource(ctx, page.Name); found != nil || len(crib.Resources(ctx))+len(crib.Prompts(ctx)) > 0 {
		t.Error("what is denied is offered")
	}

	action = toolcrib.Ask
	result, err := crib.ReadResource(ctx, page)
	if err != nil {
		t.Fatal(err)
	}
	decide(t, crib, pending(t, result), toolcrib.Approve("boss"))
	if result, err := crib.ReadResource(ctx, page); err != nil || result.Content[0].Text != "wiki doc://pages/7" {
		t.Errorf("after its approval, the read gave %+v, %v", result, err)
	}
	_, _ = crib.ReadResource(ctx, toolcrib.Fetch{Name: "none://"})

	var trail []string
	for _, r := range audit(t, crib) {
		trail = append(trail, strings.TrimSpace(r.Tool+" "+r.Outcome+" "+r.Approver))
	}
	if got := strings.Join(trail, ", "); got != "wiki_resources permission_denied, first_prompts permission_denied, wiki_resources ok boss, resources not_found" {
		t.Errorf("the trail has %s", got)
	}
}
