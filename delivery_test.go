package toolcrib_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolcrib/toolcrib"
)

// A till takes three seconds for each payment, and numbers them.
type till struct{ payments atomic.Int32 }

func (k *till) tool() toolcrib.Tool {
	return simple("pay", func(context.Context) (string, error) {
		n := k.payments.Add(1)
		time.Sleep(3 * time.Second)
		return fmt.Sprint("payment ", n), nil
	})
}

func replicas(t *testing.T, tool toolcrib.Tool) (first, second *toolcrib.Crib) {
	opts := &toolcrib.Options{Store: toolcrib.NewMemoryStore()}
	return newCrib(t, opts, tool), newCrib(t, opts, tool)
}

// abandon starts a payment whose client leaves after a while.
func abandon(t *testing.T, crib *toolcrib.Crib, after time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), after)
	go func() {
		defer cancel()
		_, _ = crib.Dispatch(ctx, call("pay", ""))
	}()
}

func wantText(t *testing.T, result toolcrib.Result, want string) {
	t.Helper()
	if got := result.Text(); got != want {
		t.Errorf("got %q (pending: %v); want %q", got, result.Pending != nil, want)
	}
}

func TestARetryGetsTheResultOfTheAbandonedWrite(t *testing.T) {
	for name, retryAt := range map[string]time.Duration{
		"just before the drop is seen": 990 * time.Millisecond,
		"while the first runs":         2 * time.Second,
		"after it has ended":           30 * time.Second,
	} {
		for _, elsewhere := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", elsewhere ", elsewhere), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var k till
					first, crib := replicas(t, k.tool())
					if !elsewhere {
						crib = first
					}
					abandon(t, first, time.Second)
					time.Sleep(retryAt)
					wantText(t, dispatch(t.Context(), t, crib, call("pay", "")), "payment 1")
					wantText(t, dispatch(t.Context(), t, crib, call("pay", "")), "payment 2")
					if records := audit(t, crib); len(records) != 2 {
						t.Errorf("the trail has %+v", records)
					}
				})
			})
		}
	}
}

func TestWhatIsNoRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var k till
		crib := newCrib(t, nil, k.tool())
		abandon(t, crib, time.Hour)
		time.Sleep(time.Second)
		wantText(t, dispatch(t.Context(), t, crib, call("pay", "")), "payment 2")

		abandon(t, crib, time.Second)
		time.Sleep(time.Hour)
		other := toolcrib.WithCaller(t.Context(), toolcrib.Caller{ID: "other"})
		wantText(t, dispatch(other, t, crib, call("pay", "")), "payment 4")
		if late := dispatch(t.Context(), t, crib, call("pay", "")).Text(); !strings.Contains(late, "not run again") || !strings.HasSuffix(late, "payment 3") {
			t.Errorf("an hour later, the call gave %q", late)
		}
	})
}

func TestARetryAfterAnotherWriteIsToldThatItDidNotRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var k till
		crib := newCrib(t, nil, k.tool(), simple("cd", func(context.Context) (string, error) { return "", nil }))
		abandon(t, crib, time.Second)
		time.Sleep(4 * time.Second)
		dispatch(t.Context(), t, crib, call("cd", ""))
		got := dispatch(t.Context(), t, crib, call("pay", "")).Text()
		if !strings.Contains(got, "not run again") || !strings.HasSuffix(got, "payment 1") {
			t.Errorf("got %q", got)
		}
		wantText(t, dispatch(t.Context(), t, crib, call("pay", "")), "payment 2")
	})
}

func TestARetryNeedsNoSecondApproval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var k till
		crib := newCrib(t, nil, k.tool().Ask())
		decide(t, crib, pending(t, dispatch(t.Context(), t, crib, call("pay", ""))), toolcrib.Approve("boss"))
		abandon(t, crib, time.Second)
		time.Sleep(2 * time.Second)
		wantText(t, dispatch(t.Context(), t, crib, call("pay", "")), "payment 1")
		pending(t, dispatch(t.Context(), t, crib, call("pay", "")))
	})
}

func TestARetryOfAnUnknownOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var k till
		crib := newCrib(t, nil, k.tool().WithTimeout(2*time.Second))
		abandon(t, crib, time.Second)
		time.Sleep(time.Second)
		wantKind(t, dispatch(t.Context(), t, crib, call("pay", "")), toolcrib.OutcomeUnknown)
		pending(t, dispatch(t.Context(), t, crib, call("pay", "")))
		time.Sleep(time.Minute)
	})
}

func TestAResultStaysUntilItsDoorConfirmsDelivery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var k till
		first, second := replicas(t, k.tool())
		pay := toolcrib.Call{Tool: "pay", ConfirmsDelivery: true}

		first.Door("mcp").Undelivered(dispatch(t.Context(), t, first, pay))
		// This door never confirms, as if its process had died before it could reply.
		wantText(t, dispatch(t.Context(), t, second, pay), "payment 1")
		result := dispatch(t.Context(), t, first, pay)
		wantText(t, result, "payment 1")
		first.Door("mcp").Delivered(result)

		result = dispatch(t.Context(), t, second, pay)
		wantText(t, result, "payment 2")
		second.Door("mcp").Delivered(result)
	})
}

func TestOutcomesOutlastAnOutageOfTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var k till
		store := &faultyStore{Store: toolcrib.NewMemoryStore()}
		opts := &toolcrib.Options{Store: store}
		look := simple("look", func(context.Context) (string, error) { return "", nil }).ReadOnly()
		crib := newCrib(t, opts, k.tool(), look)

		time.AfterFunc(time.Second, func() { store.down.Store(true) })
		wantText(t, dispatch(t.Context(), t, crib, call("pay", "")), "payment 1")
		dispatch(t.Context(), t, crib, call("look", ""))
		time.Sleep(time.Hour)
		store.down.Store(false)

		// Another process looks first, and must not take the write for lost.
		audit(t, newCrib(t, opts))
		time.Sleep(2 * time.Second)
		records, _ := store.Audit(t.Context(), toolcrib.AuditQuery{})
		if len(records) != 2 || records[0].Outcome != "ok" || records[1].Outcome != "ok" {
			t.Errorf("the trail has %+v", records)
		}
	})
}

func TestTheTrueOutcomeReplacesAGuess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var k till
		shared := toolcrib.NewMemoryStore()
		cutOff := &faultyStore{Store: shared}
		crib := newCrib(t, &toolcrib.Options{Store: cutOff}, k.tool())
		other := newCrib(t, &toolcrib.Options{Store: shared}, k.tool())

		time.AfterFunc(time.Second, func() { cutOff.down.Store(true) })
		dispatch(t.Context(), t, crib, call("pay", ""))
		time.Sleep(time.Minute)
		audit(t, other)
		cutOff.down.Store(false)
		time.Sleep(time.Second)
		if records := audit(t, other); len(records) != 2 || records[0].Outcome != "outcome_unknown" || records[1].Outcome != "ok" {
			t.Errorf("the trail has %+v", records)
		}
		wantText(t, dispatch(t.Context(), t, other, call("pay", "")), "payment 2")
	})
}

// An unsureStore applies one commit of audit records, and then reports that it failed.
type unsureStore struct {
	toolcrib.Store
	failed atomic.Bool
}

func (s *unsureStore) Commit(ctx context.Context, b *toolcrib.Batch) error {
	err := s.Store.Commit(ctx, b)
	if len(b.Audit) > 0 && !s.failed.Swap(true) {
		return fmt.Errorf("the answer was lost")
	}
	return err
}

func TestAnOutcomeIsRecordedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var k till
		crib := newCrib(t, &toolcrib.Options{Store: &unsureStore{Store: toolcrib.NewMemoryStore()}}, k.tool())
		dispatch(t.Context(), t, crib, call("pay", ""))
		time.Sleep(time.Minute)
		if records := audit(t, crib); len(records) != 1 {
			t.Errorf("the trail has %+v", records)
		}
	})
}

func TestAnAnnouncementOutlastsItsReceiverAndItsProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s spy
		var receiverUp atomic.Bool
		var announced atomic.Int32
		opts := &toolcrib.Options{Store: toolcrib.NewMemoryStore(), OnApproval: func(ctx context.Context, _ toolcrib.Approval) {
			if receiverUp.Load() {
				announced.Add(1)
			} else {
				toolcrib.AnnounceAgain(ctx)
			}
		}}
		first := newCrib(t, opts, s.tool("t").Ask())
		pending(t, dispatch(t.Context(), t, first, call("t", `{"cents":1}`)))
		decide(t, first, pending(t, dispatch(t.Context(), t, first, call("t", `{"cents":2}`))), toolcrib.Approve("boss"))
		time.Sleep(time.Hour)
		if err := first.Close(); err != nil {
			t.Fatal(err)
		}

		receiverUp.Store(true)
		newCrib(t, opts)
		newCrib(t, opts)
		time.Sleep(time.Hour)
		if got := announced.Load(); got != 1 {
			t.Errorf("%d announcements; want one, of the approval that is still pending", got)
		}
	})
}

func TestAWriteWithAMalformedResultIsStillRecorded(t *testing.T) {
	crib := newCrib(t, nil, toolcrib.Raw("t", "", "", func(context.Context, *toolcrib.Call) (toolcrib.Result, error) {
		return toolcrib.TextResult("done").WithWire(toolcrib.Wire{Protocol: "p", JSON: []byte("{")}), nil
	}))
	wantKind(t, dispatch(t.Context(), t, crib, toolcrib.Call{Tool: "t", ID: "a"}), toolcrib.Internal)
	if records := audit(t, crib); len(records) != 1 {
		t.Errorf("the trail has %+v", records)
	}
}
