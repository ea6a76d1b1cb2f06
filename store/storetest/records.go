package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
)

// putAwkwardKeys stores keys that trip up LIKE, quoting, or an order other than that of bytes.
func putAwkwardKeys(t *testing.T, s toolcrib.Store) {
	var batch toolcrib.Batch
	for key := range strings.FieldsSeq(`a/~ a/b a/B a/% a/_ a0 ab A/b a/' b/ 1 01`) {
		batch.Put = append(batch.Put, put(key, 1))
	}
	commit(t, s, batch)
}

func prefixes(t *testing.T, a, b toolcrib.Store) {
	putAwkwardKeys(t, a)
	wantKeys(t, b, `a/% a/' a/B a/_ a/b a/~`, "a/")
	wantKeys(t, b, `1 a/% a/_ b/`, "b/", "a/_", "a/%", "1", "none")
	wantKeys(t, b, "")
	commit(t, b, toolcrib.Batch{Delete: []string{"a/", "1"}, Put: []toolcrib.Record{put("a/new", 1)}})
	wantKeys(t, a, `01 A/b a/new a0 ab b/`, "")
}

// manyKeys names more keys in one batch, and in one Get, than a database has locks or parameters by default.
func manyKeys(t *testing.T, a, b toolcrib.Store) {
	const count = 8000
	var batch toolcrib.Batch
	var keys []string
	for i := range count {
		key := fmt.Sprintf(`many/%04d/"\/`, i)
		keys = append(keys, key)
		batch.If = append(batch.If, toolcrib.Condition{Key: key})
		batch.Put = append(batch.Put, put(key, 1))
	}
	commit(t, a, batch)
	if got := get(t, b, keys...); keysOf(got) != strings.Join(keys, " ") {
		t.Errorf("got %d records of %d, or other ones", len(got), count)
	}
}

func sameRecord(x, y toolcrib.Record) bool {
	return x.Key == y.Key && x.Version == y.Version && bytes.Equal(x.Value, y.Value) && x.Expires.Equal(y.Expires)
}

func values(t *testing.T, a, b toolcrib.Store) {
	records := []toolcrib.Record{
		{Key: "binary", Version: -1 << 63, Value: []byte("\x00\xff'\\\"")},
		{Key: "empty", Version: 1<<63 - 1, Expires: time.Now().Add(time.Hour)},
		{Key: "large", Version: 1<<53 + 1, Value: bytes.Repeat([]byte("0123456789"), 300_000)},
		{Key: strings.Repeat("z", 2400), Version: 1},
	}
	overwritten := put("binary", 7)
	commit(t, a, toolcrib.Batch{Put: append([]toolcrib.Record{overwritten}, records...)})
	if !slices.EqualFunc(get(t, b, ""), records, sameRecord) {
		t.Error("Get changed the records")
	}
	if !slices.EqualFunc(scan(t, b, toolcrib.Range{Limit: 10}), records, sameRecord) {
		t.Error("Scan changed the records")
	}
}

func scan(t *testing.T, s toolcrib.Store, page toolcrib.Range) []toolcrib.Record {
	t.Helper()
	records, err := s.Scan(t.Context(), page)
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func scanPages(t *testing.T, a, b toolcrib.Store) {
	putAwkwardKeys(t, a)
	// The first of these equals a prefix, and the others are the nearest keys after a/b.
	commit(t, a, toolcrib.Batch{Put: []toolcrib.Record{put("a/", 1), put("a/b ", 1), put("a/b!", 1)}})
	for _, c := range []struct {
		page toolcrib.Range
		want []string
	}{
		{toolcrib.Range{Limit: 3}, []string{"01", "1", "A/b"}},
		{toolcrib.Range{Limit: 2, Reverse: true}, []string{"b/", "ab"}},
		{toolcrib.Range{Prefix: "a/", Limit: 2}, []string{"a/", "a/%"}},
		{toolcrib.Range{Prefix: "a/", Limit: 2, Reverse: true}, []string{"a/~", "a/b!"}},
		{toolcrib.Range{Prefix: "a/", After: "a/", Limit: 1}, []string{"a/%"}},
		{toolcrib.Range{Prefix: "a/", After: "a/", Limit: 9, Reverse: true}, nil},
		{toolcrib.Range{Prefix: "a/", After: "a/b", Limit: 9}, []string{"a/b ", "a/b!", "a/~"}},
		{toolcrib.Range{Prefix: "a/", After: "a/B", Limit: 9, Reverse: true}, []string{"a/'", "a/%", "a/"}},
		{toolcrib.Range{Prefix: "a/", After: "a/absent", Limit: 1}, []string{"a/b"}},
		{toolcrib.Range{Prefix: "a/", After: "a/absent", Limit: 1, Reverse: true}, []string{"a/_"}},
		{toolcrib.Range{Prefix: "a/", After: "a/~", Limit: 9}, nil},
		{toolcrib.Range{Prefix: "a/%", Limit: 9}, []string{"a/%"}},
		{toolcrib.Range{Prefix: "absent/", Limit: 9}, nil},
		{toolcrib.Range{Prefix: "absent/", Limit: 9, Reverse: true}, nil},
	} {
		if got := keysOf(scan(t, b, c.page)); got != strings.Join(c.want, " ") {
			t.Errorf("%+v: got %q, want %q", c.page, got, c.want)
		}
	}
}

func conditions(t *testing.T, a, b toolcrib.Store) {
	const version = 1<<60 + 1
	holds := toolcrib.Condition{Key: "k", Version: version}
	commit(t, a, create("k", version))
	for _, broken := range []toolcrib.Condition{{Key: "k"}, {Key: "k", Version: version + 1}, {Key: "none", Version: 1}} {
		err := b.Commit(t.Context(), &toolcrib.Batch{
			If:     []toolcrib.Condition{holds, broken},
			Delete: []string{"k"},
			Put:    []toolcrib.Record{put("other", 1)},
			Audit:  []toolcrib.AuditRecord{{Tool: "t"}},
		})
		if !errors.Is(err, toolcrib.ErrConflict) {
			t.Errorf("%+v: got %v, want a conflict", broken, err)
		}
	}
	wantKeys(t, a, "k", "")
	if trail := audit(t, a, toolcrib.AuditQuery{}); len(trail) > 0 {
		t.Errorf("a refused batch left %d audit records", len(trail))
	}
	commit(t, b, toolcrib.Batch{If: []toolcrib.Condition{holds, {Key: "k/"}}, Delete: []string{"k"}, Lazy: true})
	wantKeys(t, a, "", "")
}

// create returns a batch that makes a record if there is none.
func create(key string, version int64) toolcrib.Batch {
	return toolcrib.Batch{If: []toolcrib.Condition{{Key: key}}, Put: []toolcrib.Record{put(key, version)}}
}

func expiry(t *testing.T, a, b toolcrib.Store) {
	far := put("far", 1)
	far.Expires = time.Now().AddDate(500, 0, 0)
	commit(t, a, toolcrib.Batch{Put: []toolcrib.Record{far, put("never", 1)}})
	commit(t, b, toolcrib.Batch{Put: []toolcrib.Record{put("other", 1)}})
	wantKeys(t, a, "far never other", "")
}
