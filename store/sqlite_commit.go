package store

import (
	"context"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// sweepRows is the most expired records that one commit drops.
const sweepRows = 1000

// The statements of a commit.
const (
	sqliteVersion = `SELECT coalesce(max(version), 0) FROM toolcrib_records WHERE key = ?`
	sqliteDelete  = `DELETE FROM toolcrib_records WHERE key >= ? AND key < ?`
	sqlitePut     = `REPLACE INTO toolcrib_records (` + recordColumns + `) VALUES (?, ?, ?, ?, ?)`
	sqliteAudit   = `INSERT INTO toolcrib_audit (seq, record, input) VALUES (?, ?, ?)`
	sqliteSeq     = `UPDATE toolcrib_meta SET seq = ?`
	sqliteSweep   = `DELETE FROM toolcrib_records
		WHERE rowid IN (SELECT rowid FROM toolcrib_records WHERE expires < ? LIMIT ?)`
)

func (*sqlite) writers() int { return 1 }

func (*sqlite) locks(*change) lockSet { return nil } // a transaction locks the whole file

func (s *sqlite) apply(ctx context.Context, g *group) (groupResult, error) {
	level := syncFull
	if g.lazy {
		level = syncNormal
	}
	var result groupResult
	err := s.write(ctx, level, func(w *writeConn) (err error) {
		if err := s.execWhenUnlocked(ctx, w, `BEGIN IMMEDIATE`); err != nil {
			return err
		}
		result, err = s.applyGroup(w, g)
		if err == nil {
			err = s.execWhenUnlocked(ctx, w, `COMMIT`)
		}
		if err != nil {
			_, _ = w.conn.ExecContext(ctx, `ROLLBACK`) // SQLite may have done so already
		}
		return err
	})
	return result, err
}

// execWhenUnlocked repeats one statement while it meets a lock, without giving up the connection.
func (s *sqlite) execWhenUnlocked(ctx context.Context, w *writeConn, statement string) error {
	return s.retrier().do(ctx, func(context.Context, *watchdog) error {
		_, err := w.exec(statement)
		return err
	})
}

func (s *sqlite) applyGroup(w *writeConn, g *group) (groupResult, error) {
	var m meta
	if err := w.scanRow(selectMeta, nil, &m.format, &m.seq, &m.sealed); err != nil {
		return groupResult{}, err
	}
	if err := checkFormat(m.format, s); err != nil { // a newer process may have upgraded the store
		return groupResult{}, err
	}
	var result groupResult
	seq := m.seq
	for _, c := range g.changes {
		held, err := conditionsHold(w, c.If)
		if err != nil {
			return groupResult{}, err
		}
		result.held = append(result.held, held)
		if !held {
			continue
		}
		if err := writeChange(w, c, seq+1); err != nil {
			return groupResult{}, err
		}
		seq += int64(len(c.Audit))
	}
	if seq != m.seq {
		if _, err := w.exec(sqliteSeq, seq); err != nil {
			return groupResult{}, err
		}
	}
	result.indexDue = seq-m.sealed >= blockSize
	return result, s.sweep(w)
}

func conditionsHold(w *writeConn, conditions []toolcrib.Condition) (bool, error) {
	for _, condition := range conditions {
		var version int64
		err := w.scanRow(sqliteVersion, []any{condition.Key}, &version)
		if err != nil || version != condition.Version {
			return false, err
		}
	}
	return true, nil
}

// writeChange applies c, and numbers its audit records from firstSeq.
func writeChange(w *writeConn, c *change, firstSeq int64) error {
	for _, prefix := range c.Delete {
		if _, err := w.exec(sqliteDelete, prefix, prefix+keys.Past); err != nil {
			return err
		}
	}
	for _, r := range c.Put {
		if _, err := w.exec(sqlitePut, r.Key, r.Version, r.Expires, r.Checksum, r.Value); err != nil {
			return err
		}
	}
	return writeAudit(w, c.Audit, firstSeq)
}

// auditRowsAtOnce is how many rows the statement sqliteAuditMany inserts. A busy
// gateway writes hundreds in a batch, and most of a row's cost is its statement's.
const auditRowsAtOnce = 16

var sqliteAuditMany = sqliteAudit + strings.Repeat(", (?, ?, ?)", auditRowsAtOnce-1)

func writeAudit(w *writeConn, rows []auditRow, seq int64) error {
	for len(rows) > 0 {
		statement := sqliteAudit
		count := 1
		if len(rows) >= auditRowsAtOnce {
			statement = sqliteAuditMany
			count = auditRowsAtOnce
		}
		args := make([]any, 0, 3*count)
		for _, row := range rows[:count] {
			args = append(args, seq, row.Record, row.Input)
			seq++
		}
		if _, err := w.exec(statement, args...); err != nil {
			return err
		}
		rows = rows[count:]
	}
	return nil
}

// sweep drops expired records: once a second, or at each commit while many are left.
func (s *sqlite) sweep(w *writeConn) error {
	now := time.Now()
	if now.Before(s.nextSweep) {
		return nil
	}
	result, err := w.exec(sqliteSweep, now.UnixNano(), sweepRows)
	if err != nil {
		return err
	}
	dropped, err := result.RowsAffected()
	if dropped < sweepRows {
		s.nextSweep = now.Add(time.Second)
	}
	return err
}
