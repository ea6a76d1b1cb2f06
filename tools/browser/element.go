package browser

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"image"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
)

//go:embed page.js
var pageScript string

// elements are the references that the model has been given for one document.
type elements struct {
	document int
	nodes    map[string]int64
	refs     map[int64]string
}

var errStale = toolcrib.Errorf(
	toolcrib.NotFound,
	"That element is not on this tab's page, or no longer. Get a new reference with read_page or find.",
)

func (t *tab) known() *elements {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.elements.nodes == nil || t.elements.document != t.document {
		t.elements = elements{t.document, map[string]int64{}, map[int64]string{}}
	}
	return &t.elements
}

func (t *tab) ref(node int64) string {
	known := &t.elements
	if known.refs[node] == "" {
		t.refs++
		ref := "ref_" + strconv.Itoa(t.refs)
		known.refs[node] = ref
		known.nodes[ref] = node
	}
	return known.refs[node]
}

func (t *tab) element(ref string) (int64, error) {
	if node, ok := t.known().nodes[ref]; ok {
		return node, nil
	}
	return 0, errStale
}

// callOn runs a function of page.js on an object of the page.
func (t *tab) callOn(ctx context.Context, object, name string, arg any) (gjson.Result, error) {
	return t.call(ctx, "Runtime.callFunctionOn", params{
		"objectId":      object,
		"arguments":     []params{{"value": name}, {"value": arg}},
		"returnByValue": true,
		"awaitPromise":  true,
		"functionDeclaration": "function(name, arg) { const all =\n" + pageScript + "; return this.isConnected === " +
			"false && name !== 'show' ? {stale: true} : all[name]?.call(this, arg) }",
	})
}

// script runs a function of page.js on an element. With no name, it checks only that the element is still there.
func (t *tab) script(ctx context.Context, node int64, name string, arg any) (string, error) {
	resolved, err := t.call(ctx, "DOM.resolveNode", params{"backendNodeId": node})
	if _, rejected := errors.AsType[commandError](err); rejected {
		err = errStale
	}
	if err != nil {
		return "", err
	}
	object := resolved.Get("object.objectId").Str
	defer t.sendAsync(t.channel, "Runtime.releaseObject", params{"objectId": object})
	answer, err := t.callOn(ctx, object, name, arg)
	value := answer.Get("result.value")
	switch details := answer.Get("exceptionDetails"); {
	case details.Exists():
		err = commandError(line(describeException(details), 300))
	case value.IsObject() && value.Get("stale").Bool():
		err = errStale
	case value.IsObject():
		err = toolcrib.Errorf(toolcrib.InvalidInput, "The element %s.", line(value.Get("refused").Str, 2000))
	}
	return value.Str, err
}

// point returns where a target is in the viewport. It scrolls an element into view, and runs check on it.
func (t *tab) point(ctx context.Context, at target, check string) (image.Point, error) {
	frame := t.source.frame
	if at.Type == "coordinate" {
		return frame.Real(at.X, at.Y)
	}
	node, err := t.element(at.Ref)
	if err != nil {
		return image.Point{}, err
	}
	// Both fail for an element that is gone or has no box, which is reported apart below.
	_, _ = t.call(ctx, "DOM.scrollIntoViewIfNeeded", params{"backendNodeId": node})
	boxes, _ := t.call(ctx, "DOM.getContentQuads", params{"backendNodeId": node})
	if _, err := t.script(ctx, node, check, nil); err != nil {
		return image.Point{}, err
	}
	for _, quad := range boxes.Get("quads").Array() {
		q := quad.Array()
		box := image.Rect(int(q[0].Num), int(q[1].Num), int(q[4].Num), int(q[5].Num)).
			Intersect(image.Rect(0, 0, frame.X, frame.Y))
		if !box.Empty() {
			return box.Min.Add(box.Max).Div(2), nil
		}
	}
	return image.Point{}, toolcrib.Errorf(
		toolcrib.InvalidInput,
		"The element %s is not visible. To choose an option of a select, use form_input on the select.",
		at.Ref,
	)
}

func (t *tab) scrollTo(ctx context.Context, in *input) (string, error) {
	_, err := t.point(ctx, in.Target, "")
	return "Scrolled to " + in.Target.Ref + ".", err
}

func (t *tab) fill(ctx context.Context, in *input) (string, error) {
	node, err := t.element(in.Target.Ref)
	if err != nil {
		return "", err
	}
	// A number goes as text, so that it keeps every digit.
	value := gjson.ParseBytes(in.Value)
	text := value.Raw
	if value.Type == gjson.String {
		text = value.Str
	}
	now, err := t.script(ctx, node, "fill", text)
	return fmt.Sprintf("%s is now %q.", in.Target.Ref, line(now, 200)), err
}
