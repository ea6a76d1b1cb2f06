package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	ct "github.com/toolcrib/toolcrib/claudetest"
)

// longTask returns a rig that has answered OLDTASK, and whose next message leads to 15
// calls in a narrow window. Each request that passes must hold all the words.
func longTask(t *testing.T, words ...string) *rig {
	r, calls := newRig(t, nil, ct.Say("Old answer.")), 0
	r.with(nil, nil, returning("page", toolcrib.TextResult(strings.Repeat("x", 900))))
	r.expect(agent.Done)(r.Send(t.Context(), "run", "OLDTASK"))
	r.api.Respond(narrow(12_000, func(req ct.Request) ct.Turn {
		r.has(req.Get("messages"), words...)
		if calls++; calls > 15 {
			return ct.Say("ok")
		}
		return ct.Reply(ct.Thinking("x"), ct.ToolUse("page", `{}`))
	}))
	return r
}

func TestTheMessageBeingAnsweredIsNeverLeftOut(t *testing.T) {
	for name, m := range map[string]*agent.Message{
		"bracket":     {Text: "[PROJ-12] NEWTASK do it"},
		"like a note": {Text: "[The turn was interrupted here. Go on.] NEWTASK"},
		"2 kB":        {Text: "NEWTASK " + strings.Repeat("word ", 400)},
		"8 kB":        {Text: "NEWTASK " + strings.Repeat("word ", 1600)},
		"exchange":    {Content: []toolcrib.Block{toolcrib.Text("NEWTASK"), {Type: toolcrib.TextBlock, Text: "Now?", Assistant: true}}, Text: "Yes."},
	} {
		t.Run(name, func(t *testing.T) {
			r := longTask(t, "NEWTASK", m.Text)
			run, err := r.Step(t.Context(), "run", m)
			for err == nil && run.Status == agent.Active { // each step loads the run anew
				run, err = r.Step(t.Context(), "run", nil)
			}
			r.expect(agent.Done)(run, err)
			r.has(r.request(-1).Get("messages"), "OLDTASK", "Earlier turns were left out")
		})
	}
}

func TestAMessageThatLeavesNoRoomStopsTheRun(t *testing.T) {
	r := longTask(t, "NEWTASK")
	_, err := r.Send(t.Context(), "run", "NEWTASK "+strings.Repeat("word ", 2250))
	r.has(fmt.Sprint(err), "the message being answered leaves too little of the context window")
	r.expect(agent.Done)(r.Send(t.Context(), "run", "A shorter NEWTASK."))
}

func TestAnImportedMessageIsNeverLeftOut(t *testing.T) {
	const task = "(the conversation goes on)"
	r := longTask(t, task, "And hurry.")
	r.expect(agent.Active)(r.Import(t.Context(), "imported", []anthropic.MessageParam{
		anthropic.NewUserMessage(anthropic.NewTextBlock("OLDTASK")),
		anthropic.NewAssistantMessage(anthropic.NewTextBlock("Old answer.")),
		anthropic.NewUserMessage(anthropic.NewTextBlock(task)),
		anthropic.NewAssistantMessage(anthropic.NewToolUseBlock("toolu_old", map[string]any{}, "page")),
		anthropic.NewUserMessage(anthropic.NewToolResultBlock("toolu_old", "x", false), anthropic.NewTextBlock("And hurry.")),
	}))
	r.expect(agent.Done)(r.Resume(t.Context(), "imported"))
	r.has(r.request(-1).Get("messages"), "Earlier turns were left out")
}

func TestTheMessageBeingAnsweredOutlastsOldResults(t *testing.T) {
	calls := make([]string, 680)
	for i := range calls {
		calls[i] = fmt.Sprintf(`{"type":"tool_use","id":"c%d","name":"page","input":{}}`, i)
	}
	r := newRig(t, nil).with(nil, nil, returning("page", toolcrib.TextResult(strings.Repeat("x", 49_000))))
	r.answering("application/json", `{"type":"message","stop_reason":"tool_use","content":[`+strings.Join(calls, ",")+`]}`, streamOf("{}", "{}", textHi))
	r.expect(agent.Done)(r.Send(t.Context(), "run", strings.Repeat("word ", 30_000)+"NEWTASK"))
	messages, err := agent.Messages(t.Context(), r.crib, "run")
	r.must(err)
	r.has(string(messages[0]), "NEWTASK")
	r.has(string(messages[2]), "removed to save space")
}
