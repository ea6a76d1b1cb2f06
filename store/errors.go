package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	sqlite3 "modernc.org/sqlite/lib"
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

// explain names the store and, where the driver's words are obscure, the cause.
func (db *DB) explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if cause := causeOf(err); cause != nil {
		return fmt.Errorf("store %s: %w (%s)", db.name, cause, err.Error())
	}
	return fmt.Errorf("store %s: %w", db.name, err)
}

func causeOf(err error) error {
	code, state := sqliteCode(err), sqlState(err)
	switch primary := code & 0xff; {
	case primary == sqlite3.SQLITE_CORRUPT, primary == sqlite3.SQLITE_NOTADB:
		return ErrDamaged
	case primary == sqlite3.SQLITE_FULL, code == sqlite3.SQLITE_IOERR_SHMSIZE, code == sqlite3.SQLITE_IOERR_WRITE,
		errors.Is(err, syscall.ENOSPC), state == stateDiskFull:
		return ErrFull
	case primary == sqlite3.SQLITE_READONLY, primary == sqlite3.SQLITE_CANTOPEN,
		errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return ErrReadOnly
	case primary == sqlite3.SQLITE_BUSY:
		return errors.New("another process keeps it locked")
	}
	return nil
}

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
