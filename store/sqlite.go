package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/toolcrib/toolcrib/internal/keys"
)

// lockWait is how long SQLite waits for the transaction of another process.
const lockWait = 30 * time.Second

// The statements of a commit.
const (
	sqliteMeta    = `SELECT format, seq, sealed FROM toolcrib_meta`
	sqliteVersion = `SELECT coalesce(max(version), 0) FROM toolcrib_records WHERE key = ?`
	sqliteDelete  = `DELETE FROM toolcrib_records WHERE key >= ? AND key < ?`
	sqlitePut     = `REPLACE INTO toolcrib_records VALUES (?, ?, ?, ?, ?)`
	sqliteAudit   = `INSERT INTO toolcrib_audit VALUES (?, ?, ?)`
	sqliteSeq     = `UPDATE toolcrib_meta SET seq = ?`
	sqliteSweep   = `DELETE FROM toolcrib_records WHERE rowid IN (SELECT rowid FROM toolcrib_records WHERE expires < ? LIMIT ?)`
)

var sqliteMigrations = []string{fmt.Sprintf(format1, "TEXT", "BLOB", "INTEGER")}

type sqlite struct {
	sql      *sql.DB
	borrowed bool     // the connections are the user's, and keep their settings
	prepared sync.Map // statement to *sql.Stmt

	mu        sync.Mutex // writers of this process wait here, which is fairer than SQLite's lock
	writer    *writer    // kept between transactions unless borrowed
	nextSweep int64
}

// A writer is a connection with its prepared statements. It keeps the first
// error of a transaction, and runs nothing after it.
type writer struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	level      int // of PRAGMA synchronous
	original   int
	err        error
}

// The levels of PRAGMA synchronous. With a write-ahead log, the first syncs only at checkpoints.
const (
	syncNormal = 1
	syncFull   = 2
)

func (*sqlite) migrations() []string { return sqliteMigrations }

func (s *sqlite) exists(ctx context.Context, q querier) (bool, error) {
	var all, ours int
	err := q.QueryRowContext(ctx, `SELECT count(*), count(*) FILTER (WHERE name = 'toolcrib_meta') FROM sqlite_master`).Scan(&all, &ours)
	if err == nil && ours == 0 && all > 0 && !s.borrowed {
		err = ErrForeign
	}
	return ours > 0, err
}

// write runs fn with the writing connection, which syncs at the given level.
func (s *sqlite) write(ctx context.Context, level int, fn func(*writer) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writer == nil {
		conn, err := s.sql.Conn(ctx)
		if err != nil {
			return err
		}
		w := &writer{conn: conn, statements: map[string]*sql.Stmt{}}
		if err := conn.QueryRowContext(ctx, `PRAGMA synchronous`).Scan(&w.original); err != nil {
			return errors.Join(err, conn.Close())
		}
		s.writer, w.level = w, w.original
	}
	if s.borrowed {
		level = max(level, s.writer.original) // without a write-ahead log, less could damage the file
	}
	err := s.writer.setLevel(ctx, level)
	if err == nil {
		err = fn(s.writer)
	}
	if s.borrowed || err != nil {
		_ = s.release() // err is the transaction's outcome
	}
	return err
}

func (w *writer) setLevel(ctx context.Context, level int) (err error) {
	if level != w.level {
		_, err = w.conn.ExecContext(ctx, fmt.Sprintf(`PRAGMA synchronous = %d`, level))
		w.level = level
	}
	return err
}

func (s *sqlite) release() (err error) {
	if w := s.writer; w != nil {
		for _, stmt := range w.statements {
			err = errors.Join(err, stmt.Close())
		}
		err, s.writer = errors.Join(err, w.setLevel(context.Background(), w.original), w.conn.Close()), nil
	}
	return err
}

func (w *writer) prepare(statement string) *sql.Stmt {
	if w.err == nil && w.statements[statement] == nil {
		stmt, err := w.conn.PrepareContext(context.Background(), statement)
		if w.err = err; err == nil {
			w.statements[statement] = stmt
		}
	}
	return w.statements[statement]
}

func (w *writer) exec(statement string, args ...any) (result sql.Result) {
	if stmt := w.prepare(statement); w.err == nil {
		result, w.err = stmt.Exec(args...)
	}
	return result
}

func (w *writer) scan(statement string, args []any, into ...any) {
	if stmt := w.prepare(statement); w.err == nil {
		w.err = stmt.QueryRow(args...).Scan(into...)
	}
}

func (s *sqlite) apply(ctx context.Context, g *group) (held []bool, unsealed int64, err error) {
	level := syncFull
	if g.lazy {
		level = syncNormal
	}
	// A transaction that met a lock has been rolled back, so it is safe to repeat.
	err = s.retry(ctx, func() error {
		return s.write(ctx, level, func(w *writer) error {
			if err := s.patiently(ctx, w, `BEGIN IMMEDIATE`); err != nil {
				return err
			}
			if held, unsealed = s.applyGroup(w, g); w.err != nil || s.patiently(ctx, w, `COMMIT`) != nil {
				_, _ = w.conn.ExecContext(ctx, `ROLLBACK`) // SQLite may have done so already
			}
			return w.err
		})
	})
	return held, unsealed, err
}

func (s *sqlite) patiently(ctx context.Context, w *writer, statement string) error {
	return s.retry(ctx, func() error {
		w.err = nil
		w.exec(statement)
		return w.err
	})
}

func (s *sqlite) applyGroup(w *writer, g *group) (held []bool, unsealed int64) {
	var format int
	var before, sealed int64
	if w.scan(sqliteMeta, nil, &format, &before, &sealed); w.err == nil {
		w.err = checkFormat(format, s) // a newer process may have upgraded it since
	}
	seq := before
	for _, c := range g.changes {
		held = append(held, w.change(c, &seq))
	}
	if seq != before {
		w.exec(sqliteSeq, seq)
	}
	s.sweep(w, g.now)
	return held, seq - sealed
}

// change applies c if its conditions hold, and reports whether they did.
func (w *writer) change(c *change, seq *int64) bool {
	for _, cond := range c.If {
		var version int64
		if w.scan(sqliteVersion, []any{cond.Key}, &version); version != cond.Version {
			return false
		}
	}
	for _, prefix := range c.Delete {
		w.exec(sqliteDelete, prefix, prefix+keys.Past)
	}
	for _, r := range c.Put {
		w.exec(sqlitePut, r.Key, r.Version, r.Expires, r.Checksum, r.Value)
	}
	for _, r := range c.Audit {
		*seq++
		w.exec(sqliteAudit, *seq, r.Record, r.Input)
	}
	return true
}

// sweep drops expired records: once a second, or at each commit while many are left.
func (s *sqlite) sweep(w *writer, now int64) {
	if now < s.nextSweep {
		return
	}
	if result := w.exec(sqliteSweep, now, sweepRows); w.err == nil {
		if n, _ := result.RowsAffected(); n < sweepRows {
			s.nextSweep = now + int64(time.Second)
		}
	}
}

func (s *sqlite) lock(ctx context.Context, fn func(*sql.Tx) error) error {
	// A transaction that reads before it writes fails if another writer came between.
	return s.retry(ctx, func() error {
		return s.write(ctx, syncNormal, func(w *writer) error {
			tx, err := w.conn.BeginTx(ctx, nil)
			return finish(tx, err, fn)
		})
	})
}

func (s *sqlite) query(ctx context.Context, statement string, args ...any) (*sql.Rows, error) {
	stmt, ok := s.prepared.Load(statement)
	if !ok {
		made, err := s.sql.PrepareContext(ctx, statement)
		if err != nil {
			return nil, err
		}
		if stmt, ok = s.prepared.LoadOrStore(statement, made); ok {
			defer made.Close()
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// The statements are short, and watching ctx would cost the driver a goroutine for each.
	return stmt.(*sql.Stmt).QueryContext(context.WithoutCancel(ctx), args...)
}

// retry waits for locks. SQLite's own waiting backs off to 100 ms, which starves
// a process beside a busy one, and does not cover every lock.
func (*sqlite) retry(ctx context.Context, fn func() error) error {
	return keepTrying(ctx, lockWait, 4*time.Millisecond, fn, func(err error) bool {
		code := sqliteCode(err) & 0xff
		return code == sqlite3.SQLITE_BUSY || code == sqlite3.SQLITE_PROTOCOL
	})
}

func (s *sqlite) shrink(ctx context.Context) error {
	for free := 1; free > 0 && !s.borrowed; {
		err := s.lock(ctx, func(tx *sql.Tx) error {
			// Each page that it frees is a row.
			rows, err := tx.QueryContext(ctx, `PRAGMA incremental_vacuum(2000)`)
			if err != nil {
				return err
			}
			freed, err := collect(rows, func(*sql.Rows, *struct{}) error { return nil })
			free = len(freed)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *sqlite) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.release()
	for _, stmt := range s.prepared.Range {
		err = errors.Join(err, stmt.(*sql.Stmt).Close())
	}
	return err
}
