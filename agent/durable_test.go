package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	ct "github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/internal/keys"
)

func TestAPauseKeepsItsSiblingsAndResumesElsewhere(t *testing.T) {
	r := newRig(t, nil, ct.Reply(ct.Thinking("x"), use("pay", "a"), use("get", "b")), ct.Reply(use("get", "gone")), ct.Say("Paid."))
	run := r.send(agent.Waiting)
	r.equal(r.resume(agent.Waiting).Pending[0].ID, run.Pending[0].ID)
	r.with(&agent.Options{System: "Changed."}, nil, r.tool("pay").Ask())
	r.must(r.crib.Decide(t.Context(), run.Pending[0].ID, toolcrib.Approve("boss")))
	r.resume(agent.Done)
	r.resume(agent.Done)
	r.hasRun("get:b", "pay:a")
	r.equal(r.request(2).Get("tools")+r.request(2).Get("system"), r.request(0).Get("tools"))
	r.has(r.request(2).Results()[0].Text, "not_found")
}

func TestANewMessageWithdrawsApprovals(t *testing.T) {
	r := newRig(t, serverTools, ct.Reply(ct.Thinking("x"), ct.RawBlock(searchCall), use("pay", "a"), use("put", "b")), ct.Say("Fine."))
	id := r.send(agent.Waiting).Pending[0].ID
	r.send(agent.Done)
	r.has(r.request(1).Results()[0].Text+r.request(1).Results()[1].Text, "did not run", "put b")
	r.equal(errors.Is(r.crib.Decide(t.Context(), id, toolcrib.Approve("boss")), toolcrib.ErrDecided), true)
	r.hasRun("put:b")
}

func TestOnlyOneAdvancesARun(t *testing.T) {
	r := newRig(t, nil, ct.Call("nested", `{}`), ct.Say("ok"))
	var second, deleted error
	r.with(nil, nil, toolcrib.Func("nested", "", func(ctx context.Context, _ struct{}) (string, error) {
		_, second = r.Resume(ctx, "run")
		deleted = agent.Delete(ctx, r.crib, "run")
		return "", nil
	})).send(agent.Done)
	r.equal(errors.Is(second, agent.ErrBusy) && errors.Is(deleted, agent.ErrBusy), true)
}

func TestRunsBelongToTheirCallerAndCanBeDeleted(t *testing.T) {
	r := newRig(t, nil, ct.Reply(use("pay", "a"), use("put", "b")))
	id := r.send(agent.Waiting).Pending[0].ID
	other := toolcrib.WithCaller(t.Context(), toolcrib.Caller{ID: "other"})
	_, err := r.Resume(other, "run")
	runs, _ := agent.List(other, r.crib)
	r.equal(errors.Is(err, agent.ErrNoRun) && errors.Is(agent.Delete(other, r.crib, "run"), agent.ErrNoRun) && len(runs) == 0, true)

	r.must(agent.Delete(t.Context(), r.crib, "run"))
	records, err := r.crib.Store().Get(t.Context(), "")
	records = slices.DeleteFunc(records, func(record toolcrib.Record) bool {
		return strings.HasPrefix(record.Key, keys.Index.Key("approval"))
	})
	approval, _ := r.crib.Approval(t.Context(), id)
	r.equal(fmt.Sprint(len(records), err, approval.Status), "1 <nil>withdrawn")
}

func TestStepsAreRepeatable(t *testing.T) {
	r := newRig(t, nil, ct.Reply(use("put", "a")), ct.Say("ok"))
	message := &agent.Message{ID: "m1", Text: "Go."}
	for _, status := range []agent.Status{agent.Active, agent.Active, agent.Done, agent.Done} {
		_, err := r.Step(t.Context(), "run", message)
		r.must(err)
		r.expect(status)(r.Step(t.Context(), "run", nil))
	}
	r.hasRun("put:a")
}

func TestImportAndExport(t *testing.T) {
	r := newRig(t, nil, ct.Reply(ct.ToolUse("get", `{"key":"k","n":9007199254740993}`)), ct.Say("ok"))
	_, err := r.Import(t.Context(), "run", []anthropic.MessageParam{
		anthropic.NewUserMessage(anthropic.NewTextBlock("Earlier.")),
		anthropic.NewAssistantMessage(anthropic.NewToolUseBlock("toolu_old", map[string]string{"key": "old"}, "put")),
	})
	r.must(err)
	r.send(agent.Done)
	r.hasRun()
	exported, err := agent.Export(t.Context(), r.crib, "run")
	r.must(err)
	data, err := json.Marshal(exported)
	r.must(err)
	r.has(string(data), "Earlier.", `"is_error":true`, "9007199254740993")
	_, err = r.Import(t.Context(), "copy", exported)
	r.must(err)
	copied, _ := agent.Messages(t.Context(), r.crib, "copy")
	r.has(fmt.Sprintf("%s", copied), "9007199254740993")
}

func TestHidingAToolWithdrawsItsApproval(t *testing.T) {
	r := newRig(t, nil, ct.Reply(use("pay", "a")), ct.Say("ok"))
	r.send(agent.Waiting)
	r.with(&agent.Options{Offer: func(context.Context, *toolcrib.Entry) bool { return false }}, nil, r.tool("pay").Ask()).resume(agent.Done)
	pending, err := r.crib.Approvals(t.Context())
	r.equal(fmt.Sprint(len(pending), err), "0 <nil>")
	r.hasRun()
}
