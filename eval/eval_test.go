package eval_test

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/eval"
)

type (
	request = claudetest.Request
	turn    = claudetest.Turn
)

// setUp returns an Evaluator of three tools, which fail the test if they run.
func setUp(t *testing.T, opts eval.Options, respond func(request) turn) (*eval.Evaluator, *claudetest.Server) {
	t.Helper()
	never := func(context.Context, *toolcrib.Call) (toolcrib.Result, error) {
		t.Error("a tool ran")
		return toolcrib.Result{}, nil
	}
	const query = `{"type":"object","properties":{"q":{"type":"string"},"n":{"type":"number"}},"required":["q"]}`
	crib, err := toolcrib.New(t.Context(), nil,
		toolcrib.Raw("search_docs", "Search the knowledge base.", query, never),
		toolcrib.Raw("search_tickets", "Search support records.", query, never),
		toolcrib.Raw("weather", strings.Repeat("Gives the forecast for a town. ", 100), query, never))
	if err != nil {
		t.Fatal(err)
	}
	server := claudetest.New(t)
	server.Respond(respond)
	e, err := eval.New(t.Context(), server.Client(option.WithMaxRetries(0)), crib, &opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = e.Close(), crib.Close() })
	return e, server
}

func load(t *testing.T, text string) ([]eval.Case, error) {
	t.Helper()
	name := filepath.Join(t.TempDir(), "cases.yaml")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return eval.Load(name)
}

func run(t *testing.T, e *eval.Evaluator, cases []eval.Case) *eval.Report {
	t.Helper()
	report, err := e.Run(t.Context(), cases)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// numbered returns cases whose prompts are the tool's name and a number.
func numbered(n int, tools ...string) (cases []eval.Case) {
	for _, tool := range tools {
		for i := range n {
			c := eval.Case{Prompt: fmt.Sprint(tool, " ", i)}
			if tool != "none" {
				c.Expect = []eval.Expectation{{Tool: tool}}
			}
			cases = append(cases, c)
		}
	}
	return cases
}

func call(tool string) turn { return claudetest.Call(tool, `{"q":"x"}`) }

func perfect(r request) turn { return call(strings.Fields(r.Prompt())[0]) }

func TestKnownErrorRates(t *testing.T) {
	var mu sync.Mutex
	asked := map[bool]int{}
	e, server := setUp(t, eval.Options{MaxCost: 100}, func(r request) turn {
		mu.Lock()
		defer mu.Unlock()
		none := strings.HasPrefix(r.Prompt(), "none")
		asked[none]++
		switch n := asked[none] % 25; {
		case none && n < 5:
			return call("weather")
		case none:
			return claudetest.Say("No tool.")
		case n < 2:
			return claudetest.Say("No tool.")
		case n < 5:
			return call("search_tickets")
		case n < 6:
			return claudetest.Call("search_docs", `{}`)
		case n < 10:
			return claudetest.Fail(529)
		case n < 11:
			return turn{Stop: "refusal"}
		}
		return call("search_docs")
	})
	r := run(t, e, append(numbered(40, "search_docs"), numbered(10, "none")...))

	// Of 200 trials that expect a call, 40 are not scored; 50 expect none.
	for name, c := range map[string]struct {
		got          eval.Rate
		count, total int
	}{
		"accuracy": {r.Accuracy, 112 + 40, 210}, "routing": {r.Routing, 120 + 40, 210}, "under": {r.UnderTriggering, 16, 160},
		"over": {r.OverTriggering, 10, 50}, "invalid": {r.InvalidArguments, 8, 144 + 10},
	} {
		if c.got.Count != c.count || c.got.Total != c.total || c.got.Low >= c.got.Value || c.got.High <= c.got.Value {
			t.Errorf("%s is %+v, want %d of %d", name, c.got, c.count, c.total)
		}
	}
	const matrix = "[{(none) (none) 40} {(none) weather 10} {search_docs (none) 16} {search_docs search_docs 120} {search_docs search_tickets 24}]"
	if got := fmt.Sprint(r.Confusion); got != matrix || r.Unscored != 40 {
		t.Errorf("got %s with %d unscored", got, r.Unscored)
	}
	cold := slices.DeleteFunc(server.Requests(), func(r request) bool { return r.Status != 200 || r.Usage.CacheRead > 0 })
	if len(cold) != 1 || r.Usage.CacheReadTokens < 50*r.Usage.CacheWriteTokens {
		t.Errorf("%d requests missed the cache: %+v", len(cold), r.Usage)
	}
}

func TestOutcomes(t *testing.T) {
	for _, c := range []struct {
		expect string
		calls  []string
		want   eval.Outcome
	}{
		{"expect: none", nil, eval.Correct},
		{"expect: []", []string{`weather {"q":""}`}, eval.NeedlessCall},
		{"expect: weather", []string{`weather {"q":"a"}`, `weather {"q":"b"}`}, eval.Correct},
		{"expect: weather", []string{`weather {"q":"a"}`, `invented {}`}, eval.WrongTool},
		{"expect: [weather, search_docs]", []string{`search_docs {"q":"a"}`}, eval.MissingCall},
		{"any_of: [weather, search_docs]", []string{`search_docs {"q":"a"}`}, eval.Correct},
		{"any_of: [weather, search_docs]", nil, eval.NoCall},
		{"expect: weather, args: {n: 1.5}", []string{`weather {"q":"a","n":"1.50"}`}, eval.Correct},
		{"expect: weather, args: {n: null}", []string{`weather {"q":"a","n":1}`}, eval.WrongArguments},
		{"expect: weather, match: {q: {pattern: '^O'}}", []string{`weather {"q":"Oslo"}`}, eval.Correct},
		{"expect: weather, match: {n: {minimum: 1}}", []string{`weather {"q":"Oslo"}`}, eval.WrongArguments},
		{"expect: weather", []string{`weather {"q":[]}`}, eval.InvalidArguments},
		{"expect: [weather, {tool: weather, args: {q: a}}]", []string{`weather {"q":"a"}`, `weather {"q":"b"}`}, eval.Correct},
	} {
		cases, err := load(t, "cases: [{prompt: Hi, history: [{user: Hello}, {role: assistant, content: Well}], "+c.expect+"}]")
		if err != nil {
			t.Fatal(err)
		}
		e, _ := setUp(t, eval.Options{Repeat: 1}, func(request) (reply turn) {
			for _, call := range c.calls {
				name, input, _ := strings.Cut(call, " ")
				reply.Blocks = append(reply.Blocks, claudetest.ToolUse(name, input))
			}
			return reply
		})
		if got := run(t, e, cases).Cases[0].Trials[0]; got.Outcome != c.want {
			t.Errorf("%s, given %v: got %s (%s), want %s", c.expect, c.calls, got.Outcome, got, c.want)
		}
	}
}

func TestFaultsCostNothing(t *testing.T) {
	e, server := setUp(t, eval.Options{}, perfect)
	for text, want := range map[string]string{
		"{prompt: Hi}":                                              "give one of expect",
		"{expect: weather}":                                         "prompt is missing",
		"{prompt: Hi, expects: weather}":                            `"expect"`,
		"{prompt: Hi, expect: wether}":                              `"weather"`,
		"{prompt: Hi, expect: weather, args: {qq: 1}}":              `argument "qq"`,
		"{prompt: Hi, expect: weather, match: {q: {regex: a}}}":     "not a JSON Schema keyword",
		"{prompt: Hi, expect: none, args: {q: a}}":                  "go with one tool",
		"{history: [{user: Hi}, {assistant: Yes}], expect: none}":   "prefill",
		"{prompt: Hi, history: [{usr: Hi}], expect: none}":          `"usr"`,
		"{prompt: First, expect: weather, name: But for this name}": "the same as case 1",
	} {
		cases, err := load(t, "- {prompt: First, expect: weather}\n- "+text)
		if err == nil {
			_, err = e.Run(t.Context(), cases)
		}
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "cases.yaml:2") {
			t.Errorf("%s: got %v, want line 2 and %s", text, err, want)
		}
	}
	if n := len(server.Requests()); n > 0 {
		t.Errorf("%d requests were sent", n)
	}
}

func TestNothingRunsAtTheAPI(t *testing.T) {
	e, server := setUp(t, eval.Options{Repeat: 1, Agent: &agent.Options{
		System: "Be brief.", ServerTools: []claude.ServerTool{claude.WebSearch(nil)}, Connectors: []claude.Connector{{Name: "s", URL: "https://example.com"}},
	}}, perfect)
	run(t, e, numbered(1, "weather"))
	if r := server.Requests()[0]; fmt.Sprint(r.Tools()) != "[read_result search_docs search_tickets weather]" || r.Get("tools.#") != "4" || r.Get("mcp_servers") != "" || r.Get("system.0.text") != "Be brief." {
		t.Errorf("sent %s", r.Body)
	}
}

func TestToolSearchIsFollowed(t *testing.T) {
	e, server := setUp(t, eval.Options{Repeat: 1, Agent: &agent.Options{Search: agent.SearchLocal}}, func(r request) turn {
		if results := r.Results(); len(results) > 0 && strings.Contains(results[0].Content, "weather") {
			return call("weather")
		}
		return claudetest.Call("search_tools", `{"query":"`+r.Prompt()+`"}`)
	})
	expect := []eval.Expectation{{Tool: "weather"}}
	r := run(t, e, []eval.Case{{Prompt: "forecast", Expect: expect}, {Prompt: "zzz", Expect: expect}})
	if r.Accuracy.Count != 1 || r.UnderTriggering.Count != 1 || r.Usage.Requests != 2+4 || len(server.Requests()) != 6 {
		t.Errorf("got %+v", r)
	}
}

func TestSpendingCap(t *testing.T) {
	e, server := setUp(t, eval.Options{MaxCost: 1, Concurrency: 32}, func(r request) turn {
		reply := perfect(r)
		reply.Usage = &claudetest.Usage{Input: 1, Output: 4000} // eight cents
		return reply
	})
	r, err := e.Run(t.Context(), numbered(20, "weather"))
	if n := len(server.Requests()); !errors.Is(err, eval.ErrSpendingCap) || n != 12 || r.Usage.Cost > 1 || r.Accuracy.Total != n || r.Unscored != 0 {
		t.Errorf("%d requests cost %v: %v", n, r.Usage.Cost, err)
	}
}

func TestFailingAPIStopsTheRun(t *testing.T) {
	for status, want := range map[int]int{401: 1, 500: 5} {
		e, server := setUp(t, eval.Options{}, func(request) turn { return claudetest.Fail(status) })
		r, err := e.Run(t.Context(), numbered(20, "weather"))
		if n := len(server.Requests()); err == nil || n != want || r.Accuracy.Total != 0 || !strings.Contains(r.Stopped, fmt.Sprint("HTTP ", status)) {
			t.Errorf("%d: %d requests, %v", status, n, err)
		}
	}
}

func TestInterruptedRunGoesOn(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	opts, cases := eval.Options{Journal: filepath.Join(t.TempDir(), "kept.jsonl")}, numbered(10, "weather")
	first := opts
	first.Progress = func(done, _ int, _ float64) {
		if done == 12 {
			interrupt()
		}
	}
	e, _ := setUp(t, first, perfect)
	partial, err := e.Run(ctx, cases)
	if !errors.Is(err, context.Canceled) || partial.Unscored != 0 || e.Close() != nil {
		t.Fatalf("got %v with %d unscored", err, partial.Unscored)
	}
	e, server := setUp(t, opts, perfect)
	r := run(t, e, cases)
	if paid := partial.Usage.Requests; paid < 12 || r.Usage.Reused != paid || len(server.Requests()) != 50-paid || r.Accuracy.Count != 50 {
		t.Errorf("after %d answers: %+v", paid, r.Usage)
	}
	if err := e.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(opts.Journal); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the journal outlived the run: %v", err)
	}
}

func TestCompare(t *testing.T) {
	wrongEvery := func(n int32, cases []eval.Case) *eval.Report {
		var count atomic.Int32
		e, _ := setUp(t, eval.Options{Concurrency: 1}, func(r request) turn {
			if count.Add(1)%n == 0 {
				return call("search_docs")
			}
			return perfect(r)
		})
		return run(t, e, cases)
	}
	cases := numbered(20, "weather")
	good, similar, bad := wrongEvery(23, cases), wrongEvery(17, cases[1:]), wrongEvery(3, cases)
	for want, pair := range map[eval.Verdict][2]*eval.Report{eval.Noise: {good, similar}, eval.Regression: {good, bad}, eval.Improvement: {bad, good}} {
		if c, err := eval.Compare(pair[0], pair[1]); err != nil || c.Verdict != want || c.Cases+c.Left != 20 {
			t.Errorf("got %v, %v; want %s", c, err, want)
		}
	}
	if _, err := eval.Compare(good, wrongEvery(3, numbered(1, "search_docs"))); err == nil {
		t.Error("runs with no case in common were compared")
	}
}

func TestGenerate(t *testing.T) {
	e, server := setUp(t, eval.Options{}, func(request) turn {
		return claudetest.Say(`{"cases":[{"prompt":"Old","expect":"none"},{"prompt":"A","expect":"search_docs"},{"prompt":"B","expect":"invented"},{"prompt":"C","expect":"none"}]}`)
	})
	cases, _, err := e.Generate(t.Context(), []eval.Case{{Prompt: "old"}})
	if err != nil || len(cases) != 2 || cases[0].Expect[0].Tool != "search_docs" || cases[1].Expect != nil || !cases[1].ModelWritten {
		t.Errorf("got %+v, %v", cases, err)
	}
	if asked := server.Requests(); len(asked) != 1 || !strings.Contains(asked[0].Prompt(), "support records") || strings.Contains(asked[0].Prompt(), "forecast") {
		t.Errorf("the request is not about the overlapping pair alone: %s", asked[0].Prompt())
	}
}

func TestSuggestIsTestedOnUnseenCases(t *testing.T) {
	var lesson string
	var retried sync.Map
	e, _ := setUp(t, eval.Options{}, func(r request) turn {
		switch {
		case r.Tools() == nil:
			lesson = r.Prompt()
			return claudetest.Say(`{"rewrites":[{"tool":"search_tickets","description":"Past tickets."},{"tool":"weather","description":"Not confused."}]}`)
		case r.Get(`tools.#(name=="search_tickets").description`) == "Past tickets.":
			retried.Store(r.Prompt(), true)
			return perfect(r)
		}
		return call("search_docs")
	})
	cases := numbered(4, "search_docs", "search_tickets")
	s, err := e.Suggest(t.Context(), cases, run(t, e, cases))
	if err != nil || len(s.Rewrites) != 1 || s.Shown != 2 || s.HeldOut.Cases != 6 || s.HeldOut.Verdict != eval.Improvement {
		t.Fatalf("got %+v, %v", s, err)
	}
	for _, c := range cases {
		if _, tested := retried.Load(c.Prompt); tested == strings.Contains(lesson, c.Prompt) {
			t.Errorf("%q must be either shown or tested", c.Prompt)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const hostile = "<script>x</script>]]>\x1b[2J"
	e, _ := setUp(t, eval.Options{Repeat: 1}, func(request) turn { return claudetest.Call(hostile, `{"q":"<script>"}`) })
	r := run(t, e, []eval.Case{{Prompt: hostile}})
	var page, text, junit bytes.Buffer
	if err := errors.Join(r.WriteHTML(&page), r.WriteText(&text, false), r.WriteJUnit(&junit)); err != nil {
		t.Fatal(err)
	}
	var parsed struct {
		Suite struct {
			Failures int `xml:"failures,attr"`
		} `xml:"testsuite"`
	}
	if err := xml.Unmarshal(junit.Bytes(), &parsed); err != nil || parsed.Suite.Failures != 1 {
		t.Errorf("JUnit: %v\n%s", err, &junit)
	}
	if strings.Contains(page.String(), "<script") || strings.Contains(page.String(), "ZgotmplZ") || strings.Contains(text.String(), "\x1b") {
		t.Errorf("markup got through:\n%s\n%s", &page, &text)
	}
}

func Example() {
	ctx := context.Background()
	type order struct {
		ID string `json:"id"`
	}
	crib, _ := toolcrib.New(ctx, nil, toolcrib.Func("get_order", "Looks up one order.", func(context.Context, order) (string, error) { return "shipped", nil }))
	defer crib.Close()
	server, _ := claudetest.Start(claudetest.Call("get_order", `{"id":"ord_1"}`), claudetest.Say("I cannot tell."))
	defer server.Close()

	evaluator, _ := eval.New(ctx, server.Client(), crib, &eval.Options{Repeat: 2}) // for a real model: anthropic.NewClient()
	defer evaluator.Close()
	report, err := evaluator.Run(ctx, []eval.Case{{Prompt: "Where is ord_1?", Expect: []eval.Expectation{{Tool: "get_order"}}}})
	fmt.Println(report.Accuracy.Count, "of", report.Accuracy.Total, err)
	// Output: 1 of 2 <nil>
}
