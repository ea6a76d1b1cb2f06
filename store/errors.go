package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/toolcrib/toolcrib"
)

// The causes of failure that a program may want to tell apart.
var (
	ErrNewer    = errors.New("a newer version of toolcrib wrote it; upgrade toolcrib")
	ErrForeign  = errors.New("it is another program's database; choose another file")
	ErrDamaged  = errors.New("the file is damaged or is no database; restore it from a backup, or move it away to start afresh")
	ErrFull     = errors.New("the disk is full, or a quota or size limit is reached; free some space")
	ErrReadOnly = errors.New("it is read-only; the store and its folder must be writable by this user")
	// ErrAddress reports a path or URL that cannot name a store.
	ErrAddress = errors.New("give a file's path or a postgres:// URL")
	// ErrUnconfirmed reports a commit that may or may not have been applied.
	ErrUnconfirmed = errors.New("the connection was lost, and whether the change was stored is unknown")
)

var errLocked = errors.New("another process keeps it locked")

// An unconfirmedError is [ErrUnconfirmed] with the error of the last attempt.
type unconfirmedError struct{ cause error }

func (e *unconfirmedError) Error() string { return ErrUnconfirmed.Error() + ": " + e.cause.Error() }

func (e *unconfirmedError) Unwrap() []error { return []error{ErrUnconfirmed, e.cause} }

// explain names the store and, where the driver's words are obscure, the cause.
func (db *DB) explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, toolcrib.ErrConflict) {
		return err
	}
	if cause := causeOf(err); cause != nil {
		return fmt.Errorf("store %s: %w (%s)", db.name, cause, err.Error())
	}
	return fmt.Errorf("store %s: %w", db.name, err)
}

// causeOf returns the plain cause of an error of a driver or the system, or nil if it knows none.
func causeOf(err error) error {
	if errors.Is(err, ErrUnconfirmed) {
		return nil // no other cause may hide that the change might be stored
	}
	switch sqliteCode(err) {
	case sqlite3.SQLITE_IOERR_SHMSIZE, sqlite3.SQLITE_IOERR_WRITE:
		return ErrFull
	}
	switch sqlitePrimaryCode(err) {
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return ErrDamaged
	case sqlite3.SQLITE_FULL:
		return ErrFull
	case sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN:
		return ErrReadOnly
	case sqlite3.SQLITE_BUSY:
		return errLocked
	}
	switch sqlState(err) {
	case stateDiskFull:
		return ErrFull
	case stateLockTimeLimit:
		return errLocked
	}
	switch {
	case errors.Is(err, syscall.ENOSPC):
		return ErrFull
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return ErrReadOnly
	}
	return nil
}

// sqlitePrimaryCode returns SQLite's result code without its detail, or zero.
func sqlitePrimaryCode(err error) int { return sqliteCode(err) & 0xff }

// sqliteCode returns SQLite's extended result code, or zero.
func sqliteCode(err error) int {
	var coded interface{ Code() int }
	if errors.As(err, &coded) {
		return coded.Code()
	}
	return 0
}

// sqlState returns the code of an error that PostgreSQL sent, or "".
func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}
