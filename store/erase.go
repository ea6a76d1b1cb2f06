package store

import (
	"context"
	"crypto/rand"
	"database/sql"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
)

var _ toolcrib.Eraser = (*DB)(nil)

// forgottenBy returns the caller of whom a forget event speaks.
func forgottenBy(record string) string { return gjson.Get(record, "detail.for").Str }

// Erase implements [toolcrib.Eraser]. On SQLite it then writes the file anew, and
// commits wait for that.
func (db *DB) Erase(ctx context.Context, caller string, before int64) (erased int, err error) {
	query := toolcrib.AuditQuery{Event: toolcrib.AnyEvent, Caller: caller, Before: before}
	for c, err := range db.matches(ctx, newSearch(query)) {
		if err != nil {
			return erased, db.explain(err)
		}
		var count int
		err = db.engine.maintain(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
			count, err = db.eraseSpan(ctx, tx, c.matchingSeqs())
			return err
		})
		if err != nil {
			return erased, db.explain(err)
		}
		erased += count
	}
	return erased, db.explain(db.engine.scrub(ctx))
}

// eraseSpan replaces the private part of some records of one span with its digest.
func (db *DB) eraseSpan(ctx context.Context, tx *sql.Tx, seqs []int64) (int, error) {
	m, err := readMeta(ctx, tx, db.engine)
	if err != nil {
		return 0, err
	}
	var updates [][]any
	err = queryEach(ctx, tx, scanLinked, func(row *linkedRow) error {
		isBareEvent := gjson.Get(row.record, "event").Exists() && !gjson.Get(row.record, "caller_name").Exists()
		if row.isErased() || isBareEvent {
			return nil
		}
		var parts splitRecord
		parts.split(row.record)
		digest := parts.privateDigest(row.input)
		if len(row.link) == 0 {
			rand.Read(digest[:]) // no link rests on it yet, and the record may have no salt
		}
		updates = append(updates, []any{row.seq, string(parts.kept), "", digest[:]})
		return nil
	}, selectLinked+`WHERE `+seqIsAmong(seqs))
	if err != nil || len(updates) == 0 {
		return 0, err
	}
	if err := db.updateAudit(ctx, tx, []column{{"record", "TEXT"}, {"input", "TEXT"}, {"erased", "{bytes}"}}, updates); err != nil {
		return 0, err
	}
	return len(updates), rewriteBlock(ctx, tx, m, seqs[0]) // it has the programs that the calls started
}
