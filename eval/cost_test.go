package eval_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/eval"
)

// library returns an Evaluator of n large tools, named t0 and so on.
func library(t *testing.T, n int, opts *eval.Options, respond func(request) turn, more ...option.RequestOption) *eval.Evaluator {
	t.Helper()
	var tools toolcrib.Listing
	for i := range n {
		tools.Tools = append(tools.Tools, toolcrib.Raw(fmt.Sprint("t", i), strings.Repeat("Does a job. ", 300), "",
			func(context.Context, *toolcrib.Call) (toolcrib.Result, error) { return toolcrib.Result{}, nil }))
	}
	crib, err := toolcrib.New(t.Context(), nil, tools)
	if err != nil {
		t.Fatal(err)
	}
	server := claudetest.New(t)
	server.Respond(respond)
	e, err := eval.New(t.Context(), server.Client(more...), crib, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = e.Close(), crib.Close() })
	return e
}

func TestDeferredToolsAreNotPaidFor(t *testing.T) {
	e := library(t, 200, &eval.Options{Repeat: 1, MaxCost: 0.5}, func(request) turn {
		reply := claudetest.Say("No tool.")
		reply.Usage = &claudetest.Usage{Input: 500}
		return reply
	})
	if r := run(t, e, numbered(1, "none")); r.Accuracy.Count != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestLostAnswersCountTowardsTheCap(t *testing.T) {
	var received atomic.Int32
	dropping := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		received.Add(1)
		panic(http.ErrAbortHandler)
	}))
	defer dropping.Close()
	// A request can cost about fifteen cents.
	e := library(t, 1, &eval.Options{MaxCost: 0.35}, perfect, option.WithBaseURL(dropping.URL), option.WithMaxRetries(2))
	if _, err := e.Run(t.Context(), numbered(1, "none")); !errors.Is(err, eval.ErrSpendingCap) || received.Load() != 2 {
		t.Errorf("%d requests: %v", received.Load(), err)
	}
}

func TestSuggestionIsSearchedByItsNewWords(t *testing.T) {
	e := library(t, 2, &eval.Options{Agent: &agent.Options{Search: agent.SearchLocal}}, func(r request) turn {
		switch results := r.Results(); {
		case r.Tools() == nil:
			return claudetest.Say(`{"rewrites":[{"tool":"t1","description":"Gives the forecast."}]}`)
		case len(results) == 0:
			return claudetest.Call("search_tools", `{"query":"forecast"}`)
		case strings.Contains(results[0].Content, "t1"):
			return claudetest.Call("t1", `{}`)
		}
		return claudetest.Say("I found none.")
	})
	cases := numbered(2, "t1")
	if s, err := e.Suggest(t.Context(), cases, run(t, e, cases)); err != nil || s.HeldOut.Verdict != eval.Improvement {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestTheCapHoldsForTextOfOneByteAToken(t *testing.T) {
	e := library(t, 10, &eval.Options{MaxCost: 1, MaxTokens: 10, Repeat: 20}, func(r request) turn {
		reply := claudetest.Say("No tool.")
		reply.Usage = &claudetest.Usage{CacheWrite: len(r.Body)}
		return reply
	})
	if r, err := e.Run(t.Context(), numbered(1, "none")); !errors.Is(err, eval.ErrSpendingCap) || r.Usage.Cost > 1 || r.Usage.Cost < 0.7 {
		t.Errorf("spent $%v: %v", r.Usage.Cost, err)
	}
}

func TestTrialsAreBounded(t *testing.T) {
	if _, err := library(t, 1, &eval.Options{Repeat: 1000}, perfect).Run(t.Context(), numbered(1001, "none")); !strings.Contains(fmt.Sprint(err), "at most 1000000") {
		t.Error(err)
	}
}
