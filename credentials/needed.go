package credentials

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/retry"
	"github.com/toolcrib/toolcrib/internal/visit"
)

// poll is how often a waiting call looks for what another process has stored.
const poll = 200 * time.Millisecond

// Addressee returns the value of the parameter "for" in the links that a caller is sent. It is
// no secret and opens nothing: it lets the page tell someone that a link is not theirs.
func Addressee(caller string) string { return digest("addressee", caller)[:12] }

// link returns the address of the caller's page, which shows one credential, or "".
func (v *Vault) link(caller string, kind Kind, name string) string {
	page := v.pageURL()
	if page == "" {
		return ""
	}
	return page + "?" + url.Values{string(kind): {name}, "for": {Addressee(caller)}}.Encode()
}

// needSecrets returns the failure of a call whose caller has not set some secrets.
func (v *Vault) needSecrets(caller string, names []string) *toolcrib.Error {
	areSet := func(ctx context.Context) (bool, error) {
		var prefixes []string
		for _, name := range names {
			prefixes = append(prefixes, keyOf(caller, Secret, name))
		}
		records, err := v.store.Get(ctx, prefixes...)
		return len(records) == len(names), err
	}
	return v.askForSecrets(caller, names, "the user has not set their own", areSet)
}

// Rejected returns the failure of a call whose service will not take set, although
// [Provider.Refused] has renewed what it could. It names the caller's secrets or account,
// and says where to change them. It is nil if the caller has neither.
func (p *Provider) Rejected(set *Set, status int) *toolcrib.Error {
	v := p.Vault
	answer := fmt.Sprintf("the service answered %d %s to", status, http.StatusText(status))
	if p.OAuth != nil && p.OAuth.Grant == SignIn {
		why := fmt.Sprintf("must connect their %s account again, as %s it", p.OAuth.Name, answer)
		return v.needSignIn(set.caller, p.OAuth, why, set.token.signIn)
	}
	names := p.SecretNames()
	if len(names) == 0 {
		return nil
	}
	anyChanged := func(ctx context.Context) (bool, error) {
		for _, name := range names {
			value, _, err := p.value(ctx, toolcrib.Caller{ID: set.caller}, secretPrefix+name)
			if err != nil {
				return false, err
			}
			if value != "" && value != set.Values[secretPrefix+name] {
				return true, nil
			}
		}
		return false, nil
	}
	return v.askForSecrets(set.caller, names, answer+" the user's own", anyChanged)
}

// askForSecrets returns a failure that says where a caller sets some secrets. Their names
// complete why, and done reports whether the call is worth repeating.
func (v *Vault) askForSecrets(caller string, names []string, why string, done func(context.Context) (bool, error)) *toolcrib.Error {
	what := "secret " + strings.Join(names, " and the secret ")
	command := fmt.Sprintf("toolcrib secrets set %s --caller %s", names[0], shellWord(caller))
	link := v.link(caller, Secret, names[0])
	how := "Ask them to run: " + command
	if link != "" {
		how = fmt.Sprintf("Ask them to set it at %s\nAn operator can also run: %s", link, command)
	}
	failure := lacking(fmt.Sprintf("%s %s.\n%s\nNever ask for the secret in the conversation.", why, what, how))
	if link != "" {
		failure.Cause = &visit.Needed{URL: link, Message: "Set your own " + what + " to go on.", Await: awaiting(done)}
	}
	return failure
}

// needSignIn returns the failure of a call whose caller must connect an account. why
// completes "the user", and stale is the id of a sign-in that will not do.
func (v *Vault) needSignIn(caller string, o *OAuth, why, stale string) *toolcrib.Error {
	link := v.link(caller, Account, o.Name)
	if link == "" {
		return lacking(fmt.Sprintf("the user %s.\nAsk them to connect it on the Connections page of toolcrib's console, "+
			"or on this machine to run: toolcrib login %s", why, o.Name))
	}
	isConnected := func(ctx context.Context) (bool, error) {
		a, _, err := v.account(ctx, caller, o)
		return a.ID != "" && a.ID != stale, err
	}
	failure := lacking(fmt.Sprintf("the user %s.\nAsk them to open %s\nDo not open it yourself.", why, link))
	failure.Cause = &visit.Needed{URL: link, Message: "Connect your " + o.Name + " account to go on.", Await: awaiting(isConnected)}
	return failure
}

func lacking(what string) *toolcrib.Error {
	return &toolcrib.Error{
		Kind:     toolcrib.PermissionDenied,
		Message:  "credential_required: The call was not run: " + what + "\nOnce that is done, repeat this call.",
		Verbatim: true,
	}
}

func awaiting(done func(context.Context) (bool, error)) func(context.Context) error {
	return func(ctx context.Context) error {
		for {
			if ok, err := done(ctx); ok || err != nil {
				return err
			}
			if err := retry.Sleep(ctx, poll); err != nil {
				return err
			}
		}
	}
}

// shellWord quotes a caller's id, if a shell would take it for more than a word.
func shellWord(id string) string {
	if validName().MatchString(strings.NewReplacer(":", "", "@", "", "~", "").Replace(id)) {
		return id
	}
	return "'" + strings.ReplaceAll(id, "'", `'\''`) + "'"
}
