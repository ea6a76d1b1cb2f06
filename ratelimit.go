package toolcrib

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/keys"
)

// rateBuckets bounds a window's record. A call counts for up to one bucket too
// long, and never too short.
const rateBuckets = 60

// A bucket counts the calls that started close together.
type bucket struct {
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	Calls int       `json:"calls"`
}

// lockRates makes one caller's calls in this process take turns at counting, which
// spares the store their conflicts.
func (c *core) lockRates(caller Caller) (unlock func()) {
	lock := c.rateLocks.hold(caller.ID)
	lock.Lock()
	return func() {
		lock.Unlock()
		c.rateLocks.drop(caller.ID)
	}
}

// callerLocks has a lock for each caller who holds one or waits for it.
type callerLocks struct {
	mu    sync.Mutex
	locks map[string]*callerLock
}

type callerLock struct {
	sync.Mutex
	users int
}

func (l *callerLocks) hold(caller string) *callerLock {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.locks[caller] == nil {
		l.locks[caller] = &callerLock{}
	}
	l.locks[caller].users++
	return l.locks[caller]
}

func (l *callerLocks) drop(caller string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.locks[caller].users--
	if l.locks[caller].users == 0 {
		delete(l.locks, caller)
	}
}

// countRates returns the batch that counts the call against each of its limits.
// An [*Error] says which limit the call would pass.
func (c *core) countRates(ctx context.Context, j *judgment, now time.Time) (Batch, error) {
	var batch Batch
	for _, limit := range j.decision.Limits {
		key := keys.Rate.Key(j.call.Caller.ID, digestOf(limit.Key, limit.Per.String()))
		window, err := getOne[[]bucket](ctx, c.store, key)
		if err != nil {
			return Batch{}, err
		}
		buckets := slices.DeleteFunc(window.value, func(b bucket) bool { return now.Sub(b.Last) >= limit.Per })
		calls := 0
		wait := limit.Per // until the first bucket leaves the window
		for _, b := range buckets {
			calls += b.Calls
			wait = min(wait, limit.Per-now.Sub(b.Last))
		}
		if calls >= limit.Calls {
			refusal := failure(TransientFailure, "%s was not run: the rate limit of %d calls in %v is reached. Try again in %v.",
				j.entry.Name, limit.Calls, limit.Per, wait.Truncate(time.Second)+time.Second)
			refusal.RetryAfter = wait
			return Batch{}, refusal
		}

		if len(buckets) == 0 || now.Sub(buckets[len(buckets)-1].First) >= limit.Per/rateBuckets {
			buckets = append(buckets, bucket{First: now})
		}
		newest := &buckets[len(buckets)-1]
		newest.Last = now
		newest.Calls++
		batch.If = append(batch.If, window.Condition)
		batch.Put = append(batch.Put, newRecord(key, buckets, now.Add(limit.Per)))
	}
	return batch, nil
}
