package toolcrib

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/retry"
)

// closePatience is how long Close goes on trying to store the outcomes of writes.
const closePatience = 10 * time.Second

// record stores the outcome of a call that has run.
func (c *Crib) record(ctx context.Context, p *permit, result Result) (ending, error) {
	batch := p.call.host.maskedNote(p.call.Scope())
	if result.deferredByHandler() || result.Question != nil && p.call.DefersQuestions {
		if external, ok := c.asExternal(p, result); ok {
			return c.recordExternal(ctx, p, external, batch)
		}
	}
	if result.waitsForOther() && p.hasID {
		return c.recordPause(ctx, p, result, batch)
	}
	if result.Question != nil {
		question, suspension := suspend(p, result.Question)
		result.Question = question
		batch.Put = append(batch.Put, suspension)
	}
	record := c.auditRecord(p, result)
	if p.execution != nil {
		batch.Audit = []AuditRecord{record}
		return ending{result: c.recordClaimed(ctx, p, result, batch), record: &record}, nil
	}

	if err := c.queue.add(record); err != nil {
		return ending{}, err
	}
	if !batch.empty() {
		batch.Lazy = true
		if err := c.store.Commit(context.WithoutCancel(ctx), &batch); err != nil {
			return ending{}, err
		}
	}
	return ending{result: result, record: &record}, nil
}

// recordClaimed stores batch together with the end of the call's execution. The
// effect has happened, so the result is returned even if the store is away, and
// stored once it is back. The run's fence does not apply: whoever holds the run
// now wants this result too.
func (c *core) recordClaimed(ctx context.Context, p *permit, result Result, batch Batch) Result {
	e := p.execution
	e.stopBeats()
	batch.Delete = append(slices.Clone(p.shownUnknown), e.Key)
	if p.hasID && result.Done() {
		batch.Put = append(batch.Put, claimRecord(&p.call, claim{Result: &result}))
	} else if p.hasID {
		batch.Delete = append(batch.Delete, claimKey(&p.call)) // it will come again, to go on
	}
	unknown := result.failedWith(OutcomeUnknown)
	if unknown && p.edited && !p.hasID {
		// The model has been told of the edit, and may repeat that input.
		edited := keys.Execution.Key(p.call.Caller.ID, p.call.Run, p.fingerprint(), keys.NewID(""))
		batch.Put = append(batch.Put, unknownOutcomeRecord(edited))
	}

	if !p.mayBeRetried(ctx, result) {
		if unknown {
			batch.Put = append(batch.Put, unknownOutcomeRecord(e.Key))
		}
		c.storeOutcome(p, batch, func() { c.endExecution(e) })
		return result
	}
	d := c.newDelivery(e, executionState{Result: &result, Started: p.draft.Time, Ended: time.Now()})
	batch.Put = append(batch.Put, d.record)
	c.storeOutcome(p, batch, func() { close(d.stored) })
	return d.start(ctx, &p.call, result)
}

// mayBeRetried reports whether the caller may miss this result, and so cause a
// second effect by sending the call again.
func (p *permit) mayBeRetried(ctx context.Context, result Result) bool {
	mayBeMissed := p.call.ConfirmsDelivery || ctx.Err() != nil
	tookEffect := result.Done() && !result.failedWith(TransientFailure)
	return mayBeMissed && tookEffect && !p.hasID && !p.entry.IsIdempotent
}

// storeOutcome commits the batch that ends an execution, exactly once, and then calls done.
func (c *core) storeOutcome(p *permit, batch Batch, done func()) {
	// The trail shows a scope's calls in order, though its reads wait for a batch.
	// If they cannot be written now, the queue tries again.
	_ = c.queue.flushScope(p.call.Scope())

	batch.If = []Condition{p.execution.Condition}
	outcome := &outcomeCommit{store: c.store, key: p.execution.Key, batch: batch}
	c.keepTrying("the outcome of a call to "+p.entry.Name, outcome.attempt, done)
}

// An outcomeCommit is the commit that ends an execution, over all attempts at it.
//
// Its condition is that the execution's record still says "running". That fails for one
// of two reasons: an earlier attempt was applied though it reported an error, or
// another process took this one for dead and stored that the outcome is unknown.
type outcomeCommit struct {
	store     Store
	key       string // of the execution
	batch     Batch
	hasFailed bool // an earlier attempt reported an error
}

// attempt returns nil once the batch is known to be in the store.
func (o *outcomeCommit) attempt() error {
	ctx := context.Background()
	for {
		err := o.store.Commit(ctx, &o.batch)
		if err == nil {
			return nil
		}
		if !errors.Is(err, ErrConflict) {
			o.hasFailed = true
			return err
		}
		current, err := getOne[executionState](ctx, o.store, o.key)
		if err != nil {
			return err
		}
		if o.hasFailed && !o.isMarkedLost(current) {
			return nil // the failed attempt was applied
		}
		// The true outcome replaces the other process's guess.
		o.batch.If = []Condition{current.Condition}
	}
}

// isMarkedLost reports whether the execution's record is another process's "outcome unknown".
func (o *outcomeCommit) isMarkedLost(current stored[executionState]) bool {
	if !current.exists() || current.value.Result != nil {
		return false
	}
	isOurs := func(r Record) bool { return r.Key == current.Key && r.Version == current.Version }
	return !slices.ContainsFunc(o.batch.Put, isOurs)
}

// storeBackoff is short, so that a process which was cut off from the store is
// heard from again within lostGrace.
func storeBackoff() retry.Backoff {
	return retry.Backoff{First: 10 * time.Millisecond, Max: lostGrace / 4}
}

// keepTrying calls attempt, and then done. If attempt fails it is repeated in the
// background, until it succeeds or the Crib has been closing for closePatience.
func (c *core) keepTrying(what string, attempt func() error, done func()) {
	err := attempt()
	if err == nil {
		done()
		return
	}
	c.log.Error(what+" could not be stored yet", "error", err)
	c.busy.Go(func() {
		defer done()
		backoff := storeBackoff()
		for err != nil && backoff.Wait(c.closing) == nil {
			err = attempt()
		}
		patience, cancel := context.WithTimeout(context.Background(), closePatience)
		defer cancel()
		for err != nil && backoff.Wait(patience) == nil {
			err = attempt()
		}
		if err != nil {
			c.noteUnstored(what, err)
		}
	})
}
