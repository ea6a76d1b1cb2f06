package toolcrib

import (
	"context"
	"errors"
	"time"

	"github.com/toolcrib/toolcrib/internal/heartbeat"
)

// A client that gives up on a call and sends it again looks like one that makes
// two identical calls on purpose, until its first connection is seen to be gone.
// That can be a moment after the second call arrives. So the second waits for as
// long as the first has run, within these bounds, to see whether it is a retry.
const (
	minRetryAge  = 20 * time.Millisecond
	maxRetryWait = 2 * time.Second
)

var errDuplicateRunning = errors.New("an identical call has still not ended")

// duplicates is what became of the earlier calls that are identical to a new one.
type duplicates struct {
	// unknown holds the keys of those that may or may not have taken effect.
	unknown []string
	// undelivered is one whose result never reached the caller.
	undelivered stored[executionState]
	// external is one that has become an external call.
	external stored[executionState]
}

// awaitDuplicates waits for the identical calls that could bear on this one: those
// whose caller has gone, and those of other processes, which may have died.
func (c *core) awaitDuplicates(ctx context.Context, j *judgment, keys []string) (duplicates, error) {
	var found duplicates
	if len(keys) == 0 {
		return found, nil
	}
	ctx, cancel := c.whileDuplicateMayRun(ctx, j)
	defer cancel()
	for _, key := range keys {
		// A call with an id is no retry of a call with another.
		if first, local := c.localExecution(key); local && (j.hasID || !first.waitForCallerToLeave(ctx, j.start)) {
			continue
		}
		e, err := c.awaitSettled(ctx, key)
		if err != nil {
			return duplicates{}, err
		}
		result := e.value.Result
		switch {
		case !e.exists():
			continue
		case e.value.External != "" && !j.hasID:
			return duplicates{external: e}, nil
		case e.value.External != "":
			continue
		case result != nil && !j.hasID && time.Since(e.value.Ended) < claimTTL:
			return duplicates{undelivered: e}, nil
		case !j.writes() || j.entry.IsIdempotent:
			continue
		case result == nil || result.failedWith(OutcomeUnknown):
			found.unknown = append(found.unknown, key)
		}
	}
	return found, nil
}

// waitForCallerToLeave gives the call's caller a moment to be seen leaving, now that
// an identical call has arrived. It reports false if the caller is still there, so
// that the new call is no retry, and true if the new call must await this one's end.
func (e *execution) waitForCallerToLeave(ctx context.Context, arrived time.Time) bool {
	select {
	case <-e.callerGone:
		return true
	default:
	}
	age := arrived.Sub(e.started)
	if age < minRetryAge {
		return false
	}
	select {
	case <-time.After(time.Until(arrived.Add(min(age, maxRetryWait)))):
		return false
	case <-e.callerGone:
	case <-e.settled:
	case <-ctx.Done():
	}
	return true
}

// whileDuplicateMayRun returns a context that ends once an identical call must have
// ended or been found dead, unless its process cannot reach the store.
func (c *core) whileDuplicateMayRun(ctx context.Context, j *judgment) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, c.timeoutOf(j.entry)+3*heartbeat.TTL, errDuplicateRunning)
}
