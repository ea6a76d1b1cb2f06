// Package store keeps a Crib's runs, approvals and audit trail in SQLite or
// PostgreSQL. Any number of processes may share one store.
//
// Start with [Open], or with [New] for a database of your own. A store that
// this version writes stays readable by later ones.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib"
)

// A DB is a durable [toolcrib.Store]. It is safe for concurrent use.
type DB struct {
	sql    *sql.DB
	engine engine
	name   string // for messages; never holds a password
	owned  bool   // Close closes sql

	mu      sync.Mutex
	queue   []*change
	writing bool
	closed  bool
	busy    sync.WaitGroup
}

var _ toolcrib.Store = (*DB)(nil)

// An engine is what differs between the databases.
type engine interface {
	// migrations returns the statements that make each format of the one before.
	migrations() []string
	// exists reports whether the store's tables are there.
	exists(ctx context.Context, q querier) (bool, error)
	// lock runs fn in a transaction that no other lock runs beside.
	lock(ctx context.Context, fn func(*sql.Tx) error) error
	// apply commits a group. It reports whether each change's conditions held,
	// and how many audit records are in no block yet.
	apply(ctx context.Context, g *group) (held []bool, unsealed int64, err error)
	// query is QueryContext for a statement that is run often.
	query(ctx context.Context, statement string, args ...any) (*sql.Rows, error)
	// retry repeats fn, which must be safe to repeat, while it fails for a passing reason.
	retry(ctx context.Context, fn func() error) error
	// shrink gives the space of deleted rows back.
	shrink(ctx context.Context) error
	close() error
}

type querier interface {
	QueryContext(ctx context.Context, statement string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, statement string, args ...any) *sql.Row
}

// Open opens the store at a postgres:// URL or in an SQLite file, and creates or
// upgrades it if need be. A new file and its folders are private to the user.
// A file that is damaged, newer or another program's is refused and left as it is.
func Open(ctx context.Context, pathOrURL string) (*DB, error) {
	open := openSQLite
	switch scheme, _, isURL := strings.Cut(pathOrURL, "://"); {
	case isURL && (strings.EqualFold(scheme, "postgres") || strings.EqualFold(scheme, "postgresql")):
		open, pathOrURL = openPostgres, strings.ToLower(scheme)+pathOrURL[len(scheme):]
	case isURL:
		return nil, fmt.Errorf("store: %s:// is not supported; %w", scheme, ErrAddress)
	case pathOrURL == "":
		return nil, fmt.Errorf("store: %w", ErrAddress)
	}
	return open(ctx, pathOrURL)
}

// New keeps a store in an SQLite or PostgreSQL database of the caller's, in
// tables whose names start with toolcrib_. [DB.Close] leaves database open.
func New(ctx context.Context, database *sql.DB) (*DB, error) {
	db := &DB{sql: database, name: "in the given database"}
	var version string
	if err := database.QueryRowContext(ctx, `SELECT version()`).Scan(&version); err == nil && strings.HasPrefix(version, "PostgreSQL") {
		db.engine = newPostgres(database)
	} else if database.QueryRowContext(ctx, `SELECT sqlite_version()`).Scan(&version) == nil {
		db.engine = &sqlite{sql: database, borrowed: true}
	} else {
		return nil, errors.Join(errors.New("store: the database does not answer as SQLite or PostgreSQL does"), err)
	}
	return db.ready(db.migrate(ctx))
}

// ready returns db, or closes it if opening it has failed.
func (db *DB) ready(err error) (*DB, error) {
	if err != nil {
		return nil, errors.Join(db.explain(err), db.Close())
	}
	return db, nil
}

// Close waits for commits that have begun. Close the Crib first.
func (db *DB) Close() error {
	db.mu.Lock()
	db.closed = true
	db.mu.Unlock()
	db.busy.Wait()
	err := db.engine.close()
	if db.owned {
		err = errors.Join(err, db.sql.Close())
	}
	return db.explain(err)
}

// String returns the file's path, or the database's address without credentials.
func (db *DB) String() string { return db.name }
