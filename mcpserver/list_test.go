package mcpserver_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/mcpserver"
)

// hiding hides and denies the tools whose names start with "secret".
type hiding struct{}

func (hiding) Hides(_ toolcrib.Caller, _ string, e *toolcrib.Entry) bool {
	return strings.HasPrefix(e.Name, "secret")
}

func (h hiding) Judge(_ context.Context, r *toolcrib.Request) toolcrib.Decision {
	if h.Hides(r.Caller, r.Door, r.Tool) {
		return toolcrib.Decision{Action: toolcrib.Deny}
	}
	return toolcrib.Decision{}
}

func named(tool toolcrib.Tool, name string) toolcrib.Tool {
	tool.Name = name
	return tool
}

func toolNames(t *testing.T, session *mcp.ClientSession) (names []string) {
	t.Helper()
	for tool, err := range session.Tools(t.Context(), nil) {
		check(t, err)
		names = append(names, tool.Name)
	}
	return names
}

func TestPagination(t *testing.T) {
	listing := toolcrib.Listing{Tools: []toolcrib.Tool{named(echo(), "secret")}}
	for i := range 2001 {
		listing.Tools = append(listing.Tools, named(echo(), fmt.Sprintf("t%04d", i)))
	}
	s := serve(t, newCrib(t, toolcrib.Options{Policy: hiding{}}, listing), mcpserver.Options{})
	equal(t, s.post(rpc("1", "tools/list", "")).get("result.tools.#"), "1000")
	names := toolNames(t, s.connect(way{"http", "2026-07-28"}, nil))
	equal(t, len(names), 2001)
	for i, name := range names {
		equal(t, name, fmt.Sprintf("t%04d", i))
	}
}

func TestResourcesAndPrompts(t *testing.T) {
	suggest := func(_ context.Context, argument, value string, _ map[string]string) ([]string, error) {
		if value == "panic" {
			panic("a detail")
		}
		return []string{argument + "=" + value}, nil
	}
	content := func(_ context.Context, f *toolcrib.Fetch) (toolcrib.Result, error) {
		return toolcrib.TextResult("about " + f.Args["id"]), nil
	}
	eachWay(t, func(t *testing.T, w way) {
		session := serve(t, newCrib(t, toolcrib.Options{},
			toolcrib.Resource{URI: "doc://home", Read: content},
			toolcrib.Resource{URI: "order://{id}", MIMEType: "text/plain", Read: content, Complete: suggest},
			toolcrib.Prompt{Name: "review", Arguments: []toolcrib.PromptArgument{{Name: "id", Required: true}}, Get: content, Complete: suggest},
		), mcpserver.Options{}).connect(w, nil)
		ctx := t.Context()

		resources, err := session.ListResources(ctx, nil)
		check(t, err)
		templates, err := session.ListResourceTemplates(ctx, nil)
		check(t, err)
		equal(t, fmt.Sprint(len(resources.Resources), resources.Resources[0].URI, templates.ResourceTemplates[0].URITemplate), "1doc://homeorder://{id}")
		read, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "order://7"})
		check(t, err)
		equal(t, read.Contents[0].URI+" "+read.Contents[0].MIMEType+" "+read.Contents[0].Text, "order://7 text/plain about 7")

		prompt, err := session.GetPrompt(ctx, &mcp.GetPromptParams{Name: "review", Arguments: map[string]string{"id": "8"}})
		check(t, err)
		equal(t, prompt.Messages[0].Content.(*mcp.TextContent).Text, "about 8")
		_, err = session.GetPrompt(ctx, &mcp.GetPromptParams{Name: "review"})
		contains(t, fmt.Sprint(err), `needs the argument "id"`)

		for _, ref := range []*mcp.CompleteReference{{Type: "ref/prompt", Name: "review"}, {Type: "ref/resource", URI: "order://{id}"}} {
			got, err := session.Complete(ctx, &mcp.CompleteParams{Ref: ref, Argument: mcp.CompleteParamsArgument{Name: "id", Value: "4"}})
			check(t, err)
			equal(t, fmt.Sprint(got.Completion.Values), "[id=4]")
			_, err = session.Complete(ctx, &mcp.CompleteParams{Ref: ref, Argument: mcp.CompleteParamsArgument{Name: "id", Value: "panic"}})
			contains(t, fmt.Sprint(err), "Its log has the details")
		}
	})
}

// A feed is a source of one resource that can be followed.
type feed struct {
	notify    func(toolcrib.Change)
	following chan bool
}

func (f *feed) Watch(notify func(toolcrib.Change)) { f.notify = notify }

func (f *feed) List(ctx context.Context) (toolcrib.Listing, error) {
	return toolcrib.Resource{
		URI:  "feed://news",
		Read: func(context.Context, *toolcrib.Fetch) (toolcrib.Result, error) { return toolcrib.Result{}, nil },
		Subscribe: func(context.Context, string) (func(), error) {
			f.following <- true
			return func() { f.following <- false }, nil
		},
	}.List(ctx)
}

func TestSwapKeepsCallsSessionsAndSubscriptions(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		var runs atomic.Int32
		opts := toolcrib.Options{Store: toolcrib.NewMemoryStore()}
		before, after := &feed{following: make(chan bool, 9)}, &feed{following: make(chan bool, 9)}
		old := newCrib(t, opts, before, refund(&runs))
		s := serve(t, old, mcpserver.Options{})
		changed, updated, held := make(chan struct{}, 9), make(chan string, 9), make(chan string)
		session := s.connect(w, &mcp.ClientOptions{
			ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
			ResourceUpdatedHandler: func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) { updated <- r.Params.URI },
		})
		check(t, session.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "feed://news"}))
		equal(t, receive(t, before.following), true)
		go func() { held <- call(t, session, "refund", `{"text":"a"}`) }()
		pending := awaitPending(t, old)

		next := newCrib(t, opts, after, refund(&runs), echo())
		s.Swap(next, nil)
		check(t, old.Close())
		equal(t, [2]bool{receive(t, before.following), receive(t, after.following)}, [2]bool{false, true})
		receive(t, changed)
		equal(t, fmt.Sprint(toolNames(t, session)), "[echo refund]")
		check(t, next.Decide(t.Context(), pending.ID, toolcrib.Approve("dana")))
		equal(t, receive(t, held), "refunded a")
		after.notify(toolcrib.Change{URI: "feed://other"})
		after.notify(toolcrib.Change{URI: "feed://news"})
		equal(t, receive(t, updated), "feed://news")

		session.Close()
		equal(t, receive(t, after.following), false)
	})
}

func TestSearchMode(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		var runs atomic.Int32
		pinned, shell := named(echo(), "pinned"), named(echo(), "shell")
		pinned.AlwaysLoaded = true
		shell.Inspect = func(call *toolcrib.Call) (toolcrib.Inspection, error) {
			return toolcrib.Inspection{Effect: toolcrib.Effect(gjson.GetBytes(call.Input, "text").Str)}, nil
		}
		crib := newCrib(t, toolcrib.Options{Policy: hiding{}}, echo(), refund(&runs), named(refund(&runs), "secret_refund"), pinned, shell)
		asked := make(chan string, 9)
		session := serve(t, crib, mcpserver.Options{Search: true}).connect(w, answering("accept", asked))
		equal(t, fmt.Sprint(toolNames(t, session)), "[call_read_tool call_write_tool pinned search_tools]")

		found := call(t, session, "search_tools", `{"query":"secret_refund"}`)
		equal(t, gjson.Get(found, "#.[name,call_with,input_schema.required]").Raw, `[["refund","call_write_tool",["text"]]]`)
		contains(t, call(t, session, "search_tools", `{"query":"zebra"}`), "No tool matches")

		through := func(tool, name, text string) string {
			return call(t, session, tool, `{"name":"`+name+`","arguments":{"text":"`+text+`"}}`)
		}
		equal(t, through("call_read_tool", "echo", "hi"), "hi")
		equal(t, through("call_read_tool", "shell", "read"), "read")
		contains(t, through("call_read_tool", "shell", "write"), "error: ", "not a read")
		contains(t, through("call_read_tool", "refund", "a"), "error: ", "not a read")
		contains(t, through("call_write_tool", "secret_refund", "a"), "error: permission_denied")
		contains(t, through("call_read_tool", "call_write_tool", "a"), "error: not_found")
		contains(t, through("call_write_tool", "ecko", "a"), "error: not_found")
		contains(t, call(t, session, "call_write_tool", `{"tool":"refund"}`), "error: invalid_input")
		equal(t, len(asked)+int(runs.Load()), 0)

		equal(t, through("call_write_tool", "refund", "a"), "refunded a")
		contains(t, receive(t, asked), "Allow this call of refund")
		records, err := crib.Audit(t.Context(), toolcrib.AuditQuery{Tool: "refund", Outcome: toolcrib.OutcomeOK})
		check(t, err)
		equal(t, len(records), 1)
	})
}
