package claudetest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib/claudetest"
)

func ask(text string) anthropic.MessageNewParams {
	return anthropic.MessageNewParams{
		Model: "claude-opus-5-6", MaxTokens: 1024,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(text))},
	}
}

// follow appends a reply, and a result for each of its calls or else a prompt.
func follow(p anthropic.MessageNewParams, reply *anthropic.Message) anthropic.MessageNewParams {
	var blocks []anthropic.ContentBlockParamUnion
	for _, b := range reply.Content {
		if b.Type == "tool_use" {
			blocks = append(blocks, anthropic.NewToolResultBlock(b.ID, "ran "+b.Name, false))
		}
	}
	if blocks == nil {
		blocks = append(blocks, anthropic.NewTextBlock("Go on."))
	}
	p.Messages = append(slices.Clone(p.Messages), reply.ToParam(), anthropic.NewUserMessage(blocks...))
	return p
}

type sender func(*claudetest.Server, anthropic.MessageNewParams) (*anthropic.Message, error)

func whole(s *claudetest.Server, p anthropic.MessageNewParams) (*anthropic.Message, error) {
	client := s.Client()
	return client.Messages.New(context.Background(), p)
}

func streamed(s *claudetest.Server, p anthropic.MessageNewParams) (*anthropic.Message, error) {
	client := s.Client()
	stream := client.Messages.NewStreaming(context.Background(), p)
	defer stream.Close()
	var m anthropic.Message
	for stream.Next() {
		if err := m.Accumulate(stream.Current()); err != nil {
			return nil, err
		}
	}
	return &m, stream.Err()
}

func (send sender) must(t *testing.T, s *claudetest.Server, p anthropic.MessageNewParams) *anthropic.Message {
	t.Helper()
	m, err := send(s, p)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func wantError(t *testing.T, err error, status int, text string) {
	t.Helper()
	if failure, ok := errors.AsType[*anthropic.Error](err); !ok || failure.StatusCode != status || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %d with %q", err, status, text)
	}
}

func TestConversation(t *testing.T) {
	for name, send := range map[string]sender{"json": whole, "stream": streamed} {
		t.Run(name, func(t *testing.T) {
			const text = "Looking it up, café 📚📚📚📚📚."
			s := claudetest.New(t, claudetest.Fail(529), claudetest.Reply(
				claudetest.Thinking("Two look-ups."), claudetest.Text(text),
				claudetest.RawBlock(`{"type":"server_tool_use","id":"srvtoolu_1","name":"web_search","input":{"query":"x"}}`),
				claudetest.RawBlock(`{"type":"web_search_tool_result","tool_use_id":"srvtoolu_1","content":[]}`),
				claudetest.ToolUse("a", `{"n":1}`), claudetest.ToolUse("b", "").WithID("toolu_b")))
			s.Add(claudetest.Turn{Stop: "refusal", StopDetails: `{"type":"refusal","category":"cyber"}`, Container: "c1", Usage: &claudetest.Usage{Input: 7, Output: 3}})

			first := send.must(t, s, ask("Hi"))
			if c := first.Content; first.StopReason != "tool_use" || c[1].Text != text || string(c[4].Input) != `{"n":1}` || string(c[5].Input) != "{}" {
				t.Errorf("got %s", first.RawJSON())
			}
			last := send.must(t, s, follow(ask("Hi"), first))
			if last.StopDetails.Category != "cyber" || last.Container.ID != "c1" || last.Usage.InputTokens != 7 || last.Usage.OutputTokens != 3 {
				t.Errorf("got %s", last.RawJSON())
			}
			_, err := send(s, ask("More"))
			wantError(t, err, 400, "the script has run out")

			got := s.Requests()
			if len(got) != 4 || got[0].Status != 529 || got[2].Prompt() != "Hi" || got[2].Turns() != 1 {
				t.Fatalf("got %+v", got)
			}
			if r := got[2].Results(); len(r) != 2 || r[1].ID != "toolu_b" || r[1].Tool != "b" || r[1].Text != "ran b" {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestRefusalTakesNoTurn(t *testing.T) {
	s := claudetest.New(t, claudetest.Say("Hello."))
	_, err := whole(s, ask(" "))
	wantError(t, err, 400, "messages.0.content.0")
	long := ask(strings.Repeat("word ", 200_000))
	long.Model = "claude-haiku-4-5"
	_, err = whole(s, long)
	wantError(t, err, 400, "prompt is too long")
	client := s.Client()
	_, err = client.Messages.New(t.Context(), ask("Hi"), option.WithJSONSet("context_management", map[string]any{}))
	wantError(t, err, 400, "beta-missing")
	count, err := client.Messages.CountTokens(t.Context(), anthropic.MessageCountTokensParams{Model: "claude-opus-5-6", Messages: ask("Hi").Messages})
	if m := sender(whole).must(t, s, ask("Hi")); err != nil || m.Content[0].Text != "Hello." || m.Usage.InputTokens != count.InputTokens {
		t.Errorf("got %v after %v, %v", m, count, err)
	}
}

func TestFaults(t *testing.T) {
	say := claudetest.Say("A reply of some length.")
	broken, cut, slow := say, say, say
	broken.StreamError, cut.Cut, cut.After, slow.Delay = "overloaded_error", true, 4, time.Hour
	s := claudetest.New(t, broken, cut, claudetest.Call("a", `{"n": [1,`), cut, broken, claudetest.Turn{Status: 429, RetryAfter: 90 * time.Second}, slow)

	_, err := streamed(s, ask("Hi"))
	wantError(t, err, 200, "overloaded_error")
	if m, _ := streamed(s, ask("Hi")); m.StopReason != "" || m.Content[0].Text != "A reply of some " {
		t.Errorf("the cut stream gave %+v", m)
	}
	client := s.Client(option.WithMaxRetries(0))
	var input strings.Builder
	for stream := client.Messages.NewStreaming(t.Context(), ask("Hi")); stream.Next(); {
		input.WriteString(stream.Current().Delta.PartialJSON)
	}
	if input.String() != `{"n": [1,` {
		t.Errorf("the input arrived as %s", &input)
	}
	if _, err = client.Messages.New(t.Context(), ask("Hi")); err == nil {
		t.Error("half a body was accepted")
	}
	_, err = client.Messages.New(t.Context(), ask("Hi"))
	wantError(t, err, 529, "overloaded_error")
	_, err = client.Messages.New(t.Context(), ask("Hi"))
	if failure, ok := errors.AsType[*anthropic.Error](err); !ok || failure.Response.Header.Get("retry-after") != "90" {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err = client.Messages.New(ctx, ask("Hi")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestThinkingIsBound(t *testing.T) {
	s := claudetest.New(t)
	s.Respond(func(r claudetest.Request) claudetest.Turn {
		return claudetest.Reply(claudetest.Thinking(fmt.Sprint("step ", r.Turns())), claudetest.Text("Yes."))
	})
	p := ask("Hi")
	for range 3 {
		p = follow(p, sender(streamed).must(t, s, p))
	}
	drop := func(i int) option.RequestOption { return option.WithJSONDel(fmt.Sprintf("messages.%d.content.0", i)) }
	const elsewhere = "bound to a different conversation"
	tool := func(deferred bool) map[string]any {
		return map[string]any{"name": "t", "input_schema": map[string]any{"type": "object"}, "defer_loading": deferred}
	}
	type edits = []option.RequestOption
	for name, c := range map[string]struct {
		edits edits
		want  string
	}{
		"the oldest left out": {edits{drop(1)}, ""},
		"the newest left out": {edits{drop(5)}, ""},
		"a cache marker":      {edits{option.WithJSONSet("messages.0.content.0.cache_control.type", "ephemeral")}, ""},
		"text as a string":    {edits{option.WithJSONSet("messages.0.content", "Hi")}, ""},
		"an older model":      {edits{drop(3), option.WithJSONSet("model", "claude-opus-4-8")}, ""},
		"a deferred tool":     {edits{option.WithJSONSet("tools.0", tool(true)), option.WithHeader("anthropic-beta", "inline-tools-2026-09-15")}, ""},
		"drop_block": {edits{
			drop(3), option.WithHeader("anthropic-beta", "thinking-binding-controls-2026-08-01"),
			option.WithJSONSet("thinking.type", "adaptive"), option.WithJSONSet("thinking.block_binding.prefix_mismatch_behavior", "drop_block"),
		}, ""},
		"a gap":             {edits{drop(3)}, elsewhere},
		"a new tool":        {edits{option.WithJSONSet("tools.0", tool(false))}, elsewhere},
		"a system prompt":   {edits{option.WithJSONSet("system", "Be brief.")}, elsewhere},
		"an edited message": {edits{option.WithJSONSet("messages.2.content", "Stop.")}, elsewhere},
		"edited thinking":   {edits{option.WithJSONSet("messages.1.content.0.thinking", "other")}, "Invalid `signature`"},
	} {
		t.Run(name, func(t *testing.T) {
			client := s.Client()
			if _, err := client.Messages.New(t.Context(), p, c.edits...); c.want != "" {
				wantError(t, err, 400, c.want)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestPromptCache(t *testing.T) {
	s := claudetest.New(t)
	s.Respond(func(claudetest.Request) claudetest.Turn { return claudetest.Say("Yes.") })
	send := sender(streamed)
	p := ask(strings.Repeat("word ", 1000))
	if u := send.must(t, s, p).Usage; u.CacheCreationInputTokens != 0 || u.InputTokens < 1000 {
		t.Errorf("with no breakpoint: %s", u.RawJSON())
	}
	p.CacheControl = anthropic.NewCacheControlEphemeralParam()
	first := send.must(t, s, p)
	p = follow(p, first)
	if u := send.must(t, s, p).Usage; u.CacheReadInputTokens < 1000 || u.CacheReadInputTokens != first.Usage.CacheCreationInputTokens || u.CacheCreationInputTokens == 0 {
		t.Errorf("the second turn: %s", u.RawJSON())
	}
	p.Messages = append(p.Messages, slices.Repeat(ask("More").Messages, 21)...)
	if u := send.must(t, s, p).Usage; u.CacheReadInputTokens != 0 {
		t.Errorf("past the look-back: %s", u.RawJSON())
	}
}

func TestPlayAcrossServers(t *testing.T) {
	turns, err := claudetest.ParseScript([]byte(`[
		{"thinking": "Look first.", "calls": [{"name": "a", "input": {"n": 1}}, {"name": "b"}]},
		{"when": "WEATHER", "say": "Sunny."},
		{"say": "Got: {{results}}"}]`))
	if err != nil {
		t.Fatal(err)
	}
	play := func() *claudetest.Server {
		s, err := claudetest.Play(turns)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(s.Close)
		return s
	}
	send := sender(whole)
	p := follow(ask("Hi"), send.must(t, play(), ask("Hi")))
	last := send.must(t, play(), p)
	if got := last.Content[0].Text; got != "Got: ran a\nran b" {
		t.Errorf("got %q", got)
	}
	if got := send.must(t, play(), ask("The weather?")).Content[0].Text; got != "Sunny." {
		t.Errorf("got %q", got)
	}
	_, err = send(play(), follow(p, last))
	wantError(t, err, 400, "needs turn 3, and the script has 2")
}

func TestParseScriptErrors(t *testing.T) {
	for script, want := range map[string]string{
		`{"say":"x"}`:                          "a script is a list",
		`[{"say":"x"},{"sya":"x"}]`:            `turn 2: unknown key "sya"`,
		`[{"say":3}]`:                          "turn 1: say: want string, got number",
		`[{}]`:                                 "turn 1: it is empty",
		`[{"calls":[{"input":{}}]}]`:           "turn 1: call 1: name is missing",
		`[{"calls":[{"name":"a","args":{}}]}]`: `turn 1: call 1: unknown key "args"`,
	} {
		if _, err := claudetest.ParseScript([]byte(script)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}

func Example() {
	server, err := claudetest.Start(claudetest.Call("get_order", `{"order_id": "ord_1"}`)) // in a test: claudetest.New(t, …)
	if err != nil {
		panic(err)
	}
	defer server.Close()

	client := server.Client()
	reply, err := client.Messages.New(context.Background(), anthropic.MessageNewParams{
		Model: "claude-opus-5-6", MaxTokens: 1024,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Where is ord_1?"))},
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(server.Requests()[0].Prompt(), reply.Content[0].Name, string(reply.Content[0].Input))
	// Output: Where is ord_1? get_order {"order_id":"ord_1"}
}
