package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// writes reports whether c may change the record at key.
func writes(c *change, key string) bool {
	return slices.ContainsFunc(c.Put, func(r recordRow) bool { return r.Key == key }) ||
		slices.ContainsFunc(c.Delete, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// interferes reports whether a writes a record that b tests or writes.
func interferes(a, b *change) bool {
	return slices.ContainsFunc(b.If, func(c toolcrib.Condition) bool { return writes(a, c.Key) }) ||
		slices.ContainsFunc(b.Put, func(r recordRow) bool { return writes(a, r.Key) }) ||
		slices.ContainsFunc(b.Delete, func(prefix string) bool { return writes(a, prefix) })
}

func TestChangesThatInterfereShareALock(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	key := func(longest int) string {
		letters := make([]byte, 1+random.IntN(longest))
		for i := range letters {
			letters[i] = "abc//"[random.IntN(5)]
		}
		return string(letters)
	}
	randomChange := func() *change {
		c := &change{}
		switch random.IntN(4) {
		case 0:
			c.If = []toolcrib.Condition{{Key: key(4)}}
		case 1:
			c.Delete = []string{key(4)}
		default:
			c.Put = []recordRow{{Key: key(4)}}
		}
		if random.IntN(100) == 0 { // enough for locks to be escalated
			for range 2 * maxLocks {
				c.Put = append(c.Put, recordRow{Key: key(9)})
			}
		}
		return c
	}
	for range 5000 {
		a, b := randomChange(), randomChange()
		locks := locksOf(a)
		if len(locks) > maxLocks {
			t.Fatalf("a change has %d locks", len(locks))
		}
		if (interferes(a, b) || interferes(b, a)) && !locks.conflicts(locksOf(b)) {
			t.Fatalf("these may run at once:\n%+v\n%+v", a, b)
		}
	}
}

func TestCallersShareNoExclusiveLock(t *testing.T) {
	turnOf := func(caller string, entries int) lockSet {
		c := &change{
			If:     []toolcrib.Condition{{Key: keys.Lease.Key(caller, "r")}},
			Delete: []string{keys.Claim.Key(caller, "r")},
			Put:    []recordRow{{Key: keys.Run.Key(caller, "r")}, {Key: keys.Approval.Key("of " + caller)}},
		}
		for i := range entries {
			c.Put = append(c.Put, recordRow{Key: keys.Log.Key(caller, "r", fmt.Sprint(i))})
		}
		return locksOf(c)
	}
	for _, entries := range []int{1, 10 * maxLocks} {
		if turnOf("dana", entries).conflicts(turnOf("lee", entries)) {
			t.Errorf("with %d entries, one caller waits for another", entries)
		}
	}
}
