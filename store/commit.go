package store

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
)

const (
	maxKey     = 2400
	maxBatch   = 160 << 20 // bytes; in base64 it still fits one value of PostgreSQL's
	groupBytes = 16 << 20  // a group takes no further batch past this size
	sweepRows  = 1000      // the most expired records that one commit drops
)

// A change is a batch on its way to the database. Its JSON is what PostgreSQL gets.
type change struct {
	If     []toolcrib.Condition `json:",omitempty"`
	Delete []string             `json:",omitempty"`
	Put    []recordRow          `json:",omitempty"`
	Audit  []auditRow           `json:",omitempty"`

	lazy bool
	size int
	done chan error
}

type recordRow struct {
	Key      string
	Version  int64
	Expires  *int64
	Checksum int64
	Value    []byte
}

// A group is the changes that share a transaction, and so a sync.
type group struct {
	changes []*change
	lazy    bool
	now     int64
}

// Commit implements [toolcrib.Store]. Commits that arrive while another is being
// written share the next transaction.
func (db *DB) Commit(ctx context.Context, batch *toolcrib.Batch) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c, err := newChange(batch)
	if err == nil {
		err = db.enqueue(c)
	}
	if err != nil {
		return db.explain(err)
	}
	return <-c.done
}

// newChange encodes a batch, and refuses one that would fail the rest of its group.
func newChange(b *toolcrib.Batch) (*change, error) {
	c := &change{If: b.If, Delete: b.Delete, lazy: b.Lazy, done: make(chan error, 1)}
	var errs []error
	for _, cond := range b.If {
		errs = append(errs, checkKey(cond.Key))
	}
	for _, prefix := range b.Delete {
		errs = append(errs, checkKey(prefix))
	}
	for _, r := range b.Put {
		row := recordRow{Key: r.Key, Version: r.Version, Checksum: checksum(&r), Value: r.Value}
		if !r.Expires.IsZero() {
			row.Expires = new(nanos(r.Expires))
		}
		c.Put, c.size, errs = append(c.Put, row), c.size+len(r.Key)+len(r.Value), append(errs, checkKey(r.Key))
	}
	c.Audit = make([]auditRow, len(b.Audit))
	for i := range b.Audit {
		row, err := newAuditRow(&b.Audit[i])
		if err != nil {
			return nil, err
		}
		c.Audit[i], c.size = row, c.size+len(row.Record)+len(row.Input)
	}
	if c.size > maxBatch {
		return nil, fmt.Errorf("a batch has %d bytes; the limit is %d", c.size, maxBatch)
	}
	return c, errors.Join(errs...)
}

func checkKey(key string) error {
	if len(key) > maxKey || strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fmt.Errorf("the key %.100q is not printable ASCII of at most %d bytes", key, maxKey)
	}
	return nil
}

func (db *DB) enqueue(c *change) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed {
		return errors.New("it is closed")
	}
	db.queue = append(db.queue, c)
	if !db.writing {
		db.writing = true
		db.busy.Go(db.drain)
	}
	return nil
}

// drain writes groups until the queue is empty. Only one drain runs at a time.
func (db *DB) drain() {
	ctx := context.Background()
	for g := db.nextGroup(); g != nil; g = db.nextGroup() {
		held, unsealed, err := db.engine.apply(ctx, g)
		for i, c := range g.changes {
			if err == nil && !held[i] {
				c.done <- toolcrib.ErrConflict
			} else {
				c.done <- db.explain(err)
			}
		}
		if unsealed >= blockSize {
			_ = db.seal(ctx) // queries are right without it, and the next commit tries again
		}
		runtime.Gosched() // those just answered may join the next group
	}
}

func (db *DB) nextGroup() *group {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.writing = len(db.queue) > 0; !db.writing {
		db.queue = nil
		return nil
	}
	g := &group{lazy: true, now: time.Now().UnixNano()}
	for size := 0; len(db.queue) > 0 && size < groupBytes; db.queue = db.queue[1:] {
		c := db.queue[0]
		g.changes, g.lazy, size = append(g.changes, c), g.lazy && c.lazy, size+c.size
	}
	return g
}
