package agent_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claude"
	ct "github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/internal/testkit/shareddata"
	"github.com/toolcrib/toolcrib/policy"
)

func picture(width int) toolcrib.Block {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, width, 4)))
	return toolcrib.Image(data.Bytes())
}

func TestEveryResultIsOneThatTheAPITakes(t *testing.T) {
	of := func(blocks ...toolcrib.Block) toolcrib.Result { return toolcrib.Result{Content: blocks} }
	passage := toolcrib.SearchResult("https://example.com/a", "A", "words")
	mislabelled := picture(4)
	mislabelled.MIMEType = "image/jpeg"
	for want, result := range map[string]toolcrib.Result{
		"returned no content":        of(toolcrib.Text(" \n")),
		`{\"n\":9007199254740993}`:   {Structured: []byte(`{"n":9007199254740993}`)},
		`"text":"once"}]`:            {Structured: []byte(`"once"`), Content: []toolcrib.Block{toolcrib.Text("once")}},
		"a\ufffdb":                   of(toolcrib.Text("a\xffb")),
		`"media_type":"image/png"`:   of(mislabelled, picture(9000)),
		"image/svg+xml, 6 bytes":     of(toolcrib.Block{Type: toolcrib.ImageBlock, MIMEType: "image/svg+xml", Data: []byte("<svg/>")}),
		"takes no audio":             of(toolcrib.Block{Type: toolcrib.AudioBlock, MIMEType: "audio/wav", Data: []byte{1}}),
		"file:///report":             of(toolcrib.Block{Type: toolcrib.LinkBlock, URI: "file:///report"}),
		`"data":"a,b"`:               of(toolcrib.Block{Type: toolcrib.DocumentBlock, MIMEType: "text/csv", Data: []byte("a,b")}),
		"could not be shown":         of(toolcrib.Document("x.zip", []byte("PK\x03\x04\x00"))),
		`"type":"search_result"`:     of(passage, passage),
		`example.com/a]\nwords`:      of(passage, toolcrib.Text("beside")),
		"[tool undeclared]":          of(toolcrib.Block{Type: toolcrib.ToolBlock, Text: "undeclared"}),
		"[image: image/png":          {Err: &toolcrib.Error{Kind: toolcrib.NotFound}, Content: []toolcrib.Block{picture(4)}},
		"at most 20 images":          of(slices.Repeat([]toolcrib.Block{picture(4)}, 25)...),
		"which this run cannot give": {Question: &toolcrib.Question{}},
	} {
		r := newRig(t, nil, ct.Call("t", `{}`), ct.Say("ok"), ct.Say("{}"))
		r.with(nil, nil, returning("t", result)).send(agent.Done)
		r.has(r.request(1).Results()[0].Content, want)
		_, _, err := agent.Ask[struct{}](t.Context(), r.Agent, "run", "Typed.")
		r.must(err)
		r.equal(strings.Contains(string(r.request(2).Body), `"citations"`), false)
	}
}

func TestTheRestOfALongResultCanBeRead(t *testing.T) {
	long := strings.Repeat("é📚x", 400)
	r := newRig(t, nil, ct.Call("t", `{}`))
	note := regexp.MustCompile(`(?s)^(.*)\n\[The result is cut here: \d+ more bytes.*call read_result with (\{.*\})\.\]$`)
	var read string
	r.api.Respond(func(req ct.Request) ct.Turn {
		text := req.Results()[0].Text
		if m := note.FindStringSubmatch(text); m != nil {
			read += m[1]
			return ct.Call("read_result", m[2])
		}
		read += text
		return ct.Say("ok")
	})
	r.with(&agent.Options{MaxResultSize: 501}, nil, returning("t", toolcrib.TextResult(long))).send(agent.Done)
	r.equal(read, long)
	r.equal(len(r.api.Requests()), 7)
}

func TestOldImagesMakeWay(t *testing.T) {
	r := newRig(t, nil, slices.Repeat([]ct.Turn{ct.Reply(ct.Thinking("x"), ct.ToolUse("t", `{}`))}, 7)...)
	r.api.Add(ct.Say("ok"))
	r.with(nil, nil, returning("t", toolcrib.Result{Content: slices.Repeat([]toolcrib.Block{picture(4)}, 20)}))
	r.equal(len(r.events(agent.EventNotice)), 1)
	r.equal(strings.Count(string(r.request(-1).Body), `"type":"image"`), 70)
}

func TestPromptsHoldImagesDocumentsAndExchanges(t *testing.T) {
	r := newRig(t, nil, ct.Say("ok"))
	m := &agent.Message{Text: "Compare.", Content: []toolcrib.Block{toolcrib.Text("Hi."), {Type: toolcrib.TextBlock, Text: "Hello.", Assistant: true}, picture(4)}}
	m.Attach(toolcrib.Result{Content: []toolcrib.Block{toolcrib.Document("notes.md", []byte("# Notes"))}})
	r.expect(agent.Done)(r.SendMessage(t.Context(), "", m))
	r.equal(r.request(0).Get("messages.#.role")+r.request(0).Get("messages.2.content.#.type"), `["user","assistant","user"]["image","document","text"]`)
}

func TestCompactionAndEditing(t *testing.T) {
	full := ct.Reply(use("get", "a"))
	full.Usage = &ct.Usage{Input: 900_000}
	r := newRig(t, nil, full, stopping("compaction", ct.RawBlock(`{"type":"compaction","content":"Summary.","signature":"s"}`)), ct.Say("ok"), ct.Say("more"))
	r.send(agent.Done)
	r.equal(r.request(1).Get("compaction.type")+r.request(2).Get("messages.#.content.0.content"), `summarize["Summary."]`)
	r.send(agent.Done)

	answered := ct.Say("long")
	answered.Usage = full.Usage
	r = newRig(t, nil, answered, stopping("compaction", ct.RawBlock(`{"type":"compaction","content":"Summary.","signature":"s"}`)), ct.Say("ok"))
	r.send(agent.Done)
	r.send(agent.Done)
	r.equal(r.request(1).Get("messages.#")+r.request(2).Get("messages.1.content.0.text"), "2Go.")

	r = newRig(t, nil, full, ct.Turn{Status: 400, Message: "scripted: no compaction now"}, full,
		stopping("compaction", ct.RawBlock(`{"type":"compaction","content":"Summary.","signature":"s"}`)), ct.Say("ok"))
	r.send(agent.Done)
	r.equal(r.request(2).Get("context_management.edits.0.type")+r.request(3).Get("compaction.type"), "clear_tool_uses_20250919summarize")

	r = newRig(t, nil, ct.Turn{Status: 400, Message: "scripted: prompt is too long: 2 tokens > 1 maximum"}, ct.Say("ok"))
	r.send(agent.Done)
}

func TestConnectorsFollowPolicy(t *testing.T) {
	opts := &agent.Options{Connectors: []claude.Connector{{Name: "kb", URL: "https://kb.example.com/mcp", Token: "connector-token", DeferLoading: true}}}
	rules := func(rules ...policy.Rule) toolcrib.Policy {
		p, err := policy.New(policy.Set{Rules: rules})
		if err != nil {
			t.Fatal(err)
		}
		p.ExpectRemote("kb_*")
		return p
	}
	r := newRig(t, nil, ct.Reply(ct.RawBlock(`{"type":"mcp_tool_use","id":"mcptoolu_1","name":"find","server_name":"kb","input":{}}`),
		ct.RawBlock(`{"type":"mcp_tool_result","tool_use_id":"mcptoolu_1","is_error":false,"content":[{"type":"text","text":"x"}]}`), ct.Text("ok")))
	r.with(opts, rules(policy.Rule{Tools: []string{"kb_wipe"}, Then: toolcrib.Deny}))
	r.equal(r.events(agent.EventServerResult)[0].Call.Tool, "kb_find")
	r.has(string(r.request(0).Body)+fmt.Sprint(r.request(0).Betas()), `"configs":{"wipe":{"enabled":false}}`, "connector-token", "mcp-client-2026-11-21", "bm25")
	records, _ := r.crib.Store().Get(t.Context(), "")
	r.equal(slices.ContainsFunc(records, func(r toolcrib.Record) bool { return bytes.Contains(r.Value, []byte("connector-token")) }), false)

	_, err := r.with(opts, rules(policy.Rule{Tools: []string{"kb_find"}, Then: toolcrib.Deny})).Send(t.Context(), "run", "Again.")
	r.has(fmt.Sprint(err), "no longer allowed")
	_, err = r.with(opts, rules(policy.Rule{Tools: []string{"kb_find"}, Then: toolcrib.Ask})).Send(t.Context(), "new", "Go.")
	r.has(fmt.Sprint(err), "runs at the provider")
}

func TestSearchModes(t *testing.T) {
	for mode, want := range map[agent.SearchMode]string{
		agent.SearchAuto: "[get pay put read_result] []", agent.SearchLocal: "[get pay put read_result search_tools] [true,true,true]",
		agent.SearchRegex: "[get pay put read_result tool_search_tool_regex] [true,true,true]",
	} {
		r := newRig(t, &agent.Options{Search: mode}, ct.Say("ok"))
		r.send(agent.Done)
		r.equal(fmt.Sprint(r.request(0).Tools(), " ", r.request(0).Get("tools.#.defer_loading")), want)
	}
}

func TestOneSearchLoadsLittleOfRealServers(t *testing.T) {
	var all toolcrib.Listing
	for _, file := range shareddata.Glob(t, "servers/*.json") {
		var list struct{ Tools []toolcrib.Tool }
		data, err := os.ReadFile(file)
		if err != nil || json.Unmarshal(data, &list) != nil {
			t.Fatal(file, err)
		}
		for _, tool := range list.Tools {
			tool.Service, tool.Foreign, tool.Handler = strings.TrimSuffix(filepath.Base(file), ".json"), true, returning("", toolcrib.Result{}).Handler
			tool.Name, tool.InputExamples = tool.Service+"_"+tool.Name, nil
			all.Tools = append(all.Tools, tool)
		}
	}
	for query, want := range map[string]string{"create github pull request": "github_create_pull_request", "aggregate a mongodb collection": "mongodb_aggregate"} {
		r := newRig(t, nil, ct.Call("search_tools", `{"query":"`+query+`"}`), ct.Say("ok"))
		r.with(nil, nil, all).send(agent.Done)
		found := r.request(1).Results()[0].Content
		r.has(found, `{"type":"tool_reference","tool_name":"`+want+`"}`)
		var tools []json.RawMessage
		r.must(json.Unmarshal([]byte(r.request(1).Get("tools")), &tools))
		loaded, whole := 0, len(r.request(1).Get("tools"))
		for i, name := range r.request(1).Tools() {
			if !bytes.Contains(tools[i], []byte(`"defer_loading":true`)) || strings.Contains(found, `"`+name+`"`) {
				loaded += len(tools[i])
			}
		}
		t.Logf("%d tools: %d of %d bytes in context (%.2f%%)", len(tools), loaded, whole, 100*float64(loaded)/float64(whole))
		r.equal(len(tools) == 803 && loaded*100 <= whole*3, true)
	}
}
