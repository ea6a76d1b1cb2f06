package toolcrib

import (
	"cmp"
	"context"
	"sync"
)

// DispatchAll dispatches the calls of one turn concurrently, except that those
// whose tools share an OrderKey go in order. It hands each result to done, from
// any goroutine, as soon as it has one. A call that could not be taken gets
// none, nor do those behind it, and DispatchAll returns the first such error.
//
// failed lists tools whose earlier calls in this turn have failed.
func (c Door) DispatchAll(ctx context.Context, calls []Call, failed []string, done func(i int, result Result)) error {
	var lanes [][]int
	laneOf := map[string]int{}
	for i, call := range calls {
		key := c.orderKey(call.Tool)
		lane, ok := laneOf[key]
		if !ok || key == "" {
			lane, lanes = len(lanes), append(lanes, nil)
			laneOf[key] = lane
		}
		lanes[lane] = append(lanes[lane], i)
	}
	broken := map[string]bool{}
	for _, tool := range failed {
		broken[c.orderKey(tool)] = true
	}
	errs := make([]error, len(lanes))
	var wg sync.WaitGroup
	for n, lane := range lanes {
		key := c.orderKey(calls[lane[0]].Tool)
		wg.Go(func() { errs[n] = c.dispatchInOrder(ctx, calls, lane, key != "" && broken[key], done) })
	}
	wg.Wait()
	return cmp.Or(errs...)
}

func (c Door) dispatchInOrder(ctx context.Context, calls []Call, lane []int, failed bool, done func(int, Result)) (err error) {
	var result Result
	for _, i := range lane {
		switch entry := c.Tool(calls[i].Tool); {
		case result.Pending != nil: // it waits behind that approval
		case failed && entry != nil && entry.SkipText != "":
			result, err = c.Withdraw(ctx, calls[i], Error{Kind: TransientFailure, Message: entry.SkipText, Verbatim: true})
		default:
			result, err = c.Dispatch(ctx, calls[i])
		}
		if err != nil {
			return err
		}
		failed = failed || result.Err != nil
		done(i, result)
	}
	return nil
}

func (c *Crib) orderKey(tool string) string {
	if entry := c.Tool(tool); entry != nil {
		return entry.OrderKey
	}
	return ""
}
