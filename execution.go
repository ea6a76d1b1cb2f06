package toolcrib

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/toolcrib/toolcrib/internal/heartbeat"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/retry"
)

const (
	// unknownTTL is how long an unknown outcome makes an identical call ask.
	unknownTTL = 30 * 24 * time.Hour
	// lostGrace is how long an overdue execution is watched before it counts as lost.
	// Its process may be alive, and only have been cut off from the store until now.
	lostGrace = time.Second
)

// An executionState is the record of a call whose outcome its caller does not know.
// It is found by the call's fingerprint, and is in one of four states:
//
//   - running: it has a Draft
//   - external, and without an id: it has the key of the external call
//   - ended, but not known to have reached the caller: it has a Result
//   - ended with an unknown outcome: it has none of these
type executionState struct {
	// Alive is until when a process is known to be running or delivering the call.
	Alive    time.Time    `json:"alive,omitzero"`
	Draft    *AuditRecord `json:"draft,omitempty"` // for whoever finds that process dead
	External string       `json:"external,omitempty"`
	Result   *Result      `json:"result,omitempty"`
	Started  time.Time    `json:"started,omitzero"`
	Ended    time.Time    `json:"ended,omitzero"`
}

func (s *executionState) running() bool { return s.Draft != nil }

func (s *executionState) attended() bool { return time.Now().Before(s.Alive) }

func unknownOutcomeRecord(key string) Record {
	return newRecord(key, executionState{}, time.Now().Add(unknownTTL))
}

// An execution is a claimed call that this process is running or delivering.
type execution struct {
	Condition // holds while the record says that the call is running here

	started    time.Time
	callerGone <-chan struct{}
	settled    chan struct{} // closed once this process has no more to store about it
	stopBeats  func()
}

func newExecution(ctx context.Context, key string) *execution {
	return &execution{
		Condition:  Condition{Key: key, Version: keys.NewVersion()},
		started:    time.Now(),
		callerGone: ctx.Done(),
		settled:    make(chan struct{}),
	}
}

func (e *execution) runningRecord(draft *AuditRecord) Record {
	record := newRecord(e.Key, executionState{Alive: time.Now().Add(heartbeat.TTL), Draft: draft}, time.Time{})
	record.Version = e.Version
	return record
}

// keepAlive renews the record until stopBeats is called.
func (e *execution) keepAlive(store Store, draft *AuditRecord) {
	running, stop := context.WithCancel(context.Background())
	beats := heartbeat.Start(func() {
		for backoff := storeBackoff(); ; {
			renewal := &Batch{If: []Condition{e.Condition}, Put: []Record{e.runningRecord(draft)}, Lazy: true}
			if unlessConflict(store.Commit(running, renewal)) == nil || backoff.Wait(running) != nil {
				return
			}
		}
	})
	e.stopBeats = func() {
		stop()
		beats.Stop()
	}
}

// endExecution ends this process's part in an execution.
func (c *core) endExecution(e *execution) {
	c.executions.CompareAndDelete(e.Key, e)
	close(e.settled)
}

func (c *core) localExecution(key string) (*execution, bool) {
	value, ok := c.executions.Load(key)
	e, _ := value.(*execution)
	return e, ok
}

// awaitSettled returns an execution's record once no process runs or delivers the
// call. The record no longer exists if the caller has had a definite result.
func (c *core) awaitSettled(ctx context.Context, key string) (stored[executionState], error) {
	watchedSince := time.Now()
	backoff := retry.Backoff{First: time.Millisecond, Max: 200 * time.Millisecond}
	for {
		e, err := getOne[executionState](ctx, c.store, key)
		if err != nil || !e.value.running() && !e.value.attended() {
			return e, err
		}
		if c.isOverdue(e) && time.Since(watchedSince) >= lostGrace {
			err = c.markLost(ctx, e)
		} else {
			err = backoff.Wait(ctx)
		}
		if err != nil {
			return e, cmp.Or(context.Cause(ctx), err)
		}
	}
}

// isOverdue reports whether another process claimed the call and has fallen silent.
func (c *core) isOverdue(e stored[executionState]) bool {
	_, local := c.localExecution(e.Key)
	return e.value.running() && !e.value.attended() && !local
}

// markLost audits the call of a dead process as having an unknown outcome.
func (c *core) markLost(ctx context.Context, e stored[executionState]) error {
	record := *e.value.Draft
	record.Outcome = string(OutcomeUnknown)
	record.Error = "The process stopped during the call."
	return unlessConflict(c.store.Commit(ctx, &Batch{
		If:    []Condition{e.Condition},
		Put:   []Record{unknownOutcomeRecord(e.Key)},
		Audit: []AuditRecord{record},
	}))
}

// markAllLost audits every call whose process has died.
func (c *core) markAllLost(ctx context.Context) error {
	var overdue []string
	err := scanAll(ctx, c.store, keys.Execution.Key(), func(e stored[executionState]) {
		if c.isOverdue(e) {
			overdue = append(overdue, e.Key)
		}
	})
	if err != nil || len(overdue) == 0 {
		return err
	}
	if err := retry.Sleep(ctx, lostGrace); err != nil {
		return err
	}
	for _, key := range overdue {
		e, err := getOne[executionState](ctx, c.store, key)
		if err == nil && c.isOverdue(e) {
			err = c.markLost(ctx, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// unlessConflict drops the error of housekeeping that someone else did first.
func unlessConflict(err error) error {
	if errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}
