package toolcrib

import (
	"context"
	"encoding/json"
	"time"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// An Action is what is done with a call.
type Action string

// The actions.
const (
	Allow Action = "allow"
	Ask   Action = "ask"
	Deny  Action = "deny"
)

// A Policy judges each valid call, and each read of a resource or prompt (see
// [Content]). It may be asked more than once about one call,
// and concurrently, so it must change nothing. A panic denies the call. If ctx ends
// meanwhile, the decision is dropped and the call returns the context's error.
//
// A policy may also be a [Binder], a [Hider] or a [Digester].
type Policy interface {
	Judge(ctx context.Context, req *Request) Decision
}

// PolicyFunc makes a plain function a [Policy].
type PolicyFunc func(ctx context.Context, req *Request) Decision

// Judge calls f.
func (f PolicyFunc) Judge(ctx context.Context, req *Request) Decision { return f(ctx, req) }

// A Request is a call as policy sees it.
type Request struct {
	Tool   *Entry
	Input  json.RawMessage // repaired and valid, as the handler will get it
	Caller Caller
	Door   string
	Run    string
	// Untrusted says that content from a server or the web has entered the scope.
	Untrusted bool
	// Inspection always has the call's effect.
	Inspection

	inputHolder
}

// inputHolder lets package policy reach the tree of an input that has been parsed already.
type inputHolder = jsontree.Holder

// A Decision is a policy's answer. With no Action, the tool's default applies.
type Decision struct {
	Action Action `json:"action"`
	Reason string `json:"reason,omitempty"` // the model and the approver read it
	Rule   string `json:"rule,omitempty"`   // names what decided, for the audit trail
	// Approvers, if any, are the only ones who may approve (see [Caller.Among]),
	// and then never their own call.
	Approvers []string    `json:"approvers,omitempty"`
	Limits    []RateLimit `json:"limits,omitempty"`
	// EachTime says that no grant answers the question, so a person sees this very call.
	EachTime bool `json:"each_time,omitempty"`
	// WithCredentials lets an allowed call hand a well-known credential to someone else's tool. Otherwise it asks.
	WithCredentials bool `json:"with_credentials,omitempty"`
}

// A RateLimit lets each caller start at most Calls calls in any span of Per.
// Limits with the same Key share a count, in every process that shares the store.
type RateLimit struct {
	Key   string        `json:"key"`
	Calls int           `json:"calls"`
	Per   time.Duration `json:"per"`
}

// A Binder is a [Policy] that checks itself against the tools.
type Binder interface {
	// Bind is called with all entries, at first and whenever they change: the tools,
	// and those that stand for [Content]. An error fails [New]; later it becomes a Problem.
	Bind(tools []*Entry) ([]Problem, error)
}

// A Digester is a [Policy] that can tell its versions apart, for the audit trail.
type Digester interface {
	// Digest returns a short text that changes whenever the rules do. It is called once, by [New].
	Digest() string
}

// A Hider is a [Policy] that knows when it would deny every call to a tool.
type Hider interface {
	// Hides reports whether the tool should not be offered to the caller at the
	// door. An empty door means any.
	Hides(caller Caller, door string, tool *Entry) bool
}
