package toolcrib

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/toolcrib/toolcrib/internal/keys"
)

const (
	maxAttempts = 3
	firstRetry  = 100 * time.Millisecond
	// grace is how long a handler has, once its context ends, to say how it fared.
	grace = 250 * time.Millisecond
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
	if !reads {
		defer context.AfterFunc(d.ctx, func() {
			if errors.Is(context.Cause(d.ctx), ErrAbort) {
				cancel()
			}
		})()
	}

	retries := d.entry.IsIdempotent || reads && !d.entry.Foreign
	for attempt := 1; ; attempt++ {
		result := d.guard(ctx, d.entry.Name, reads || d.entry.IsIdempotent, func() (Result, error) { return d.entry.Handler(ctx, &call) })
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

// guard runs a user's function, and makes a result of whatever it does: fail,
// panic or outlast ctx. harmless says that half of its work is no worse than none.
func (c *core) guard(ctx context.Context, name string, harmless bool, fn func() (Result, error)) Result {
	type outcome struct {
		result Result
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		growStack()
		out := outcome{err: errors.New("the handler ended its goroutine")}
		defer func() {
			if p := recover(); p != nil {
				out.err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
			}
			done <- out
		}()
		out.result, out.err = fn()
	}()
	var out outcome
	select {
	case out = <-done:
	case <-ctx.Done():
		select {
		case out = <-done:
		case <-time.After(grace):
			out.err = ctx.Err()
		}
	}

	if out.err == nil {
		return out.result
	}
	if known, ok := errors.AsType[*Error](out.err); ok && known != nil {
		return Result{Err: known}
	}
	kind := OutcomeUnknown
	if harmless {
		kind = TransientFailure
	}
	var timeout interface{ Timeout() bool }
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return Result{Err: &Error{Kind: kind, Message: name + " was cancelled before it finished.", Cause: out.err}}
	case ctx.Err() != nil, errors.As(out.err, &timeout) && timeout.Timeout():
		return Result{Err: &Error{Kind: kind, Message: name + " timed out.", Cause: out.err}}
	}
	return Result{Err: c.internal(name, out.err)}
}

// growStack makes a new goroutine's stack as large as decoding JSON needs, while
// there is nothing on it to copy. Growing step by step costs a tenth of a call.
//
//go:noinline
func growStack() {
	var room [6 << 10]byte
	runtime.KeepAlive(&room)
}

// internal logs an error that the model must not see, and returns what it sees instead.
func (c *core) internal(name string, err error) *Error {
	ref := keys.NewID("err_")
	c.log.Error("a tool failed", "tool", name, "ref", ref, "error", err)
	return &Error{Kind: Internal, Message: fmt.Sprintf("%s failed unexpectedly. The log has the details under %s.", name, ref), Cause: err}
}
