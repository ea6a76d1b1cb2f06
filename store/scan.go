package store

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
)

// pageBlocks is how many blocks one trip to the database brings.
const pageBlocks = 64

// A filter is a query in the terms of a block. Its bounds are inclusive.
type filter struct {
	text             [fieldCount]string
	first, last      int64
	earliest, latest int64
	step             time.Duration // if set, the times of a block that spans several steps are read
}

func newFilter(q toolcrib.AuditQuery) *filter {
	f := &filter{first: max(q.After, 0) + 1, last: math.MaxInt64 - blockSize, earliest: nanos(q.Since), latest: math.MaxInt64}
	if q.Before != 0 {
		f.last = min(f.last, q.Before-1)
	}
	if !q.Until.IsZero() {
		f.latest = max(nanos(q.Until), math.MinInt64+1) - 1
	}
	f.text = [fieldCount]string{
		fieldTool: q.Tool, fieldOutcome: q.Outcome, fieldDoor: q.Door, fieldDecision: string(q.Decision), fieldCaller: q.Caller, fieldRun: q.Run,
	}
	for i, text := range f.text {
		f.text[i] = string([]rune(text)) // as it was stored: each invalid byte is U+FFFD
	}
	return f
}

// match points c at the rows of b that pass the filter.
func (f *filter) match(c *cursor, b *block) {
	c.block, c.rows, c.size = b, c.rows[:0], 0
	for _, octet := range b.columns[fieldSeq] {
		c.size += bits.OnesCount8(octet)
	}
	c.rows = slices.Grow(c.rows, c.size)[:c.size]
	for i := range c.rows {
		c.rows[i] = i
	}
	within := func(column []int64, least, most int64) {
		c.rows = slices.DeleteFunc(c.rows, func(i int) bool { return column[i] < least || column[i] > most })
	}
	for i := range fieldCount {
		if want := f.text[i]; want != "" && len(c.rows) > 0 {
			values, picks := c.text(i)
			pick := int64(slices.IndexFunc(values, func(value []byte) bool { return string(value) == want }))
			within(picks, pick, pick)
		}
	}
	if len(c.rows) > 0 && (b.earliest < f.earliest || b.latest > f.latest) {
		within(c.times(), f.earliest, f.latest)
	}
	if len(c.rows) > 0 && (b.last-blockSize < f.first || b.last > f.last) {
		within(c.seqs(), f.first, f.last)
	}
}

// scan calls visit for each block with records that match, until it returns
// false. Besides the sequence, visit may decode the fields that it names.
func (db *DB) scan(ctx context.Context, f *filter, newestFirst bool, fields []field, visit func(*cursor) bool) error {
	marks, err := read(ctx, db, func(rows *sql.Rows, m *[2]int64) error { return rows.Scan(&m[0], &m[1]) }, `SELECT seq, sealed FROM toolcrib_meta`)
	if err != nil {
		return err
	} else if len(marks) != 1 {
		return ErrDamaged
	}
	seq, sealed := marks[0][0], marks[0][1]

	// The spans up to sealed have blocks. Those after it get theirs here.
	low, high := spanEnd(f.first), spanEnd(min(f.last, seq))
	var c cursor
	for f.first <= min(f.last, seq) && low <= high {
		from, to := low, min(high, low+(pageBlocks-1)*blockSize, max(low, sealed))
		if newestFirst {
			if from, to = max(low, high-(pageBlocks-1)*blockSize), high; high > sealed {
				from = high
			}
			high = from - blockSize
		} else {
			low = to + blockSize
		}
		var blocks []block
		if to > sealed {
			blocks, err = db.readUnsealed(ctx, max(to-blockSize, f.first-1), min(to, seq))
		} else {
			blocks, err = db.readBlocks(ctx, f, fields, from, to)
		}
		if err != nil {
			return err
		}
		if newestFirst {
			slices.Reverse(blocks)
		}
		for i := range blocks {
			f.match(&c, &blocks[i])
			if more := len(c.rows) == 0 || visit(&c); !more || c.err != nil {
				return c.err
			}
		}
	}
	return nil
}

func (db *DB) readUnsealed(ctx context.Context, after, last int64) ([]block, error) {
	entries, err := read(ctx, db, scanEntry, selectEntries, after, last)
	if len(entries) == 0 {
		return nil, err
	}
	return []block{newBlock(spanEnd(last), entries)}, nil
}

// readBlocks reads the columns that the filter and the visitor need.
func (db *DB) readBlocks(ctx context.Context, f *filter, fields []field, from, to int64) ([]block, error) {
	columns := make([]string, fieldCount)
	for i := range fieldCount {
		switch {
		case i == fieldSeq, f.text[i] != "", slices.Contains(fields, i):
			columns[i] = fieldNames[i]
		case i == fieldTime && f.step > 0:
			columns[i] = fmt.Sprintf("CASE WHEN earliest < $3 OR latest > $4 THEN time WHEN (earliest - $3) / %d <> (latest - $3) / %[1]d THEN time END", int64(f.step))
		case i == fieldTime:
			columns[i] = "CASE WHEN earliest < $3 OR latest > $4 THEN time END"
		default:
			columns[i] = "NULL"
		}
	}
	statement := fmt.Sprintf(`SELECT last, earliest, latest, %s FROM toolcrib_blocks
		WHERE last >= $1 AND last <= $2 AND latest >= $3 AND earliest <= $4 ORDER BY last`, strings.Join(columns, ", "))
	return read(ctx, db, func(rows *sql.Rows, b *block) error {
		into := []any{&b.last, &b.earliest, &b.latest}
		for i := range b.columns {
			into = append(into, &b.columns[i])
		}
		return rows.Scan(into...)
	}, statement, from, to, f.earliest, f.latest)
}
