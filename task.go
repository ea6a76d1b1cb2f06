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

// A task is a handler on another goroutine than its caller's, so that it can be left behind.
type task struct {
	done   chan struct{}
	result Result
	err    error
}

// startTask runs a call of entry, which is nil for a tool that no longer exists.
func (c *core) startTask(ctx context.Context, entry *Entry, call *Call) *task {
	t := &task{done: make(chan struct{}), err: errGoexit}
	work := func() {
		defer close(t.done)
		defer func() {
			if p := recover(); p != nil {
				t.err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
			}
		}()
		t.result, t.err = c.handler(ctx, call)
	}
	if c.onlyRelays(entry) {
		c.workers.Go(work)
	} else {
		go work()
	}
	return t
}

// onlyRelays reports whether the calls of entry are just passed on to another server, and
// so can share goroutines. The program's own code gets a new one each time: it may
// leave its thread locked and changed, and count on Go to end that with the goroutine.
func (c *core) onlyRelays(entry *Entry) bool {
	isMounted := entry != nil && entry.Foreign && entry.Service != "" && len(entry.Wire.JSON) > 0
	return isMounted && len(c.opts.Middleware) == 0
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
