// Package keys lays out the records of a store. Every key ends in a slash, so
// that no key is a prefix of another record's. The layout and the JSON of the
// values are part of the store's versioned format.
package keys

import (
	"crypto/rand"
	"encoding/hex"
	mathrand "math/rand/v2"
	"net/url"
	"strings"
)

// MaxID is the longest id of a caller, run or call, in bytes. Escaped, three of
// them fit a key.
const MaxID = 256

// Past sorts after every byte of a key, so a prefix with Past after it closes
// the range of that prefix.
const Past = "\x7f"

// A Space is the first segment of a key.
type Space string

// The spaces, each with the segments that follow it. A run is "" outside a run.
const (
	Run      Space = "run"      // caller, run: its summary
	Lease    Space = "lease"    // caller, run: who advances it
	Log      Space = "log"      // caller, run, position: its entries
	Overflow Space = "overflow" // caller, run, name: a result too large for the model
	Claim    Space = "claim"    // caller, run, call: a call that has started, then its result
	Flight   Space = "flight"   // caller, run, fingerprint, nonce: a call whose outcome is open
	Asked    Space = "asked"    // caller, run, call or fingerprint: an approval that no call has collected
	Grant    Space = "grant"    // caller, run, tool
	Approval Space = "approval" // id
	Question Space = "question" // caller, state: a suspended call
	Rate     Space = "rate"     // caller, limit
	Token    Space = "token"    // id: a named token, with the hash of its secret
)

// OfRun lists the spaces whose keys start with a caller and a run.
var OfRun = []Space{Run, Lease, Log, Overflow, Claim, Flight, Asked, Grant}

// Key returns the key, or the prefix, with the given segments.
func (s Space) Key(segments ...string) string {
	var b strings.Builder
	b.Grow(128)
	b.WriteString(string(s))
	b.WriteByte('/')
	for _, segment := range segments {
		b.WriteString(url.PathEscape(segment))
		b.WriteByte('/')
	}
	return b.String()
}

// Holds reports whether key is in the space.
func (s Space) Holds(key string) bool {
	space, _, _ := strings.Cut(key, "/")
	return space == string(s)
}

// NewVersion returns a record version. It is random, so that a record which was
// deleted and made again is never taken for the old one.
func NewVersion() int64 { return mathrand.Int64() | 1 }

// NewID returns prefix and 16 random hex digits.
func NewID(prefix string) string {
	var b [8]byte
	rand.Read(b[:])
	return string(hex.AppendEncode(append(make([]byte, 0, 32), prefix...), b[:]))
}
