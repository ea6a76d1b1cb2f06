// Package retry says how long to wait between attempts.
package retry

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

// A Backoff gives waits that double from First up to Max. Each is shortened by
// a random part of up to a half, so that clients which failed together do not
// come back together. It is not safe for concurrent use.
type Backoff struct {
	First time.Duration
	Max   time.Duration

	ceiling time.Duration // of the last wait; zero before the first
}

// Next returns the next wait.
func (b *Backoff) Next() time.Duration {
	b.ceiling = min(max(2*b.ceiling, b.First), b.Max)
	return b.ceiling - rand.N(b.ceiling/2+1)
}

// Wait sleeps for the next wait. It returns the error of ctx if that ends first.
func (b *Backoff) Wait(ctx context.Context) error {
	return Sleep(ctx, b.Next())
}

// Reset makes the next wait the first again.
func (b *Backoff) Reset() {
	b.ceiling = 0
}

// Sleep waits for d. It returns the error of ctx if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// maxAfter keeps an absurd header from overflowing a Duration.
const maxAfter = 10 * 24 * time.Hour

// After returns the wait that a response's Retry-After header asks for, in
// seconds or as a date. It is zero if there is none that can be read.
func After(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, maxAfter.Seconds()) * float64(time.Second))
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(date), 0), maxAfter)
	}
	return 0
}
