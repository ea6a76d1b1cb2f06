package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	ct "github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// listed returns the ids on all pages of a query.
func (r *rig) listed(query agent.RunQuery) string {
	r.Helper()
	var ids []string
	for {
		page, err := agent.ListRuns(r.Context(), r.crib, query)
		r.must(err)
		for _, run := range page.Items {
			ids = append(ids, run.ID)
		}
		if page.Next == "" {
			return strings.Join(ids, " ")
		}
		query.Cursor = page.Next
	}
}

// tick returns a time after all that has happened and before all that follows, on any clock.
func tick() time.Time {
	after := func(t time.Time) time.Time {
		for time.Now().UnixNano() <= t.UnixNano() {
			time.Sleep(time.Millisecond)
		}
		return time.Now()
	}
	now := after(time.Now())
	after(now)
	return now
}

// storeAsReleased removes from the store what the first release did not write.
func (r *rig) storeAsReleased() {
	r.Helper()
	heads, err := r.crib.Store().Get(r.Context(), keys.Run.Key())
	r.must(err)
	for i, head := range heads {
		var fields map[string]json.RawMessage
		r.must(json.Unmarshal(head.Value, &fields))
		delete(fields, "positions")
		delete(fields, "listed")
		heads[i].Value, err = json.Marshal(fields)
		r.must(err)
	}
	r.must(r.crib.Store().Commit(r.Context(), &toolcrib.Batch{Delete: []string{keys.Index.Key("run")}, Put: heads}))
}

func TestListRuns(t *testing.T) {
	for _, released := range []bool{false, true} {
		r := newRig(t, nil, ct.Say("ok"), ct.Reply(use("pay", "a")), ct.Say("ok"), ct.Say("ok"))
		al, bo := r.as("al", nil), r.as("bo", nil)
		r.expect(agent.Done)(r.Send(al, "a1", "Go."))
		tick()
		r.expect(agent.Waiting)(r.Send(bo, "b1", "Go."))
		middle := tick()
		r.expect(agent.Done)(r.Send(al, "a2", "Go."))
		tick()
		r.expect(agent.Active)(r.Step(bo, "b2", &agent.Message{Text: "Go."}))
		if released {
			r.storeAsReleased()
		}

		r.equal(r.listed(agent.RunQuery{}), "b2 a2 b1 a1")
		r.equal(r.listed(agent.RunQuery{Limit: 1, Oldest: true}), "a1 b1 a2 b2")
		r.equal(r.listed(agent.RunQuery{Caller: "al", Limit: 1}), "a2 a1")
		r.equal(r.listed(agent.RunQuery{Status: agent.Waiting}), "b1")
		r.equal(r.listed(agent.RunQuery{Caller: "al", Status: agent.Waiting}), "")
		r.equal(r.listed(agent.RunQuery{Since: middle}), "b2 a2")
		r.equal(r.listed(agent.RunQuery{Until: middle}), "b1 a1")

		tick()
		r.expect(agent.Done)(r.Send(al, "a1", "More."))
		r.must(agent.Delete(bo, r.crib, "b2"))
		entries, err := r.crib.Store().Get(t.Context(), keys.Index.Key("run"))
		r.must(err)
		r.equal(len(entries), 2*3+1) // and the record that says the index is complete
		r.equal(r.listed(agent.RunQuery{}), "a1 a2 b1")
	}
}

func TestABadRunQuery(t *testing.T) {
	r := newRig(t, nil)
	for _, query := range []agent.RunQuery{{Status: "finished"}, {Cursor: "2"}, {Limit: -1}} {
		_, err := agent.ListRuns(t.Context(), r.crib, query)
		r.equal(errors.Is(err, toolcrib.ErrBadQuery), true)
	}
}

// An indexCounter counts the entries of runs that are written to the index.
type indexCounter struct {
	toolcrib.Store
	written atomic.Int64
}

func (s *indexCounter) Commit(ctx context.Context, batch *toolcrib.Batch) error {
	for _, record := range batch.Put {
		if strings.HasPrefix(record.Key, keys.Index.Key("run")) {
			s.written.Add(1)
		}
	}
	return s.Store.Commit(ctx, batch)
}

func TestStepsDoNotMoveARunInTheIndex(t *testing.T) {
	r := newRig(t, nil, ct.Reply(use("put", "a")), ct.Reply(use("put", "b")), ct.Say("ok"))
	store := &indexCounter{Store: toolcrib.NewMemoryStore()}
	var err error
	r.crib, err = toolcrib.New(t.Context(), &toolcrib.Options{Store: store})
	r.must(err)
	r.with(nil, nil, r.tool("put")).send(agent.Done)
	r.equal(store.written.Load(), int64(4)) // two as active, and two as done
}

func TestPrune(t *testing.T) {
	r := newRig(t, nil, ct.Reply(use("pay", "a")), ct.Reply(use("pay", "b")), ct.Say("ok"), ct.Call("prune", `{}`), ct.Say("ok"))
	var pruned int
	var cutoff time.Time
	prune := toolcrib.Func("prune", "", func(ctx context.Context, _ struct{}) (_ string, err error) {
		pruned, err = agent.Prune(ctx, r.crib, cutoff)
		return "", err
	})
	r.with(nil, nil, r.tool("pay").Ask(), prune)
	for i := range 250 { // several pages
		r.expect(agent.Active)(r.Step(r.as(fmt.Sprint("caller", i%3), nil), fmt.Sprint(i), &agent.Message{Text: "Go."}))
	}
	r.expect(agent.Waiting)(r.Send(r.as("al", nil), "pending", "Go."))
	denied := r.expect(agent.Waiting)(r.Send(r.as("al", nil), "denied", "Go."))
	r.must(r.crib.Decide(t.Context(), denied.Pending[0].ID, toolcrib.Verdict{By: toolcrib.Caller{ID: "boss"}}))
	middle := tick()
	r.expect(agent.Done)(r.Send(t.Context(), "recent", "Go."))

	count, err := agent.Prune(t.Context(), r.crib, time.Time{})
	r.equal(fmt.Sprint(count, err), "0 <nil>")
	count, err = agent.Prune(t.Context(), r.crib, middle)
	r.equal(fmt.Sprint(count, err), "251 <nil>")
	r.equal(r.listed(agent.RunQuery{}), "recent pending")

	cutoff = time.Now().Add(time.Hour)
	r.expect(agent.Done)(r.Send(t.Context(), "running", "Go."))
	r.equal(pruned, 1)
	r.equal(r.listed(agent.RunQuery{}), "running pending")
	logs, err := r.crib.Store().Get(t.Context(), keys.Log.Key("caller0"), keys.Log.Key("al", "denied"))
	r.equal(fmt.Sprint(len(logs), err), "0 <nil>")
}

func TestPruneKeepsARunThatWasApprovedSince(t *testing.T) {
	r := newRig(t, nil, ct.Reply(use("pay", "a")))
	r.with(nil, nil, r.tool("pay").Ask())
	run := r.expect(agent.Waiting)(r.Send(t.Context(), "run", "Go."))
	cutoff := tick()
	r.must(r.crib.Decide(t.Context(), run.Pending[0].ID, toolcrib.Approve("boss")))
	count, err := agent.Prune(t.Context(), r.crib, cutoff)
	r.equal(fmt.Sprint(count, err), "0 <nil>")
}

func TestPruneKeepsARunThatTookAStepSince(t *testing.T) {
	r := newRig(t, nil, ct.Reply(use("put", "a")))
	r.expect(agent.Active)(r.Step(t.Context(), "run", &agent.Message{Text: "Go."}))
	cutoff := tick()
	r.expect(agent.Active)(r.Step(t.Context(), "run", nil))
	count, err := agent.Prune(t.Context(), r.crib, cutoff)
	r.equal(fmt.Sprint(count, err), "0 <nil>")
}
