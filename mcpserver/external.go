package mcpserver

import (
	"context"
	"fmt"
	"time"

	"github.com/toolcrib/toolcrib"
)

// holdExternal waits for an external call to end, and reports whether it has.
func (x *exchange) holdExternal(ctx context.Context, call *toolcrib.ExternalCall, deadline time.Time) bool {
	return x.holdFor(ctx, deadline, func(ctx context.Context) error {
		_, err := x.server.crib().AwaitExternal(ctx, call.ID)
		return err
	})
}

// resultNotReady returns the result of a request whose external call still waits.
func (x *exchange) resultNotReady(call *toolcrib.ExternalCall) toolcrib.Result {
	message := fmt.Sprintf("result_not_ready: %s has started as %s, and has no result yet.", call.Tool, call.ID)
	if call.Progress != nil && call.Progress.Message != "" {
		message += " Its progress: " + x.server.crib().Mask(call.Progress.Message)
	}
	message += "\nRepeat this call later, with the same input, to get the result. It will not start again."
	return toolcrib.Result{Err: &toolcrib.Error{Kind: toolcrib.TransientFailure, Message: message, Verbatim: true}}
}
