package toolcrib

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"
)

const (
	auditDelay = 100 * time.Millisecond // the longest that a record waits for a batch
	auditRetry = time.Second            // the wait after the store has refused a batch
	// auditBatch is how many are written without a wait. Gathering more would save little
	// of a commit's cost, and the garbage collector would have to go through them all.
	auditBatch = 256
	// auditBacklog is the most that wait before calls do too. It is well above
	// auditBatch, so that calls go on while a batch is written.
	auditBacklog = 2048
)

// An auditQueue writes, in batches, the records of calls that changed nothing.
type auditQueue struct {
	store Store
	log   *slog.Logger

	writing sync.Mutex // keeps batches in order

	mu        sync.Mutex
	waiting   []AuditRecord // stay here until the store has them
	scheduled *time.Timer   // set while a flush will come by itself, or is under way
	failing   bool          // the last one failed, which has been logged
	closed    bool
}

// add queues a record. It fails when the queue is full and the store refuses it,
// so that a broken store stops calls instead of letting them go unrecorded.
func (q *auditQueue) add(record AuditRecord) error {
	if q.full() {
		if err := q.flush(); err != nil {
			return err
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, record)
	q.schedule()
	return nil
}

func (q *auditQueue) full() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting) >= auditBacklog
}

// schedule makes sure that a flush will come, and in time. q.mu is held.
func (q *auditQueue) schedule() {
	if q.closed || len(q.waiting) == 0 {
		return
	}
	if q.scheduled == nil {
		delay := auditDelay
		if q.failing {
			delay = auditRetry
		}
		q.scheduled = time.AfterFunc(delay, q.flushInBackground)
	}
	if len(q.waiting) < auditBatch || q.failing {
		return
	}
	if notBegun := q.scheduled.Stop(); notBegun {
		go q.flushInBackground()
	}
}

func (q *auditQueue) flushInBackground() {
	err := q.flush()
	q.mu.Lock()
	defer q.mu.Unlock()
	if err != nil && !q.failing && !q.closed {
		q.log.Error("the audit trail is behind, and will be written when the store is back", "error", err)
	}
	q.failing = err != nil
	q.scheduled = nil
	q.schedule()
}

// flush writes what waits. Records that the store refuses wait for the next flush.
func (q *auditQueue) flush() error {
	q.writing.Lock()
	defer q.writing.Unlock()
	q.mu.Lock()
	records := slices.Clip(q.waiting)
	q.mu.Unlock()
	if len(records) == 0 {
		return nil
	}
	if err := q.store.Commit(context.Background(), &Batch{Audit: records, Lazy: true}); err != nil {
		return fmt.Errorf("writing %d audit records: %w", len(records), err)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	next := make([]AuditRecord, 0, len(q.waiting)+len(records)/4) // the next batch is likely to be about as large
	q.waiting = append(next, q.waiting[len(records):]...)
	return nil
}

// flushScope is flush, if a record of that scope waits.
func (q *auditQueue) flushScope(scope Scope) error {
	q.mu.Lock()
	waits := slices.ContainsFunc(q.waiting, func(r AuditRecord) bool { return r.Caller == scope.Caller && r.Run == scope.Run })
	q.mu.Unlock()
	if !waits {
		return nil
	}
	return q.flush()
}

// close writes what waits, and schedules no further flush.
func (q *auditQueue) close() error {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	return q.flush()
}
