package toolcrib

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

const (
	auditDelay = 100 * time.Millisecond // the longest that a record waits for a batch
	auditBatch = 512                    // the most that wait before a caller writes them
)

// An auditQueue writes, in batches, the records of calls that changed nothing.
type auditQueue struct {
	store Store
	log   *slog.Logger

	writing sync.Mutex // keeps batches in order
	mu      sync.Mutex
	waiting []AuditRecord
	armed   bool // a flush is due
}

// add queues a record. It fails when the queue is full and the store refuses it,
// so that a broken store stops calls instead of letting them go unrecorded.
func (q *auditQueue) add(r AuditRecord) error {
	q.mu.Lock()
	if len(q.waiting) >= auditBatch {
		q.mu.Unlock()
		if err := q.flush(); err != nil {
			return err
		}
		q.mu.Lock()
	}
	defer q.mu.Unlock()
	if q.waiting = append(q.waiting, r); !q.armed {
		q.armed = true
		time.AfterFunc(auditDelay, func() {
			q.mu.Lock()
			q.armed = false
			q.mu.Unlock()
			if err := q.flush(); err != nil {
				q.log.Error("the audit trail is behind", "error", err)
			}
		})
	}
	return nil
}

// flush writes what waits. Records that the store refuses wait for the next flush.
func (q *auditQueue) flush() error {
	q.writing.Lock()
	defer q.writing.Unlock()
	q.mu.Lock()
	records := q.waiting
	q.waiting = make([]AuditRecord, 0, len(records))
	q.mu.Unlock()
	if len(records) == 0 {
		return nil
	}
	if err := q.store.Commit(context.Background(), &Batch{Audit: records, Lazy: true}); err != nil {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.waiting = append(records, q.waiting...)
		return fmt.Errorf("writing %d audit records: %w", len(records), err)
	}
	return nil
}
