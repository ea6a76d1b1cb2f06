package store

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"

	"github.com/tidwall/gjson"
)

// A hash is a SHA-256 sum. The zero hash comes before the first link.
type hash = [sha256.Size]byte

// asHash reads a column. One that is NULL or of the wrong size gives a hash that matches nothing.
func asHash(column []byte) hash {
	if len(column) != sha256.Size {
		return hash{0: 1}
	}
	return hash(column)
}

// isPrivate reports whether a member of a record is erased with its input. The list of those
// that are kept is part of the format, so any member that is added later is private.
// So is the salt, which keeps anyone from confirming a guess at the others by their digest.
func isPrivate(name string) bool {
	switch name {
	case "time", "event", "detail", "call", "caller", "groups", "client", "door", "run", "tool", "effect",
		"masked", "cut", "partial", "untrusted", "edited", "decision", "rule", "policy",
		"approval", "approver", "approver_name", "outcome", "duration_ns", "size":
		return false
	}
	return true
}

// A splitRecord is a record in the two parts that its digest covers.
type splitRecord struct {
	kept    []byte // the record without its private members
	private []byte // those members
}

// split sets s to the parts of a record, and uses its memory again.
func (s *splitRecord) split(record string) {
	s.kept = append(s.kept[:0], '{')
	s.private = s.private[:0]
	for name, value := range gjson.Parse(record).ForEach {
		if isPrivate(name.Str) {
			s.private = appendMember(s.private, name, value)
		} else {
			s.kept = appendMember(s.kept, name, value)
		}
	}
	s.kept = append(bytes.TrimSuffix(s.kept, []byte(",")), '}')
}

func appendMember(to []byte, name, value gjson.Result) []byte {
	to = append(to, name.Raw...)
	to = append(to, ':')
	to = append(to, value.Raw...)
	return append(to, ',')
}

// withSalt adds a salt to a record that has members. The runtime's generator is ChaCha8,
// which cannot be predicted.
func withSalt(record []byte) string {
	return string(record[:len(record)-1]) + `,"salt":"` + strconv.FormatUint(rand.Uint64(), 16) + `"}`
}

// privateDigest covers all that is erased of a record. No member holds a NUL.
func (s *splitRecord) privateDigest(input string) hash {
	s.private = slices.Grow(s.private, 1+len(input))
	data := append(s.private, 0)
	return sha256.Sum256(append(data, input...))
}

// digest covers a whole record, and stays the same when its private part is erased.
func (s *splitRecord) digest(private hash) hash {
	s.kept = slices.Grow(s.kept, len(private))
	return sha256.Sum256(append(s.kept, private[:]...))
}

var splitRecords = sync.Pool{New: func() any { return new(splitRecord) }}

// nextLink covers a record in its place, and through previous all that came before it.
func nextLink(previous hash, seq, adopted int64, digest hash) hash {
	data := make([]byte, 0, 2*sha256.Size+16)
	data = append(data, previous[:]...)
	data = binary.BigEndian.AppendUint64(data, uint64(seq))
	data = binary.BigEndian.AppendUint64(data, uint64(adopted))
	return sha256.Sum256(append(data, digest[:]...))
}

// A linkedRow is a row of toolcrib_audit.
type linkedRow struct {
	seq     int64
	record  string
	input   string
	link    []byte
	adopted int64 // in Unix nanoseconds; zero if it was written with the key
	erased  []byte
}

const selectLinked = `SELECT seq, record, input, link, coalesce(adopted, 0), erased FROM toolcrib_audit `

func scanLinked(rows *sql.Rows, r *linkedRow) error {
	return rows.Scan(&r.seq, &r.record, &r.input, &r.link, &r.adopted, &r.erased)
}

func (r *linkedRow) isErased() bool { return len(r.erased) > 0 }

func (r *linkedRow) digest() hash {
	parts := splitRecords.Get().(*splitRecord)
	defer splitRecords.Put(parts)
	parts.split(r.record)
	// Whatever was put into an erased record afterwards must change its digest.
	if r.isErased() && len(parts.private) == 0 && r.input == "" {
		return parts.digest(asHash(r.erased))
	}
	return parts.digest(parts.privateDigest(r.input))
}

// follows reports whether the row is what was chained after previous.
func (r *linkedRow) follows(previous hash) bool {
	return gjson.Valid(r.record) && nextLink(previous, r.seq, r.adopted, r.digest()) == asHash(r.link)
}
