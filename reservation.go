package toolcrib

import (
	"context"
	"errors"
	"time"

	"github.com/toolcrib/toolcrib/internal/slots"
)

// maxAcquireWait is how long a call waits for its tool's Acquire, beyond one time-out of the tool.
const maxAcquireWait = 10 * time.Minute

// noticeableWait is the wait after which a call is judged again.
const noticeableWait = 50 * time.Millisecond

// A reservation is the room that one call holds in order to run: what its tool
// acquires, such as a shell, and then one of the Crib's slots.
type reservation struct {
	core  *core
	taken bool

	// values is the context whose values the handler gets.
	values context.Context
	// deadline is when the handler must have ended. Waiting for a slot counts towards it.
	deadline time.Time
	// handlerDone is set if the handler outlasts its call, and is closed once it has returned.
	handlerDone <-chan struct{}

	releaseTool func()
	releaseSlot func()
}

// take reserves the room, unless it already has, and reports whether that may have
// taken a while. An [*Error] is for the model: the call was turned away.
func (r *reservation) take(ctx context.Context, j *judgment) (waited bool, err error) {
	if r.taken {
		// The call may since have waited for an identical one. It still gets half of its time.
		if earliest := time.Now().Add(r.core.timeoutOf(j.entry) / 2); r.deadline.Before(earliest) {
			r.deadline = earliest
		}
		return false, nil
	}
	r.taken = true
	r.values = ctx
	if j.entry.Acquire != nil {
		start := time.Now()
		if err := r.acquireTool(ctx, j); err != nil {
			return true, err
		}
		// What a tool inspects can change in an instant, as another call gives up the shell.
		waited = j.entry.Inspect != nil || time.Since(start) > noticeableWait
	}
	timeout := r.core.timeoutOf(j.entry)
	r.deadline = time.Now().Add(timeout)

	// A call that a handler makes runs in that handler's slot. Waiting for another could deadlock.
	if CallFrom(ctx) != nil {
		return waited, nil
	}
	user := slots.User{Caller: j.call.Caller.ID, Source: j.entry.Service}
	if user.Source == "" {
		user.Source = "tool " + j.entry.Name
	}
	if !r.core.slots.TryAcquire(user) {
		waited = true
		// A write that starts with no time left would end with an unknown outcome.
		if err := r.awaitSlot(ctx, j, user, timeout/2); err != nil {
			return waited, err
		}
	}
	r.releaseSlot = func() { r.core.slots.Release(user) }
	return waited, nil
}

func (r *reservation) acquireTool(ctx context.Context, j *judgment) error {
	waiting, cancel := r.core.whileOpen(ctx, r.core.timeoutOf(j.entry)+maxAcquireWait)
	defer cancel()
	values, release, err := j.entry.Acquire(waiting, new(j.call))
	if err == nil {
		r.values = values
		r.releaseTool = release
		return nil
	}
	if waiting.Err() != nil {
		return r.gaveUp(ctx, j)
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return r.core.internalError(j.entry.Name, err)
}

func (r *reservation) awaitSlot(ctx context.Context, j *judgment, user slots.User, patience time.Duration) error {
	waiting, cancel := r.core.whileOpen(ctx, patience)
	defer cancel()
	if err := r.core.slots.Acquire(waiting, user); err != nil {
		return r.gaveUp(ctx, j)
	}
	return nil
}

// gaveUp says why a call stopped waiting for room.
func (r *reservation) gaveUp(ctx context.Context, j *judgment) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case r.core.closing.Err() != nil:
		return ErrClosed
	}
	return failure(TransientFailure, "%s was not run: too many other calls are running or waiting.", j.entry.Name)
}

func (r *reservation) release() {
	if r.releaseSlot != nil {
		r.releaseSlot()
	}
	if r.releaseTool == nil {
		return
	}
	if r.handlerDone == nil {
		r.releaseTool()
		return
	}
	// A handler that has overrun its deadline still uses what its tool acquired.
	go func() {
		<-r.handlerDone
		r.releaseTool()
	}()
}

// whileOpen returns a context that also ends after timeout, and when the Crib closes.
func (c *core) whileOpen(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	stop := context.AfterFunc(c.closing, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// timeoutOf returns how long a call may run. entry is nil for a tool that no longer exists.
func (c *core) timeoutOf(entry *Entry) time.Duration {
	if entry == nil || entry.Timeout == 0 {
		return c.opts.Timeout
	}
	return entry.Timeout
}
