package store

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"strings"
)

// The statements that make each format from the one before. A released format
// never changes: add a migration.
var (
	//go:embed migrations/1.sql
	format1 string
	//go:embed migrations/1.postgres.sql
	format1Postgres string
	//go:embed migrations/2.sql
	format2 string
	//go:embed migrations/2.postgres.sql
	format2Postgres string
)

// The shared statements name column types in braces.
var (
	sqliteTypes   = strings.NewReplacer("{key}", "TEXT", "{bytes}", "BLOB", "{int64}", "INTEGER")
	postgresTypes = strings.NewReplacer("{key}", `TEXT COLLATE "C"`, "{bytes}", "BYTEA", "{int64}", "BIGINT")
)

var (
	sqliteMigrations = []string{
		sqliteTypes.Replace(format1),
		sqliteTypes.Replace(format2),
	}
	postgresMigrations = []string{
		postgresTypes.Replace(format1) + format1Postgres,
		postgresTypes.Replace(format2) + format2Postgres,
	}
)

// migrate brings the store to the newest format, in one transaction.
func (db *DB) migrate(ctx context.Context) error {
	steps := db.engine.migrations()
	var format int
	err := db.engine.retrier().do(ctx, func(ctx context.Context, _ *watchdog) (err error) {
		format, err = db.format(ctx, db.sql)
		return err
	})
	if err != nil || format == len(steps) {
		return err
	}
	return db.engine.maintain(ctx, func(ctx context.Context, tx *sql.Tx) error {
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
}

// format returns the store's format, which is zero before it has tables.
func (db *DB) format(ctx context.Context, q querier) (int, error) {
	exists, err := db.engine.exists(ctx, q)
	if err != nil || !exists {
		return 0, err
	}
	m, err := readMeta(ctx, q, db.engine)
	return m.format, err
}

// meta is the one row of toolcrib_meta.
type meta struct {
	format int
	seq    int64 // of the newest audit record
	sealed int64 // the audit records up to here are in blocks
}

const selectMeta = `SELECT format, seq, sealed FROM toolcrib_meta`

// readMeta fails if the store's format is unknown, as after an upgrade by a newer process.
func readMeta(ctx context.Context, q querier, e engine) (meta, error) {
	var m meta
	err := q.QueryRowContext(ctx, selectMeta).Scan(&m.format, &m.seq, &m.sealed)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return meta{}, err
	}
	return m, checkFormat(m.format, e)
}

func checkFormat(format int, e engine) error {
	known := len(e.migrations())
	switch {
	case format > known:
		return fmt.Errorf("%w (its format is %d, and this version knows %d)", ErrNewer, format, known)
	case format < 1:
		return fmt.Errorf("%w (its format is %d)", ErrDamaged, format)
	}
	return nil
}

// currentMeta reads the meta row outside a transaction, whatever the store's format.
func currentMeta(ctx context.Context, e engine) (meta, error) {
	scanMeta := func(rows *sql.Rows, m *meta) error { return rows.Scan(&m.format, &m.seq, &m.sealed) }
	all, err := read(ctx, e, scanMeta, selectMeta)
	if err != nil {
		return meta{}, err
	}
	if len(all) != 1 {
		return meta{}, ErrDamaged
	}
	return all[0], nil
}
