package store

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"time"
)

// collect reads all rows with scan.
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

// read runs a query, again if it fails for a passing reason, and collects its rows.
func read[T any](ctx context.Context, db *DB, scan func(*sql.Rows, *T) error, statement string, args ...any) (all []T, err error) {
	err = db.engine.retry(ctx, func() error {
		rows, err := db.engine.query(ctx, statement, args...)
		if err == nil {
			all, err = collect(rows, scan)
		}
		return err
	})
	return all, err
}

// finish commits tx if it has begun and fn succeeds.
func finish(tx *sql.Tx, err error, fn func(*sql.Tx) error) error {
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := fn(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// keepTrying repeats fn while its error is passing, for at most patience.
func keepTrying(ctx context.Context, patience, longestPause time.Duration, fn func() error, passing func(error) bool) error {
	deadline := time.Now().Add(patience)
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, longestPause) {
		err := fn()
		if err == nil || !passing(err) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		}
	}
}
