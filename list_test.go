package toolcrib_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolcrib/toolcrib"
)

func listedIDs(t *testing.T, crib *toolcrib.Crib, query toolcrib.ApprovalQuery) []string {
	t.Helper()
	var ids []string
	for {
		page, err := crib.ListApprovals(t.Context(), query)
		if err != nil || len(page.Items) > query.Limit {
			t.Fatalf("%+v gave %d items, %v", query, len(page.Items), err)
		}
		for _, a := range page.Items {
			ids = append(ids, a.ID)
		}
		if page.Next == "" {
			return ids
		}
		query.Cursor = page.Next
	}
}

func TestPagesOfApprovalsAgreeWithAFilter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		pick := func(values ...string) string { return values[random.IntN(len(values))] }
		var s spy
		store := toolcrib.NewMemoryStore()
		crib := newCrib(t, &toolcrib.Options{Store: store, ApprovalTTL: 200 * time.Minute}, s.tool("a").Ask(), s.tool("b").Ask())
		start := time.Now()
		var ids []string
		for i := range 250 {
			ctx := as(t.Context(), pick("al", "al/x", "bo"))
			c := call(pick("a", "b"), fmt.Sprintf(`{"cents":%d}`, i+1))
			id := pending(t, dispatch(ctx, t, crib, c))
			ids = append(ids, id)
			switch pick("wait", "approve", "run", "deny") {
			case "approve":
				decide(t, crib, id, toolcrib.Approve("boss"))
			case "run":
				decide(t, crib, id, toolcrib.Approve("boss"))
				dispatch(ctx, t, crib, c)
			case "deny":
				decide(t, crib, id, toolcrib.Reject("boss", ""))
			}
			time.Sleep(time.Minute)
		}

		for round := range 200 {
			if round == 100 { // as in a store of format 1
				if err := store.Commit(t.Context(), &toolcrib.Batch{Delete: []string{"index/"}}); err != nil {
					t.Fatal(err)
				}
			}
			query := toolcrib.ApprovalQuery{
				Status: toolcrib.ApprovalStatus(pick("", "pending", "approved", "denied", "spent", "expired")),
				Caller: pick("", "al", "bo"),
				Tool:   pick("", "a"),
				Oldest: random.IntN(2) == 0,
				Limit:  1 + random.IntN(40),
			}
			if random.IntN(2) == 0 {
				query.Since = start.Add(time.Duration(random.IntN(120)) * time.Minute)
				query.Until = query.Since.Add(100 * time.Minute)
			}
			got := listedIDs(t, crib, query)
			want := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
				a, _ := crib.Approval(t.Context(), id)
				return query.Status != "" && a.Status != query.Status || query.Caller != "" && a.Caller.ID != query.Caller ||
					query.Tool != "" && a.Tool != query.Tool || a.Created.Before(query.Since) || !query.Until.IsZero() && !a.Created.Before(query.Until)
			})
			if !query.Oldest {
				slices.Reverse(want)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%+v lists %d approvals; want %d", query, len(got), len(want))
			}
		}
	})
}

func TestBadQueries(t *testing.T) {
	crib := newCrib(t, nil)
	for _, query := range []toolcrib.ApprovalQuery{{Status: "waiting"}, {Limit: -1}, {Limit: 1001}, {Cursor: "../run"}} {
		if _, err := crib.ListApprovals(t.Context(), query); !errors.Is(err, toolcrib.ErrBadQuery) {
			t.Errorf("%+v gave %v", query, err)
		}
	}
}

func TestASecondGrantStandsBesideTheFirst(t *testing.T) {
	var s spy
	ctx := t.Context()
	store := toolcrib.NewMemoryStore()
	crib := newCrib(t, &toolcrib.Options{Store: store}, s.tool("t").Ask())
	first := pending(t, dispatch(ctx, t, crib, call("t", `{"cents":1}`)))
	second := pending(t, dispatch(ctx, t, crib, call("t", `{"cents":2}`)))
	formatOne := toolcrib.Record{Key: "grant/local//t/", Version: 1, Value: []byte(`{"id":"grant_old","tool":"t","caller":"local"}`)}
	if err := store.Commit(ctx, &toolcrib.Batch{Put: []toolcrib.Record{formatOne}}); err != nil {
		t.Fatal(err)
	}
	decide(t, crib, first, toolcrib.Approve("lead").Always())
	decide(t, crib, second, toolcrib.Approve("boss").Always())
	if grants, err := crib.Grants(ctx); err != nil || len(grants) != 3 {
		t.Fatalf("Grants = %+v, %v", grants, err)
	}

	byBoss, err := crib.ListGrants(ctx, toolcrib.GrantQuery{By: "boss"})
	if err != nil || len(byBoss.Items) != 1 {
		t.Fatalf("ListGrants = %+v, %v", byBoss, err)
	}
	if err := errors.Join(crib.Revoke(ctx, "grant_old"), crib.Revoke(ctx, byBoss.Items[0].ID)); err != nil {
		t.Fatal(err)
	}
	dispatch(ctx, t, crib, call("t", `{"cents":3}`))
	if records := audit(t, crib); len(records) != 1 || records[0].Approver != "lead" {
		t.Errorf("the trail has %+v", records)
	}
}

func TestAnApprovalCanBeTakenBackUntilItsCallStarts(t *testing.T) {
	var s spy
	ctx := t.Context()
	crib := newCrib(t, nil, s.tool("t").Ask())
	id := pending(t, dispatch(ctx, t, crib, call("t", "")))
	decide(t, crib, id, toolcrib.Approve("boss").Always())
	decide(t, crib, id, toolcrib.Reject("boss", "a mistake"))
	wantKind(t, dispatch(ctx, t, crib, call("t", "")), toolcrib.PermissionDenied, "a mistake")

	id = pending(t, dispatch(ctx, t, crib, call("t", "")))
	decide(t, crib, id, toolcrib.Approve("boss"))
	dispatch(ctx, t, crib, call("t", ""))
	if err := crib.Decide(ctx, id, toolcrib.Reject("boss", "")); !errors.Is(err, toolcrib.ErrDecided) {
		t.Errorf("denying a spent approval gave %v", err)
	}
	s.want(t, "{}")
}

func TestACursorServesOnlyItsOwnKindOfListAndOrder(t *testing.T) {
	var s spy
	crib := newCrib(t, nil, s.tool("a").Ask())
	for cents := 1; cents <= 3; cents++ {
		pending(t, dispatch(t.Context(), t, crib, call("a", fmt.Sprintf(`{"cents":%d}`, cents))))
	}
	page, err := crib.ListApprovals(t.Context(), toolcrib.ApprovalQuery{Limit: 1})
	if err != nil || page.Next == "" {
		t.Fatalf("the first page is %+v, %v", page, err)
	}
	if _, err := crib.ListApprovals(t.Context(), toolcrib.ApprovalQuery{Cursor: page.Next, Oldest: true}); !errors.Is(err, toolcrib.ErrBadQuery) {
		t.Errorf("the other order gave %v", err)
	}
	if _, err := crib.ListGrants(t.Context(), toolcrib.GrantQuery{Cursor: page.Next}); !errors.Is(err, toolcrib.ErrBadQuery) {
		t.Errorf("the list of grants gave %v", err)
	}
}
