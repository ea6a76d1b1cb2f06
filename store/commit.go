package store

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/toolcrib/toolcrib"
)

const (
	maxKey   = 2400
	maxBatch = 160 << 20 // bytes; in base64 it still fits one value of PostgreSQL's
)

// A change is a batch on its way to the database. Its JSON is what PostgreSQL gets.
type change struct {
	If     []toolcrib.Condition `json:",omitempty"`
	Delete []string             `json:",omitempty"`
	Put    []recordRow          `json:",omitempty"`
	Audit  []auditRow           `json:",omitempty"`

	lazy  bool
	size  int
	locks lockSet
	done  chan error
}

// Commit implements [toolcrib.Store]. Commits that arrive while the store is
// busy share a transaction.
func (db *DB) Commit(ctx context.Context, batch *toolcrib.Batch) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c, err := newChange(batch)
	if err != nil {
		return db.explain(err)
	}
	c.locks = db.engine.locks(c)
	return db.explain(db.queue.commit(c))
}

// newChange encodes a batch, and refuses one that would fail the rest of its group.
func newChange(b *toolcrib.Batch) (*change, error) {
	if err := checkKeys(b); err != nil {
		return nil, err
	}
	c := &change{
		If:     b.If,
		Delete: b.Delete,
		Put:    make([]recordRow, len(b.Put)),
		Audit:  make([]auditRow, len(b.Audit)),
		lazy:   b.Lazy,
		done:   make(chan error, 1),
	}
	for i, r := range b.Put {
		c.Put[i] = newRecordRow(&r)
		c.size += len(r.Key) + len(r.Value)
	}
	var scratch bytes.Buffer
	for i := range b.Audit {
		row, err := newAuditRow(&b.Audit[i], &scratch)
		if err != nil {
			return nil, err
		}
		c.Audit[i] = row
		c.size += len(row.Record) + len(row.Input)
	}
	if c.size > maxBatch {
		return nil, fmt.Errorf("a batch has %d bytes; the limit is %d", c.size, maxBatch)
	}
	return c, nil
}

func checkKeys(b *toolcrib.Batch) error {
	for _, condition := range b.If {
		if err := checkKey(condition.Key); err != nil {
			return err
		}
	}
	for _, prefix := range b.Delete {
		if err := checkKey(prefix); err != nil {
			return err
		}
	}
	for _, r := range b.Put {
		if err := checkKey(r.Key); err != nil {
			return err
		}
	}
	return nil
}

func checkKey(key string) error {
	unprintable := func(r rune) bool { return r < ' ' || r > '~' }
	if len(key) > maxKey || strings.ContainsFunc(key, unprintable) {
		return fmt.Errorf("the key %.100q is not printable ASCII of at most %d bytes", key, maxKey)
	}
	return nil
}
