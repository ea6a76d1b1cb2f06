package store

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
)

// A cursor decodes the columns of one block after another, reusing its memory.
// What it returns is good until the next block. A column that is damaged sets err
// and empties rows, so a loop over rows needs no check of its own.
type cursor struct {
	*block
	size int   // how many records the block describes
	rows []int // the positions of those that match the search
	err  error

	numbers [fieldCount][]int64
	values  [fieldCount][][]byte
}

// load moves the cursor to b, with all of its rows selected.
func (c *cursor) load(b *block) {
	c.block = b
	c.size = 0
	for _, octet := range b.columns[fieldSeq] {
		c.size += bits.OnesCount8(octet)
	}
	c.rows = slices.Grow(c.rows[:0], c.size)[:c.size]
	for i := range c.rows {
		c.rows[i] = i
	}
}

// keepBetween narrows rows to those whose value in column is from least to most.
func (c *cursor) keepBetween(column []int64, least, most int64) {
	c.rows = slices.DeleteFunc(c.rows, func(row int) bool { return column[row] < least || column[row] > most })
}

// keepEqual narrows rows to those whose text in a field is want.
func (c *cursor) keepEqual(f field, want string) {
	values, indexes := c.text(f)
	index := int64(slices.IndexFunc(values, func(value []byte) bool { return string(value) == want }))
	c.keepBetween(indexes, index, index)
}

// matchingSeqs returns the sequence numbers of rows, in a slice of its own.
func (c *cursor) matchingSeqs() []int64 {
	column := c.seqs()
	seqs := make([]int64, len(c.rows))
	for i, row := range c.rows {
		seqs[i] = column[row]
	}
	return seqs
}

func (c *cursor) seqs() []int64 {
	first := c.last - blockSize + 1
	column := c.numbers[fieldSeq][:0]
	for i, octet := range c.columns[fieldSeq] {
		for ; octet != 0; octet &= octet - 1 { // each round clears the lowest bit
			column = append(column, first+int64(8*i+bits.TrailingZeros8(octet)))
		}
	}
	return c.decoded(fieldSeq, column)
}

func (c *cursor) times() []int64 {
	column := c.numbers[fieldTime][:0]
	for data := c.columns[fieldTime]; len(data) >= 8; data = data[8:] {
		column = append(column, int64(binary.LittleEndian.Uint64(data)))
	}
	return c.decoded(fieldTime, column)
}

// durations returns the codes of encodeDuration.
func (c *cursor) durations() []int64 {
	column := c.numbers[fieldDuration][:0]
	for data := c.columns[fieldDuration]; len(data) >= 2; data = data[2:] {
		column = append(column, int64(binary.LittleEndian.Uint16(data)))
	}
	return c.decoded(fieldDuration, column)
}

// text returns the distinct values of a field, and each row's index among them.
func (c *cursor) text(f field) (values [][]byte, indexes []int64) {
	values, data, ok := decodeDictionary(c.values[f][:0], c.columns[f])
	if !ok {
		c.setDamaged(f)
		return values, indexes
	}
	c.values[f] = values

	width := indexWidth(len(values))
	indexes = slices.Grow(c.numbers[f][:0], len(data))[:len(data)/width]
	for i := range indexes {
		if width == 1 {
			indexes[i] = int64(data[i])
		} else {
			indexes[i] = int64(binary.LittleEndian.Uint16(data[2*i:]))
		}
		if indexes[i] >= int64(len(values)) {
			c.setDamaged(f)
		}
	}
	return values, c.decoded(f, indexes)
}

// decodeDictionary appends the distinct values of a text column to values, and returns the rest of the column.
func decodeDictionary(values [][]byte, data []byte) (_ [][]byte, rest []byte, ok bool) {
	count, n := binary.Uvarint(data)
	if n <= 0 {
		return nil, nil, false
	}
	data = data[n:]
	for range count {
		size, n := binary.Uvarint(data)
		if n <= 0 || size > uint64(len(data)-n) {
			return nil, nil, false
		}
		end := n + int(size)
		values = append(values, data[n:end])
		data = data[end:]
	}
	return values, data, true
}

// decoded checks that a column has a value for each record, and keeps its memory for the next block.
func (c *cursor) decoded(f field, column []int64) []int64 {
	c.numbers[f] = column
	if len(column) != c.size {
		c.setDamaged(f)
	}
	return column
}

func (c *cursor) setDamaged(f field) {
	c.err = fmt.Errorf("%w (column %s of audit block %d)", ErrDamaged, fieldNames[f], c.last)
	c.rows = nil
}
