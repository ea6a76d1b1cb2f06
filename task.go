package toolcrib

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"
)

// grace is how long a handler has, once its context ends, to say how it fared.
const grace = 250 * time.Millisecond

var errGoexit = errors.New("the handler ended its goroutine")

// A task is a user's function on a goroutine of its own, so that it can be left behind.
type task struct {
	done   chan struct{}
	result Result
	err    error
}

func startTask(fn func() (Result, error)) *task {
	t := &task{done: make(chan struct{}), err: errGoexit}
	go func() {
		growStack()
		defer close(t.done)
		defer func() {
			if p := recover(); p != nil {
				t.err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
			}
		}()
		t.result, t.err = fn()
	}()
	return t
}

// wait returns what the function did, or the error of ctx if it outlasts that.
func (t *task) wait(ctx context.Context) (Result, error) {
	select {
	case <-t.done:
	case <-ctx.Done():
		select {
		case <-t.done:
		case <-time.After(grace):
			return Result{}, ctx.Err()
		}
	}
	return t.result, t.err
}

// growStack makes a new goroutine's stack as large as decoding JSON needs, while
// there is nothing on it to copy. Growing step by step costs a tenth of a call.
//
//go:noinline
func growStack() {
	var room [6 << 10]byte
	runtime.KeepAlive(&room)
}
