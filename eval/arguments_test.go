package eval_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/eval"
)

func TestArgumentsAreJudgedAsTheCribWould(t *testing.T) {
	type input struct {
		N    int    `json:"n"`
		City string `json:"city"`
		Day  string `json:"day" format:"date"`
	}
	crib, err := toolcrib.New(t.Context(), nil, toolcrib.Func("t", "", func(context.Context, input) (string, error) { return "", nil }))
	if err != nil {
		t.Fatal(err)
	}
	defer crib.Close()
	server := claudetest.New(t)
	server.Respond(func(r request) turn { return claudetest.Call("t", `{"n":42,"city":"Orléans","day":"`+r.Prompt()+`"}`) })
	e, err := eval.New(t.Context(), server.Client(), crib, &eval.Options{Repeat: 1})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range [][3]string{
		{"2026-01-31", `{"n":"42","city":"Orle\u0301ans"}`, "correct"},
		{"2026-01-31", `{"n":"43"}`, "wrong_arguments"},
		{"tomorrow", `{}`, "invalid_arguments"},
		{"2026-01-31", `{"city":45000}`, "city: must be a string"},
	} {
		r, err := e.Run(t.Context(), []eval.Case{{Prompt: c[0], Expect: []eval.Expectation{{Tool: "t", Args: []byte(c[1])}}}})
		got := fmt.Sprint(err)
		if err == nil {
			got = string(r.Cases[0].Trials[0].Outcome)
		}
		if !strings.Contains(got, c[2]) {
			t.Errorf("%s: got %s, want %s", c[1], got, c[2])
		}
	}
}
