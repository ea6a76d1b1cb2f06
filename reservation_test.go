package toolcrib_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolcrib/toolcrib"
)

func as(ctx context.Context, id string) context.Context {
	return toolcrib.WithCaller(ctx, toolcrib.Caller{ID: id})
}

func hungTool() toolcrib.Tool {
	hang := func(ctx context.Context) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	}
	return simple("hung", hang).ReadOnly()
}

func TestAFloodKeepsNobodyElseWaiting(t *testing.T) {
	for _, flooders := range []int{1, 20} {
		synctest.Test(t, func(t *testing.T) {
			var s spy
			crib := newCrib(t, nil, hungTool(), s.tool("fast"))
			var flood sync.WaitGroup
			for i := range 400 {
				flood.Go(func() { dispatch(as(t.Context(), fmt.Sprint("flooder ", i%flooders)), t, crib, call("hung", "")) })
			}
			synctest.Wait()
			start := time.Now()
			callers := []string{"other"}
			if flooders == 1 {
				callers = append(callers, "flooder 0")
			}
			for _, caller := range callers {
				if r := dispatch(as(t.Context(), caller), t, crib, call("fast", "")); r.Err != nil || time.Since(start) > 0 {
					t.Errorf("behind %d flooders, %s got %q after %v", flooders, caller, r.Text(), time.Since(start))
				}
			}
			flood.Wait()
			if took := time.Since(start); took > time.Minute {
				t.Errorf("the flood took %v, more than one deadline", took)
			}
		})
	}
}

func TestACallThatWaitsInVainDoesNotStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s spy
		crib := newCrib(t, &toolcrib.Options{Concurrency: 1}, hungTool().WithTimeout(time.Hour), s.tool("write"))
		go func() { _, _ = crib.Dispatch(t.Context(), call("hung", "")) }()
		synctest.Wait()

		wantKind(t, dispatch(t.Context(), t, crib, call("write", "")), toolcrib.TransientFailure, "was not run")
		leaving, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := crib.Dispatch(leaving, call("write", "")); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a call whose client left gave %v", err)
		}
		time.AfterFunc(time.Second, func() { _ = crib.Close() })
		if _, err := crib.Dispatch(t.Context(), call("write", "")); !errors.Is(err, toolcrib.ErrClosed) {
			t.Errorf("a call that waited at Close gave %v", err)
		}
		time.Sleep(2 * time.Hour)
		s.want(t)
	})
}

func TestTheQueueIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crib := newCrib(t, &toolcrib.Options{Concurrency: 1}, hungTool())
		var returned atomic.Int32
		var flood sync.WaitGroup
		for range 1 + 1000 + 5 {
			flood.Go(func() {
				dispatch(t.Context(), t, crib, call("hung", ""))
				returned.Add(1)
			})
		}
		synctest.Wait()
		if got := returned.Load(); got != 5 {
			t.Errorf("%d calls were refused at once; want 5", got)
		}
		flood.Wait()
	})
}

// folderTool is a shell in small: it serves one call at a time, and keeps its folder in a memo.
func folderTool() toolcrib.Tool {
	busy := make(chan struct{}, 1)
	tool := toolcrib.Raw("cd", "", "", func(_ context.Context, c *toolcrib.Call) (toolcrib.Result, error) {
		time.Sleep(9 * time.Second)
		return toolcrib.Result{}, c.Memo("folder").Save(c.Input)
	}).WithTimeout(12 * time.Second)
	tool.Inspect = func(c *toolcrib.Call) (toolcrib.Inspection, error) {
		folder, err := c.Memo("folder").Load()
		return toolcrib.Inspection{Facts: toolcrib.Facts{"folder": {string(folder)}}}, err
	}
	tool.Acquire = func(ctx context.Context, _ *toolcrib.Call) (context.Context, func(), error) {
		busy <- struct{}{}
		return ctx, func() { <-busy }, nil
	}
	return tool
}

func TestWaitingForAToolIsNotItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crib := newCrib(t, nil, folderTool())
		var calls sync.WaitGroup
		for i := range 3 {
			calls.Go(func() {
				if r := dispatch(t.Context(), t, crib, call("cd", fmt.Sprintf(`{"to":%d}`, i))); r.Err != nil {
					t.Error(r.Err)
				}
			})
		}
		calls.Wait()
	})
}

func TestAnApprovalHoldsOnlyForTheFactsThatWereShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crib := newCrib(t, nil, folderTool().Ask())
		first := call("cd", `{"to":1}`)
		second := call("cd", `{"to":2}`)
		for _, c := range []toolcrib.Call{first, second} {
			decide(t, crib, pending(t, dispatch(t.Context(), t, crib, c)), toolcrib.Approve("boss"))
		}
		go func() { _, _ = crib.Dispatch(t.Context(), first) }()
		synctest.Wait()
		// The folder changes while the second call waits for the tool.
		again := dispatch(t.Context(), t, crib, second)
		if pending(t, again); again.Pending.Facts["folder"][0] != `{"to":1}` {
			t.Errorf("the approver sees %v", again.Pending.Facts)
		}
	})
}
