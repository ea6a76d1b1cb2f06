//go:build unix && !race

package simulation

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	_ "modernc.org/sqlite" // to lock the store
)

type faultKind string

const (
	kill   faultKind = "kills"
	outage faultKind = "outages"
	reload faultKind = "reloads"
)

// The faults come in this order, again and again. A kill is first, because the calls
// that it cuts off take longest to end.
var faultCycle = []faultKind{kill, outage, reload, kill, reload}

// Every tenth outage lasts longer than a request waits for the store, and than a heartbeat counts.
const (
	longOutageEvery = 10
	longOutage      = 33 * time.Second
)

type fault struct {
	kind       faultKind
	start, end time.Time
}

// A database is a store that can be taken away.
type database interface {
	address() string
	interrupt(length time.Duration) error
	// losesReads reports whether an interruption may lose the latest audit records of reads.
	losesReads() bool
}

// inject causes the next fault, and returns when it is over.
func (s *simulation) inject(random *rand.Rand) {
	f := fault{kind: faultCycle[len(s.faults)%len(faultCycle)], start: time.Now()}
	replica := random.IntN(len(s.cluster.replicas))
	process := s.cluster.replicas[replica].Load()
	var err error
	switch f.kind {
	case kill:
		process.kill()
		err = s.cluster.start(replica)
	case reload:
		err = process.reload()
	case outage:
		length := between(random, 100*time.Millisecond, 1500*time.Millisecond)
		if (s.count(outage)+1)%longOutageEvery == 0 {
			length = longOutage
		}
		err = s.db.interrupt(length)
	}
	if err != nil {
		s.t.Errorf("fault %d (%s): %v", len(s.faults), f.kind, err)
	}
	f.end = time.Now()
	s.faults = append(s.faults, f)
}

func (s *simulation) count(kind faultKind) int {
	count := 0
	for _, f := range s.faults {
		if f.kind == kind {
			count++
		}
	}
	return count
}

// during reports whether a fault of that kind was under way at any time from start to end.
func (s *simulation) during(kind faultKind, start, end time.Time) bool {
	for _, f := range s.faults {
		if f.kind == kind && f.start.Before(end) && f.end.After(start) {
			return true
		}
	}
	return false
}

// A sqliteFile is interrupted by another program that holds its write lock.
type sqliteFile string

func newSQLite(t *testing.T) sqliteFile { return sqliteFile(filepath.Join(t.TempDir(), "state.db")) }

func (f sqliteFile) address() string { return string(f) }

func (sqliteFile) losesReads() bool { return false }

func (f sqliteFile) interrupt(length time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	db, err := sql.Open("sqlite", string(f)+"?_txlock=immediate")
	if err != nil {
		return err
	}
	defer db.Close()
	for {
		tx, err := db.BeginTx(ctx, nil)
		if err == nil {
			time.Sleep(length)
			return tx.Rollback()
		}
		if ctx.Err() != nil {
			return err
		}
		time.Sleep(time.Millisecond) // the server has the lock
	}
}
