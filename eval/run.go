package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// So many failures in a row end a run.
const (
	maxInitialFailures = 5 // before any answer has come
	maxFailures        = 25
)

// Run asks each case several times and scores the calls in the replies. A fault in
// the cases is found before anything is sent, and gives no report. If the run stops
// early, for ctx, the spending cap or a failing API, the error says why and the
// report holds what was measured.
func (e *Evaluator) Run(ctx context.Context, cases []Case) (*Report, error) {
	ready, err := e.prepare(cases)
	if err != nil {
		return nil, err
	}
	return e.run(ctx, e.request, ready)
}

// A batch is one run under way.
type batch struct {
	*Evaluator
	request []byte
	key     string
	cases   []*prepared
	shared  atomic.Int64 // the most tokens that request can count for

	mu       sync.Mutex
	trials   []Trial // round by round, so that a run cut short still covers every case
	usage    Usage
	done     int
	failures int // in a row
	halted   error
}

func (e *Evaluator) run(ctx context.Context, request *jsontree.Value, cases []*prepared) (*Report, error) {
	b := &batch{Evaluator: e, request: request.Bytes(), cases: cases, trials: make([]Trial, len(cases)*e.opts.Repeat)}
	b.key = digest(b.request, fmt.Append(nil, e.betas))
	b.shared.Store(int64(len(b.request) - b.tools.deferredSize() + preambleTokens))
	var wg sync.WaitGroup
	slots := make(chan struct{}, e.opts.Concurrency)
	for i := range b.trials {
		slots <- struct{}{}
		b.mu.Lock()
		warm := b.usage.Requests > 0
		halted := b.halted != nil
		b.mu.Unlock()
		if halted || ctx.Err() != nil {
			break
		}
		wg.Go(func() {
			b.try(ctx, i)
			<-slots
		})
		if !warm { // the first answer writes the prompt cache, which the rest then read
			wg.Wait()
		}
	}
	wg.Wait()
	return b.report(ctx)
}

func (b *batch) try(ctx context.Context, i int) {
	c := b.cases[i%len(b.cases)]
	a, err := b.askCase(ctx, b.key+c.key+strconv.Itoa(i/len(b.cases)), c.messages)
	trial := Trial{Calls: []Call{}}
	switch {
	case err != nil:
		trial.Outcome = Failed
		trial.Detail = err.Error()
	case !slices.Contains([]string{"tool_use", "end_turn", "stop_sequence"}, a.stop):
		trial.Outcome = Incomplete
		trial.Detail = "the reply stopped with " + a.stop
	default:
		trial = b.tools.score(c, b.tools.calls(a))
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	b.usage.add(a.used)
	if _, halts := errors.AsType[haltError](err); halts || err != nil && ctx.Err() != nil {
		b.halted = cmp.Or(b.halted, ctx.Err(), err)
		return
	}
	b.trials[i] = trial
	b.done++
	b.countFailure(err)
	if b.opts.Progress != nil {
		b.opts.Progress(b.done, len(b.trials), b.usage.Cost)
	}
}

// countFailure halts the run after too many failures in a row. b.mu must be held.
func (b *batch) countFailure(err error) {
	if err == nil {
		b.failures = 0
		return
	}
	b.failures++
	limit := maxFailures
	if b.usage.Requests == 0 {
		limit = maxInitialFailures
	}
	if b.failures >= limit && b.halted == nil {
		b.halted = fmt.Errorf("%d requests failed in a row, the last with %w", b.failures, err)
	}
}

func (s *toolset) calls(a answer) (calls []Call) {
	for _, block := range (&claude.Reply{Blocks: a.blocks}).Replayable() {
		if !block.IsCall() || block.Name == s.searcher {
			continue
		}
		name := block.Name
		if block.Group != "" {
			name = block.Group + "." + name
		}
		calls = append(calls, Call{Tool: cmp.Or(s.routes[name], name), Input: block.Input})
	}
	return calls
}

func (b *batch) report(ctx context.Context) (*Report, error) {
	r := &Report{Model: b.model, Repeat: b.opts.Repeat, Usage: b.usage}
	for i, c := range b.cases {
		result := CaseResult{
			ID:           c.key,
			Name:         c.label(),
			Prompt:       c.Prompt,
			Expect:       c.tools(),
			AnyOf:        c.AnyOf,
			ModelWritten: c.ModelWritten,
			Trials:       []Trial{},
		}
		for ; i < len(b.trials); i += len(b.cases) {
			if b.trials[i].Outcome != "" {
				result.Trials = append(result.Trials, b.trials[i])
			}
		}
		r.Cases = append(r.Cases, result)
	}
	r.summarise()
	err := b.halted
	if b.done < len(b.trials) {
		err = cmp.Or(err, ctx.Err())
	}
	if err != nil {
		b.unfinished = true
		r.Stopped = err.Error()
		if errors.Is(err, context.Canceled) {
			r.Stopped = "interrupted"
		}
	}
	return r, err
}
