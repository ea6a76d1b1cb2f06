package toolcrib

import (
	"errors"
	"fmt"
	"time"
)

// A Kind sorts failures by what the model should do next.
type Kind string

// The kinds of failure.
const (
	InvalidInput     Kind = "invalid_input"
	NotFound         Kind = "not_found"
	PermissionDenied Kind = "permission_denied"
	TransientFailure Kind = "transient_failure" // nothing took effect
	OutcomeUnknown   Kind = "outcome_unknown"   // something may have
	Internal         Kind = "internal"
)

var advice = map[Kind]string{
	InvalidInput:     "Correct the input and call again.",
	NotFound:         "Check the name or id, or look it up first; the same call will fail again.",
	PermissionDenied: "Do not retry or work around this; tell the user if it blocks the task.",
	TransientFailure: "This may pass: try again later, or go on without it.",
	OutcomeUnknown:   "It may or may not have taken effect. Check before repeating it, or tell the user.",
	Internal:         "Repeating the call is unlikely to help; try another way or tell the user.",
}

// An Error is a failure whose message is meant for the model. A handler may
// return it wrapped.
type Error struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	// RetryAfter is the least time to wait before retrying a TransientFailure.
	RetryAfter time.Duration `json:"-"`
	// Verbatim sends the message alone, without the kind and its advice, where the
	// model expects an exact text.
	Verbatim bool `json:"verbatim,omitempty"`
	// Cause is for the program; the model never sees it.
	Cause error `json:"-"`
}

// Errorf returns an [*Error]. The model reads the whole message, the text of a
// wrapped error included.
func Errorf(kind Kind, format string, args ...any) error { return failure(kind, format, args...) }

func failure(kind Kind, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Kind: kind, Message: err.Error(), Cause: errors.Unwrap(err)}
}

func (e *Error) Error() string { return string(e.Kind) + ": " + e.Message }

func (e *Error) Unwrap() error { return e.Cause }

// Text returns what the model reads: the kind, the message and what to do next.
func (e *Error) Text() string {
	if e.Verbatim && e.Message != "" {
		return e.Message
	}
	return e.Error() + "\n" + advice[e.Kind]
}

var (
	// ErrAbort is the cause of a cancelled context that stops even a call that is not
	// a read; its outcome is then unknown. Any other cancellation lets it finish.
	ErrAbort = errors.New("the caller aborted the call")
	// ErrDraining is the cause of a cancelled context that keeps a waiting call from
	// starting, and lets one that has started finish, even a read.
	ErrDraining = errors.New("no more calls are started")
	// ErrBadState is the cause of the failure of a call whose Peer.State is
	// unknown, spent, expired or another call's.
	ErrBadState = errors.New("the request state is not valid for this request")
	// ErrUnknownTool is the cause of the failure of a call to a tool that does not exist.
	ErrUnknownTool = errors.New("unknown tool")
	// ErrFenced reports that a call's Fence no longer holds.
	ErrFenced = errors.New("another process has taken over the run")
	// ErrClosed reports the use of a Crib after Close.
	ErrClosed = errors.New("the crib is closed")
)

var errNotDeferring = errors.New("the handler returned Defer, and its tool is not marked with Deferring")
