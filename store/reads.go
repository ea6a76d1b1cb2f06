package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib"
)

// overlapAfter is how long work waits for the round trip before it. What arrives meanwhile shares
// the next one, which costs the database far less than one each. After that it goes on beside it,
// so that a slow statement holds up nobody else.
const overlapAfter = 4 * time.Millisecond

type getFunc func(ctx context.Context, prefixes []string) ([]toolcrib.Record, error)

// A readQueue lets concurrent calls of [DB.Get] share a statement. A call joins only
// one that has not been sent, so it sees all that was committed before it.
type readQueue struct {
	get getFunc

	mu   sync.Mutex
	next *sharedRead // still takes calls
	last *sharedRead // the newest that was sent
}

type sharedRead struct {
	prefixes []string

	done    chan struct{}
	records []toolcrib.Record // sorted by key
	err     error
}

func (q *readQueue) read(ctx context.Context, prefixes []string) ([]toolcrib.Record, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	shared := q.join(prefixes)
	select {
	case <-shared.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if errors.Is(shared.err, ErrDamaged) {
		return q.get(ctx, prefixes) // the damaged record may be another call's
	}
	return recordsUnder(shared.records, prefixes), shared.err
}

func (q *readQueue) join(prefixes []string) *sharedRead {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.next == nil {
		q.next = &sharedRead{done: make(chan struct{})}
		go q.send(q.next, q.last)
	}
	q.next.prefixes = append(q.next.prefixes, prefixes...)
	return q.next
}

func (q *readQueue) send(shared, previous *sharedRead) {
	if previous != nil {
		select {
		case <-previous.done:
		case <-time.After(overlapAfter):
		}
	}
	q.mu.Lock()
	q.next = nil
	q.last = shared
	q.mu.Unlock()

	shared.records, shared.err = q.get(context.Background(), outermost(shared.prefixes))
	close(shared.done)

	q.mu.Lock()
	defer q.mu.Unlock()
	if q.last == shared {
		q.last = nil // its records need not stay in memory
	}
}

// outermost returns the prefixes that no other one starts.
func outermost(prefixes []string) []string {
	var outer []string
	for _, prefix := range slices.Sorted(slices.Values(prefixes)) {
		if len(outer) == 0 || !strings.HasPrefix(prefix, outer[len(outer)-1]) {
			outer = append(outer, prefix)
		}
	}
	return outer
}

func recordsUnder(sorted []toolcrib.Record, prefixes []string) (found []toolcrib.Record) {
	compare := func(r toolcrib.Record, key string) int { return strings.Compare(r.Key, key) }
	for _, prefix := range outermost(prefixes) {
		i, _ := slices.BinarySearchFunc(sorted, prefix, compare)
		for ; i < len(sorted) && strings.HasPrefix(sorted[i].Key, prefix); i++ {
			found = append(found, sorted[i])
		}
	}
	return found
}
