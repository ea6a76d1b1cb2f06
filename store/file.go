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
	info, err := ensureFile(path)
	if err != nil {
		return nil, db.explain(err)
	}
	// As a URI, a path may hold ? and #.
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: fileSettings,
	}
	db.sql, err = sql.Open("sqlite", address.String())
	if err != nil {
		return nil, db.explain(err)
	}
	conns := 2 + min(runtime.GOMAXPROCS(0), 16) // one of them writes
	db.sql.SetMaxOpenConns(conns)
	db.sql.SetMaxIdleConns(conns)
	db.engine = &sqlite{sql: db.sql}
	return db.start(ctx, func(ctx context.Context) error {
		prepare := func(ctx context.Context, _ *watchdog) error { return db.prepareFile(ctx, info) }
		if err := db.engine.retrier().do(ctx, prepare); err != nil {
			return err
		}
		if err := db.migrate(ctx); err != nil {
			return err
		}
		return db.engine.maintain(ctx, checkWritable)
	})
}

// checkWritable fails on a read-only file, which SQLite opens without complaint.
func checkWritable(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `DELETE FROM toolcrib_meta WHERE false`)
	return err
}

// ensureFile creates the file if it is absent, and refuses one that cannot be a store.
func ensureFile(path string) (fs.FileInfo, error) {
	creating.Lock()
	defer creating.Unlock()
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return createPrivateFile(path)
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

// createPrivateFile makes an empty file that only the user can read. SQLite would let
// everyone read it. Its two side files get the same permissions as the file.
func createPrivateFile(path string) (fs.FileInfo, error) {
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

// prepareFile makes sure that the file is ours and sound, and only then sets it up.
func (db *DB) prepareFile(ctx context.Context, info fs.FileInfo) error {
	format, err := db.format(ctx, db.sql)
	if err != nil {
		return err
	}
	if format > 0 && info.Size() <= checkedSize {
		if err := checkIntegrity(ctx, db.sql); err != nil {
			return err
		}
	}
	if err := makePrivate(db.name, info.Mode().Perm()); err != nil {
		return err
	}
	settings := `PRAGMA journal_mode = WAL`
	if format == 0 {
		settings = `PRAGMA auto_vacuum = INCREMENTAL; ` + settings
	}
	_, err = db.sql.ExecContext(ctx, settings)
	return err
}

func checkIntegrity(ctx context.Context, q querier) error {
	var verdict string
	if err := q.QueryRowContext(ctx, `PRAGMA quick_check(1)`).Scan(&verdict); err != nil {
		return err
	}
	if verdict != "ok" {
		return fmt.Errorf("%w (%s)", ErrDamaged, strings.Join(strings.Fields(verdict), " "))
	}
	return nil
}

// makePrivate closes a store that everyone can access to all but its owner. One that
// only a group shares is left so, since somebody must have chosen that.
func makePrivate(path string, mode fs.FileMode) error {
	if mode&0o007 == 0 || runtime.GOOS == "windows" {
		return nil
	}
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if err := os.Chmod(path+suffix, mode&0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
