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
func (d Door) DispatchAll(ctx context.Context, calls []Call, failed []string, done func(i int, result Result)) error {
	sequences := d.sequencesOf(calls, failed)
	if len(sequences) == 1 {
		return d.dispatchInOrder(ctx, calls, sequences[0], done)
	}
	errs := make([]error, len(sequences))
	var wg sync.WaitGroup
	for n, s := range sequences {
		errs[n] = errGoexit // unless it returns
		wg.Go(func() { errs[n] = d.dispatchInOrder(ctx, calls, s, done) })
	}
	wg.Wait()
	return cmp.Or(errs...)
}

// A sequence is the calls of a turn that must run one after another.
type sequence struct {
	indexes []int
	failed  bool // an earlier call of the sequence has
}

func (d Door) sequencesOf(calls []Call, failed []string) []*sequence {
	var sequences []*sequence
	byKey := map[string]*sequence{}
	for i, call := range calls {
		key := d.orderKey(call.Tool)
		s := byKey[key]
		if s == nil {
			s = &sequence{}
			sequences = append(sequences, s)
		}
		if key != "" {
			byKey[key] = s
		}
		s.indexes = append(s.indexes, i)
	}
	for _, tool := range failed {
		if s := byKey[d.orderKey(tool)]; s != nil {
			s.failed = true
		}
	}
	return sequences
}

func (d Door) dispatchInOrder(ctx context.Context, calls []Call, s *sequence, done func(int, Result)) error {
	failed := s.failed
	for n, i := range s.indexes {
		result, err := d.dispatchOrSkip(ctx, calls[i], failed)
		if err != nil {
			return err
		}
		if result.Pending != nil || result.Deferred != nil {
			// The later calls wait behind this one.
			for _, waiting := range s.indexes[n:] {
				done(waiting, result)
			}
			return nil
		}
		failed = failed || result.Err != nil
		done(i, result)
	}
	return nil
}

func (d Door) dispatchOrSkip(ctx context.Context, call Call, afterFailure bool) (Result, error) {
	if entry := d.Tool(call.Tool); afterFailure && entry != nil && entry.SkipText != "" {
		return d.Withdraw(ctx, call, Error{Kind: TransientFailure, Message: entry.SkipText, Verbatim: true})
	}
	return d.Dispatch(ctx, call)
}

func (d Door) orderKey(tool string) string {
	if entry := d.Tool(tool); entry != nil {
		return entry.OrderKey
	}
	return ""
}
