package agent_test

import (
	"context"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/mcpserver"
)

// awaitCall sends a message whose turn leaves one call waiting, and returns that call.
func (r *rig) awaitCall() toolcrib.ExternalCall {
	r.Helper()
	run, err := r.Send(r.Context(), "r", "Go.")
	r.must(err)
	if run.Status != agent.Waiting || len(run.Deferred) != 1 {
		r.Fatalf("the run is %s, and waits for %+v", run.Status, run.Deferred)
	}
	return run.Deferred[0]
}

func (r *rig) resultSeenByModel() string { return r.api.Requests()[1].Results()[0].Text }

func TestARunWaitsForAResultFromElsewhere(t *testing.T) {
	sign := toolcrib.External("sign", "Gets a signature.", "")
	r := newRig(t, nil, claudetest.Call("sign", `{}`), claudetest.Say("Signed.")).with(nil, nil, sign)
	call := r.awaitCall()

	r.with(nil, nil, sign)
	if run, err := r.Resume(t.Context(), "r"); err != nil || run.Status != agent.Waiting || run.Deferred[0].ID != call.ID {
		t.Fatalf("before its result, the run resumed as %+v, %v", run, err)
	}
	r.must(r.crib.Complete(t.Context(), call.ID, toolcrib.TextResult("by the customer")))
	if run, err := agent.Load(t.Context(), r.crib, "r"); err != nil || len(run.Deferred) != 0 {
		t.Errorf("after its result, the run loads as %+v, %v", run, err)
	}
	run, err := r.Resume(t.Context(), "r")
	if err != nil || run.Status != agent.Done || r.resultSeenByModel() != "by the customer" {
		t.Errorf("the run ended as %+v, %v", run, err)
	}
}

func TestANewMessageCancelsAnExternalCall(t *testing.T) {
	r := newRig(t, nil, claudetest.Call("sign", `{}`), claudetest.Say("Fine.")).with(nil, nil, toolcrib.External("sign", "Gets a signature.", ""))
	call := r.awaitCall()
	_, err := r.Send(t.Context(), "r", "Never mind.")
	r.must(err)
	ended, err := r.crib.ExternalCall(t.Context(), call.ID)
	if err != nil || ended.Status != toolcrib.ExternalCancelled || !strings.Contains(r.resultSeenByModel(), "outcome_unknown") {
		t.Errorf("the call is %s (%v), and the model read %q", ended.Status, err, r.resultSeenByModel())
	}
}

func TestAToolAsksItsUserAsItWouldOverMCP(t *testing.T) {
	type form struct {
		Size string `json:"size" enum:"small,large"`
	}
	order := toolcrib.Func("order", "Orders a box.", func(ctx context.Context, _ struct{}) (*toolcrib.Result, error) {
		answer, question, err := mcpserver.Elicit[form](ctx, "Which size?")
		if question != nil || err != nil {
			return question, err
		}
		return new(toolcrib.TextResult("ordered " + answer.Size)), nil
	})
	r := newRig(t, nil, claudetest.Call("order", `{}`), claudetest.Say("Done.")).with(nil, nil, order)
	call := r.awaitCall()
	if call.Form.Message != "Which size?" {
		t.Errorf("the form is %+v", call.Form)
	}
	r.with(nil, nil, order)
	r.must(r.crib.Complete(t.Context(), call.ID, toolcrib.TextResult("large")))
	if _, err := r.Resume(t.Context(), "r"); err != nil || r.resultSeenByModel() != "ordered large" {
		t.Errorf("the model read %q, %v", r.resultSeenByModel(), err)
	}
}
