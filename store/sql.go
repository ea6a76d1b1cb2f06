package store

import (
	"context"
	"database/sql"
)

// collect reads all rows with scan, and closes them.
func collect[T any](rows *sql.Rows, scan func(*sql.Rows, *T) error) ([]T, error) {
	defer rows.Close()
	var all []T
	for rows.Next() {
		var zero T
		all = append(all, zero)
		if err := scan(rows, &all[len(all)-1]); err != nil {
			return nil, err
		}
	}
	return all, rows.Err()
}

// read runs a query, again after a temporary error, and collects its rows.
func read[T any](
	ctx context.Context, e engine, scan func(*sql.Rows, *T) error, statement string, args ...any,
) ([]T, error) {
	var all []T
	err := e.retrier().do(ctx, func(ctx context.Context, dog *watchdog) error {
		rows, err := e.query(ctx, statement, args...)
		if err != nil {
			return err
		}
		all, err = collect(rows, func(rows *sql.Rows, into *T) error {
			dog.reset(0) // a long answer may take its time, so long as it keeps coming
			return scan(rows, into)
		})
		return err
	})
	return all, err
}

// commitAfter commits tx if fn succeeds, and rolls it back otherwise.
func commitAfter(ctx context.Context, tx *sql.Tx, fn func(context.Context, *sql.Tx) error) error {
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := fn(ctx, tx); err != nil {
		return err
	}
	return tx.Commit()
}
