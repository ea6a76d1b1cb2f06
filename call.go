package toolcrib

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/namedtoken"
)

// LocalCaller is the id of the caller of a context that names none.
const LocalCaller = "local"

// A Caller is the person or service on whose behalf calls are made. Runs,
// approvals and stored results belong to its ID.
type Caller struct {
	ID     string   `json:"id"`
	Groups []string `json:"groups,omitempty"`
	Client string   `json:"client,omitempty"` // the program, on its own word
	// Name and Email are as the identity provider gave them. Nothing is decided by them.
	Name  string `json:"name,omitempty"`
	Email string `json:"email,omitempty"`
}

// Label returns what to call the caller in front of people: their name, or else their email or id.
func (c Caller) Label() string { return cmp.Or(c.Name, c.Email, c.ID) }

// Among reports whether names holds the caller's id, or "group:" and one of its groups.
// "token:NAME" stands for whoever has that name, also if someone else had it before.
func (c Caller) Among(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		if group, ok := strings.CutPrefix(name, "group:"); ok {
			return slices.Contains(c.Groups, group)
		}
		return name == c.ID || name == namedtoken.InRules(c.ID)
	})
}

// isLeftOutOf reports whether an OnlyFor list is set and lacks the caller.
func (c Caller) isLeftOutOf(onlyFor []string) bool {
	return len(onlyFor) > 0 && !slices.Contains(onlyFor, c.ID)
}

type (
	callerKey struct{}
	callKey   struct{}
)

// WithCaller returns a context whose calls are made on behalf of caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerFrom returns the context's caller, which by default is [LocalCaller].
func CallerFrom(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	if caller.ID == "" {
		caller.ID = LocalCaller
	}
	caller.Groups = slices.Clone(caller.Groups) // the slice may be a row of the program's table of roles
	return caller
}

// givenCaller returns the id of the context's caller, if it names one.
func givenCaller(ctx context.Context) (id string, given bool) {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller.ID, caller.ID != ""
}

// CallFrom returns the call that a handler's context belongs to, or nil. The
// call's ID serves as an idempotency key.
func CallFrom(ctx context.Context) *Call {
	call, _ := ctx.Value(callKey{}).(*Call)
	return call
}

// A Scope owns approvals and live state: a caller's run or, with no run, the caller.
type Scope struct{ Caller, Run string }

// A Call asks for one run of a tool.
type Call struct {
	Tool  string
	Input json.RawMessage
	// ID, if set, makes the call repeatable: for a day, or while its run needs it,
	// the same ID in the same scope gets the first outcome back instead of a
	// second effect, and an approval is bound to it. Otherwise Dispatch makes one
	// up, and an approval is spent by the next call with the same input.
	ID   string
	Run  string
	Door string // how the call came in, for policy and the audit trail
	// Caller is set by Dispatch, from the context.
	Caller Caller
	// Content is set by Dispatch if the call reads a resource or a prompt.
	Content *Content

	// Untrusted says that content from a server or the web may have shaped the call.
	Untrusted bool
	// FromCode says that code which the model wrote makes the call.
	FromCode bool
	// Expires, if set, is when the caller stops waiting. An approval ends there too.
	Expires time.Time
	// Fence, if set, must hold for the call to start. It is the lease of a run.
	Fence *Condition
	// ConfirmsDelivery promises that the door will pass the result to [Door.Delivered]
	// or [Door.Undelivered] once it has tried to send it. Until then the result of a
	// write without an ID stays in the store, in case its client has to ask again.
	ConfirmsDelivery bool
	// DefersQuestions says that the door has no client at hand to ask. If the call has
	// an ID, a form that one of the user's own tools asks for then makes it an [ExternalCall].
	DefersQuestions bool
	// AsksOwnUser says that the client of [Door.Admit] puts a question to its own user,
	// unless policy names approvers. No approval is then stored.
	AsksOwnUser bool
	// RetriedWithNewID says that the client of [Door.Admit] does not choose its IDs. An
	// approval is then spent by the next call with the same input, and an ID that comes
	// again is an [ErrIDReused] unless its call still waits and would be decided as before.
	RetriedWithNewID bool

	Peer

	handler Handler // what the middleware wraps
}

// Scope returns the scope that the call belongs to.
func (c *Call) Scope() Scope { return Scope{Caller: c.Caller.ID, Run: c.Run} }

// A Peer is the way back to the client that waits for a call. All of it is optional.
type Peer struct {
	// OnProgress and OnLog must return soon, since the call waits for them.
	OnProgress func(Progress)
	OnLog      func(Wire)
	// Wire holds what the request said beside its input, such as what the client can do.
	Wire Wire
	// State and Answers continue a call that returned a [Question].
	State   string
	Answers Wire

	host *host // set by Dispatch
}

// Progress says how far a call has come. Done must increase; Total may be zero.
type Progress struct {
	Done    float64 `json:"done"`
	Total   float64 `json:"total,omitempty"`
	Message string  `json:"message,omitempty"`
}

// Report passes progress on, if anyone listens.
func (p *Peer) Report(progress Progress) {
	if p.OnProgress != nil {
		p.OnProgress(progress)
	}
}
