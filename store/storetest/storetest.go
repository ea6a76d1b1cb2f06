// Package storetest checks an implementation of [toolcrib.Store].
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
)

// Run checks the contract of [toolcrib.Store]. For each check, open returns two
// handles of one new, empty store, as two processes would have. They may be the same.
func Run(t *testing.T, open func(t *testing.T) (a, b toolcrib.Store)) {
	for name, check := range map[string]func(*testing.T, toolcrib.Store, toolcrib.Store){
		"Prefixes": prefixes, "Values": values, "Conditions": conditions, "Expiry": expiry,
		"OneCreator": oneCreator, "NoLostUpdate": noLostUpdate, "ConflictsStayApart": conflictsStayApart,
		"AuditFields": auditFields, "AuditQueries": auditQueries, "Following": following,
	} {
		t.Run(name, func(t *testing.T) {
			a, b := open(t)
			check(t, a, b)
		})
	}
}

func put(key string, version int64) toolcrib.Record {
	return toolcrib.Record{Key: key, Version: version, Value: []byte(key)}
}

func commit(t *testing.T, s toolcrib.Store, batch toolcrib.Batch) {
	t.Helper()
	if err := s.Commit(t.Context(), &batch); err != nil {
		t.Fatal(err)
	}
}

func get(t *testing.T, s toolcrib.Store, prefixes ...string) []toolcrib.Record {
	t.Helper()
	records, err := s.Get(t.Context(), prefixes...)
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func wantKeys(t *testing.T, s toolcrib.Store, want string, prefixes ...string) {
	t.Helper()
	var keys []string
	for _, r := range get(t, s, prefixes...) {
		keys = append(keys, r.Key)
	}
	if got := strings.Join(keys, " "); got != want {
		t.Errorf("under %q: got %q, want %q", prefixes, got, want)
	}
}

// race runs fn sixteen times at once, on the two handles in turn.
func race(a, b toolcrib.Store, fn func(i int, s toolcrib.Store)) {
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() { fn(i, []toolcrib.Store{a, b}[i%2]) })
	}
	wg.Wait()
}

func prefixes(t *testing.T, a, b toolcrib.Store) {
	var batch toolcrib.Batch
	for key := range strings.FieldsSeq(`a/~ a/b a/B a/% a/_ a0 ab A/b a/' b/ 1 01`) {
		batch.Put = append(batch.Put, put(key, 1))
	}
	commit(t, a, batch)
	wantKeys(t, b, `a/% a/' a/B a/_ a/b a/~`, "a/")
	wantKeys(t, b, `1 a/% a/_ b/`, "b/", "a/_", "a/%", "1", "none")
	wantKeys(t, b, "")
	commit(t, b, toolcrib.Batch{Delete: []string{"a/", "1"}, Put: []toolcrib.Record{put("a/new", 1)}})
	wantKeys(t, a, `01 A/b a/new a0 ab b/`, "")
}

func values(t *testing.T, a, b toolcrib.Store) {
	records := []toolcrib.Record{
		{Key: "binary", Version: -1 << 63, Value: []byte("\x00\xff'\\\"")},
		{Key: "empty", Version: 1<<63 - 1, Expires: time.Now().Add(time.Hour)},
		{Key: "large", Version: 1<<53 + 1, Value: bytes.Repeat([]byte("0123456789"), 300_000)},
		{Key: strings.Repeat("z", 2400), Version: 1},
	}
	commit(t, a, toolcrib.Batch{Put: append([]toolcrib.Record{put("binary", 7)}, records...)})
	if !slices.EqualFunc(get(t, b, ""), records, func(x, y toolcrib.Record) bool {
		return x.Key == y.Key && x.Version == y.Version && bytes.Equal(x.Value, y.Value) && x.Expires.Equal(y.Expires)
	}) {
		t.Error("the records came back changed")
	}
}

func conditions(t *testing.T, a, b toolcrib.Store) {
	const version = 1<<60 + 1
	commit(t, a, toolcrib.Batch{If: []toolcrib.Condition{{Key: "k"}}, Put: []toolcrib.Record{put("k", version)}})
	for _, broken := range []toolcrib.Condition{{Key: "k"}, {Key: "k", Version: version + 1}, {Key: "none", Version: 1}} {
		err := b.Commit(t.Context(), &toolcrib.Batch{
			If: []toolcrib.Condition{{Key: "k", Version: version}, broken}, Delete: []string{"k"},
			Put: []toolcrib.Record{put("other", 1)}, Audit: []toolcrib.AuditRecord{{Tool: "t"}},
		})
		if !errors.Is(err, toolcrib.ErrConflict) {
			t.Errorf("%+v: got %v, want a conflict", broken, err)
		}
	}
	wantKeys(t, a, "k", "")
	if trail := audit(t, a, toolcrib.AuditQuery{}); len(trail) > 0 {
		t.Errorf("a refused batch left %d audit records", len(trail))
	}
	commit(t, b, toolcrib.Batch{If: []toolcrib.Condition{{Key: "k", Version: version}, {Key: "k/"}}, Delete: []string{"k"}, Lazy: true})
	wantKeys(t, a, "", "")
}

func expiry(t *testing.T, a, b toolcrib.Store) {
	far := put("far", 1)
	far.Expires = time.Now().AddDate(500, 0, 0)
	commit(t, a, toolcrib.Batch{Put: []toolcrib.Record{far, put("never", 1)}})
	commit(t, b, toolcrib.Batch{Put: []toolcrib.Record{put("other", 1)}})
	wantKeys(t, a, "far never other", "")
}

func oneCreator(t *testing.T, a, b toolcrib.Store) {
	for round := range 10 {
		key := fmt.Sprint("k/", round, "/")
		var winners atomic.Int32
		race(a, b, func(i int, s toolcrib.Store) {
			err := s.Commit(t.Context(), &toolcrib.Batch{If: []toolcrib.Condition{{Key: key}}, Put: []toolcrib.Record{put(key, int64(i+1))}})
			if err == nil {
				winners.Add(1)
			} else if !errors.Is(err, toolcrib.ErrConflict) {
				t.Error(err)
			}
		})
		if winners.Load() != 1 {
			t.Fatalf("%d writers made one record", winners.Load())
		}
	}
}

// noLostUpdate counts in two records at once, which must never be seen to differ.
func noLostUpdate(t *testing.T, a, b toolcrib.Store) {
	commit(t, a, toolcrib.Batch{Put: []toolcrib.Record{put("x", 1), put("y", 1)}})
	race(a, b, func(_ int, s toolcrib.Store) {
		for done := 0; done < 4; {
			both, err := s.Get(t.Context(), "x", "y")
			if err != nil || len(both) != 2 || both[0].Version != both[1].Version {
				t.Errorf("read %v, %v", both, err)
				return
			}
			n := both[0].Version
			err = s.Commit(t.Context(), &toolcrib.Batch{If: []toolcrib.Condition{{Key: "x", Version: n}}, Put: []toolcrib.Record{put("x", n+1), put("y", n+1)}, Lazy: true})
			if err == nil {
				done++
			} else if !errors.Is(err, toolcrib.ErrConflict) {
				t.Error(err)
				return
			}
		}
	})
	if got := get(t, a, "x")[0].Version; got != 1+16*4 {
		t.Errorf("counted to %d, want %d", got, 1+16*4)
	}
}

func conflictsStayApart(t *testing.T, a, _ toolcrib.Store) {
	race(a, a, func(i int, s toolcrib.Store) {
		key := strconv.FormatInt(int64(i), 16)
		err := s.Commit(t.Context(), &toolcrib.Batch{If: []toolcrib.Condition{{Key: key, Version: int64(i % 2)}}, Put: []toolcrib.Record{put(key, 1)}})
		if want := []error{nil, toolcrib.ErrConflict}[i%2]; !errors.Is(err, want) {
			t.Errorf("batch %d: got %v, want %v", i, err, want)
		}
	})
	wantKeys(t, a, "0 2 4 6 8 a c e", "")
}
