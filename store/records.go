package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// Get implements [toolcrib.Store].
func (db *DB) Get(ctx context.Context, prefixes ...string) ([]toolcrib.Record, error) {
	if len(prefixes) == 0 {
		return nil, nil
	}
	// One statement reads as of one moment, in one trip.
	selects, args := make([]string, len(prefixes)), make([]any, 0, 2*len(prefixes))
	for i, prefix := range prefixes {
		selects[i] = fmt.Sprintf(`SELECT key, version, expires, checksum, value FROM toolcrib_records WHERE key >= $%d AND key < $%d`, 2*i+1, 2*i+2)
		args = append(args, prefix, prefix+keys.Past)
	}
	records, err := read(ctx, db, scanRecord, strings.Join(selects, " UNION ALL "), args...)
	slices.SortFunc(records, func(a, b toolcrib.Record) int { return strings.Compare(a.Key, b.Key) })
	return records, db.explain(err)
}

// The statements of Scan. Their arguments are the two bounds and the limit.
const (
	scanForward  = `SELECT key, version, expires, checksum, value FROM toolcrib_records WHERE key >= $1 AND key < $2 ORDER BY key LIMIT $3`
	scanBackward = `SELECT key, version, expires, checksum, value FROM toolcrib_records WHERE key >= $1 AND key < $2 ORDER BY key DESC LIMIT $3`
)

// Scan implements [toolcrib.Store].
func (db *DB) Scan(ctx context.Context, page toolcrib.Range) ([]toolcrib.Record, error) {
	statement := scanForward
	from := page.Prefix
	before := page.Prefix + keys.Past
	switch {
	case page.Reverse:
		statement = scanBackward
		before = cmp.Or(page.After, before)
	case page.After != "":
		from = page.After + " " // the first printable key after it
	}
	records, err := read(ctx, db, scanRecord, statement, from, before, page.Limit)
	return records, db.explain(err)
}

func scanRecord(rows *sql.Rows, r *toolcrib.Record) error {
	var expires sql.NullInt64
	var sum int64
	if err := rows.Scan(&r.Key, &r.Version, &expires, &sum, &r.Value); err != nil {
		return err
	}
	if expires.Valid {
		r.Expires = time.Unix(0, expires.Int64)
	}
	if sum != checksum(r) {
		return fmt.Errorf("%w (the record %q has changed on disk)", ErrDamaged, r.Key)
	}
	return nil
}

// checksum guards what SQLite does not: a flipped bit in an approved input would
// otherwise be run.
func checksum(r *toolcrib.Record) int64 {
	return int64(crc32.Update(crc32.ChecksumIEEE([]byte(r.Key)), crc32.IEEETable, r.Value))
}

// nanos is UnixNano for any time: one out of its range becomes the nearest in it.
func nanos(t time.Time) int64 {
	switch {
	case t.After(time.Unix(0, math.MaxInt64)):
		return math.MaxInt64
	case t.Before(time.Unix(0, math.MinInt64)):
		return math.MinInt64
	}
	return t.UnixNano()
}
