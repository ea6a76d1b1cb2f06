package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
)

func TestAskApproval(t *testing.T) {
	type refund struct {
		Cents int    `json:"cents"`
		Note  string `json:"note,omitempty"`
	}
	tool := toolcrib.Func("refund", "Refunds.", func(context.Context, refund) (string, error) { return "", nil }).Ask()
	for typed, want := range map[string]string{ // status, edit, note, grants
		"y\n":                             "approved   0",
		"\nmaybe\nYES\r\n":                "approved   0",
		"n\nToo much.\n":                  "denied  Too much. 0",
		"r\n":                             "approved   1",
		"a\n":                             "approved   1",
		"l\n":                             "pending   0",
		"y":                               "pending   0",
		"e\ncents=5\nnote=12\n\ny\n":      `approved {"cents":5,"note":"12"}  0`,
		"e\nnote=\n{bad\n\ny\n":           `approved {"cents":9}  0`,
		"e\ncents=5\n\nn\ny\n":            "approved   0",
		"e\n{\"cents\":[]}\n\ny\nn\nno\n": "denied  no 0",
	} {
		ctx := t.Context()
		crib, err := toolcrib.New(ctx, nil, tool)
		if err != nil {
			t.Fatal(err)
		}
		result, err := crib.Dispatch(ctx, toolcrib.Call{Tool: "refund", Run: "r", Input: []byte("{\"cents\": 9, \"note\": \"a\u202e\u009b\"}")})
		if err != nil {
			t.Fatal(err)
		}
		var shown strings.Builder
		err = askApproval(ctx, bufio.NewReader(strings.NewReader(typed)), &shown, crib, *result.Pending)
		a, _ := crib.Approval(ctx, result.Pending.ID)
		grants, _ := crib.Grants(ctx)
		if got := fmt.Sprintf("%s %s %s %d", a.Status, a.Edited, a.Note, len(grants)); got != want || errors.Is(err, errUndecided) != (a.Status == toolcrib.Pending) {
			t.Errorf("%q: got %q, %v; want %q", typed, got, err, want)
		}
		if strings.ContainsAny(shown.String(), "\u202e\u009b") || !strings.Contains(shown.String(), `a\u202e\u009b`) {
			t.Errorf("the input was shown as %q", &shown)
		}
		crib.Close()
	}
}
