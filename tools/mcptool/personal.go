package mcptool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/credentials"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpclient"
)

// A server that takes each caller's own credential has no spare. It is asked once what
// it lists for nobody, and that is offered to all. What it lists only for a caller may be
// that caller's own, so it is offered only to those for whom it was listed.

// personal is what an upstream knows of such a server's lists.
type personal struct {
	mu       sync.Mutex
	probed   time.Time           // when it was last asked as nobody
	probeErr error               // unless the server only wanted a credential
	answered bool                // it has answered nobody, if only to ask for a credential
	public   *catalog            // nil if it lists no tools for nobody
	listed   map[string]*catalog // by caller; they outlast the callers' instances
}

type setKey struct{}

// acquireOwn is acquire for a server that takes each caller's own credential.
func (u *upstream) acquireOwn(ctx context.Context) (in *instance, release func(), err error) {
	owner := toolcrib.Scope{Caller: toolcrib.CallerFrom(ctx).ID}
	var outdated *instance
	for {
		set, err := u.resolveOwn(ctx, owner)
		if err != nil {
			return nil, nil, err
		}
		lease, err := u.pool.Acquire(context.WithValue(ctx, setKey{}, set), owner)
		if err != nil {
			return nil, nil, err
		}
		in := lease.Instance
		if in.own.latest.Load().SameAccount(set) {
			in.own.keep(set)
			return in, lease.Release, nil
		}
		// Either side may be the older one, so the instance goes only if it differs from a later reading too.
		if in == outdated {
			err = in.own.awaitIdle(ctx)
		}
		if in == outdated && err == nil {
			lease.Discard()
		}
		lease.Release()
		if err != nil {
			return nil, nil, err
		}
		outdated = in
	}
}

// resolveOwn returns a caller's credentials. If they have none, it ends the instance that still holds the last.
func (u *upstream) resolveOwn(ctx context.Context, owner toolcrib.Scope) (*credentials.Set, error) {
	set, err := u.opts.Credentials.Resolve(ctx)
	if err == nil {
		return set, u.opts.checkAsText(set)
	}
	refusal, _ := errors.AsType[*toolcrib.Error](err)
	if in, ok := u.pool.Peek(owner); ok && refusal.Kind == toolcrib.PermissionDenied && in.own.busy.Load() == 0 {
		u.pool.CloseScope(owner)
	}
	return nil, err
}

// startOwn is the pool's StartFunc for such a server.
func (u *upstream) startOwn(ctx context.Context) (*instance, error) {
	in := u.newInstanceFor(toolcrib.CallerFrom(ctx), ctx.Value(setKey{}).(*credentials.Set))
	u.mu.Lock()
	defer u.mu.Unlock()
	u.instances = append(u.instances, in)
	in.supervisor.Go(in.supervise)
	return in, nil
}

// probe asks the server what it lists without a credential, unless it has answered that or has just been asked.
func (u *upstream) probe(ctx context.Context) {
	p := u.personal
	if !p.dueForProbe() || u.opts.holdsVariable(u.opts.URL) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, u.opts.startTimeout())
	defer cancel()
	in := u.newInstanceFor(toolcrib.Caller{}, nil)
	defer in.Close() // which reports the change
	conn, listed, err := in.connect(ctx)
	if err == nil {
		conn.Close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.probeErr = nil
	isRemote := u.opts.URL != ""
	switch {
	case err == nil:
		p.answered = true
		if len(listed.Tools) > 0 {
			p.public = listed
		}
	case isRemote && ctx.Err() != nil:
		p.probeErr = fmt.Errorf("it has not answered within %v", u.opts.startTimeout())
	case in.mayWantCredential(err):
		p.answered = isRemote // a program that has ended may as well be broken
	default:
		p.probeErr = err
	}
}

func (p *personal) dueForProbe() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	due := p.probed.IsZero() || p.probeErr != nil && time.Since(p.probed) > maxBackoff
	if due {
		p.probed = time.Now()
	}
	return due
}

// mayWantCredential reports whether the lack of a credential could explain a failure to connect.
func (in *instance) mayWantCredential(err error) bool {
	if in.dialer.URL == "" {
		return in.dialer.Started()
	}
	f, ok := errors.AsType[*mcpclient.Failure](err)
	return !ok || isRefusedCredential(err) || f.Status == http.StatusBadRequest
}

// remember keeps what a caller's instance has listed.
func (u *upstream) remember(caller string, listed *catalog) {
	p := u.personal
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.listed, caller)
	p.probeErr = nil
	for other := range p.listed {
		if len(p.listed) < 2*u.opts.maxSessions() {
			break
		}
		delete(p.listed, other) // it is listed again when that caller comes back
	}
	p.listed[caller] = listed
}

// status is that of the server's upstream, with the lists that are this Server's to offer.
func (s *Server) status() status {
	sum := s.upstream.status()
	if p := s.upstream.personal; p != nil {
		p.sumUp(&sum, s.upstream.reach.err(), s.opts.Lock != nil)
	}
	return sum
}

// ownCatalog returns what such a server lists for the context's caller or, if they have no credential, for nobody.
func (u *upstream) ownCatalog(ctx context.Context) (*catalog, error) {
	var listed *catalog
	err := u.use(ctx, target{harmless: true}, func(st state) error {
		listed = st.live
		return nil
	})
	p := u.personal
	p.mu.Lock()
	defer p.mu.Unlock()
	listed = cmp.Or(listed, p.public)
	if listed != nil {
		return listed, nil
	}
	failure, ok := errors.AsType[*toolcrib.Error](err)
	if !ok || failure.Kind != toolcrib.PermissionDenied || !u.opts.takesOwnCredential() {
		return nil, err
	}
	if p.probeErr != nil {
		return nil, p.probeErr
	}
	return nil, &CredentialError{Answered: p.answered}
}

// A CredentialError says that a server's definitions could not be read, because it takes
// each caller's own credential and the context's caller has none that it accepts.
type CredentialError struct {
	// Answered says that the server has answered a request without a credential, and so is
	// known to run. Otherwise it could not be tried without one.
	Answered bool
}

func (*CredentialError) Error() string {
	return "it lists its tools only with a person's own credential, and this caller has none that it accepts"
}

// MayListMore reports whether the server may have tools for the caller with that id, or with ""
// for any caller, that it has not listed here, because it lists them only when asked as that caller.
func (s *Server) MayListMore(caller string) bool {
	p := s.upstream.personal
	if p == nil || s.opts.Lock != nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.listed[caller] == nil
}

// meet implements [toolcrib.MeetFunc].
func (s *Server) meet(ctx context.Context, tool string) error {
	u := s.upstream
	p := u.personal
	caller := toolcrib.CallerFrom(ctx).ID
	u.probe(context.WithoutCancel(ctx)) // the server may have been down at the start
	p.mu.Lock()
	known := p.listed[caller] != nil
	hasPublic := p.public != nil
	p.mu.Unlock()
	if known || tool == "" && hasPublic || tool != "" && !s.mayName(tool) {
		return nil
	}
	if in, ok := u.pool.Peek(toolcrib.Scope{Caller: caller}); ok && tool == "" && in.current().failures > 0 {
		return nil // no listing waits twice for a server that is down
	}
	ctx, cancel := context.WithTimeout(ctx, s.opts.startTimeout())
	defer cancel()
	err := u.listFor(ctx)
	if hasPublic || s.prefixed("", nil) == "" { // the name is more likely a slip
		return nil
	}
	return err
}

// mayName reports whether a tool's name could be one of this server's.
func (s *Server) mayName(tool string) bool {
	for _, override := range s.opts.Overrides {
		if override.Name == tool {
			return true
		}
	}
	return strings.HasPrefix(tool, s.prefixed("", nil))
}

// listFor starts the instance of the context's caller, and reports what it lists.
func (u *upstream) listFor(ctx context.Context) error {
	return u.use(ctx, target{harmless: true}, func(st state) error {
		u.remember(toolcrib.CallerFrom(ctx).ID, st.live)
		u.announce(toolcrib.Change{})
		return nil
	})
}

// completePersonal adds to a listing what a server with each caller's own credential needs.
func (s *Server) completePersonal(listing *toolcrib.Listing) {
	p := s.upstream.personal
	if p == nil || s.opts.Lock != nil {
		return
	}
	listing.Meet = s.meet
	p.mu.Lock()
	hasPublic := p.public != nil
	p.mu.Unlock()
	if hasPublic {
		return
	}
	name := s.connectName()
	for _, tool := range listing.Tools {
		if tool.Name == name {
			name += "_account"
		}
	}
	description := fmt.Sprintf("Connects the user's own %[1]s account. The other %[1]s tools are offered only after that. "+
		"Call it if the user wants something of %[1]s and you see none of its tools.", s.name)
	connect := toolcrib.Raw(name, description, `{"type":"object","properties":{}}`,
		func(ctx context.Context, _ *toolcrib.Call) (toolcrib.Result, error) {
			if err := s.upstream.listFor(ctx); err != nil {
				return toolcrib.Result{}, err
			}
			return toolcrib.TextResult("The user's " + s.name + " account is connected, and its tools are now offered."), nil
		})
	connect.Effect = toolcrib.Read
	connect.Service = s.name
	connect.AlwaysLoaded = s.opts.AlwaysLoaded
	connect.Foreign = true // its name comes from the server's, and may need mending
	listing.Tools = append(listing.Tools, connect)
}

func (s *Server) connectName() string {
	if s.prefixed("", nil) == "" {
		return s.name + "_connect"
	}
	return s.prefixed("connect", nil)
}
