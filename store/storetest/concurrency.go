package storetest

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolcrib/toolcrib"
)

const (
	racers = 16
	rounds = 10
)

// race runs fn once for each racer, all at the same time, on the two handles in turn.
func race(a, b toolcrib.Store, fn func(racer int, s toolcrib.Store)) {
	handles := []toolcrib.Store{a, b}
	var wg sync.WaitGroup
	for i := range racers {
		wg.Go(func() { fn(i, handles[i%2]) })
	}
	wg.Wait()
}

// tryCommit reports whether a batch was applied. An error other than a conflict fails the test.
func tryCommit(t *testing.T, s toolcrib.Store, batch toolcrib.Batch) bool {
	err := s.Commit(t.Context(), &batch)
	if err != nil && !errors.Is(err, toolcrib.ErrConflict) {
		t.Error(err)
	}
	return err == nil
}

func oneCreator(t *testing.T, a, b toolcrib.Store) {
	for round := range rounds {
		key := fmt.Sprint("k/", round, "/")
		var winners atomic.Int32
		race(a, b, func(racer int, s toolcrib.Store) {
			if tryCommit(t, s, create(key, int64(racer+1))) {
				winners.Add(1)
			}
		})
		if winners.Load() != 1 {
			t.Fatalf("%d writers made one record", winners.Load())
		}
	}
}

// noLostUpdate counts in two records at once, which must never be seen to differ.
func noLostUpdate(t *testing.T, a, b toolcrib.Store) {
	const each = 4
	commit(t, a, toolcrib.Batch{Put: []toolcrib.Record{put("x", 1), put("y", 1)}})
	race(a, b, func(_ int, s toolcrib.Store) {
		for done := 0; done < each && !t.Failed(); {
			both, err := s.Get(t.Context(), "x", "y")
			if err != nil || len(both) != 2 || both[0].Version != both[1].Version {
				t.Errorf("read %v, %v", both, err)
				return
			}
			n := both[0].Version
			increment := toolcrib.Batch{
				If:   []toolcrib.Condition{{Key: "x", Version: n}},
				Put:  []toolcrib.Record{put("x", n+1), put("y", n+1)},
				Lazy: true,
			}
			if tryCommit(t, s, increment) {
				done++
			}
		}
	})
	if got := get(t, a, "x")[0].Version; got != 1+racers*each {
		t.Errorf("counted to %d, want %d", got, 1+racers*each)
	}
}

// noWriteSkew has each handle make a record on condition that the other's is absent.
func noWriteSkew(t *testing.T, a, b toolcrib.Store) {
	for round := range rounds {
		keys := []string{fmt.Sprint("left/", round, "/"), fmt.Sprint("right/", round, "/")}
		race(a, b, func(racer int, s toolcrib.Store) {
			own := keys[racer%2]
			other := keys[1-racer%2]
			tryCommit(t, s, toolcrib.Batch{If: []toolcrib.Condition{{Key: other}}, Put: []toolcrib.Record{put(own, 1)}})
		})
		if made := get(t, a, keys...); len(made) != 1 {
			t.Fatalf("got %q, want one of %q", keysOf(made), keys)
		}
	}
}

// deleteMissesNothing adds records under a prefix, on condition that one there is unchanged,
// while that prefix is deleted. Each is either refused or deleted with the rest.
func deleteMissesNothing(t *testing.T, a, b toolcrib.Store) {
	for round := range rounds {
		prefix := fmt.Sprint("p/", round, "/")
		if round%2 == 1 {
			prefix += "part-of-a-segment"
		}
		guard := toolcrib.Condition{Key: prefix + "-guard/", Version: 1}
		commit(t, a, create(guard.Key, guard.Version))
		race(a, b, func(racer int, s toolcrib.Store) {
			if racer == racers/2 {
				tryCommit(t, s, toolcrib.Batch{Delete: []string{prefix}})
				return
			}
			added := put(fmt.Sprint(prefix, racer, "/deep/"), 1)
			tryCommit(t, s, toolcrib.Batch{If: []toolcrib.Condition{guard}, Put: []toolcrib.Record{added}})
		})
		wantKeys(t, b, "", prefix)
	}
}

// conflictsStayApart checks that a refused batch does not take others down with it.
func conflictsStayApart(t *testing.T, a, _ toolcrib.Store) {
	race(a, a, func(racer int, s toolcrib.Store) {
		batch := create(strconv.FormatInt(int64(racer), 16), 1)
		wantApplied := racer%2 == 0
		if !wantApplied {
			batch.If[0].Version = 1
		}
		if applied := tryCommit(t, s, batch); applied != wantApplied {
			t.Errorf("batch %d: applied is %v", racer, applied)
		}
	})
	wantKeys(t, a, "0 2 4 6 8 a c e", "")
}
