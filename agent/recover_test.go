package agent_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	ct "github.com/toolcrib/toolcrib/claudetest"
)

var tooLong = ct.Turn{Status: 400, Message: "scripted: prompt is too long: 2 tokens > 1 maximum"}

func TestAnOversizedMessageDoesNotEndTheRun(t *testing.T) {
	r := newRig(t, &agent.Options{Context: agent.ContextOff}, ct.Reply(ct.Thinking("x"), ct.Text("One.")), tooLong, ct.Say("Two."))
	r.send(agent.Done)
	_, err := r.Send(t.Context(), "run", "A whole library.")
	r.has(fmt.Sprint(err), "too long")
	r.has(r.events(agent.EventNotice)[0].Text, "left out")
	r.equal(r.request(2).Get("messages.#.content.0.type")+r.request(2).Get("messages.2.content.0.text"), `["text","thinking","text"]Go.`)
}

func TestHistoryIsSummarizedForALargeMessage(t *testing.T) {
	r := newRig(t, nil, ct.Say("One."), tooLong, stopping("compaction", ct.RawBlock(`{"type":"compaction","content":"Summary.","signature":"s"}`)), ct.Say("Two."))
	r.send(agent.Done)
	r.equal(r.send(agent.Done).Text+r.request(3).Get("messages.0.content.0.content"), "Two.Summary.")
}

func TestOldResultsMakeWay(t *testing.T) {
	turn := func(calls int) string {
		blocks := make([]string, calls)
		for i := range blocks {
			blocks[i] = fmt.Sprintf(`{"type":"tool_use","id":"c%d","name":"page","input":{}}`, i)
		}
		return `{"type":"message","stop_reason":"tool_use","content":[` + strings.Join(blocks, ",") + `]}`
	}
	r := newRig(t, nil).with(nil, nil, returning("page", toolcrib.TextResult(strings.Repeat("x", 49_000))))
	r.answering("application/json", turn(640), turn(30), streamOf("{}", "{}", textHi))
	r.has(r.events(agent.EventNotice)[0].Text, "results were removed")
	messages, err := agent.Messages(t.Context(), r.crib, "run")
	r.must(err)
	r.equal(len(messages[2]) < 16<<20 && len(messages[4]) > 30*49_000, true)
}

func TestAPausedTurnSurvivesALimit(t *testing.T) {
	opts := &agent.Options{ServerTools: serverTools.ServerTools, MaxTurns: 1}
	r := newRig(t, opts, stopping("pause_turn", ct.Text("Half,"), ct.RawBlock(searchCall)), ct.Reply(ct.RawBlock(searchResult), ct.Text(" whole.")))
	r.send(agent.Limited)
	r.equal(r.resume(agent.Done).Text, "Half, whole.")
}

func TestAPausedTurnSurvivesItsContainer(t *testing.T) {
	r := newRig(t, nil, ct.Say("ok"))
	r.answering("application/json", `{"type":"message","stop_reason":"pause_turn","container":{"id":"c","expires_at":"2020-01-01T00:00:00Z"},"content":[`+textHi+`,`+codeCall+`]}`)
	r.expect(agent.Active)(r.Step(t.Context(), "run", &agent.Message{Text: "Go."}))
	r.expect(agent.Active)(r.Step(t.Context(), "run", nil))
	r.with(nil, nil).resume(agent.Done)
}

func TestAResumedRunGainsNoTools(t *testing.T) {
	only := &agent.Options{MaxTurns: 1, Offer: func(_ context.Context, e *toolcrib.Entry) bool { return e.Name == "get" }}
	r := newRig(t, only, ct.Reply(use("get", "a")), ct.Reply(use("put", "b")), ct.Say("ok"))
	r.send(agent.Limited)
	r.with(nil, nil, r.tool("get"), r.tool("put")).resume(agent.Done)
	r.hasRun("get:a")
}

func TestAPromptThatEndsWithTheAssistant(t *testing.T) {
	r := newRig(t, nil, ct.Say("ok"))
	m := &agent.Message{Content: []toolcrib.Block{toolcrib.Text("Help."), {Type: toolcrib.TextBlock, Text: "With what?", Assistant: true}}}
	_, err := r.SendMessage(t.Context(), "run", m)
	r.has(fmt.Sprint(err), "add a text of your own")
	m.Content = m.Content[:1]
	r.equal(r.expect(agent.Done)(r.SendMessage(t.Context(), "run", m)).Title, "Help.")
}

func TestBedrockGetsNoTopLevelCacheMarker(t *testing.T) {
	for _, model := range []string{"us.anthropic.claude-opus-5-6", "arn:aws:bedrock:us-east-1:1:application-inference-profile/a"} {
		r := newRig(t, &agent.Options{Model: model}, ct.Say("ok"))
		r.send(agent.Done)
		r.equal(r.request(0).Get("cache_control")+r.request(0).Get("messages.0.content.0.cache_control.type"), "ephemeral")
	}
}

func TestAForcedToolIsNotDeferred(t *testing.T) {
	r := newRig(t, &agent.Options{Model: "claude-opus-5", Search: agent.SearchLocal}, ct.Reply(use("get", "a")), ct.Say("ok"))
	r.expect(agent.Done)(r.SendMessage(t.Context(), "run", &agent.Message{Text: "Go.", ToolChoice: agent.Tool("get")}))
	r.equal(r.request(0).Get("tools.#(defer_loading==true)#.name"), `["pay","put"]`)
}

func TestAServerCallThatIsCutOffIsNotSentBack(t *testing.T) {
	r := newRig(t, &agent.Options{MaxTokens: 100, ServerTools: serverTools.ServerTools}, stopping("max_tokens", use("get", "a"), ct.RawBlock(codeCall)), ct.Say("ok"))
	r.send(agent.Truncated)
	r.resume(agent.Done)
	r.equal(r.request(1).Get("messages.1.content.#.type"), `["tool_use"]`)
}

func TestAnAnswerIsAnObject(t *testing.T) {
	r := newRig(t, nil, ct.Say("Sure."), ct.Say("Sure."), ct.Say("Sure."))
	_, err := r.SendMessage(t.Context(), "run", &agent.Message{Text: "Go.", AnswerSchema: []byte(`{"type":"array"}`)})
	r.has(fmt.Sprint(err), "a property of an object")
	_, _, err = agent.Ask[keyInput](t.Context(), r.Agent, "run", "Go.")
	r.has(fmt.Sprint(err), "the answer is not JSON")
}

// narrow plays an API with a window of so many bytes that neither compacts nor edits.
func narrow(window int, reply func(ct.Request) ct.Turn) func(ct.Request) ct.Turn {
	return func(req ct.Request) ct.Turn {
		switch {
		case req.Get("compaction")+req.Get("context_management") != "":
			return ct.Turn{Status: 400, Message: "scripted: extra inputs are not permitted"}
		case len(req.Get("messages")) > window:
			return tooLong
		}
		return reply(req)
	}
}

func TestARunGoesOnWhereTheAPIWillNotShrinkIt(t *testing.T) {
	r, n := newRig(t, serverTools), 0
	r.api.Respond(narrow(12_000, func(ct.Request) ct.Turn {
		words := ct.Text(strings.Repeat("word ", 200))
		if n++; n%2 == 0 {
			return ct.Reply(ct.RawBlock(strings.ReplaceAll(searchResult, "_1", fmt.Sprint("_", n-1))), ct.Thinking("y"), words)
		}
		return ct.Reply(ct.Thinking("x"), words, ct.RawBlock(strings.ReplaceAll(searchCall, "_1", fmt.Sprint("_", n))), use("get", "a"))
	}))
	r.expect(agent.Done)(r.Send(t.Context(), "run", "The task."))
	for range 12 {
		r.send(agent.Done)
	}
	r.has(r.request(-1).Get("messages.0")+r.request(-1).Get("messages.2"), "The task.", "Earlier turns were left out")

	// A message that cannot fit costs the history nothing.
	before, _ := agent.Messages(t.Context(), r.crib, "run")
	_, err := r.Send(t.Context(), "run", strings.Repeat("book ", 5000))
	after, _ := agent.Messages(t.Context(), r.crib, "run")
	r.has(fmt.Sprint(err), "too long")
	r.equal(len(after), len(before)+1)
}

func TestResultsThatCannotFitAreLeftOut(t *testing.T) {
	page := ct.ToolUse("page", `{}`)
	r := newRig(t, nil, ct.Reply(page, page, page, page))
	r.api.Respond(narrow(12_000, func(ct.Request) ct.Turn { return ct.Say("ok") }))
	r.with(nil, nil, returning("page", toolcrib.TextResult(strings.Repeat("x", 5000)))).send(agent.Done)
	results := r.request(-1).Results()
	r.has(results[0].Text+results[3].Text, "has run", "xxxx")
}

func TestThinkingThatTheAPINoLongerTakesIsRemoved(t *testing.T) {
	r := newRig(t, nil, ct.Reply(ct.Thinking("x"), ct.Text("One.")), ct.Turn{Status: 400, Message: "scripted: Invalid `signature` in `thinking` block"}, ct.Say("Two."))
	r.send(agent.Done)
	r.send(agent.Done)
	r.equal(r.request(2).Get("messages.1.content.#.type"), `["text"]`)
}

func TestAPolicyThatEndsItsGoroutineFailsTheRun(t *testing.T) {
	exits := toolcrib.PolicyFunc(func(context.Context, *toolcrib.Request) toolcrib.Decision {
		runtime.Goexit()
		return toolcrib.Decision{}
	})
	for _, turn := range []ct.Turn{ct.Reply(use("get", "a")), ct.Reply(use("get", "a"), use("get", "b"))} {
		r := newRig(t, nil, turn)
		r.with(nil, exits, r.tool("get").ReadOnly())
		if run, err := r.Send(t.Context(), "", "Go."); err == nil || run.Status != agent.Failed {
			t.Errorf("the run is %s, with the error %v", run.Status, err)
		}
	}
}
