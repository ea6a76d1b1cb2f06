package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// The audit table has no index but its sequence, which keeps writing cheap.
// Instead, each full span of blockSize records is sealed into a block: one row
// that holds their searchable fields, column by column, in a few bytes a record.
// Any filter or summary then reads a thousand rows for a million records.
const blockSize = 1024

// spanEnd returns the last sequence number of the span that seq is in.
func spanEnd(seq int64) int64 { return (seq + blockSize - 1) / blockSize * blockSize }

// A field is a column of a block.
type field int

const (
	fieldSeq field = iota
	fieldTool
	fieldOutcome
	fieldDoor
	fieldDecision
	fieldCaller
	fieldDuration
	fieldPrograms
	fieldTime
	fieldRun
	fieldEvent
	fieldApprover
	fieldCount
)

var fieldNames = [fieldCount]string{
	"seq", "tool", "outcome", "door", "decision", "caller", "duration", "programs", "time", "run", "event", "approver",
}

// textFields are the fields that encodeText writes for every block.
var textFields = []field{
	fieldTool, fieldOutcome, fieldDoor, fieldDecision, fieldCaller, fieldPrograms, fieldRun, fieldApprover,
}

// A block describes the audit records of the span that ends at last.
type block struct {
	last             int64
	earliest, latest int64              // of the records' times
	columns          [fieldCount][]byte // nil unless a query asked for it
}

// An entry is the searchable part of one audit record.
type entry struct {
	seq      int64
	time     int64
	duration int64
	text     [fieldCount]string // programs is a JSON array
}

const selectEntries = `SELECT seq, record FROM toolcrib_audit WHERE seq > $1 AND seq <= $2 ORDER BY seq`

func scanEntry(rows *sql.Rows, e *entry) error {
	var record string
	err := rows.Scan(&e.seq, &record)
	*e = newEntry(e.seq, record)
	return err
}

func newEntry(seq int64, record string) entry {
	e := entry{seq: seq}
	for key, value := range gjson.Parse(record).ForEach {
		switch key.Str {
		case "time":
			e.time = nanos(value.Time())
		case "duration_ns":
			e.duration = value.Int()
		case "facts":
			e.text[fieldPrograms] = value.Get("programs").Raw
		default:
			if f := slices.Index(fieldNames[:], key.Str); f >= 0 {
				e.text[f] = value.Str
			}
		}
	}
	return e
}

// newBlock encodes entries. The column of sequence numbers is a bitmap of the span;
// each of the others has one value for each entry.
func newBlock(last int64, entries []entry) block {
	b := block{last: last, earliest: math.MaxInt64, latest: math.MinInt64}
	seqs := make([]byte, blockSize/8)
	var times, durations []byte
	for _, e := range entries {
		b.earliest = min(b.earliest, e.time)
		b.latest = max(b.latest, e.time)
		bit := (e.seq - 1) % blockSize
		seqs[bit/8] |= 1 << (bit % 8)
		times = binary.LittleEndian.AppendUint64(times, uint64(e.time))
		durations = binary.LittleEndian.AppendUint16(durations, encodeDuration(e.duration))
	}
	b.columns[fieldSeq] = seqs
	b.columns[fieldTime] = times
	b.columns[fieldDuration] = durations
	for _, f := range textFields {
		b.columns[f] = encodeText(entries, f)
	}
	if slices.ContainsFunc(entries, func(e entry) bool { return e.text[fieldEvent] != "" }) {
		b.columns[fieldEvent] = encodeText(entries, fieldEvent)
	}
	return b
}

// encodeDuration keeps a duration's exponent and first eight bits. Codes sort as durations do.
func encodeDuration(d int64) uint16 { return uint16(math.Float32bits(float32(max(d, 0))) >> 15) }

func decodeDuration(code uint16) time.Duration {
	return time.Duration(math.Float32frombits(uint32(code) << 15))
}

// encodeText writes a field as a dictionary: the number of distinct values, each value
// after its length, and then each entry's index among them.
func encodeText(entries []entry, f field) []byte {
	indexOf := map[string]uint16{}
	var values []byte
	indexes := make([]uint16, len(entries))
	for i := range entries {
		value := entries[i].text[f]
		index, seen := indexOf[value]
		if !seen {
			index = uint16(len(indexOf))
			indexOf[value] = index
			values = binary.AppendUvarint(values, uint64(len(value)))
			values = append(values, value...)
		}
		indexes[i] = index
	}
	data := binary.AppendUvarint(nil, uint64(len(indexOf)))
	data = append(data, values...)
	for _, index := range indexes {
		if indexWidth(len(indexOf)) == 1 {
			data = append(data, byte(index))
		} else {
			data = binary.LittleEndian.AppendUint16(data, index)
		}
	}
	return data
}

// indexWidth returns the bytes of an index among count values.
func indexWidth(count int) int {
	if count > 256 {
		return 2
	}
	return 1
}

// writeBlock makes the block that ends at last, unless its records are all pruned.
func writeBlock(ctx context.Context, tx *sql.Tx, last int64) error {
	entries := make([]entry, 0, blockSize)
	err := queryEach(ctx, tx, scanEntry, func(e *entry) error {
		entries = append(entries, *e)
		return nil
	}, selectEntries, last-blockSize, last)
	if err != nil || len(entries) == 0 {
		return err
	}
	b := newBlock(last, entries)
	args := []any{b.last, b.earliest, b.latest}
	for _, column := range b.columns {
		args = append(args, column)
	}
	statement := `INSERT INTO toolcrib_blocks (last, earliest, latest, ` + strings.Join(fieldNames[:], ", ") + `)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)`
	_, err = tx.ExecContext(ctx, statement, args...)
	return err
}

// rewriteBlock makes the block of a record anew, if it has one, after that record has changed.
func rewriteBlock(ctx context.Context, tx *sql.Tx, m meta, seq int64) error {
	last := spanEnd(seq)
	if last > m.sealed {
		return nil
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM toolcrib_blocks WHERE last = $1`, last); err != nil {
		return err
	}
	return writeBlock(ctx, tx, last)
}
