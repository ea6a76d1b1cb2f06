package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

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
	fieldCount
)

var fieldNames = [fieldCount]string{"seq", "tool", "outcome", "door", "decision", "caller", "duration", "programs", "time", "run"}

// A block describes the audit records up to last, and after the block before it.
type block struct {
	last             int64
	earliest, latest int64              // of the records' times
	columns          [fieldCount][]byte // nil unless a query asked for it
}

// An entry is the searchable part of one audit record.
type entry struct {
	seq, time, duration int64
	text                [fieldCount]string // programs is a JSON array
}

const selectEntries = `SELECT seq, record FROM toolcrib_audit WHERE seq > $1 AND seq <= $2 ORDER BY seq`

func scanEntry(rows *sql.Rows, e *entry) error {
	var record string
	if err := rows.Scan(&e.seq, &record); err != nil {
		return err
	}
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
	return nil
}

func newBlock(last int64, entries []entry) block {
	b := block{last: last, earliest: math.MaxInt64, latest: math.MinInt64}
	b.columns[fieldSeq] = make([]byte, blockSize/8)
	for _, e := range entries {
		b.earliest, b.latest = min(b.earliest, e.time), max(b.latest, e.time)
		bit := (e.seq - 1) % blockSize
		b.columns[fieldSeq][bit/8] |= 1 << (bit % 8)
		b.columns[fieldTime] = binary.LittleEndian.AppendUint64(b.columns[fieldTime], uint64(e.time))
		b.columns[fieldDuration] = binary.LittleEndian.AppendUint16(b.columns[fieldDuration], durationCode(e.duration))
	}
	for f := range fieldCount {
		if b.columns[f] == nil {
			b.columns[f] = encodeText(entries, f)
		}
	}
	return b
}

// durationCode keeps a duration's exponent and first eight bits. Codes sort as durations do.
func durationCode(d int64) uint16 { return uint16(math.Float32bits(float32(max(d, 0))) >> 15) }

// encodeText writes the distinct values of a field, then each entry's index among them.
func encodeText(entries []entry, f field) []byte {
	index := map[string]uint64{}
	var values []byte
	picks := make([]uint64, len(entries))
	for i := range entries {
		value := entries[i].text[f]
		n, ok := index[value]
		if !ok {
			n = uint64(len(index))
			index[value] = n
			values = append(binary.AppendUvarint(values, uint64(len(value))), value...)
		}
		picks[i] = n
	}
	count := uint64(len(index))
	data := append(binary.AppendUvarint(nil, count), values...)
	for _, pick := range picks {
		data = append(data, []byte{byte(pick), byte(pick >> 8)}[:pickWidth(count)]...)
	}
	return data
}

// pickWidth is the bytes of an index among count values.
func pickWidth(count uint64) int {
	if count > 256 {
		return 2
	}
	return 1
}

// A cursor decodes the columns of one block after another, reusing its memory.
// What it returns is good until the next block.
type cursor struct {
	*block
	rows    []int // those that match the query
	size    int
	numbers [fieldCount][]int64
	values  [fieldCount][][]byte
	err     error
}

func (c *cursor) damaged(f field) {
	c.err, c.rows = fmt.Errorf("%w (column %s of audit block %d)", ErrDamaged, fieldNames[f], c.last), nil
}

// seqs decodes the sequence numbers, which are a bitmap of the span.
func (c *cursor) seqs() []int64 {
	all := c.numbers[fieldSeq][:0]
	for i, octet := range c.columns[fieldSeq] {
		for ; octet != 0; octet &= octet - 1 {
			all = append(all, c.last-blockSize+1+int64(8*i+bits.TrailingZeros8(octet)))
		}
	}
	return c.keep(fieldSeq, all)
}

func (c *cursor) times() []int64 {
	all := c.numbers[fieldTime][:0]
	for data := c.columns[fieldTime]; len(data) >= 8; data = data[8:] {
		all = append(all, int64(binary.LittleEndian.Uint64(data)))
	}
	return c.keep(fieldTime, all)
}

// text decodes the distinct values of a field, and which of them each row has.
func (c *cursor) text(f field) (values [][]byte, picks []int64) {
	values, picks, data := c.values[f][:0], c.numbers[f][:0], c.columns[f]
	count, n := binary.Uvarint(data)
	for data = data[max(n, 0):]; uint64(len(values)) < count; {
		size, n := binary.Uvarint(data)
		if n <= 0 || size > uint64(len(data)-n) {
			c.damaged(f)
			return nil, nil
		}
		values, data = append(values, data[n:n+int(size)]), data[n+int(size):]
	}
	width := pickWidth(count)
	picks = slices.Grow(picks, len(data))[:len(data)/width]
	for i := range picks {
		if picks[i] = int64(data[i]); width == 2 {
			picks[i] = int64(binary.LittleEndian.Uint16(data[2*i:]))
		}
		if uint64(picks[i]) >= count {
			c.damaged(f)
		}
	}
	c.values[f] = values
	return values, c.keep(f, picks)
}

func (c *cursor) durations() []int64 {
	all := c.numbers[fieldDuration][:0]
	for data := c.columns[fieldDuration]; len(data) >= 2; data = data[2:] {
		all = append(all, int64(binary.LittleEndian.Uint16(data)))
	}
	return c.keep(fieldDuration, all)
}

func (c *cursor) keep(f field, column []int64) []int64 {
	if c.numbers[f] = column; len(column) != c.size {
		c.damaged(f)
	}
	return column
}

// seal makes blocks of the full spans that have none.
func (db *DB) seal(ctx context.Context) error {
	return db.engine.lock(ctx, func(tx *sql.Tx) error {
		var seq, sealed int64
		if err := tx.QueryRowContext(ctx, `SELECT seq, sealed FROM toolcrib_meta`).Scan(&seq, &sealed); err != nil {
			return err
		}
		for ; sealed+blockSize <= seq; sealed += blockSize {
			if err := writeBlock(ctx, tx, sealed+blockSize); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, `UPDATE toolcrib_meta SET sealed = $1`, sealed)
		return err
	})
}

// writeBlock makes the block that ends at last, unless its records are all pruned.
func writeBlock(ctx context.Context, tx *sql.Tx, last int64) error {
	rows, err := tx.QueryContext(ctx, selectEntries, last-blockSize, last)
	if err != nil {
		return err
	}
	entries, err := collect(rows, scanEntry)
	if len(entries) == 0 {
		return err
	}
	b := newBlock(last, entries)
	args := []any{b.last, b.earliest, b.latest}
	for _, column := range b.columns {
		args = append(args, column)
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO toolcrib_blocks (last, earliest, latest, `+strings.Join(fieldNames[:], ", ")+`)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`, args...)
	return err
}
