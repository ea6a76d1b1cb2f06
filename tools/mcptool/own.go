package mcptool

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/credentials"
	"github.com/toolcrib/toolcrib/internal/mask"
	"github.com/toolcrib/toolcrib/internal/retry"
	"github.com/toolcrib/toolcrib/tools/internal/httpcall"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpclient"
)

// ownCredentials are those of the one caller whom an instance was started for.
type ownCredentials struct {
	caller  toolcrib.Caller
	latest  atomic.Pointer[credentials.Set] // nil for the instance that lists the tools for nobody
	masker  mask.Masker
	busy    atomic.Int64 // requests under way
	refused atomic.Bool  // the server has answered 401, and taken no request since
}

func (own *ownCredentials) keep(set *credentials.Set) {
	if old := own.latest.Swap(set); old == nil || !slices.Equal(old.Secrets, set.Secrets) {
		own.masker.Add(set.Secrets...)
	}
}

// perCaller reports whether a process or session can serve only the caller whom it was started for.
func (o *Options) perCaller() bool {
	return o.Credentials.PerCaller() || o.Credentials != nil && o.Credentials.Headers != nil && !o.Shared
}

// takesOwnCredential reports whether each caller needs a secret or a token of their own, and not only an id.
func (o *Options) takesOwnCredential() bool {
	p := o.Credentials
	return len(p.SecretNames()) > 0 || p.OAuth != nil && p.OAuth.Grant != credentials.ClientCredentials
}

func (o *Options) checkCredentials() error {
	p := o.Credentials
	switch {
	case p == nil:
		return nil
	case p.PerCaller() && o.Shared:
		return errors.New("it is shared by all callers, so it cannot have each one's own credential; leave out per: shared")
	case o.URL == "" && (p.OAuth != nil || p.Headers != nil):
		return errors.New("a local server takes neither OAuth nor headers; give it ${caller.secret.NAME} in its environment")
	case slices.ContainsFunc(o.Command, o.holdsVariable) && (o.holdsVariable(o.Command[0]) || runsCode(o.Command)):
		return errors.New("a caller's value would be run as code there; give it in the environment")
	}
	return p.Validate()
}

func (o *Options) holdsVariable(text string) bool {
	return slices.ContainsFunc(o.Credentials.Variables, func(name string) bool { return strings.Contains(text, "${"+name+"}") })
}

// runsCode reports whether a command line hands some of its arguments to a shell or an interpreter.
func runsCode(argv []string) bool {
	shells := strings.Fields("sh bash dash zsh ksh fish cmd powershell pwsh ssh")
	for i, arg := range argv {
		program := strings.TrimSuffix(strings.ToLower(filepath.Base(arg)), ".exe")
		isCodeFlag := i == 1 && slices.Contains([]string{"-c", "-e", "-p", "--eval"}, arg)
		if slices.Contains(shells, program) || isCodeFlag {
			return true
		}
	}
	return false
}

// checkAsText refuses a caller's value that would be more than text in an argument or in the URL.
func (o *Options) checkAsText(set *credentials.Set) error {
	for name, value := range set.Values {
		variable := "${" + name + "}"
		isOption := strings.HasPrefix(value, "-") && slices.ContainsFunc(o.Command, func(arg string) bool { return strings.HasPrefix(arg, variable) })
		inPath := strings.Contains(o.URL+" "+strings.Join(o.Command, " "), "/"+variable)
		climbs := inPath && httpcall.CheckSegment(httpcall.Escape(value)) != nil
		if isOption || climbs {
			return toolcrib.Errorf(toolcrib.PermissionDenied,
				"Nothing was sent: the user's value of %s would be taken for an option, or lead to another path.", variable)
		}
	}
	return nil
}

// newInstanceFor returns an instance that acts as caller. With no set, it acts as nobody.
func (u *upstream) newInstanceFor(caller toolcrib.Caller, set *credentials.Set) *instance {
	in := u.newInstance()
	in.owner = caller.ID
	own := &ownCredentials{caller: caller}
	in.own = own
	if set != nil {
		own.keep(set)
	} else {
		set = &credentials.Set{Values: map[string]string{}}
		for _, name := range u.opts.Credentials.Variables {
			set.Values[name] = ""
		}
	}
	d := &in.dialer
	d.Logger = own.masker.Logger(d.Logger)
	d.Mask = func(text string) string { return own.masker.String(u.masker.String(text)) }
	d.OnAnswer = in.noteOwnAnswer
	d.URL = set.Expand(d.URL, httpcall.Escape)
	d.Command.Argv = slices.Clone(d.Command.Argv)
	for i, arg := range d.Command.Argv {
		d.Command.Argv[i] = set.Expand(arg, nil)
	}
	d.Command.Env = maps.Clone(d.Command.Env)
	for name, value := range d.Command.Env {
		d.Command.Env[name] = set.Expand(value, nil)
	}
	return in
}

// begin counts a request as under way until end is called, and has the owner's secrets
// masked in the result of the call that ctx belongs to.
func (own *ownCredentials) begin(ctx context.Context) (end func()) {
	own.busy.Add(1)
	call := toolcrib.CallFrom(ctx)
	first := own.latest.Load()
	if call != nil {
		call.MaskAlso(first.Secrets...)
	}
	return func() {
		own.busy.Add(-1)
		if last := own.latest.Load(); call != nil && !slices.Equal(last.Secrets, first.Secrets) { // the token was renewed
			call.MaskAlso(last.Secrets...)
		}
	}
}

// awaitIdle waits for the requests under way, since ending a write would leave its outcome unknown.
func (own *ownCredentials) awaitIdle(ctx context.Context) error {
	for own.busy.Load() > 0 {
		if retry.Sleep(ctx, firstBackoff) != nil {
			return toolcrib.Errorf(toolcrib.TransientFailure, "Nothing was sent: a call with the user's earlier credential is still running.")
		}
	}
	return nil
}

// isRefusedCredential reports whether a request failed only for the credential that it had, or lacked.
func isRefusedCredential(err error) bool {
	_, lacking := credentialError(err)
	return lacking || refusalStatus(err) != 0
}

// refusalStatus returns the 401 or 403 with which a server has refused a request's
// credentials. It is 0 for any other failure, and for one that [credentialError] explains.
func refusalStatus(err error) int {
	f, ok := errors.AsType[*mcpclient.Failure](err)
	_, explained := credentialError(err)
	if !ok || explained || errors.Is(err, mcpclient.ErrSessionGone) {
		return 0
	}
	if f.Status != http.StatusUnauthorized && f.Status != http.StatusForbidden {
		return 0
	}
	return f.Status
}

// rejected tells the instance's caller which credential of theirs the server has refused.
// It returns nil if they have none of their own.
func (in *instance) rejected(status int) *toolcrib.Error {
	if in.own == nil {
		return nil
	}
	return in.upstream.opts.Credentials.Rejected(in.own.latest.Load(), status)
}

// A providedAuth puts the credentials of Options.Credentials on each request.
type providedAuth struct {
	upstream *upstream
	own      *ownCredentials      // nil unless the instance is one caller's
	next     mcpclient.Authorizer // may be nil
}

// withProvided returns the Authorizer of a connection, given the one that it has without Options.Credentials.
func (u *upstream) withProvided(own *ownCredentials, next mcpclient.Authorizer) mcpclient.Authorizer {
	if u.opts.Credentials == nil {
		return next
	}
	return &providedAuth{upstream: u, own: own, next: next}
}

// usesLogin reports whether the server may be sent the token of [Server.Login], which all callers share.
func (o *Options) usesLogin() bool {
	return o.Credentials == nil || o.Credentials.OAuth == nil && len(o.Credentials.SecretNames()) == 0
}

// current returns the credentials for a request, and the context to get further headers with.
func (a *providedAuth) current(ctx context.Context) (context.Context, *credentials.Set, error) {
	provider := a.upstream.opts.Credentials
	if a.own == nil {
		set, err := provider.Resolve(ctx)
		if err == nil {
			a.upstream.keepSecrets(slices.Clone(set.Secrets)...)
		}
		return ctx, set, err
	}
	latest := a.own.latest.Load()
	if latest == nil || toolcrib.CallFrom(ctx) != nil { // a call has just resolved them
		return ctx, latest, nil
	}
	ctx = toolcrib.WithCaller(ctx, a.own.caller)
	set, err := provider.Resolve(ctx)
	if err != nil {
		return nil, nil, err
	}
	if !set.SameAccount(latest) { // this session is about to be replaced
		return ctx, latest, nil
	}
	a.own.keep(set)
	return ctx, set, nil
}

// Authorize implements [mcpclient.Authorizer].
func (a *providedAuth) Authorize(req *http.Request) error {
	o := &a.upstream.opts
	ctx, set, err := a.current(req.Context())
	if err != nil {
		return err
	}
	for name, value := range o.Headers {
		if !o.holdsVariable(value) {
			continue
		}
		req.Header.Del(name)
		if set != nil {
			if err := httpcall.SetHeader(req.Header, name, set.Expand(value, httpcall.EscaperOf(name)), set); err != nil {
				return err
			}
		}
	}
	if a.next != nil {
		if err := a.next.Authorize(req); err != nil {
			return err
		}
	}
	if set == nil {
		return nil
	}
	return o.Credentials.Authorize(ctx, set, req.Header)
}

// Refused implements [mcpclient.Authorizer].
func (a *providedAuth) Refused(req *http.Request, resp *http.Response) error {
	provider := a.upstream.opts.Credentials
	if a.next != nil && provider.OAuth == nil {
		return a.next.Refused(req, resp)
	}
	ctx, set, err := a.current(req.Context())
	if err != nil {
		return err
	}
	if set != nil && set.Replaces(req.Header) { // another request has renewed the token
		return nil
	}
	if set != nil {
		set, err = provider.Refused(ctx, set, resp)
	}
	switch {
	case err != nil:
		return err
	case set == nil:
		return errors.New("it answered " + resp.Status)
	case a.own == nil:
		return nil
	case !set.SameAccount(a.own.latest.Load()):
		return toolcrib.Errorf(toolcrib.TransientFailure, "Nothing was done, as the user has just connected their account anew.")
	}
	a.own.keep(set)
	return nil
}

// credentialError returns the error in a chain that says why a request had no credentials.
func credentialError(err error) (*toolcrib.Error, bool) {
	known, ok := errors.AsType[*toolcrib.Error](err)
	if !ok || !isUnsent(err) {
		return nil, false
	}
	return new(*known), true
}
