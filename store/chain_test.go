package store_test

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/testkit/oldstore"
	"github.com/toolcrib/toolcrib/keyring"
	"github.com/toolcrib/toolcrib/store"
)

var (
	trailKey   = keyring.Generate()
	trailStart = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
)

func openChained(t *testing.T, address, keys string) *store.DB {
	t.Helper()
	db := open(t, address)
	if err := db.Chain(t.Context(), must(keyring.Parse(keys))); err != nil {
		t.Fatal(err)
	}
	return db
}

// addCalls writes calls by dana and lee in turn. The one numbered n began n seconds after trailStart.
func addCalls(t *testing.T, db *store.DB, first, last int) {
	t.Helper()
	batch := &toolcrib.Batch{Lazy: true}
	for n := first; n <= last; n++ {
		caller := []string{"dana", "lee"}[n%2]
		batch.Audit = append(batch.Audit, toolcrib.AuditRecord{
			Time:       trailStart.Add(time.Duration(n) * time.Second),
			Caller:     caller,
			CallerName: caller + "-private-name",
			Tool:       "bash",
			Input:      fmt.Appendf(nil, `{"text":"%s-private-input-%d"}`, caller, n),
			Facts:      toolcrib.Facts{"programs": {caller + "-private-program"}},
			Error:      caller + "-private-error",
			Outcome:    "internal",
		})
	}
	if err := db.Commit(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
}

func intact(t *testing.T, db *store.DB, kept ...store.Head) *store.Verification {
	t.Helper()
	found := must(db.Verify(t.Context(), kept...))
	if len(found.Faults) > 0 {
		t.Fatalf("faults: %+v", found.Faults)
	}
	return found
}

func wantFault(t *testing.T, db *store.DB, want string, kept ...store.Head) {
	t.Helper()
	faults := must(db.Verify(t.Context(), kept...)).Faults
	if !strings.Contains(fmt.Sprint(faults), want) {
		t.Fatalf("faults: %+v; want %q", faults, want)
	}
}

// tamper changes a store of either kind behind its back.
func tamper(t *testing.T, address, statement string) {
	t.Helper()
	driver := "sqlite"
	if strings.HasPrefix(address, "postgres://") {
		driver = "pgx"
	} else {
		address += "?_pragma=busy_timeout(30000)"
	}
	database := must(sql.Open(driver, address))
	defer database.Close()
	if _, err := database.Exec(statement); err != nil {
		t.Fatal(err)
	}
}

func before(n int) time.Time { return trailStart.Add(time.Duration(n) * time.Second) }

func forget(t *testing.T, db *store.DB, caller string) toolcrib.Forgotten {
	t.Helper()
	crib := must(toolcrib.New(t.Context(), &toolcrib.Options{Store: db}))
	defer crib.Close()
	return must(crib.Forget(t.Context(), caller))
}

func TestChain(t *testing.T) { checkChain(t, func(t *testing.T) string { return newPath(t) }) }

func checkChain(t *testing.T, fresh func(*testing.T) string) {
	for name, check := range map[string]func(*testing.T, func(*testing.T) string){
		"Tampering":    checkTampering,
		"Index":        checkIndexTampering,
		"HeadRemoved":  checkHeadRemoved,
		"Pruning":      checkPruning,
		"Keys":         checkKeyChanges,
		"Concurrently": checkChainConcurrently,
		"Copy":         checkCopy,
	} {
		t.Run(name, func(t *testing.T) { check(t, fresh) })
	}
}

// checkTampering spoils a trail in which 1 to 4 are pruned, dana's even ones are erased, 21 and 22 are those events,
// and 23 to 26 came later. No fault may go away when the trail is then written to, pruned and erased.
func checkTampering(t *testing.T, fresh func(*testing.T) string) {
	original := openChained(t, fresh(t), trailKey)
	addCalls(t, original, 1, 20)
	must(original.Prune(t.Context(), before(5)))
	forget(t, original, "dana")
	addCalls(t, original, 23, 26)
	if found := intact(t, original); found.Records != 22 || found.Pruned != 4 || found.Erased != 8 || found.Adopted != 0 {
		t.Fatalf("got %+v", found)
	}

	const swap = `UPDATE toolcrib_audit SET seq = 99 WHERE seq = 9; UPDATE toolcrib_audit SET seq = 9 WHERE seq = 11;
		UPDATE toolcrib_audit SET seq = 11 WHERE seq = 99`
	for name, tc := range map[string]struct{ statement, want string }{
		"caller":           {`UPDATE toolcrib_audit SET record = replace(record, '"lee"', '"kim"') WHERE seq = 7`, "record 7 was altered"},
		"input":            {`UPDATE toolcrib_audit SET input = '{}' WHERE seq = 7`, "record 7 was altered"},
		"error":            {`UPDATE toolcrib_audit SET record = replace(record, 'private-error', 'x') WHERE seq = 7`, "record 7 was altered"},
		"time":             {`UPDATE toolcrib_audit SET record = replace(record, '2020-', '2010-') WHERE seq = 25`, "record 25 was altered"},
		"erased record":    {`UPDATE toolcrib_audit SET record = replace(record, 'bash', 'ls') WHERE seq = 8`, "record 8 was altered"},
		"input put back":   {`UPDATE toolcrib_audit SET input = '{}' WHERE seq = 8`, "record 8 was altered"},
		"removed":          {`DELETE FROM toolcrib_audit WHERE seq = 10`, "record 10 was removed"},
		"after the pruned": {`DELETE FROM toolcrib_audit WHERE seq < 7`, "records 5 to 6 were removed"},
		"end":              {`DELETE FROM toolcrib_audit WHERE seq > 24`, "records 25 to 26 were removed"},
		"all":              {`DELETE FROM toolcrib_audit`, "records 5 to 26 were removed"},
		"reordered":        {swap, "record 9 was altered"},
		"end with its head": {
			`DELETE FROM toolcrib_audit WHERE seq = 26;
			UPDATE toolcrib_meta SET seq = 25, chained = 25, link = (SELECT link FROM toolcrib_audit WHERE seq = 25)`,
			"the head of the chain was altered",
		},
		"passed off as pruned": {
			`UPDATE toolcrib_gaps SET last = 5, link_out = (SELECT link FROM toolcrib_audit WHERE seq = 5);
			DELETE FROM toolcrib_audit WHERE seq = 5`,
			"the list of pruned records was altered",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := fresh(t)
			must(original.CopyTo(t.Context(), open(t, address)))
			db := openChained(t, address, trailKey)
			tamper(t, address, tc.statement)
			wantFault(t, db, tc.want)

			addCalls(t, db, 27, 28)
			forget(t, db, "lee")
			_, _ = db.Prune(t.Context(), before(100)) // it refuses some of these trails
			if faults := must(db.Verify(t.Context())).Faults; len(faults) == 0 {
				t.Error("later work has covered the fault up")
			}
		})
	}
	t.Run("erased without forget", func(t *testing.T) {
		db := openChained(t, fresh(t), trailKey)
		addCalls(t, db, 1, 4)
		must(db.Erase(t.Context(), "lee", 5))
		wantFault(t, db, "the input of record 1 was erased")
	})
}

func checkHeadRemoved(t *testing.T, fresh func(*testing.T) string) {
	for _, removal := range []string{
		`UPDATE toolcrib_meta SET chained = NULL; UPDATE toolcrib_audit SET link = NULL`,
		`UPDATE toolcrib_meta SET chained = NULL, link = NULL, gaps = NULL, key_id = NULL, seal = NULL`,
	} {
		address := fresh(t)
		writer := openChained(t, address, trailKey)
		addCalls(t, writer, 1, 3)
		intact(t, writer)
		tamper(t, address, `UPDATE toolcrib_audit SET input = '{}' WHERE seq = 2; `+removal)

		db := open(t, address)
		if err := db.Chain(t.Context(), must(keyring.Parse(trailKey))); !errors.Is(err, store.ErrSeal) {
			t.Errorf("the chain was begun anew: %v", err)
		}
		addCalls(t, db, 4, 4)
		wantFault(t, db, "cannot be confirmed")
		if err := db.Reseal(t.Context()); err != nil {
			t.Fatal(err)
		}
		if found := intact(t, db); found.Resealed.IsZero() || found.Adopted != 5 {
			t.Errorf("after resealing: %+v", found)
		}
	}
}

func checkIndexTampering(t *testing.T, fresh func(*testing.T) string) {
	address := fresh(t)
	writer := openChained(t, address, trailKey)
	addCalls(t, writer, 1, 1030)
	db := openChained(t, address, trailKey)
	awaitBlock(t, address)
	intact(t, db)
	tamper(t, address, `UPDATE toolcrib_blocks SET caller = tool`)
	wantFault(t, db, "the index of records 1 to 1024")
}

// awaitBlock waits until the first block has been sealed in the background.
func awaitBlock(t *testing.T, address string) {
	database := must(sql.Open(map[bool]string{true: "pgx", false: "sqlite"}[strings.Contains(address, "://")], address))
	defer database.Close()
	for sealed := 0; sealed == 0 && t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
		_ = database.QueryRow(`SELECT sealed FROM toolcrib_meta`).Scan(&sealed) // it may meet a lock
	}
}

func checkPruning(t *testing.T, fresh func(*testing.T) string) {
	ctx := t.Context()
	db := openChained(t, fresh(t), trailKey)
	// Calls end in another order than they begin, so pruning leaves holes at first.
	for _, n := range []int{3, 9, 1, 8, 2, 7, 4} {
		addCalls(t, db, n, n)
	}
	early := intact(t, db).Head
	for _, step := range []struct{ before, want int }{{3, 2}, {5, 2}, {5, 0}, {9, 2}, {10, 1}} {
		if pruned := must(db.Prune(ctx, before(step.before))); pruned != step.want {
			t.Fatalf("before %d: pruned %d, want %d", step.before, pruned, step.want)
		}
		intact(t, db, early)
	}
	if events := must(db.Audit(ctx, toolcrib.AuditQuery{Event: toolcrib.EventPrune})); len(events) != 4 || events[3].Detail["count"] != "1" {
		t.Errorf("the events are %+v", events)
	}
	if pruned := must(db.PruneThrough(ctx, time.Now(), 9)); pruned != 2 {
		t.Errorf("pruned %d of the records through 9", pruned)
	}
	if found := intact(t, db, early); len(found.PrunedHeads) != 1 || found.Pruned != 9 {
		t.Errorf("got %+v", found)
	}
}

func checkKeyChanges(t *testing.T, fresh func(*testing.T) string) {
	ctx := t.Context()
	address := fresh(t)
	addCalls(t, openChained(t, address, trailKey), 1, 2)
	intact(t, openChained(t, address, trailKey))

	next := keyring.Generate()
	openChained(t, address, next+" "+trailKey)
	rotated := openChained(t, address, next)
	addCalls(t, rotated, 3, 4)
	head := intact(t, rotated).Head

	stranger := open(t, address)
	if err := stranger.Chain(ctx, keyring.Random()); !errors.Is(err, store.ErrSeal) {
		t.Fatalf("with another key: %v", err)
	}
	wantFault(t, stranger, "which this process lacks")
	if _, err := stranger.Prune(ctx, time.Now()); !errors.Is(err, store.ErrSeal) {
		t.Errorf("pruning with another key: %v", err)
	}
	addCalls(t, stranger, 5, 6)
	must(stranger.Audit(ctx, toolcrib.AuditQuery{}))
	if found := must(rotated.Verify(ctx)); len(found.Faults) == 0 && found.Adopted != 2 {
		t.Errorf("records that were written with another key pass as any others: %+v", found)
	}

	if err := stranger.Reseal(ctx); err != nil {
		t.Fatal(err)
	}
	if found := intact(t, stranger, head); found.Resealed.IsZero() || found.Adopted < 2 {
		t.Errorf("after resealing: %+v", found)
	}
}

func checkChainConcurrently(t *testing.T, fresh func(*testing.T) string) {
	address := fresh(t)
	replicas := []*store.DB{openChained(t, address, trailKey), openChained(t, address, trailKey)}
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			for n := range 10 {
				addCalls(t, replicas[i%2], n, n)
			}
		})
	}
	var heads []store.Head
	for range 3 {
		heads = append(heads, intact(t, replicas[0]).Head)
		must(replicas[1].Prune(t.Context(), before(2)))
	}
	writers.Wait()
	if found := intact(t, replicas[1], heads...); found.Records+found.Pruned < 80 || found.Adopted > 0 {
		t.Errorf("got %+v", found)
	}
}

// checkCopy copies from SQLite to the kind under test, and back.
func checkCopy(t *testing.T, fresh func(*testing.T) string) {
	ctx := t.Context()
	first := openChained(t, oldstore.SQLite(t), trailKey)
	addCalls(t, first, 1, 10)
	must(first.Prune(ctx, before(3)))
	forget(t, first, "dana")
	head := intact(t, first).Head

	address := fresh(t)
	second := open(t, address)
	third := open(t, newPath(t))
	copied := must(first.CopyTo(ctx, second))
	must(second.CopyTo(ctx, third))
	everything := toolcrib.AuditQuery{Event: toolcrib.AnyEvent}
	records, trail := must(first.Get(ctx, "")), must(first.Audit(ctx, everything))
	if copied.Records != int64(len(records)) || copied.AuditRecords != int64(len(trail)) {
		t.Errorf("copied %+v of %d and %d", copied, len(records), len(trail))
	}
	for _, db := range []*store.DB{second, third} {
		if fmt.Sprint(must(db.Get(ctx, ""))) != fmt.Sprint(records) || !reflect.DeepEqual(must(db.Audit(ctx, everything)), trail) {
			t.Errorf("%s differs", db)
		}
	}
	goesOn := openChained(t, address, trailKey)
	addCalls(t, goesOn, 11, 12)
	intact(t, goesOn, head)

	if _, err := first.CopyTo(ctx, second); !errors.Is(err, store.ErrNotEmpty) {
		t.Errorf("a second copy: %v", err)
	}
	if _, err := second.CopyTo(ctx, goesOn); err == nil || !strings.Contains(err.Error(), "into itself") {
		t.Errorf("a copy into itself: %v", err)
	}
	wantFault(t, first, "its end was cut off", intact(t, goesOn).Head)
	addCalls(t, first, 50, 51)
	wantFault(t, first, "is not the one that the kept head names", intact(t, goesOn).Head)
}

func TestChainTakesInFormat1(t *testing.T) { checkChainsFormat1(t, oldstore.SQLite(t)) }

func TestChainGoesOnWithAnUpgradeThatWasCutShort(t *testing.T) {
	for _, last := range []int{0, 600, oldstore.AuditRecords - 1} {
		path := oldstore.SQLite(t)
		db := open(t, path)
		tamper(t, path, fmt.Sprintf(`CREATE TRIGGER cut BEFORE UPDATE ON toolcrib_audit WHEN new.seq > %d
			BEGIN SELECT raise(ABORT, 'cut short'); END`, last))
		if err := db.Chain(t.Context(), must(keyring.Parse(trailKey))); err == nil {
			t.Fatalf("the upgrade went past record %d", last)
		}
		tamper(t, path, `DROP TRIGGER cut`)
		checkChainsFormat1(t, path)
	}
}

func checkChainsFormat1(t *testing.T, address string) {
	trail := must(open(t, address).Audit(t.Context(), toolcrib.AuditQuery{}))
	db := openChained(t, address, trailKey)
	if found := intact(t, db); found.Adopted != oldstore.AuditRecords {
		t.Errorf("got %+v", found)
	}
	if !reflect.DeepEqual(must(db.Audit(t.Context(), toolcrib.AuditQuery{})), trail) {
		t.Error("chaining has changed the records")
	}
	tamper(t, address, `UPDATE toolcrib_audit SET input = '1' WHERE seq = 3`)
	wantFault(t, db, "record 3 was altered")
}

func TestForgottenIsNotInTheFiles(t *testing.T) {
	ctx := t.Context()
	path := newPath(t)
	db := openChained(t, path, trailKey)
	other := open(t, path) // keeps the write-ahead log in use
	for n := 1; n < 1200; n += 100 {
		addCalls(t, db, n, n+99)
		big := toolcrib.Record{Key: fmt.Sprintf("log/dana/r/%d/", n), Version: 1, Value: bytes.Repeat([]byte("dana-private-turn"), n)}
		if err := other.Commit(ctx, &toolcrib.Batch{Put: []toolcrib.Record{big}, Lazy: true}); err != nil {
			t.Fatal(err)
		}
	}
	awaitBlock(t, path)
	if count := forget(t, db, "dana"); count.Inputs != 600 {
		t.Errorf("got %+v", count)
	}
	var files []byte
	for _, name := range must(filepath.Glob(path + "*")) {
		if !strings.HasSuffix(name, "-shm") {
			files = append(files, must(os.ReadFile(name))...)
		}
	}
	if at := bytes.Index(files, []byte("dana-private")); at >= 0 {
		t.Errorf("the files still hold %q", files[at:at+24])
	}
	if !bytes.Contains(files, []byte("lee-private-input")) {
		t.Error("another caller's inputs are gone too")
	}
	calls := must(other.Audit(ctx, toolcrib.AuditQuery{Caller: "dana"}))
	if len(calls) != 600 || !calls[0].Erased || calls[0].Input != nil || calls[0].Tool != "bash" {
		t.Errorf("the trail has %d of the calls, the first as %+v", len(calls), calls[0])
	}
	intact(t, db)
}

func FuzzParseHead(f *testing.F) {
	f.Add("12:" + strings.Repeat("ab", 32) + "\r\n")
	f.Add("-1:00")
	f.Fuzz(func(t *testing.T, text string) {
		head, err := store.ParseHead(text)
		if err != nil {
			return
		}
		if again, err := store.ParseHead(head.String()); err != nil || again != head {
			t.Errorf("%q reads back as %v, %v", text, again, err)
		}
	})
}
