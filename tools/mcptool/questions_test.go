package mcptool_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/testkit/mcptest"
	"github.com/toolcrib/toolcrib/tools/mcptool"
)

func as(t *testing.T, id string) context.Context {
	return toolcrib.WithCaller(t.Context(), toolcrib.Caller{ID: id})
}

func asking(tool string, input any) toolcrib.Call {
	c := newCall(tool, input)
	c.Wire = answering
	return c
}

// reply returns the call that answers each request of a question.
func reply(c toolcrib.Call, q *toolcrib.Question, answer func(request gjson.Result) string) toolcrib.Call {
	var answers mcpwire.Object
	for key, request := range gjson.ParseBytes(q.Requests.JSON).ForEach {
		answers = answers.Literal(key.Str, answer(request))
	}
	c.State, c.Answers = q.State, mcpwire.Wire(answers.Close())
	return c
}

// converse makes a call to its end, accepting whatever it asks, and returns what it asked.
func converse(ctx context.Context, t *testing.T, crib *toolcrib.Crib, c toolcrib.Call) (result *toolcrib.Result, asked string) {
	for result = dispatch(ctx, t, crib, c); result.Question != nil; result = dispatch(ctx, t, crib, c) {
		c = reply(c, result.Question, func(request gjson.Result) string {
			asked += request.Get("params.message").Str
			return `{"action":"accept","content":{"name":"` + toolcrib.CallerFrom(ctx).ID + `"}}`
		})
	}
	return result, asked
}

func accepted(by string) string { return `{"action":"accept","content":{"name":"` + by + `"}}` }

func TestEachCallerGetsItsOwnQuestions(t *testing.T) {
	overEachTransport(t, func(t *testing.T, crib *toolcrib.Crib) {
		converse(as(t, "first"), t, crib, asking("s_write", order{Ask: []string{"?"}}))
		var wg sync.WaitGroup
		for i := range 12 {
			wg.Go(func() {
				id := fmt.Sprint("caller", i)
				for range 5 {
					if i%3 == 0 {
						wantText(t, dispatch(as(t, id), t, crib, asking("s_read", order{Text: id, Sleep: 3})), id)
						continue
					}
					result, asked := converse(as(t, id), t, crib, asking("s_write", order{Ask: []string{id, "!"}}))
					wantText(t, result, accepted(id)+accepted(id))
					if asked != id+"!" {
						t.Errorf("%s was asked %q", id, asked)
					}
				}
			})
		}
		wg.Wait()
	})
}

func TestAQuestionSpendsNoSecondApprovalAndRunsNothingTwice(t *testing.T) {
	t.Parallel()
	ctx, log := t.Context(), tempFile(t, "")
	crib, err := toolcrib.New(ctx, nil, mcptool.New("s", fake()))
	must(t, err)
	defer crib.Close()
	c := asking("s_write", order{Record: log, Text: "ran", Ask: []string{"sure?"}})
	must(t, crib.Decide(ctx, dispatch(ctx, t, crib, c).Pending.ID, toolcrib.Approve("admin")))

	// With no answer, it asks again.
	c.State = dispatch(ctx, t, crib, c).Question.State
	result, _ := converse(ctx, t, crib, c)
	wantText(t, result, "ran"+accepted(toolcrib.LocalCaller))
	if got := read(log); got != "ran\nasked\n" {
		t.Errorf("the server did %q", got)
	}
}

func TestACallerThatCannotAnswer(t *testing.T) {
	overEachTransport(t, func(t *testing.T, crib *toolcrib.Crib) {
		wantIn(t, call(t, crib, "s_write", order{Ask: []string{"?"}}).Text(), "does not support elicitation/create")
	})
}

// bystander starts another caller's call, which lasts until release is called.
func bystander(t *testing.T, crib *toolcrib.Crib) (release func()) {
	log, gate := tempFile(t, ""), tempFile(t, "")
	var wg sync.WaitGroup
	wg.Go(func() {
		c := asking("s_read", order{Record: log, Until: gate, Text: "mine"})
		c.OnLog = func(w toolcrib.Wire) { t.Errorf("the bystander saw the log %s", w.JSON) }
		wantText(t, dispatch(as(t, "bystander"), t, crib, c), "mine")
	})
	eventually(t, "the bystander's call runs", func() bool { return read(log) != "" })
	return func() {
		write(t, gate, "open")
		wg.Wait()
	}
}

func TestAQuestionDoesNotWaitForOtherCallers(t *testing.T) {
	t.Parallel()
	crib := mount(t, fake())
	defer bystander(t, crib)()
	result, _ := converse(as(t, "asker"), t, crib, asking("s_write", order{Log: "private", Ask: []string{"private"}}))
	wantText(t, result, accepted("asker"))
}

func TestOneCallersParallelCallsAreAllAnswered(t *testing.T) {
	overEachTransport(t, func(t *testing.T, crib *toolcrib.Crib) {
		var wg sync.WaitGroup
		for i := range 8 {
			wg.Go(func() {
				input := order{Text: fmt.Sprint(i), Sleep: i}
				want := input.Text
				if i%2 == 0 {
					input.Ask = []string{"?"}
					want += accepted("you")
				}
				result, _ := converse(as(t, "you"), t, crib, asking("s_read", input))
				wantText(t, result, want)
			})
		}
		wg.Wait()
	})
}

func TestASharedServersQuestionMustNameItsCall(t *testing.T) {
	t.Parallel()
	opts := fake()
	opts.Shared = true
	crib := mount(t, opts)
	defer bystander(t, crib)()
	result, asked := converse(as(t, "asker"), t, crib, asking("s_write", order{Log: "private", Ask: []string{"private"}}))
	wantIn(t, result.Text(), "does not say whose it is")
	if asked != "" {
		t.Errorf("the caller was asked %q", asked)
	}

	// On Streamable HTTP the question comes on the call's own stream.
	crib = mount(t, &mcptool.Options{URL: listen(t, &mcptest.HTTP{}) + "/mcp", Shared: true})
	result, _ = converse(as(t, "asker"), t, crib, asking("s_write", order{Ask: []string{"?"}}))
	wantText(t, result, accepted("asker"))
}

// The asker may or may not see the question before the result, but the bystander never does.
func TestAnAbandonedQuestionReachesNobodyElse(t *testing.T) {
	t.Parallel()
	crib := mount(t, fake())
	defer bystander(t, crib)()
	result, _ := converse(as(t, "asker"), t, crib, asking("s_write", order{Ask: []string{"private"}, Abandon: true, Text: "gone"}))
	wantText(t, result, "gone")
}

func TestOthersGoOnWhileAQuestionIsOpen(t *testing.T) {
	t.Parallel()
	crib, ctx := mount(t, fake()), as(t, "asker")
	c := asking("s_write", order{Ask: []string{"?"}})
	question := dispatch(ctx, t, crib, c).Question
	wantText(t, dispatch(as(t, "other"), t, crib, asking("s_read", order{Text: "through"})), "through")

	// A restart loses the call, which had begun.
	dispatch(ctx, t, crib, newCall("s_read", order{Die: true}))
	wantFailure(t, dispatch(ctx, t, crib, reply(c, question, func(gjson.Result) string { return accepted("late") })), toolcrib.OutcomeUnknown)
}

func TestCallsOfDifferentCallersRunTogether(t *testing.T) {
	t.Parallel()
	crib := mount(t, fake())
	first, second := bystander(t, crib), bystander(t, crib)
	wantText(t, dispatch(as(t, "third"), t, crib, asking("s_read", order{Text: "too"})), "too")
	first()
	second()
}
