package toolcrib_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
)

func TestTheSizeOfAnInput(t *testing.T) {
	crib := newCrib(t, nil, toolcrib.Raw("t", "", "", func(context.Context, *toolcrib.Call) (toolcrib.Result, error) { return toolcrib.Result{}, nil }).ReadOnly())
	edge := "{" + strings.Repeat(" ", 16<<20-2) + "}"
	if r := dispatch(t.Context(), t, crib, call("t", edge)); r.Err != nil {
		t.Error(r.Err)
	}
	wantKind(t, dispatch(t.Context(), t, crib, call("t", edge+" ")), toolcrib.InvalidInput, "the limit is 16777216")
	for _, record := range audit(t, crib) {
		if len(record.Input) > 65<<10 {
			t.Errorf("the trail keeps %d bytes", len(record.Input))
		}
	}
}

func TestTheLengthOfIDs(t *testing.T) {
	var s spy
	crib := newCrib(t, nil, s.tool("t"))
	edge := strings.Repeat("/", 256)
	ctx := toolcrib.WithCaller(t.Context(), toolcrib.Caller{ID: edge})
	dispatch(ctx, t, crib, toolcrib.Call{Tool: "t", ID: edge, Run: edge})
	if _, err := crib.Dispatch(ctx, toolcrib.Call{Tool: "t", ID: edge + "/"}); err == nil || !strings.Contains(err.Error(), "256 bytes") {
		t.Errorf("a longer id gave %v", err)
	}
	s.want(t, "{}")
}

func TestTheNumberOfWaitingApprovals(t *testing.T) {
	var s spy
	crib := newCrib(t, nil, s.tool("t").Ask())
	refund := func(cents int) toolcrib.Result {
		return dispatch(t.Context(), t, crib, call("t", fmt.Sprintf(`{"cents":%d}`, cents)))
	}
	var last string
	for i := range 1000 {
		last = pending(t, refund(i+1))
	}
	wantKind(t, refund(5000), toolcrib.TransientFailure, "1000 calls already wait")
	decide(t, crib, last, toolcrib.Reject("dana", ""))
	pending(t, refund(5000))
}

func TestAFullMemoryStoreStartsNothingAndLosesNothing(t *testing.T) {
	result := strings.Repeat("x", 10_000)
	store := toolcrib.NewSmallStore(5000)
	crib := newCrib(t, &toolcrib.Options{Store: store}, simple("t", func(context.Context) (string, error) { return result, nil }))
	first, second := toolcrib.Call{Tool: "t", ID: "1"}, toolcrib.Call{Tool: "t", ID: "2"}
	dispatch(t.Context(), t, crib, first)
	if _, err := crib.Dispatch(t.Context(), second); err == nil || !strings.Contains(err.Error(), "memory store is full") {
		t.Fatalf("a write into a full store gave %v", err)
	}
	if again := dispatch(t.Context(), t, crib, first); again.Text() != result {
		t.Errorf("the first outcome is now %.100q", again.Text())
	}
	if err := store.Commit(t.Context(), &toolcrib.Batch{Delete: []string{"claim/"}}); err != nil {
		t.Fatal(err)
	}
	dispatch(t.Context(), t, crib, second)
}
