package store_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"flag"
	"io"
	"os"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/store"
)

var newFixture = flag.String("write-fixture", "", "write a store of the current format to this `file`; never replace that of a released one")

const fixtureReads = 1100 // one block, and some records in none

func fixtureCrib(t *testing.T, db *store.DB) *toolcrib.Crib {
	echo := func(_ context.Context, call *toolcrib.Call) (toolcrib.Result, error) {
		return toolcrib.Result{Content: []toolcrib.Block{toolcrib.Text(string(call.Input))}}, nil
	}
	const schema = `{"type": "object", "properties": {"n": {"type": "integer"}}}`
	crib := must(toolcrib.New(t.Context(), &toolcrib.Options{Store: db, ApprovalTTL: 100 * 365 * 24 * time.Hour},
		toolcrib.Raw("get", "Reads.", schema, echo).ReadOnly(), toolcrib.Raw("put", "Writes.", schema, echo),
		toolcrib.Raw("refund", "Refunds.", schema, echo).Ask(), toolcrib.Raw("send", "Sends.", schema, echo).Ask()))
	t.Cleanup(func() { crib.Close() })
	return crib
}

func writeFixture(t *testing.T) error {
	ctx, path := t.Context(), newPath(t)
	db := open(t, path)
	crib := fixtureCrib(t, db)
	for range fixtureReads {
		must(crib.Dispatch(ctx, toolcrib.Call{Tool: "get", ID: "read"}))
	}
	granted := crib.Decide(ctx, must(crib.Dispatch(ctx, toolcrib.Call{Tool: "send"})).Pending.ID, toolcrib.Approve("dana").Always())
	model := claudetest.New(t, claudetest.Reply(claudetest.ToolUse("put", `{"n":1}`), claudetest.ToolUse("refund", `{"n":2}`)))
	must(agent.New(model.Client(), crib, nil).Send(ctx, "waiting", "Go."))
	closed := errors.Join(crib.Close(), db.Close())
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write(must(os.ReadFile(path))))
	return errors.Join(granted, closed, w.Close(), os.WriteFile(*newFixture, packed.Bytes(), 0o644))
}

// TestFormat1 keeps the promise that an old store goes on where it stopped.
func TestFormat1(t *testing.T) {
	if *newFixture != "" {
		if err := writeFixture(t); err != nil {
			t.Fatal(err)
		}
	}
	ctx, path := t.Context(), newPath(t)
	packed := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/format1.db.gz")))))
	if err := os.WriteFile(path, must(io.ReadAll(packed)), 0o600); err != nil {
		t.Fatal(err)
	}
	db := open(t, path)
	crib := fixtureCrib(t, db)
	must(db.Get(ctx, ""))
	if tools := must(db.Summary(ctx, toolcrib.AuditQuery{})); len(tools) != 2 || tools[0].Calls != fixtureReads || len(must(crib.Audit(ctx, toolcrib.AuditQuery{}))) != fixtureReads+1 {
		t.Errorf("the trail holds %+v", tools)
	}
	if result := must(crib.Dispatch(ctx, toolcrib.Call{Tool: "send", Input: []byte(`{"n":3}`)})); result.Text() != `{"n":3}` {
		t.Errorf("the grant is lost: %+v", result)
	}
	if err := crib.Decide(ctx, must(crib.Approvals(ctx))[0].ID, toolcrib.Approve("dana")); err != nil {
		t.Fatal(err)
	}
	model := claudetest.New(t, claudetest.Say("Done."))
	run := must(agent.New(model.Client(), crib, nil).Resume(ctx, "waiting"))
	if run.Status != agent.Done || len(must(crib.Audit(ctx, toolcrib.AuditQuery{Tool: "put"}))) != 1 {
		t.Fatalf("the run is %s, or repeated a call", run.Status)
	}
	if results := model.Requests()[0].Results(); results[0].Text != `{"n":1}` || results[1].Text != `{"n":2}` {
		t.Errorf("the model got %+v", results)
	}
}
