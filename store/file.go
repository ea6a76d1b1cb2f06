package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	_ "modernc.org/sqlite" // the driver
)

const (
	// A file up to this size is checked whole when it is opened. In a larger one,
	// damage is found when it is read.
	checkedSize  = 512 << 10
	smallestPage = 512
)

// fileSettings apply to each connection, and change nothing in the file.
const fileSettings = "_txlock=immediate&_pragma=fullfsync(1)&_pragma=secure_delete(1)" +
	"&_pragma=wal_autocheckpoint(4000)&_pragma=journal_size_limit(33554432)"

// Closing any descriptor of a file drops the process's locks on it, so no
// connection may open a new file until its creator has closed it.
var creating sync.Mutex

func openSQLite(ctx context.Context, path string) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	db := &DB{name: path, owned: true}
	info, err := createFile(path)
	if err != nil {
		return nil, db.explain(err)
	}
	// As a URI, a path may hold ? and #.
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: fileSettings}
	if db.sql, err = sql.Open("sqlite", address.String()); err != nil {
		return nil, db.explain(err)
	}
	conns := 2 + min(runtime.GOMAXPROCS(0), 16) // one of them writes
	db.sql.SetMaxOpenConns(conns)
	db.sql.SetMaxIdleConns(conns)
	db.engine = &sqlite{sql: db.sql}
	err = db.engine.retry(ctx, func() error { return db.prepareFile(ctx, info) })
	if err == nil {
		err = db.migrate(ctx)
	}
	if err == nil {
		// SQLite opens a read-only file in silence; say so before anything runs.
		err = db.engine.lock(ctx, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, `DELETE FROM toolcrib_meta WHERE false`)
			return err
		})
	}
	return db.ready(err)
}

// createFile makes the file if it is absent. SQLite would let everyone read it,
// and gives its two side files the same permissions.
func createFile(path string) (fs.FileInfo, error) {
	creating.Lock()
	defer creating.Unlock()
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return nil, err
		}
		f, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		return f.Stat()
	}
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("it is not a file, as %s would be; %w", filepath.Join(path, "state.db"), ErrAddress)
	case info.Size() > 0 && info.Size() < smallestPage:
		return nil, ErrDamaged
	case info.Mode().Perm()&0o200 == 0: // SQLite would leave read-only side files behind
		return nil, ErrReadOnly
	}
	return info, nil
}

// prepareFile makes sure that the file is ours and sound before it changes anything.
func (db *DB) prepareFile(ctx context.Context, info fs.FileInfo) error {
	format, err := db.format(ctx, db.sql)
	if err != nil {
		return err
	}
	if format > 0 && info.Size() <= checkedSize {
		var verdict string
		if err := db.sql.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&verdict); err != nil {
			return err
		} else if verdict != "ok" {
			return fmt.Errorf("%w (%s)", ErrDamaged, strings.Join(strings.Fields(verdict), " "))
		}
	}
	// Access for a group alone is somebody's choice; access for all is a default.
	if mode := info.Mode().Perm(); mode&0o007 != 0 && runtime.GOOS != "windows" {
		for _, suffix := range []string{"", "-wal", "-shm"} {
			if err := os.Chmod(db.name+suffix, mode&0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	settings := `PRAGMA journal_mode = WAL`
	if format == 0 {
		settings = `PRAGMA auto_vacuum = INCREMENTAL; ` + settings
	}
	_, err = db.sql.ExecContext(ctx, settings)
	return err
}
