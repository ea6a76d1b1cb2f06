package toolcrib_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolcrib/toolcrib"
)

func decide(t *testing.T, crib *toolcrib.Crib, id string, v toolcrib.Verdict) {
	t.Helper()
	if err := crib.Decide(t.Context(), id, v); err != nil {
		t.Fatal(err)
	}
}

func TestAnApprovalIsBoundAndSpentOnce(t *testing.T) {
	var s spy
	ctx, opts := t.Context(), &toolcrib.Options{Store: toolcrib.NewMemoryStore()}
	crib := newCrib(t, opts, s.tool("t").Destructive())
	five := call("t", `{"cents":5}`)
	id := pending(t, dispatch(ctx, t, crib, five))
	if again := pending(t, dispatch(ctx, t, crib, call("t", `{ "cents": "5" }`))); again != id {
		t.Error("the same call was asked twice")
	}
	decide(t, crib, id, toolcrib.Approve("boss"))
	pending(t, dispatch(ctx, t, crib, call("t", `{"cents":6}`)))
	pending(t, dispatch(toolcrib.WithCaller(ctx, toolcrib.Caller{ID: "other"}), t, crib, five))
	s.want(t)

	var wg sync.WaitGroup
	for range 16 {
		racer := newCrib(t, opts, s.tool("t").Destructive())
		wg.Go(func() { _, _ = racer.Dispatch(ctx, five) })
	}
	wg.Wait()
	s.want(t, `{"cents":5}`)
	if err := crib.Decide(ctx, id, toolcrib.Approve("boss")); !errors.Is(err, toolcrib.ErrDecided) {
		t.Errorf("deciding again = %v", err)
	}
	if records := audit(t, crib); len(records) != 1 || records[0].Approver != "boss" || records[0].Decision != toolcrib.Ask {
		t.Errorf("the trail has %+v", records)
	}

	decide(t, crib, pending(t, dispatch(ctx, t, crib, five)), toolcrib.Approve("boss").Always())
	changed := s.tool("t").Destructive()
	changed.Description = "Something else."
	pending(t, dispatch(ctx, t, newCrib(t, opts, changed), five))
}

func TestEditsAreJudgedAgain(t *testing.T) {
	var s spy
	crib := newCrib(t, &toolcrib.Options{Policy: toolcrib.PolicyFunc(func(_ context.Context, r *toolcrib.Request) toolcrib.Decision {
		if strings.Contains(string(r.Input), "999") {
			return toolcrib.Decision{Action: toolcrib.Deny}
		}
		return toolcrib.Decision{Action: toolcrib.Ask, Approvers: []string{"group:finance", toolcrib.LocalCaller}}
	})}, s.tool("t"))
	c := call("t", `{"cents":5}`)
	id := pending(t, dispatch(t.Context(), t, crib, c))
	finance := toolcrib.Verdict{Approved: true, By: toolcrib.Caller{ID: "boss", Groups: []string{"finance"}}}
	for why, v := range map[string]toolcrib.Verdict{
		"invalid": finance.WithInput([]byte(`{"cents":0}`)), "denied": finance.WithInput([]byte(`{"cents":999}`)),
		"not named": toolcrib.Approve("boss"), "own call": toolcrib.Approve(toolcrib.LocalCaller),
	} {
		if crib.Decide(t.Context(), id, v) == nil {
			t.Fatalf("%s: the verdict was taken", why)
		}
	}
	decide(t, crib, id, finance.WithInput([]byte(`{"cents":"3"}`)))
	r := dispatch(t.Context(), t, crib, c)
	if s.want(t, `{"cents":3}`); !strings.Contains(r.Text(), "edited") || string(audit(t, crib)[0].Input) != `{"cents":3}` {
		t.Errorf("the model reads %q", r.Text())
	}
}

func TestDenialExpiryAndWithdrawal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s spy
		ctx, crib := t.Context(), newCrib(t, nil, s.tool("t").Ask())
		denied, late, withdrawn := toolcrib.Call{Tool: "t", ID: "a"}, toolcrib.Call{Tool: "t", ID: "b"}, toolcrib.Call{Tool: "t", ID: "c"}

		decide(t, crib, pending(t, dispatch(ctx, t, crib, denied)), toolcrib.Reject("boss", "too much"))
		wantKind(t, dispatch(ctx, t, crib, denied), toolcrib.PermissionDenied, "boss", "too much")
		wantKind(t, dispatch(ctx, t, crib, denied), toolcrib.PermissionDenied)

		id := pending(t, dispatch(ctx, t, crib, withdrawn))
		if r, err := crib.Door("").Withdraw(ctx, withdrawn, toolcrib.Error{Kind: toolcrib.NotFound, Message: "It did not run.", Verbatim: true}); err != nil || r.Text() != "It did not run." {
			t.Errorf("Withdraw = %q, %v", r.Text(), err)
		}
		if a, _ := crib.Approval(ctx, id); a.Status != toolcrib.Withdrawn {
			t.Errorf("the approval is %s", a.Status)
		}
		records, err := crib.Audit(ctx, toolcrib.AuditQuery{Outcome: string(toolcrib.NotFound)})
		if err != nil || len(records) != 1 || records[0].Approval != id {
			t.Errorf("the trail does not name the withdrawn approval: %+v, %v", records, err)
		}

		decide(t, crib, pending(t, dispatch(ctx, t, crib, late)), toolcrib.Approve("boss"))
		time.Sleep(7*24*time.Hour + time.Second)
		wantKind(t, dispatch(ctx, t, crib, late), toolcrib.PermissionDenied, "expired")
		if s.want(t); len(audit(t, crib)) != 3 {
			t.Errorf("the trail has %+v", audit(t, crib))
		}
	})
}

func TestGrants(t *testing.T) {
	var s spy
	ctx, crib := t.Context(), newCrib(t, nil, s.tool("t").Ask())
	in := func(run, id string) toolcrib.Result {
		return dispatch(ctx, t, crib, toolcrib.Call{Tool: "t", Run: run, ID: id})
	}
	decide(t, crib, pending(t, in("r1", "a")), toolcrib.Approve("boss").ForRun())
	in("r1", "a")
	in("r1", "b")
	pending(t, in("r2", "a"))
	s.want(t, "{}", "{}")
	grants, err := crib.Grants(ctx)
	if err != nil || len(grants) != 1 || crib.Revoke(ctx, grants[0].ID) != nil {
		t.Fatalf("Grants = %v, %v", grants, err)
	}
	pending(t, in("r1", "c"))
}

func TestAGrantCoversTheCallsThatWait(t *testing.T) {
	var s spy
	ctx, crib := t.Context(), newCrib(t, nil, s.tool("t").Ask())
	in := func(run, id string) toolcrib.Result {
		return dispatch(ctx, t, crib, toolcrib.Call{Tool: "t", Run: run, ID: id})
	}
	wantStatus := func(id string, want toolcrib.ApprovalStatus) toolcrib.Approval {
		t.Helper()
		a, err := crib.Approval(ctx, id)
		if err != nil || a.Status != want {
			t.Fatalf("the approval is %s, %v; want %s", a.Status, err, want)
		}
		return a
	}
	second := pending(t, in("r1", "b"))
	third := pending(t, in("r1", "c"))
	ofOtherRun := pending(t, in("r2", "a"))
	decide(t, crib, pending(t, in("r1", "a")), toolcrib.Approve("boss").ForRun())
	wantStatus(second, toolcrib.Approved)
	wantStatus(ofOtherRun, toolcrib.Pending)

	in("r1", "b")
	spent := wantStatus(second, toolcrib.Spent)
	if record := audit(t, crib)[0]; spent.UnderGrant == "" || record.Approval != spent.UnderGrant || spent.DecidedBy.ID != "boss" {
		t.Errorf("the call ran under %q, and its approval is %+v", record.Approval, spent)
	}

	if err := crib.Revoke(ctx, spent.UnderGrant); err != nil {
		t.Fatal(err)
	}
	wantStatus(pending(t, in("r1", "c")), toolcrib.Pending)
	wantStatus(third, toolcrib.Withdrawn)
	s.want(t, "{}")
}

func TestAQuestionSpendsNoSecondApproval(t *testing.T) {
	crib := newCrib(t, nil, toolcrib.Raw("t", "", centsSchema, func(_ context.Context, c *toolcrib.Call) (toolcrib.Result, error) {
		if c.State == "" {
			return toolcrib.Result{Question: &toolcrib.Question{State: "upstream"}}, nil
		}
		return toolcrib.TextResult(c.State), nil
	}).Ask())
	ctx, c := t.Context(), call("t", `{"cents":1}`)
	decide(t, crib, pending(t, dispatch(ctx, t, crib, c)), toolcrib.Approve("boss"))
	c.State = dispatch(ctx, t, crib, c).Question.State

	altered := c
	altered.Input = []byte(`{"cents":2}`)
	wantKind(t, dispatch(ctx, t, crib, altered), toolcrib.InvalidInput)
	wantKind(t, dispatch(toolcrib.WithCaller(ctx, toolcrib.Caller{ID: "other"}), t, crib, c), toolcrib.InvalidInput)
	if r := dispatch(ctx, t, crib, c); r.Text() != "upstream" {
		t.Errorf("the answer led to %+v", r)
	}
	if r := dispatch(ctx, t, crib, c); !errors.Is(r.Err, toolcrib.ErrBadState) {
		t.Errorf("a replay led to %+v", r)
	}
}
