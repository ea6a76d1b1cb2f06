package agent

import (
	"context"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/retry"
)

// A run can be what kills its process, and then the runs beside it die too. Taken over
// together each time, they would all reach maxTakeovers together. So after a few
// takeovers each run waits for a random time of its own, and the harmless ones finish
// their steps while the harmful one waits.
const (
	promptTakeovers    = 3  // in one step, with no delay
	maxTakeovers       = 10 // in one step, after which the run fails
	firstTakeoverDelay = 30 * time.Second
	maxTakeoverDelay   = 5 * time.Minute
)

// takeoverGrace is how long the drivers have to take over a run before it shows as failed.
const takeoverGrace = 3 * sweepInterval

// takeovers is how often a run has been taken over from a dead process since it last
// finished a step, or a sub-agent of it a turn.
type takeovers struct {
	Count int `json:"count"`
	// Delay is how long the drivers leave the run alone once its lease has lapsed again.
	Delay time.Duration `json:"delay,omitempty"`
}

// next returns the count after one more takeover, with a new delay.
func (t takeovers) next() takeovers {
	next := takeovers{Count: t.Count + 1}
	if next.Count >= maxTakeovers {
		return next // if it dies again it only fails, which need not wait
	}
	backoff := retry.Backoff{First: firstTakeoverDelay, Max: maxTakeoverDelay}
	for n := promptTakeovers; n <= next.Count; n++ {
		next.Delay = backoff.Next()
	}
	return next
}

// isDelayed reports whether it is too soon to take over a run whose lease lapsed so long ago.
func (t takeovers) isDelayed(lapsed time.Duration) bool {
	return lapsed > 0 && lapsed < t.Delay
}

// waiveTakeoverDelay has the drivers go on with the run as soon as its lease lapses, if it does.
func (r *openRun) waiveTakeoverDelay(ctx context.Context) error {
	if r.head.Takeovers.Delay == 0 {
		return nil
	}
	return r.store.Commit(ctx, &toolcrib.Batch{Put: []toolcrib.Record{readyMark(r.head.Agent, r.scope())}})
}
