package storetest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func audit(t *testing.T, s toolcrib.Store, q toolcrib.AuditQuery) []toolcrib.AuditRecord {
	t.Helper()
	records, err := s.Audit(t.Context(), q)
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func auditFields(t *testing.T, a, b toolcrib.Store) {
	whole := toolcrib.AuditRecord{
		Time: epoch.Add(123456789), Call: "c", Caller: "dana\x00x", Client: "é'\"\\", Door: "mcp", Run: "r", Tool: "t",
		Effect: toolcrib.Write, Input: json.RawMessage(`{"z":9007199254740993,"a":"<\u0000>"}`), Facts: toolcrib.Facts{"programs": {"ls", "\x00"}},
		Decision: toolcrib.Ask, Rule: "rule", Approval: "apr", Approver: "lee", Outcome: "internal", Error: "e\n", Duration: 1234567, Size: 9, Digest: "d",
	}
	broken := toolcrib.AuditRecord{Time: epoch, Tool: "bad\xff\xfename", Error: "\xc3", Input: json.RawMessage("\"\xff\"")}
	commit(t, a, toolcrib.Batch{Audit: []toolcrib.AuditRecord{whole, broken}})

	got := audit(t, b, toolcrib.AuditQuery{Caller: whole.Caller})
	if len(got) != 1 || got[0].Seq <= 0 {
		t.Fatalf("got %+v", got)
	}
	if whole.Seq = got[0].Seq; !reflect.DeepEqual(got[0], whole) {
		t.Errorf("got  %+v\nwant %+v", got[0], whole)
	}
	if got := audit(t, b, toolcrib.AuditQuery{Tool: broken.Tool}); len(got) != 1 || !strings.HasSuffix(got[0].Tool, "name") {
		t.Errorf("the record with invalid UTF-8 came back as %+v", got)
	}
}

// auditQueries compares seeded queries with the answers of the memory store.
func auditQueries(t *testing.T, a, b toolcrib.Store) {
	const count = 3300
	random := rand.New(rand.NewPCG(1, 2))
	name := func(n int) string { return fmt.Sprint("n", random.IntN(n)) }
	reference := toolcrib.NewMemoryStore()
	for from := 0; from < count; from += 300 {
		batch := toolcrib.Batch{Lazy: true}
		for i := from; i < from+300; i++ {
			batch.Audit = append(batch.Audit, toolcrib.AuditRecord{
				Time: epoch.Add(time.Duration(i-random.IntN(200)) * time.Second), Call: fmt.Sprint(i),
				Caller: name(3), Run: name(400), Tool: name(5), Door: name(2), Decision: toolcrib.Action(name(2)), Outcome: name(3),
			})
		}
		commit(t, a, batch)
		commit(t, reference, batch)
	}
	all := audit(t, b, toolcrib.AuditQuery{})
	if len(all) != count {
		t.Fatalf("got %d records, want %d", len(all), count)
	}
	for range 100 {
		var q toolcrib.AuditQuery
		for _, set := range []func(){
			func() { q.Caller = name(4) }, func() { q.Run = name(400) }, func() { q.Tool = name(5) }, func() { q.Door = name(2) },
			func() { q.Decision = toolcrib.Action(name(2)) }, func() { q.Outcome = name(3) },
			func() { q.Since = all[random.IntN(count)].Time }, func() { q.Until = all[random.IntN(count)].Time },
			func() { q.After = 1 + random.Int64N(count) }, func() { q.Before = 1 + random.Int64N(count) },
			func() { q.Limit = random.IntN(50) }, func() { q.Limit = random.IntN(2000) }, func() { q.Oldest = true },
		} {
			if random.IntN(4) == 0 {
				set()
			}
		}
		want := audit(t, reference, q)
		for _, bound := range []*int64{&q.After, &q.Before} { // a store may leave gaps in Seq
			if *bound > 0 {
				*bound = all[*bound-1].Seq
			}
		}
		if got := audit(t, b, q); !slices.EqualFunc(got, want, func(x, y toolcrib.AuditRecord) bool { return x.Call == y.Call }) {
			t.Fatalf("%+v: got %d records, want %d, or other ones", q, len(got), len(want))
		}
	}
}

// following reads the trail while it is written, and must see each record once.
func following(t *testing.T, a, b toolcrib.Store) {
	written := make(chan struct{})
	go func() {
		defer close(written)
		race(a, b, func(_ int, s toolcrib.Store) {
			for i := range 20 {
				if err := s.Commit(t.Context(), &toolcrib.Batch{Audit: make([]toolcrib.AuditRecord, 4), Lazy: i > 0}); err != nil {
					t.Error(err)
				}
			}
		})
	}()
	seen, after := 0, int64(0)
	for more := true; more; {
		select {
		case <-written:
			more = false
		case <-time.After(time.Millisecond):
		}
		for _, r := range audit(t, a, toolcrib.AuditQuery{After: after}) {
			seen, after = seen+1, r.Seq
		}
	}
	if seen != 16*20*4 {
		t.Errorf("followed %d records of %d", seen, 16*20*4)
	}
}
