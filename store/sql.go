package store

import (
	"context"
	"database/sql"
	"strings"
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

// queryAll runs a query in a transaction, and collects its rows.
func queryAll[T any](
	ctx context.Context, tx *sql.Tx, scan func(*sql.Rows, *T) error, statement string, args ...any,
) ([]T, error) {
	rows, err := tx.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	return collect(rows, scan)
}

// queryEach is like queryAll, and holds only one row at a time. visit must not use tx, or keep the pointer.
func queryEach[T any](
	ctx context.Context, tx *sql.Tx, scan func(*sql.Rows, *T) error, visit func(*T) error, statement string, args ...any,
) error {
	var row, zero T
	_, err := queryAll(ctx, tx, func(rows *sql.Rows, _ *struct{}) error {
		row = zero
		if err := scan(rows, &row); err != nil {
			return err
		}
		return visit(&row)
	}, statement, args...)
	return err
}

// valuesOf returns a VALUES clause with a placeholder for each value, and those values.
func valuesOf(rows [][]any, placeholder func(arg, column int) string) (clause string, args []any) {
	tuples := make([]string, len(rows))
	for i, row := range rows {
		placeholders := make([]string, len(row))
		for column := range row {
			placeholders[column] = placeholder(len(args)+column, column)
		}
		tuples[i] = "(" + strings.Join(placeholders, ", ") + ")"
		args = append(args, row...)
	}
	return "VALUES " + strings.Join(tuples, ", "), args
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
