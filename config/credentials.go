package config

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/credentials"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

// callerPrefix starts the references to what differs between callers, as in ${caller.id}.
const callerPrefix = "caller."

// ConnectionsPath is the page of the console on which people manage their credentials.
const ConnectionsPath = "/console/connections"

// oauthClient has the keys of oauth that servers, HTTP tools and APIs share.
type oauthClient struct {
	At textfile.Node `json:"-"`

	Per               string           `json:"per" enum:"caller,shared" desc:"With caller, each person signs in with their own account."`
	Grant             string           `json:"grant" enum:"authorization_code,token_exchange,client_credentials" desc:"How tokens are got. Default: authorization_code, in a browser."`
	Name              string           `json:"name" desc:"The account's name in the console. Sources with the same one share a sign-in. Default: that of the server, API or host."`
	Issuer            text             `json:"issuer" desc:"The authorization server. Default: the one that the service names; for token_exchange, auth.oauth.issuer."`
	AuthorizationURL  text             `json:"authorizationUrl" desc:"Where people sign in, for a server without metadata."`
	TokenURL          text             `json:"tokenUrl" desc:"Where tokens are got, for a server without metadata."`
	ClientID          text             `json:"clientId" desc:"A client that is already registered."`
	ClientSecret      text             `json:"clientSecret" desc:"Its secret, if it has one."`
	ClientMetadataURL text             `json:"clientMetadataUrl" desc:"The URL of a client ID metadata document."`
	Scopes            textfile.Strings `json:"scopes" desc:"The scopes to ask for. Default: those that the service names."`
	Resource          text             `json:"resource" desc:"The resource that tokens are asked for (RFC 8707)."`
	Audience          text             `json:"audience" desc:"The audience that tokens are asked for."`
}

// credentialsState is what a [Crib] keeps of its callers' own credentials.
type credentialsState struct {
	vault      *credentials.Vault
	accounts   map[string]*credentials.OAuth
	secretUses map[string][]string
}

// Vault returns the callers' own credentials.
func (c *Crib) Vault() *credentials.Vault { return c.vault }

// Accounts returns the services that each person signs in to, in the order of their names.
func (c *Crib) Accounts() []*credentials.OAuth {
	byName := func(a, b *credentials.OAuth) int { return strings.Compare(a.Name, b.Name) }
	return slices.SortedFunc(maps.Values(c.accounts), byName)
}

// Account returns the one of [Crib.Accounts] that has the name, or nil.
func (c *Crib) Account(name string) *credentials.OAuth { return c.accounts[name] }

// SecretUses returns, for each NAME in a ${caller.secret.NAME}, the servers, APIs and tools that use it.
func (c *Crib) SecretUses() map[string][]string { return maps.Clone(c.secretUses) }

func openCredentials(_ context.Context, b *build) error {
	c := b.crib
	c.accounts = map[string]*credentials.OAuth{}
	c.secretUses = map[string][]string{}
	if b.options.Store == nil {
		b.options.Store = toolcrib.NewMemoryStore()
	}
	// A server carries on across a reload only with the same vault.
	if old := b.open.Replaces; old != nil && old.keys == c.keys {
		c.vault = old.vault
	} else {
		c.vault = credentials.NewVault(b.options.Store, c.keys)
	}
	storeOnly := b.open.StoreOnly // the function must not keep b, and with it the Crib that this one replaces
	b.options.CallerSecrets = func(ctx context.Context, caller string) ([]string, error) {
		// Without its sources, a Crib cannot tell whether any of them takes a caller's own credential.
		mayHaveAny := storeOnly || len(c.secretUses) > 0 || len(c.accounts) > 0
		if !mayHaveAny {
			return nil, nil
		}
		return c.vault.Secrets(ctx, caller)
	}
	b.afterOpen(func(context.Context) error {
		if c.consoleURL != "" {
			c.vault.SetPage(c.consoleURL + ConnectionsPath)
		}
		return nil
	})
	return nil
}

// variables collects the references of one source that get their values at each call.
type variables struct {
	names []string
	// callerOnly leaves files out, for a place that takes a value only when a process or session starts.
	callerOnly bool
}

// deferring returns t with its references left for vars to collect.
func (vars *variables) deferring(t text) text {
	t.vars = vars
	return t
}

// deferringMap is deferring for each of a set of headers or environment variables.
func (vars *variables) deferringMap(m textfile.Map[text]) textfile.Map[text] {
	m = slices.Clone(m)
	for i := range m {
		m[i].Value.vars = vars
	}
	return m
}

// keep puts the reference itself in the place of each value that a source is to get at a call.
// vars is nil for a text that is expanded once.
func (vars *variables) keep(pieces []piece) error {
	for i, p := range pieces {
		switch {
		case p.deferred == "", p.file != "" && (vars == nil || vars.callerOnly):
			continue
		case vars == nil:
			return errors.New("${" + p.deferred + "} cannot stand here. It can in a server's env, args, url and headers, " +
				"in an HTTP tool's request, and in an API's auth and headers")
		case !slices.Contains(vars.names, p.deferred):
			vars.names = append(vars.names, p.deferred)
		}
		pieces[i] = piece{text: "${" + p.deferred + "}"}
	}
	return nil
}

// provider returns the credentials of the source with that name, or nil if it has only fixed ones.
func (b *build) provider(source string, oauth *credentials.OAuth, vars ...*variables) *credentials.Provider {
	p := &credentials.Provider{OAuth: oauth}
	for _, v := range vars {
		p.Variables = append(p.Variables, v.names...)
	}
	slices.Sort(p.Variables)
	p.Variables = slices.Compact(p.Variables)
	if p.Variables == nil && oauth == nil {
		return nil
	}
	p.Vault = b.vault()
	for _, name := range p.SecretNames() {
		b.crib.secretUses[name] = append(b.crib.secretUses[name], source)
	}
	return p
}

// vault returns the Crib's vault. A command that starts a server without opening the
// configuration, as lock does, opens the store only if that server needs it.
func (b *build) vault() *credentials.Vault {
	if b.crib.vault == nil {
		ctx := context.Background()
		defer func(c *Config) { b.Config = c }(b.Config)
		b.Config = b.whole
		if err := errors.Join(openKeys(ctx, b), openStore(ctx, b), openCredentials(ctx, b)); err != nil {
			b.open.Logger.Warn("no stored credential can be used", "error", err)
		}
	}
	return b.crib.vault
}

// isShared reports whether these are the settings of the one sign-in that toolcrib login makes for all callers.
func (o *oauthClient) isShared() bool {
	return o.Per != "caller" && (o.Grant == "" || o.Grant == "authorization_code")
}

// settings returns how a source gets its tokens. name is the account's default one, and address the service's.
func (o *oauthClient) settings(b *build, name, address string) (*credentials.OAuth, error) {
	x := &expander{build: b}
	settings := &credentials.OAuth{
		Name:              cmp.Or(o.Name, accountName(name)),
		URL:               address,
		Grant:             credentials.Grant(strings.TrimPrefix(o.Grant, "authorization_code")),
		Issuer:            x.text(o.Issuer),
		AuthorizationURL:  x.text(o.AuthorizationURL),
		TokenURL:          x.text(o.TokenURL),
		ClientID:          x.text(o.ClientID),
		ClientSecret:      x.secret(o.ClientSecret),
		ClientMetadataURL: x.text(o.ClientMetadataURL),
		Scopes:            strings.Fields(strings.Join(o.Scopes, " ")),
		Resource:          x.text(o.Resource),
		Audience:          x.text(o.Audience),
	}
	if settings.Grant == credentials.TokenExchange && settings.TokenURL == "" {
		settings.Issuer = cmp.Or(settings.Issuer, b.crib.issuer)
	}
	switch {
	case x.err() != nil:
		return nil, x.err()
	case o.isShared():
		return nil, o.At.Errorf("set per: caller, for each person's own sign-in, or the grant token_exchange or client_credentials")
	case settings.Grant == credentials.ClientCredentials && o.Per == "caller":
		return nil, o.At.Key("per").Errorf("client_credentials gets one token for all callers; leave out per")
	case settings.Grant == credentials.TokenExchange && o.Per == "shared":
		return nil, o.At.Key("per").Errorf("token_exchange gets each caller a token of their own; leave out per")
	}
	if err := settings.Validate(); err != nil {
		return nil, o.At.Wrap(err)
	}
	return settings, o.At.Wrap(b.addAccount(settings))
}

// ofOrigin is like settings for a service that is all of an address's origin. The account's
// default name, unless one is given, is the host. o may be nil, and then so is the result.
func (o *oauthClient) ofOrigin(b *build, name, address string) (*credentials.OAuth, error) {
	if o == nil {
		return nil, nil //nolint:nilnil // the source has no OAuth
	}
	parts := strings.SplitN(address, "/", 4) // the path may hold placeholders
	u, err := url.Parse(strings.Join(parts[:min(len(parts), 3)], "/"))
	if err != nil || u.Host == "" {
		return nil, o.At.Errorf("it needs the service's URL, so that tokens go nowhere else")
	}
	return o.settings(b, cmp.Or(name, u.Host), u.Scheme+"://"+u.Host)
}

// accountName makes a name of any text.
func accountName(text string) string {
	name := strings.Map(func(r rune) rune {
		if credentials.CheckName("a"+string(r)) != nil {
			return '-'
		}
		return r
	}, text)
	name = strings.TrimLeft(name, "-.")
	return cmp.Or(name[:min(len(name), 64)], "account")
}

// addAccount notes a service that people sign in to. One sign-in asks for the scopes of all its sources.
func (b *build) addAccount(o *credentials.OAuth) error {
	if o.Grant != credentials.SignIn {
		return nil
	}
	b.vault()
	merged := *o
	if known := b.crib.accounts[o.Name]; known != nil {
		merged.Scopes = known.Scopes
		if !reflect.DeepEqual(&merged, known) {
			return errors.New("another source has the account " + o.Name + " with other settings; give this one a name of its own")
		}
		merged.Scopes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(known.Scopes, o.Scopes))))
	}
	b.crib.accounts[o.Name] = &merged
	return nil
}
