package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// An auditRow is an audit record as JSON, in which a NUL is harmless text. The
// input, which may be large, stands apart so that sealing need not read it.
type auditRow struct{ Record, Input string }

func newAuditRow(r *toolcrib.AuditRecord) (auditRow, error) {
	record, err := jsontree.Marshal(&struct {
		*toolcrib.AuditRecord
		Seq   bool `json:"seq,omitzero"` // these two hide the record's own
		Input bool `json:"input,omitzero"`
	}{AuditRecord: r})
	input := r.Input
	if len(input) > 0 && !json.Valid(input) {
		input = jsontree.AppendString(nil, string(input))
	}
	return auditRow{Record: string(record), Input: strings.ToValidUTF8(string(input), "\uFFFD")}, err
}

func scanAudit(rows *sql.Rows, r *toolcrib.AuditRecord) error {
	var record, input []byte
	if err := rows.Scan(&r.Seq, &record, &input); err != nil {
		return err
	}
	if err := json.Unmarshal(record, r); err != nil {
		return fmt.Errorf("%w (audit record %d: %s)", ErrDamaged, r.Seq, err.Error())
	}
	if len(input) > 0 {
		r.Input = input
	}
	return nil
}

// Audit implements [toolcrib.Store]. Sequence numbers become visible in order,
// so asking for those after the last one seen misses nothing.
func (db *DB) Audit(ctx context.Context, query toolcrib.AuditQuery) ([]toolcrib.AuditRecord, error) {
	var seqs []int64
	newest := query.Limit > 0 && !query.Oldest
	err := db.scan(ctx, newFilter(query), newest, nil, func(c *cursor) bool {
		column := c.seqs()
		if newest {
			slices.Reverse(c.rows)
		}
		for _, i := range c.rows {
			if seqs = append(seqs, column[i]); len(seqs) == query.Limit {
				return false
			}
		}
		return true
	})
	if err != nil {
		return nil, db.explain(err)
	}
	slices.Sort(seqs)
	records := slices.Grow([]toolcrib.AuditRecord(nil), len(seqs))
	for some := range slices.Chunk(seqs, blockSize) {
		err := db.engine.retry(ctx, func() error {
			rows, err := db.sql.QueryContext(ctx, `SELECT seq, record, input FROM toolcrib_audit WHERE `+among(some)+` ORDER BY seq`)
			if err != nil {
				return err
			}
			found, err := collect(rows, scanAudit)
			if err == nil {
				records = append(records, found...)
			}
			return err
		})
		if err != nil {
			return nil, db.explain(err)
		}
	}
	return records, nil
}

// among returns the condition that seq is one of some ascending numbers.
func among(seqs []int64) string {
	if first, last := seqs[0], seqs[len(seqs)-1]; last-first == int64(len(seqs)-1) {
		return fmt.Sprintf("seq BETWEEN %d AND %d", first, last)
	}
	list := []byte("seq IN (")
	for _, seq := range seqs {
		list = append(strconv.AppendInt(list, seq, 10), ',')
	}
	return string(list[:len(list)-1]) + ")"
}

// Prune deletes the audit records from before a time, and returns how many. It
// works in short steps, so calls go on beside it.
func (db *DB) Prune(ctx context.Context, before time.Time) (pruned int, err error) {
	if before.IsZero() {
		return 0, nil
	}
	var stepErr error
	err = db.scan(ctx, newFilter(toolcrib.AuditQuery{Until: before}), false, nil, func(c *cursor) bool {
		column := c.seqs()
		var seqs []int64
		for _, i := range c.rows {
			seqs = append(seqs, column[i])
		}
		if len(seqs) > 0 {
			if stepErr = db.engine.lock(ctx, func(tx *sql.Tx) error { return pruneSpan(ctx, tx, seqs) }); stepErr == nil {
				pruned += len(seqs)
			}
		}
		return stepErr == nil
	})
	if err = cmp.Or(err, stepErr); err == nil {
		err = db.engine.shrink(ctx)
	}
	return pruned, db.explain(err)
}

// pruneSpan deletes records of one span, and makes its block anew if it has one.
func pruneSpan(ctx context.Context, tx *sql.Tx, seqs []int64) error {
	if _, err := tx.ExecContext(ctx, `DELETE FROM toolcrib_audit WHERE `+among(seqs)); err != nil {
		return err
	}
	last := spanEnd(seqs[0])
	result, err := tx.ExecContext(ctx, `DELETE FROM toolcrib_blocks WHERE last = $1`, last)
	if err != nil {
		return err
	}
	if sealed, err := result.RowsAffected(); sealed == 0 {
		return err
	}
	return writeBlock(ctx, tx, last)
}
