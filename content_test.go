package toolcrib_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
)

// A library is a service whose content says who gave it.
type library struct {
	name   string
	notify func(toolcrib.Change)
}

func (l *library) Watch(notify func(toolcrib.Change)) { l.notify = notify }

func (l *library) List(context.Context) (toolcrib.Listing, error) {
	read := func(_ context.Context, f *toolcrib.Fetch) (toolcrib.Result, error) {
		return toolcrib.TextResult(l.name + " " + f.Name), nil
	}
	link := toolcrib.Raw("link"+l.name, "Links to a page.", "", func(context.Context, *toolcrib.Call) (toolcrib.Result, error) {
		return toolcrib.Result{Content: []toolcrib.Block{{Type: toolcrib.LinkBlock, URI: "doc://pages/1"}, {Type: toolcrib.LinkBlock, URI: "other://1"}}}, nil
	})
	link.Service = l.name
	return toolcrib.Listing{
		Tools:     []toolcrib.Tool{link},
		Resources: []toolcrib.Resource{{URI: "doc://home", Read: read, Service: l.name}, {URI: "doc://pages/{page}", Read: read, Service: l.name}},
		Prompts:   []toolcrib.Prompt{{Name: "review", Get: read, Service: l.name}},
	}, nil
}

func TestContentThatSeveralSourcesList(t *testing.T) {
	second := &library{name: "My_Wiki"}
	crib, ctx := newCrib(t, nil, &library{name: "first"}, second, &library{}), t.Context()
	var listed []string
	for _, r := range crib.Resources(ctx) {
		listed = append(listed, r.URI)
	}
	for _, p := range crib.Prompts(ctx) {
		listed = append(listed, p.Name)
	}
	const want = "doc://home doc://pages/{page} first+doc://home first+doc://pages/{page} my-wiki+doc://home my-wiki+doc://pages/{page} " +
		"review first_review My_Wiki_review"
	if got := strings.Join(listed, " "); got != want || len(crib.Problems()) > 0 {
		t.Errorf("listed %s, with the problems %v", got, crib.Problems())
	}
	for uri, want := range map[string]string{
		"doc://home": " doc://home", "first+doc://home": "first doc://home", "my-wiki+doc://pages/7": "My_Wiki doc://pages/7",
	} {
		if got, err := crib.ReadResource(ctx, toolcrib.Fetch{Name: uri}); err != nil || got.Content[0].Text != want || got.Content[0].URI != uri {
			t.Errorf("%s: got %+v, %v", uri, got.Content, err)
		}
	}
	for tool, want := range map[string]string{"link": "doc://pages/1", "linkfirst": "first+doc://pages/1"} {
		if got, err := crib.Dispatch(ctx, toolcrib.Call{Tool: tool}); err != nil || got.Content[0].URI != want || got.Content[1].URI != "other://1" {
			t.Errorf("%s: got %+v, %v", tool, got.Content, err)
		}
	}
	var news []string
	defer crib.Watch(func(c toolcrib.Change) { news = append(news, c.URI) })()
	if second.notify(toolcrib.Change{URI: "doc://home"}); fmt.Sprint(news) != "[my-wiki+doc://home]" {
		t.Errorf("the news was of %v", news)
	}
}

func TestNewsGoesByEveryNameOfAResource(t *testing.T) {
	wiki := &library{name: "wiki"}
	var news []string
	defer newCrib(t, nil, wiki).Watch(func(c toolcrib.Change) { news = append(news, c.URI) })()
	if wiki.notify(toolcrib.Change{URI: "doc://pages/1"}); fmt.Sprint(news) != "[doc://pages/1 wiki+doc://pages/1]" {
		t.Errorf("the news was of %v", news)
	}
}

func TestURIsThatATemplateTakes(t *testing.T) {
	resource := func(service, uri string) toolcrib.Resource {
		return toolcrib.Resource{URI: uri, Service: service, Read: func(context.Context, *toolcrib.Fetch) (toolcrib.Result, error) {
			return toolcrib.TextResult("of " + service), nil
		}}
	}
	crib := newCrib(t, nil, resource("a", "doc://rules"), resource("a", "file:///{+path}"), resource("b", "file:///{name}"), resource("b", "file:///x"), resource("", "doc://{page}"))
	var got []string
	for _, r := range crib.Resources(t.Context()) {
		result, err := crib.ReadResource(t.Context(), toolcrib.Fetch{Name: strings.NewReplacer("{page}", "rules", "{+path}", "y", "{name}", "y").Replace(r.URI)})
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, r.URI+" "+result.Content[0].Text)
	}
	if want := "doc://{page} of , a+doc://rules of a, file:///{+path} of a, b+file:///{name} of b, file:///x of b"; strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}

func TestLongestURI(t *testing.T) {
	crib := newCrib(t, nil, &library{})
	uri := "doc://pages/" + strings.Repeat("a", 8<<10-len("doc://pages/"))
	if _, err := crib.ReadResource(t.Context(), toolcrib.Fetch{Name: uri}); err != nil {
		t.Error(err)
	}
	if _, err := crib.ReadResource(t.Context(), toolcrib.Fetch{Name: uri + "a"}); !strings.Contains(fmt.Sprint(err), "the limit is 8192") {
		t.Errorf("got %.200v", err)
	}
}

func TestAReadOfHiddenContentIsAuditedAsADenial(t *testing.T) {
	crib := newCrib(t, &toolcrib.Options{Policy: closedTo("mcp")}, &library{name: "wiki"})
	door := crib.Door("mcp")
	_, readErr := door.ReadResource(t.Context(), toolcrib.Fetch{Name: "doc://home"})
	_, promptErr := door.GetPrompt(t.Context(), toolcrib.Fetch{Name: "review"})
	const told = `not_found: There is no resource at "doc://home". not_found: There is no prompt named "review".`
	if got := fmt.Sprint(readErr, " ", promptErr); got != told {
		t.Errorf("the caller is told %s", got)
	}
	var trail []string
	for _, r := range audit(t, crib) {
		trail = append(trail, fmt.Sprint(r.Tool, " ", r.Decision, " ", r.Outcome))
	}
	if got := strings.Join(trail, ", "); got != "wiki_resources deny permission_denied, wiki_prompts deny permission_denied" {
		t.Errorf("the trail has %s", got)
	}
}
