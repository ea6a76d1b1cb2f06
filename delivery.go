package toolcrib

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/heartbeat"
)

// staleAfter is the age at which an undelivered result says when it is from. A
// retry comes sooner; a later call may be meant as a new one.
const staleAfter = time.Minute

// Delivered says that the result of a call with ConfirmsDelivery set has been
// sent to its client. From then on an identical call is a new call. It does
// nothing for any other result.
func (Door) Delivered(result Result) { result.delivery.end(true) }

// Undelivered says that such a result could not be sent. The caller's next
// identical call gets it, in any process, instead of a second effect.
func (Door) Undelivered(result Result) { result.delivery.end(false) }

// A delivery is the result of a write on its way to a client that has no ids. The
// result stays in the store until it has arrived, in case the client retries.
type delivery struct {
	core      *core
	execution *execution
	state     executionState
	record    Record        // holds state
	stored    chan struct{} // closed once the store has record, or never will

	deadline *time.Timer
	once     sync.Once
}

func (c *core) newDelivery(e *execution, state executionState) *delivery {
	state.Alive = time.Now().Add(heartbeat.TTL)
	return &delivery{
		core:      c,
		execution: e,
		state:     state,
		record:    undeliveredRecord(e.Key, state),
		stored:    make(chan struct{}),
	}
}

func undeliveredRecord(key string, state executionState) Record {
	if state.Result.failedWith(OutcomeUnknown) {
		return newRecord(key, state, state.Ended.Add(unknownTTL))
	}
	return newRecord(key, state, state.Ended.Add(claimTTL))
}

// start hands the result to the call's door. A door that does not confirm
// delivery is taken to deliver for as long as the call's context lasts.
func (d *delivery) start(ctx context.Context, call *Call, result Result) Result {
	d.core.busy.Add(1)
	if !call.ConfirmsDelivery {
		d.end(ctx.Err() == nil)
		return result
	}
	d.deadline = time.AfterFunc(heartbeat.TTL, func() { d.once.Do(func() { d.store(false) }) })
	result.delivery = d
	return result
}

// end stores whether the result has arrived. Only the first word counts.
func (d *delivery) end(arrived bool) {
	if d == nil {
		return
	}
	if d.deadline != nil {
		d.deadline.Stop()
	}
	d.once.Do(func() { d.store(arrived) })
}

func (d *delivery) store(arrived bool) {
	c := d.core
	defer c.busy.Done()
	key := d.record.Key
	batch := &Batch{If: []Condition{{Key: key, Version: d.record.Version}}, Lazy: true}
	switch {
	case !arrived:
		unattended := d.state
		unattended.Alive = time.Time{}
		batch.Put = []Record{undeliveredRecord(key, unattended)}
	case d.state.Result.failedWith(OutcomeUnknown):
		batch.Put = []Record{unknownOutcomeRecord(key)}
	default:
		batch.Delete = []string{key}
	}
	commit := func() {
		c.keepTrying("the delivery of a result",
			func() error { return unlessConflict(c.store.Commit(context.Background(), batch)) },
			func() { c.endExecution(d.execution) })
	}
	select {
	case <-d.stored:
		commit()
	default: // the store is away, and the door must not wait for it
		c.busy.Go(func() {
			<-d.stored
			commit()
		})
	}
}

// redeliver answers a call with the result of an identical one that never reached the caller.
func (c *core) redeliver(ctx context.Context, j *judgment, first stored[executionState]) (admission, error) {
	result := *first.value.Result
	e := newExecution(ctx, first.Key)
	d := c.newDelivery(e, first.value)
	batch := Batch{If: []Condition{first.Condition}, Put: []Record{d.record}, Lazy: true}
	batch.add(j.call.host.maskedNote(j.call.Scope()))
	a, err := c.commitAdmission(ctx, j, batch, replayed(result))
	if err != nil || a.outcome != replay {
		return a, err
	}
	close(d.stored)
	c.executions.Store(e.Key, e)
	if c.mayBeOutdated(ctx, j, first.value) {
		result = result.withNote("This call was not run again. An identical one ended at " +
			first.value.Ended.UTC().Format(time.RFC3339) + ", and its result never reached you. Here it is. Call again to run it anew.")
	}
	c.noteUntrusted(&j.call, result)
	return replayed(d.start(ctx, &j.call, result)), nil
}

// mayBeOutdated reports whether the first call's result may no longer be so when an
// identical call arrives: it is old, or the caller has made a whole other write in
// between. In doubt it reports true.
func (c *core) mayBeOutdated(ctx context.Context, j *judgment, first executionState) bool {
	if j.start.Before(first.Ended) {
		return false
	}
	if j.start.Sub(first.Ended) > staleAfter {
		return true
	}
	const mostLookedAt = 1000
	query := AuditQuery{Caller: j.call.Caller.ID, Run: j.call.Run, Since: first.Started, Limit: mostLookedAt}
	records, err := c.store.Audit(ctx, query)
	isWriteInBetween := func(r AuditRecord) bool {
		wrote := r.Effect != Read && r.Decision != Deny
		return wrote && r.Time.After(first.Started) && !r.Time.Add(r.Duration).After(j.start)
	}
	return err != nil || len(records) == mostLookedAt || slices.ContainsFunc(records, isWriteInBetween)
}
