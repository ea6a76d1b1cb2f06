package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/testkit/pgtest"
	"github.com/toolcrib/toolcrib/store"
)

func init() {
	register("history", "whether cost follows the answer: pages of a long list, a long run, more replicas", benchHistory)
}

func benchHistory(ctx context.Context, r *report) error {
	return runParts(ctx, r, historyPages, historyMemory, historyReplicas)
}

const (
	commitDelay    = 10 * time.Millisecond
	writesInFlight = 4 // on each replica
)

// historyReplicas measures writes while the database, and not the CPU, is what they wait for.
func historyReplicas(ctx context.Context, r *report) error {
	server, err := pgtest.Start("fsync=off") // the delay stands for the disk
	if err != nil {
		return err
	}
	defer server.Close()
	address, err := server.NewDatabase()
	if err != nil {
		return err
	}
	// Each replica has its own Crib, store and connections.
	var replicas []*toolcrib.Crib
	for range 4 {
		db, err := store.Open(ctx, address)
		if err != nil {
			return err
		}
		defer db.Close()
		crib, err := storeCrib(ctx, &toolcrib.Options{Store: db})
		if err != nil {
			return err
		}
		defer crib.Close()
		replicas = append(replicas, crib)
	}
	if err := server.DelayCommits(address, commitDelay); err != nil {
		return err
	}
	if _, err := writeRate(ctx, replicas, time.Second); err != nil { // opens the connections
		return err
	}

	r.table("REPLICAS ON POSTGRESQL, 10 MS A COMMIT", "WRITES A SECOND")
	rates := map[int]float64{}
	for _, count := range []int{1, 4} {
		rates[count], err = writeRate(ctx, replicas[:count], 3*time.Second)
		if err != nil {
			return err
		}
		r.row(count, rates[count])
	}
	r.atLeast("writes of four replicas over those of one", rates[4]/rates[1], 3)
	return nil
}

// writeRate keeps writes in flight on each replica, each by a caller of its own, and returns how many end a second.
func writeRate(ctx context.Context, replicas []*toolcrib.Crib, length time.Duration) (float64, error) {
	var writes atomic.Int64
	var callers sync.WaitGroup
	errs := make([]error, len(replicas)*writesInFlight)
	start := time.Now()
	for i := range errs {
		ctx := toolcrib.WithCaller(ctx, toolcrib.Caller{ID: fmt.Sprint("user", i)})
		callers.Go(func() {
			for errs[i] == nil && time.Since(start) < length {
				errs[i] = storeCalls(ctx, replicas[i/writesInFlight], "refund", 1)
				writes.Add(1)
			}
		})
	}
	callers.Wait()
	return float64(writes.Load()) / time.Since(start).Seconds(), errors.Join(errs...)
}
