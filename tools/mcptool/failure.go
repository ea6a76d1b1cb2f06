package mcptool

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"sync"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpauth"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpclient"
)

// The codes with which the official SDKs say that a request of their own got no answer.
const (
	codeRequestTimeout       = -32001
	codePythonRequestTimeout = http.StatusRequestTimeout
)

// timeoutText finds how SDKs, runtimes and HTTP clients say that they gave up waiting.
var timeoutText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)timed out|deadline exceeded|error -32001|ETIMEDOUT|socket hang up|connection closed|` +
		`(gateway|request|read)[ _]?time-?out|timeout ?(error|exception)|timeout( of)? \d+ ?m?s exceeded|` +
		`(HTTP|status|code)[ :]+(504|524)\b`)
})

// unavailable returns the error for a request that found no connection.
func (in *instance) unavailable(cause error) error {
	u := in.upstream
	if lacking, ok := credentialError(cause); ok {
		return lacking
	}
	if status := refusalStatus(cause); status != 0 {
		if rejected := in.rejected(status); rejected != nil {
			return rejected
		}
		return toolcrib.Errorf(toolcrib.PermissionDenied, "The server %s refused the connection, so nothing was sent: %v", u.name, cause)
	}
	e := &toolcrib.Error{
		Kind:    toolcrib.TransientFailure,
		Message: fmt.Sprintf("The server %s is not available, so nothing was sent: %v", u.name, cause),
	}
	if errors.Is(cause, mcpauth.ErrSignIn) {
		e.Kind = toolcrib.PermissionDenied
	} else if u.opts.URL == "" && u.status().state == "up" {
		e.Message += "\nIt is running for another caller. If it can run only once, the user must mount it with per: shared."
	}
	return e
}

// explain sorts the failure of a request by what the model should do next.
func (u *upstream) explain(ctx context.Context, t target, err error) error {
	if lacking, ok := credentialError(err); ok {
		return lacking
	}
	f, unanswered := errors.AsType[*mcpclient.Failure](err)
	// Over HTTP, the protocol's own errors come with these statuses.
	answered := !unanswered || f.Status == http.StatusBadRequest || f.Status == http.StatusNotFound
	if rpc, ok := errors.AsType[*mcpwire.RPCError](err); ok && answered {
		return &toolcrib.Error{
			Kind:    kindOf(t, rpc),
			Message: fmt.Sprintf("The server %s answered: %v", u.name, rpc),
			Cause:   rpc,
		}
	}
	if !unanswered || !f.Unsent && ctx.Err() != nil {
		return err // the Crib knows what a deadline means for this call
	}
	what := "failed before it answered"
	if f.Unreadable {
		what = "gave no usable answer"
	} else if f.Unsent {
		what = "did not take the request"
	}
	return &toolcrib.Error{
		Kind:       kindOfFailure(t, f),
		Message:    fmt.Sprintf("The server %s %s: %v", u.name, what, u.advise(err)),
		RetryAfter: f.RetryAfter,
	}
}

func kindOfFailure(t target, f *mcpclient.Failure) toolcrib.Kind {
	switch {
	case f.Unsent && (f.Status == http.StatusUnauthorized || f.Status == http.StatusForbidden):
		return toolcrib.PermissionDenied
	case f.Unsent && f.Status == http.StatusRequestEntityTooLarge:
		return toolcrib.InvalidInput
	case !f.Unsent && !t.harmless:
		return toolcrib.OutcomeUnknown
	case f.Unreadable:
		return toolcrib.Internal
	}
	return toolcrib.TransientFailure
}

func kindOf(t target, rpc *mcpwire.RPCError) toolcrib.Kind {
	switch rpc.Code {
	case mcpwire.CodeMethodNotFound, mcpwire.CodeResourceNotFound:
		return toolcrib.NotFound
	case mcpwire.CodeInvalidParams:
		if t.method == "resources/read" {
			return toolcrib.NotFound
		}
		return toolcrib.InvalidInput
	}
	timeoutCode := rpc.Code == codeRequestTimeout || rpc.Code == codePythonRequestTimeout
	switch {
	case !timeoutCode && !timeoutText().MatchString(rpc.Message):
		return toolcrib.Internal
	case t.harmless:
		return toolcrib.TransientFailure
	}
	return toolcrib.OutcomeUnknown
}

// withTimeoutAsUnknown changes the result of a write in which the server reports a
// time-out of its own. SDKs turn such an exception into an ordinary failed result,
// though whatever the server waited for may have done the work.
func withTimeoutAsUnknown(server string, result toolcrib.Result) toolcrib.Result {
	if result.Err == nil || result.Err.Kind != toolcrib.Internal || !timeoutText().MatchString(result.Err.Message) {
		return result
	}
	result.Err = &toolcrib.Error{
		Kind:    toolcrib.OutcomeUnknown,
		Message: fmt.Sprintf("The server %s answered: %s", server, result.Err.Message),
	}
	result.Wire = toolcrib.Wire{}
	return result
}
