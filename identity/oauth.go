package identity

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/namedtoken"
)

// MetadataPath is where clients look for the handler of [OAuth.Metadata], with or
// without the resource's own path after it.
const MetadataPath = "/.well-known/oauth-protected-resource"

// ErrScope is wrapped by the error about a valid access token that lacks a scope.
var ErrScope = errors.New("the token lacks a scope")

// OAuthOptions adjust an [OAuth].
type OAuthOptions struct {
	// Audience must be in a token's aud claim. The default is the resource.
	Audience string
	// Scopes must all be in a token's scope or scp claim.
	Scopes []string
	// GroupsClaim names the claim with the caller's groups: by default "groups".
	// Unless a claim has that very name, dots lead into objects.
	GroupsClaim string
	// ClientApprovals is the mcpserver.Identity.ClientApprovals of every caller.
	ClientApprovals bool
	// HTTPClient fetches the issuer's metadata and keys.
	HTTPClient *http.Client
}

// OAuth checks the JWT access tokens of one OpenID Connect issuer, as a resource
// server. It is safe for concurrent use.
type OAuth struct {
	opts        OAuthOptions
	resource    string
	metadataURL string
	keys        *keyring
}

// NewOAuth returns the checker of the tokens that issuer gives out for resource,
// the URL at which clients reach the server. It contacts the issuer only once
// there is a token to check. opts may be nil.
func NewOAuth(issuer, resource string, opts *OAuthOptions) (*OAuth, error) {
	if _, err := secureURL(issuer); err != nil {
		return nil, fmt.Errorf("the issuer %w", err)
	}
	u, err := secureURL(resource)
	if err != nil {
		return nil, fmt.Errorf("the resource %w", err)
	}
	o := &OAuth{opts: *cmp.Or(opts, &OAuthOptions{}), resource: resource}
	for _, scope := range o.opts.Scopes {
		if !validScope(scope) {
			return nil, fmt.Errorf("%q is not one scope, such as tools:call", scope)
		}
	}
	o.metadataURL = u.Scheme + "://" + u.Host + MetadataPath + strings.TrimSuffix(u.EscapedPath(), "/")
	o.keys = newKeyring(issuer, cmp.Or(o.opts.Audience, resource), o.opts.HTTPClient)
	return o, nil
}

// validScope reports whether scope has only the characters that RFC 6749 allows in one.
func validScope(scope string) bool {
	forbidden := func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }
	return scope != "" && !strings.ContainsFunc(scope, forbidden)
}

// secureURL parses an address, which must use https unless it is on loopback.
func secureURL(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.User != nil || u.Fragment != "" {
		return nil, errors.New("is not a URL such as https://example.com/path")
	}
	ip, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	onLoopback := ip.IsLoopback() || u.Hostname() == "localhost"
	secure := u.Scheme == "https" || u.Scheme == "http" && onLoopback
	if !secure {
		return nil, fmt.Errorf("%s must use https, as it is not on loopback", u.Redacted())
	}
	return u, nil
}

// Metadata returns the handler of the protected resource metadata (RFC 9728),
// which tells clients where to sign in. It is public.
func (o *OAuth) Metadata() http.Handler {
	return auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource:               o.resource,
		AuthorizationServers:   []string{o.keys.issuer},
		ScopesSupported:        o.opts.Scopes,
		BearerMethodsSupported: []string{"header"},
	})
}

// Verify returns the caller whose access token that is, or else [ErrInvalid] or [ErrScope].
func (o *OAuth) Verify(ctx context.Context, accessToken string) (toolcrib.Caller, error) {
	if strings.Count(accessToken, ".") != 2 {
		return toolcrib.Caller{}, invalidf("it is not a signed JWT")
	}
	token, err := o.keys.verify(ctx, accessToken)
	if err != nil {
		return toolcrib.Caller{}, err
	}
	if !validSubject(token.Subject) {
		return toolcrib.Caller{}, invalidf("its subject is missing, too long or not printable")
	}
	claims, err := claimsOf(token)
	if err != nil {
		return toolcrib.Caller{}, err
	}
	granted := scopesOf(claims)
	for _, scope := range o.opts.Scopes {
		if !slices.Contains(granted, scope) {
			return toolcrib.Caller{}, fmt.Errorf("%w: %s", ErrScope, scope)
		}
	}
	groups, err := groupsOf(claims, cmp.Or(o.opts.GroupsClaim, "groups"))
	if err != nil {
		return toolcrib.Caller{}, err
	}
	return toolcrib.Caller{ID: namedtoken.OIDCPrefix + token.Subject, Groups: groups}, nil
}

func claimsOf(token *oidc.IDToken) (gjson.Result, error) {
	var raw json.RawMessage
	err := token.Claims(&raw)
	return gjson.ParseBytes(raw), err
}

// scopesOf reads both claims that issuers use. Each is a list, or one string with spaces.
func scopesOf(claims gjson.Result) []string {
	values := slices.Concat(stringsOf(claims.Get("scope")), stringsOf(claims.Get("scp")))
	return strings.Fields(strings.Join(values, " "))
}

// groupsOf refuses a token whose groups cannot be read, since a rule may deny by group.
func groupsOf(claims gjson.Result, name string) ([]string, error) {
	claim := claims.Get(gjson.Escape(name))
	if !claim.Exists() {
		claim = claims
		for key := range strings.SplitSeq(name, ".") {
			claim = claim.Get(gjson.Escape(key))
		}
	}
	groups := stringsOf(claim)
	// These two claims are how an issuer says that it has left the groups out.
	leftOut := claims.Get("_claim_names").Get(gjson.Escape(name)).Exists() || claims.Get("hasgroups").Bool()
	switch {
	case !claim.Exists() && leftOut:
		return nil, invalidf("the issuer has left out its groups, as there are too many")
	case len(groups) != len(claim.Array()) || len(groups) > maxGroups:
		return nil, invalidf("its claim %s is not a list of at most %d names", name, maxGroups)
	}
	return groups, nil
}

// stringsOf returns the strings of a claim that is one string, or a list.
func stringsOf(claim gjson.Result) []string {
	var all []string
	for _, item := range claim.Array() {
		if item.Type == gjson.String {
			all = append(all, item.Str)
		}
	}
	return all
}
