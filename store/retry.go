package store

import (
	"context"
	"errors"
	"time"

	"github.com/toolcrib/toolcrib/internal/retry"
)

// errSilent reports a database that has stopped answering without closing the connection.
var errSilent = errors.New("the database does not answer")

// A retrier repeats an operation that fails for a temporary reason.
type retrier struct {
	temporary func(error) bool
	backoff   retry.Backoff
	patience  time.Duration // no attempt starts later than this after the first
	silence   time.Duration // if set, an attempt that makes no progress for this long is cancelled
}

// An attempt is one try at an operation. It must be safe to repeat.
type attempt func(ctx context.Context, dog *watchdog) error

// do repeats fn until it succeeds or fails for good, or until patience runs out.
func (r retrier) do(ctx context.Context, fn attempt) error {
	deadline := time.Now().Add(r.patience)
	backoff := r.backoff
	for {
		err := r.once(ctx, fn)
		if err == nil || !r.temporary(err) || time.Now().After(deadline) {
			return err
		}
		if interrupted := backoff.Wait(ctx); interrupted != nil {
			return errors.Join(err, interrupted)
		}
	}
}

func (r retrier) once(ctx context.Context, fn attempt) error {
	if r.silence == 0 {
		return fn(ctx, nil)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(r.silence, func() { cancel(errSilent) })
	defer timer.Stop()
	err := fn(ctx, &watchdog{timer: timer, silence: r.silence})
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		return errSilent
	}
	return err
}

// A watchdog cancels an attempt that makes no progress. A nil one does nothing.
type watchdog struct {
	timer   *time.Timer
	silence time.Duration
}

// reset starts the wait anew, and lengthens it by extra.
func (w *watchdog) reset(extra time.Duration) {
	if w != nil {
		w.timer.Reset(w.silence + extra)
	}
}
