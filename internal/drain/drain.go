// Package drain lets the calls of a run finish when its process stops and another will go on
// with it. A read that was cancelled instead would reach the model as a failure of its tool.
package drain

import (
	"context"
	"errors"
	"fmt"

	"github.com/toolcrib/toolcrib"
)

// errShutdown is a context.Canceled too, since net/http returns a context's cause in its place.
var errShutdown = fmt.Errorf("%w: %w", context.Canceled, toolcrib.ErrDraining)

// When returns a context that ends with ctx. If isShutdown holds for the cause, the calls
// that have started under it finish.
func When(ctx context.Context, isShutdown func(cause error) bool) (context.Context, context.CancelCauseFunc) {
	draining, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stopWatching := context.AfterFunc(ctx, func() {
		cause := context.Cause(ctx)
		if isShutdown(cause) {
			cause = errShutdown
		}
		cancel(cause)
	})
	return draining, func(cause error) {
		stopWatching()
		cancel(cause)
	}
}

// CauseOf returns the cause with which to end work on behalf of ctx: it drains if ctx does,
// and is otherwise plainly cancelled.
func CauseOf(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), toolcrib.ErrDraining) {
		return errShutdown
	}
	return context.Canceled
}
