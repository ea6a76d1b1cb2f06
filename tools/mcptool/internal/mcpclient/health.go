package mcpclient

import (
	"context"
	"errors"
	"time"
)

// silenceGrace is how long a child may stay silent after the last request has run out of time.
const silenceGrace = 5 * time.Second

// checkHealth finds out, in the background, whether a child that left a request
// unanswered still works, and ends the connection if it does not.
//
// A child that serves one request at a time is silent while it works, and killing
// it could cut a write short. So it gets until the deadline of every request that
// it has been sent, cancelled ones included. Any message at all clears it.
func (c *Conn) checkHealth(deadline time.Time) {
	child, isChild := c.transport.(*stdio)
	if !isChild || !c.checking.CompareAndSwap(false, true) {
		return
	}
	deadline = later(deadline, time.Now())
	c.mu.Lock()
	for x := range c.calls {
		deadline = later(deadline, x.deadline)
	}
	c.mu.Unlock()
	received := c.received.Load()
	go func() {
		defer c.checking.Store(false)
		ctx, cancel := context.WithDeadline(c.ctx, deadline.Add(silenceGrace))
		defer cancel()
		// Every revision has this method, unlike ping, and an error will do as an answer.
		_, _ = c.Call(ctx, "tools/list", nil)
		if c.Err() == nil && c.received.Load() == received {
			c.fail(errors.New("it stopped answering, and was ended" + child.stderrClause()))
		}
	}()
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
