package toolcrib

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// handlerGrace is how long a handler has, once its context ends, to say how it fared.
const handlerGrace = 250 * time.Millisecond

var (
	errGoexit     = errors.New("the handler ended its goroutine")
	errLeftBehind = errors.New("the handler has not returned")
)

// callHandler runs the middleware and the handler of a call once. entry is nil for a tool
// that no longer exists. If the handler outlasts ctx, the error is errLeftBehind, and
// returned is closed once it does return.
func (c *core) callHandler(ctx context.Context, entry *Entry, call *Call) (_ Result, returned <-chan struct{}, _ error) {
	// A goroutine would cost a quick call a fifth of its time, most of that for growing its stack.
	if entry != nil && entry.punctual && len(c.opts.Middleware) == 0 {
		result, err := c.catchPanic(ctx, call)
		return result, nil, err
	}
	t := &task{done: make(chan struct{}), err: errGoexit}
	go func() {
		defer close(t.done)
		t.result, t.err = c.catchPanic(ctx, call)
	}()
	result, err := t.wait(ctx)
	return result, t.done, err
}

// catchPanic calls the handler, and returns a panic as an error.
func (c *core) catchPanic(ctx context.Context, call *Call) (_ Result, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return c.handler(ctx, call)
}

// A task is a handler on another goroutine than its caller's, so that it can be left behind.
type task struct {
	done   chan struct{}
	result Result
	err    error
}

// wait returns what the handler returned, or errLeftBehind if it outlasts ctx.
func (t *task) wait(ctx context.Context) (Result, error) {
	select {
	case <-t.done:
		return t.result, t.err
	case <-ctx.Done():
	}
	select {
	case <-t.done:
		return t.result, t.err
	case <-time.After(handlerGrace):
		return Result{}, fmt.Errorf("%w: %w", errLeftBehind, ctx.Err())
	}
}
