package toolcrib

import (
	"hash/crc32"
	"slices"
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

func (d *dispatch) lockRates() (unlock func()) {
	mu := &d.rateLocks[crc32.ChecksumIEEE([]byte(d.call.Caller.ID))%uint32(len(d.rateLocks))]
	mu.Lock()
	return mu.Unlock
}

// countRates adds the call to each of its limits' windows, in the batch, or says
// which limit it would pass.
func (d *dispatch) countRates(now time.Time) (*Error, error) {
	for _, limit := range d.decision.Limits {
		key := keys.Rate.Key(d.call.Caller.ID, digestOf(limit.Key, limit.Per.String()))
		window, err := getOne[[]bucket](d.ctx, d.store, key)
		if err != nil {
			return nil, err
		}
		if window == nil {
			window = &stored[[]bucket]{Condition: Condition{Key: key}}
		}
		buckets := slices.DeleteFunc(window.value, func(b bucket) bool { return now.Sub(b.Last) >= limit.Per })
		calls, wait := 0, limit.Per
		for _, b := range buckets {
			calls, wait = calls+b.Calls, min(wait, limit.Per-now.Sub(b.Last))
		}
		if calls >= limit.Calls {
			refusal := failure(TransientFailure, "%s was not run: the rate limit of %d calls in %v is reached. Try again in %v.",
				d.entry.Name, limit.Calls, limit.Per, wait.Truncate(time.Second)+time.Second)
			refusal.RetryAfter = wait
			return refusal, nil
		}
		if len(buckets) == 0 || now.Sub(buckets[len(buckets)-1].First) >= limit.Per/rateBuckets {
			buckets = append(buckets, bucket{First: now})
		}
		last := &buckets[len(buckets)-1]
		last.Last, last.Calls = now, last.Calls+1
		d.batch.If = append(d.batch.If, window.Condition)
		d.batch.Put = append(d.batch.Put, newRecord(key, buckets, now.Add(limit.Per)))
	}
	return nil, nil
}
