package console

import (
	"context"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/config"
)

// A run may go on between the reading of its conversation and that of its newer events.
func TestAReplyIsNotShownAheadOfTheResultThatItAnswers(t *testing.T) {
	look := toolcrib.Func("look", "Looks.", func(context.Context, struct{}) (string, error) { return "a lamp", nil })
	crib, err := toolcrib.New(t.Context(), nil, look.ReadOnly())
	if err != nil {
		t.Fatal(err)
	}
	defer crib.Close()
	model := claudetest.New(t, claudetest.Call("look", "{}"), claudetest.Say("It is a lamp."))
	run, err := agent.New(model.Client(), crib, nil).Send(t.Context(), "", "What is it?")
	if err != nil {
		t.Fatal(err)
	}
	var resultSeq int64
	for event, err := range agent.Watch(t.Context(), crib, run.ID, &agent.WatchOptions{Until: agent.UntilCaughtUp}) {
		if err != nil {
			t.Fatal(err)
		}
		if event.Type == agent.EventResult {
			resultSeq = event.Seq
		}
	}

	req := &request{ctx: t.Context(), crib: &config.Crib{Crib: crib}}
	for seq, want := range map[int64]string{resultSeq - 1: "", resultSeq: "It is a lamp."} {
		asRead := &agent.Run{ID: run.ID, Caller: run.Caller, Status: agent.Active, Seq: seq}
		if got, err := req.unfinishedReply(asRead); got != want || err != nil {
			t.Errorf("after event %d the reply is %q, %v; want %q", seq, got, err, want)
		}
	}
}
