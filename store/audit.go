package store

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/recordjson"
)

// An auditRow is an audit record as it is written. Both parts are JSON, in which a
// NUL is harmless text. The input has a column of its own, so that it can be erased
// and so that sealing need not read it.
type auditRow struct {
	Record string
	Input  string
	Digest []byte // of both, for the chain

	Tag  string // on PostgreSQL; see chainKeys.tag
	link []byte // on SQLite
}

// newAuditRow encodes a record. It overwrites scratch, which the records of a batch share.
func newAuditRow(r *toolcrib.AuditRecord, scratch *bytes.Buffer) (auditRow, error) {
	scratch.Reset()
	err := recordjson.Write(scratch, &struct {
		*toolcrib.AuditRecord
		// These two hide the record's fields of the same names.
		Seq   bool `json:"seq,omitzero"`
		Input bool `json:"input,omitzero"`
	}{AuditRecord: r})
	if err != nil {
		return auditRow{}, err
	}
	input := r.Input
	if len(input) > 0 && !jsontree.Valid(input) {
		input = jsontree.AppendString(nil, string(input))
	}
	row := auditRow{Record: withSalt(scratch.Bytes()), Input: strings.ToValidUTF8(string(input), "\uFFFD")}
	digest := (&linkedRow{record: row.Record, input: row.Input}).digest()
	row.Digest = digest[:]
	return row, nil
}

func scanAudit(rows *sql.Rows, r *toolcrib.AuditRecord) error {
	var record, input []byte
	if err := rows.Scan(&r.Seq, &record, &input, &r.Erased); err != nil {
		return err
	}
	if err := recordjson.Unmarshal(record, r); err != nil {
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
	seqs, err := db.matchingSeqs(ctx, query)
	if err != nil {
		return nil, db.explain(err)
	}
	records := slices.Grow([]toolcrib.AuditRecord(nil), len(seqs))
	for some := range slices.Chunk(seqs, blockSize) {
		statement := `SELECT seq, record, input, erased IS NOT NULL FROM toolcrib_audit WHERE ` + seqIsAmong(some) + ` ORDER BY seq`
		found, err := read(ctx, db.engine, scanAudit, statement)
		if err != nil {
			return nil, db.explain(err)
		}
		records = append(records, found...)
	}
	return records, nil
}

// matchingSeqs returns the numbers of the records that a query selects, in ascending order.
func (db *DB) matchingSeqs(ctx context.Context, query toolcrib.AuditQuery) ([]int64, error) {
	s := newSearch(query)
	s.newestFirst = query.Limit > 0 && !query.Oldest
	var seqs []int64
	for c, err := range db.matches(ctx, s) {
		if err != nil {
			return nil, err
		}
		found := c.matchingSeqs()
		if s.newestFirst {
			slices.Reverse(found)
		}
		seqs = append(seqs, found...)
		if query.Limit > 0 && len(seqs) >= query.Limit {
			seqs = seqs[:query.Limit]
			break
		}
	}
	slices.Sort(seqs)
	return seqs, nil
}

// seqIsAmong returns the condition that seq is one of some ascending numbers.
func seqIsAmong(seqs []int64) string {
	first := seqs[0]
	last := seqs[len(seqs)-1]
	if last-first == int64(len(seqs)-1) {
		return fmt.Sprintf("seq BETWEEN %d AND %d", first, last)
	}
	list := make([]string, len(seqs))
	for i, seq := range seqs {
		list[i] = strconv.FormatInt(seq, 10)
	}
	return "seq IN (" + strings.Join(list, ",") + ")"
}
