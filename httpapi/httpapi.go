// Package httpapi serves a Crib and an agent over plain HTTP.
//
// A [Handler] answers the paths under /v1/. A program in any language gets validation,
// policy, approval and audit for the functions that it runs itself. With Options.Agent,
// it also starts and watches runs, and chat front ends connect to those by AG-UI or by
// the AI SDK's UI message stream. GET /v1/openapi.json describes every request.
package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/internal/httpio"
	"github.com/toolcrib/toolcrib/mcpserver"
)

// door is the Call.Door of the calls that clients run themselves.
const door = "http"

// Options configure a [Handler]. Every field has a default.
type Options struct {
	// Agent, if set, is served as runs. It must be an agent of the same Crib. The Handler
	// drives its runs (see [agent.Agent.Drive]) until Shutdown.
	Agent *agent.Agent
	// ToolChoice and AnswerSchema are those of each message: see [agent.Message].
	ToolChoice   agent.Choice
	AnswerSchema json.RawMessage

	// Authenticate finds who makes a request. By default that is the caller whom your
	// middleware has put in the request's context with [toolcrib.WithCaller], and a
	// request without one is refused.
	Authenticate mcpserver.Authenticator
	// ClientApprovals lets those default callers approve their own calls, where policy names
	// no approvers. An Authenticate of your own says that for each identity.
	ClientApprovals bool
	// Completer, if set, is asked first about a request that completes a call.
	// Whoever it accepts may complete any caller's call.
	Completer mcpserver.Authenticator
	// Hosts are the names that requests may carry besides those of loopback.
	// With none, a listener that is not on loopback takes any name.
	Hosts []string
	// Origins, such as "https://app.example.com", may call from a browser, besides the server's own.
	Origins []string
}

// A Handler serves a Crib. Mount it at "/v1/". It is safe for concurrent use.
type Handler struct {
	current atomic.Pointer[backend]
	budget  *httpio.Budget
	routes  *http.ServeMux

	swapMu   sync.Mutex      // held while current is replaced
	draining context.Context // ends when Shutdown is called
	drain    context.CancelFunc
}

// A backend is what a Handler serves, until the next Swap.
type backend struct {
	opts Options
	crib toolcrib.Door

	stopDriving context.CancelFunc
	driven      chan struct{} // closed once its agent and all earlier ones have handed back their runs
}

// New returns a handler for crib. opts may be nil. When done, call [Handler.Shutdown]
// and then close the Crib.
func New(crib *toolcrib.Crib, opts *Options) *Handler {
	h := &Handler{budget: httpio.NewBudget()}
	h.routes = h.newRoutes()
	h.draining, h.drain = context.WithCancel(context.Background())
	h.Swap(crib, opts)
	return h
}

// Swap serves crib with opts from now on. Streams stay open, and the new agent takes over
// the runs of the earlier one, each once its running calls have finished. The channel is
// closed when all are handed over. The earlier Crib can then be closed.
func (h *Handler) Swap(crib *toolcrib.Crib, opts *Options) (handedOver <-chan struct{}) {
	b := &backend{opts: *cmp.Or(opts, &Options{}), crib: crib.Door(door), driven: make(chan struct{})}
	if b.opts.Authenticate == nil {
		b.opts.Authenticate = b.fromContext
	}
	h.swapMu.Lock()
	defer h.swapMu.Unlock()
	driving, stop := context.WithCancel(h.draining)
	b.stopDriving = stop
	var earlier chan struct{} // nil in New
	if previous := h.current.Swap(b); previous != nil {
		previous.stopDriving()
		earlier = previous.driven
	}
	go func() {
		defer close(b.driven)
		b.drive(driving)
		if earlier != nil {
			<-earlier
		}
	}()
	return earlier
}

func (b *backend) drive(ctx context.Context) {
	if b.opts.Agent == nil {
		return
	}
	if err := b.opts.Agent.Drive(ctx); err != nil && ctx.Err() == nil {
		b.crib.Logger().Error("runs are not driven", "error", err)
	}
}

// Shutdown ends all streams, and hands the runs under way back to the store, where another
// replica or the next start finds them. Call it before or beside http.Server.Shutdown,
// which would wait for the streams.
func (h *Handler) Shutdown(ctx context.Context) error {
	h.drain()
	select {
	case <-h.current.Load().driven:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ServeHTTP implements [http.Handler]. It sets its own deadlines for reading a body and for each write.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	opts := &h.current.Load().opts
	preflight, refusal := httpio.CheckSource(w, r, opts.Hosts, opts.Origins)
	switch {
	case refusal != nil:
		httpio.LimitDiscard(w, r)
		refuse(refusal.Status, "%s", refusal.Message).write(w)
	case preflight:
		w.WriteHeader(http.StatusNoContent)
	default:
		h.routes.ServeHTTP(w, r)
	}
}

// onCurrent runs step on the backend that is served, and again if a Swap has closed its Crib.
func (h *Handler) onCurrent(step func(*backend) error) error {
	for {
		b := h.current.Load()
		err := step(b)
		swapped := errors.Is(err, toolcrib.ErrClosed) && h.current.Load() != b
		if !swapped {
			return err
		}
	}
}

// fromContext is the default Authenticator.
func (b *backend) fromContext(r *http.Request) (mcpserver.Identity, error) {
	caller := toolcrib.CallerFrom(r.Context())
	if caller.ID == toolcrib.LocalCaller {
		return mcpserver.Identity{}, &mcpserver.AuthError{Message: "The request has no caller. Sign in first."}
	}
	return mcpserver.Identity{Caller: caller, ClientApprovals: b.opts.ClientApprovals}, nil
}
