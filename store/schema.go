package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// format1 makes the tables. Its arguments are the types of a key, of bytes, and
// of a 64-bit integer. A released format never changes: add a migration.
const format1 = `
CREATE TABLE toolcrib_meta (format INTEGER NOT NULL, seq %[3]s NOT NULL, sealed %[3]s NOT NULL);
INSERT INTO toolcrib_meta VALUES (0, 0, 0);
CREATE TABLE toolcrib_records (
	key %[1]s PRIMARY KEY, version %[3]s NOT NULL, expires %[3]s, checksum %[3]s NOT NULL, value %[2]s);
CREATE INDEX toolcrib_records_expires ON toolcrib_records (expires) WHERE expires IS NOT NULL;
CREATE TABLE toolcrib_audit (seq %[3]s PRIMARY KEY, record TEXT NOT NULL, input TEXT NOT NULL);
CREATE TABLE toolcrib_blocks (
	last %[3]s PRIMARY KEY, earliest %[3]s NOT NULL, latest %[3]s NOT NULL,
	seq %[2]s, tool %[2]s, outcome %[2]s, door %[2]s, decision %[2]s, caller %[2]s,
	duration %[2]s, programs %[2]s, time %[2]s, run %[2]s);
`

// migrate brings the store to the newest format, in one transaction.
func (db *DB) migrate(ctx context.Context) error {
	steps := db.engine.migrations()
	return db.engine.retry(ctx, func() error {
		if format, err := db.format(ctx, db.sql); err != nil || format == len(steps) {
			return err
		}
		return db.engine.lock(ctx, func(tx *sql.Tx) error {
			format, err := db.format(ctx, tx) // another process may have come first
			if err != nil {
				return err
			}
			for _, step := range steps[format:] {
				if _, err := tx.ExecContext(ctx, step); err != nil {
					return err
				}
			}
			_, err = tx.ExecContext(ctx, `UPDATE toolcrib_meta SET format = $1`, len(steps))
			return err
		})
	})
}

// format returns the store's format, which is zero before it has tables.
func (db *DB) format(ctx context.Context, q querier) (format int, err error) {
	if exists, err := db.engine.exists(ctx, q); err != nil || !exists {
		return 0, err
	}
	if err := q.QueryRowContext(ctx, `SELECT format FROM toolcrib_meta`).Scan(&format); err != nil && !errors.Is(err, sql.ErrNoRows) {
		return 0, err
	}
	return format, checkFormat(format, db.engine)
}

func checkFormat(format int, e engine) error {
	switch known := len(e.migrations()); {
	case format > known:
		return fmt.Errorf("%w (its format is %d, and this version knows %d)", ErrNewer, format, known)
	case format < 1:
		return fmt.Errorf("%w (its format is %d)", ErrDamaged, format)
	}
	return nil
}
