package toolcrib

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/toolcrib/toolcrib/internal/elicit"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/retry"
)

// maxAttempts is how often a call that may be retried is tried in all.
const maxAttempts = 3

// runAdmitted runs a call, and returns its result as it may be handed on.
func (c *Crib) runAdmitted(ctx context.Context, p *permit, room *reservation) Result {
	// If the caller left while the claim was being stored, its retry may have missed the claim
	// and be running. An id or a spent approval would have made that retry conflict.
	retryCouldRunToo := p.execution != nil && !p.hasID && !p.spendsSomething()
	if retryCouldRunToo && ctx.Err() != nil {
		return Result{Err: failure(TransientFailure, "%s was not run: its caller had left.", p.entry.Name)}
	}
	result := c.runHandler(ctx, p, room)
	if why := c.checkWait(p, result); why != nil {
		result = Result{Err: why}
	}
	result = c.clean(result.withoutStaleWires(), p.call.host)
	if p.execution != nil {
		result = c.storable(result)
	}
	result.Untrusted = result.Untrusted || p.entry.Untrusted
	c.noteUntrusted(&p.call, result)
	if p.edited && result.Done() {
		result = result.withEditNote(c.auditInput(p.entry, p.input, p.call.Input).json)
	}
	return result
}

// noteUntrusted remembers that a scope has seen content from a server or the web.
// A run under a lease remembers that by itself.
func (c *core) noteUntrusted(call *Call, result Result) {
	if result.Untrusted && call.Fence == nil {
		c.untrustedScopes.LoadOrStore(call.Scope(), true) // unlike Store, it takes no lock for a known scope
	}
}

// runHandler runs the middleware and the handler under the call's deadline, and
// retries what may be retried.
func (c *core) runHandler(ctx context.Context, p *permit, room *reservation) Result {
	call := p.call
	call.Peer = c.maskedPeer(call.Peer)
	call.State = p.state
	// Another author's tool may wait for its answer in a process that will be gone by then.
	if call.DefersQuestions && !p.entry.Foreign {
		call.Wire = Wire{Protocol: elicit.Protocol, JSON: []byte(elicit.FormClient)}
	}
	if call.handler == nil {
		call.handler = p.entry.Handler
	}

	// The handler's context does not end with the caller's, because half a write is worse than a whole one.
	running := context.WithValue(context.WithoutCancel(room.values), callKey{}, &call)
	running, cancel := context.WithDeadline(running, room.deadline)
	defer cancel()
	stopWatching := context.AfterFunc(ctx, func() {
		if p.stopsFor(context.Cause(ctx)) {
			cancel()
		}
	})
	defer stopWatching()

	harmless := !p.writes() || p.entry.IsIdempotent
	// Another author's word that a tool only reads is no ground for running it twice.
	retries := p.entry.IsIdempotent || !p.writes() && !p.entry.Foreign
	backoff := retry.Backoff{First: 100 * time.Millisecond, Max: time.Second}
	for attempt := 1; ; attempt++ {
		result, returned, err := c.callHandler(running, p.entry, &call)
		if errors.Is(err, errLeftBehind) {
			room.handlerDone = returned
		}
		if err != nil {
			result = Result{Err: c.explainFailure(running, p.entry.Name, err, harmless)}
		}
		if !retries || attempt == maxAttempts || !result.failedWith(TransientFailure) {
			return result
		}
		pause := max(result.Err.RetryAfter, backoff.Next())
		if running.Err() != nil || time.Until(room.deadline) < pause || retry.Sleep(ctx, pause) != nil {
			return result
		}
	}
}

// stopsFor reports whether a running call stops when its caller's context ends for that cause.
func (p *permit) stopsFor(cause error) bool {
	if p.writes() {
		return errors.Is(cause, ErrAbort)
	}
	return !errors.Is(cause, ErrDraining)
}

// explainFailure returns what the model is told of a handler's error. harmless says
// that half of the handler's work is no worse than none.
func (c *core) explainFailure(running context.Context, tool string, err error, harmless bool) *Error {
	if known, ok := errors.AsType[*Error](err); ok && known != nil {
		return known
	}
	kind := OutcomeUnknown
	if harmless {
		kind = TransientFailure
	}
	var timeout interface{ Timeout() bool }
	isTimeout := errors.As(err, &timeout) && timeout.Timeout()
	switch {
	case errors.Is(running.Err(), context.Canceled):
		return &Error{Kind: kind, Message: tool + " was cancelled before it finished.", Cause: err}
	case running.Err() != nil || isTimeout:
		return &Error{Kind: kind, Message: tool + " timed out.", Cause: err}
	}
	return c.internalError(tool, err)
}

// internalError logs an error that the model must not see, and returns what it sees instead.
func (c *core) internalError(tool string, err error) *Error {
	ref := keys.NewID("err_")
	c.log.Error("a tool failed", "tool", tool, "ref", ref, "error", err)
	message := fmt.Sprintf("%s failed unexpectedly. The log has the details under %s.", tool, ref)
	return &Error{Kind: Internal, Message: message, Cause: err}
}
