package toolcrib

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/toolcrib/toolcrib/internal/keys"
)

const (
	maxAttempts = 3
	firstRetry  = 100 * time.Millisecond
)

// execute runs the handler under the call's deadline, and retries what may be retried.
func (d *dispatch) execute() Result {
	call := d.call
	call.Peer = d.masked(call.Peer)
	if d.resumed != nil {
		call.State = d.resumed.State
	}
	reads := d.inspection.Effect == Read
	ctx := context.WithValue(d.ctx, callKey{}, &call)
	if !reads {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(d.entry.Timeout, d.opts.Timeout))
	defer cancel()

	retries := d.entry.IsIdempotent || reads && !d.entry.Foreign
	for attempt := 1; ; attempt++ {
		t := startTask(func() (Result, error) { return d.entry.Handler(ctx, &call) })
		select {
		case <-t.done:
		case <-ctx.Done():
		case <-d.ctx.Done():
			if errors.Is(context.Cause(d.ctx), ErrAbort) {
				cancel()
			}
		}
		result := d.outcome(ctx, t, d.entry.Name, reads || d.entry.IsIdempotent)
		if !retries || attempt == maxAttempts || result.Err == nil || result.Err.Kind != TransientFailure {
			return result
		}
		backoff := firstRetry << (attempt - 1)
		wait := max(result.Err.RetryAfter, backoff/2+rand.N(backoff/2))
		if deadline, _ := ctx.Deadline(); time.Until(deadline) < wait || sleep(ctx, wait) != nil || d.ctx.Err() != nil {
			return result
		}
	}
}

// outcome makes a result of whatever a task does: fail, panic or outlast ctx.
// harmless says that half of its work is no worse than none.
func (c *core) outcome(ctx context.Context, t *task, name string, harmless bool) Result {
	result, err := t.wait(ctx)
	if err == nil {
		return result
	}
	if known, ok := errors.AsType[*Error](err); ok && known != nil {
		return Result{Err: known}
	}
	kind := OutcomeUnknown
	if harmless {
		kind = TransientFailure
	}
	var timeout interface{ Timeout() bool }
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return Result{Err: &Error{Kind: kind, Message: name + " was cancelled before it finished.", Cause: err}}
	case ctx.Err() != nil, errors.As(err, &timeout) && timeout.Timeout():
		return Result{Err: &Error{Kind: kind, Message: name + " timed out.", Cause: err}}
	}
	return Result{Err: c.internal(name, err)}
}

// internal logs an error that the model must not see, and returns what it sees instead.
func (c *core) internal(name string, err error) *Error {
	ref := keys.NewID("err_")
	c.log.Error("a tool failed", "tool", name, "ref", ref, "error", err)
	return &Error{Kind: Internal, Message: fmt.Sprintf("%s failed unexpectedly. The log has the details under %s.", name, ref), Cause: err}
}
