package cli

import (
	"context"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/config"
)

const pruneEvery = time.Hour

// startRetention deletes what is older than the setting allows, at once and then every hour.
// Replicas need not agree on who does it: each deletes only what it still finds.
// stop returns once the work has ended, and may be called again.
func startRetention(ctx context.Context, crib *config.Crib, keep config.Retention) (stop func()) {
	if keep == (config.Retention{}) {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var working sync.WaitGroup
	working.Go(func() {
		ticks := time.Tick(pruneEvery)
		for {
			applyRetention(ctx, crib, keep)
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		working.Wait()
	}
}

// applyRetention logs a failure and leaves the rest to the next round.
func applyRetention(ctx context.Context, crib *config.Crib, keep config.Retention) {
	log := crib.Door(callDoor).Logger()
	report := func(what string, deleted int, err error) {
		if deleted > 0 {
			log.Info("retention deleted old "+what, "count", deleted)
		}
		if err != nil && ctx.Err() == nil {
			log.Warn("retention could not delete old "+what, "error", err)
		}
	}
	if keep.Runs > 0 {
		deleted, err := agent.Prune(ctx, crib.Crib, time.Now().Add(-keep.Runs))
		report("runs", deleted, err)
	}
	if keep.Audit > 0 && crib.DB() != nil { // a store in memory keeps only its latest records anyway
		deleted, err := crib.DB().Prune(ctx, time.Now().Add(-keep.Audit))
		report("audit records", deleted, err)
	}
}
