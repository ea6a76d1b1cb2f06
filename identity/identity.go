// Package identity tells the callers of a server apart, by named tokens or by the
// access tokens of an OAuth issuer.
//
// [Tokens] keeps named tokens in a store, and [OAuth] checks an issuer's. Give
// either or both to [Authenticator] for mcpserver.Options.Authenticate. A named
// token's caller is "token:NAME" and an issuer's is "oidc:SUBJECT", so neither can
// pass for the other, for a group or for the local caller.
package identity

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/toolcrib/toolcrib/mcpserver"
)

// The prefixes of callers' ids.
const (
	tokenPrefix = "token:"
	oidcPrefix  = "oidc:"
)

// ErrInvalid is wrapped by the error about a token that is unknown, revoked,
// expired or meant for another server. Any other error means that it could not be checked.
var ErrInvalid = errors.New("the token is not valid")

func invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Options say whom an [Authenticator] accepts. With none set, it accepts nobody.
type Options struct {
	Tokens *Tokens
	OAuth  *OAuth
	// Other is asked first about any request without a named token, as
	// mcpserver.Bearer is for a token that all share.
	Other mcpserver.Authenticator
}

// Authenticator accepts the requests that may call tools. opts may be nil.
func Authenticator(opts *Options) mcpserver.Authenticator {
	o := *cmp.Or(opts, &Options{})
	return func(r *http.Request) (mcpserver.Identity, error) {
		who, err := o.identify(r)
		switch {
		case errors.Is(err, errNoToken):
			err = o.refusal(http.StatusUnauthorized, "", `This server needs the header "Authorization: Bearer TOKEN".`)
		case errors.Is(err, ErrInvalid):
			err = o.refusal(http.StatusUnauthorized, "invalid_token", "Refused: "+err.Error()+".")
		case errors.Is(err, ErrScope):
			err = o.refusal(http.StatusForbidden, "insufficient_scope", "Refused: "+err.Error()+".")
		case errors.Is(err, errNoRight):
			err = &mcpserver.AuthError{Status: http.StatusForbidden, Message: "This token has no right to call tools."}
		}
		return who, err
	}
}

var (
	errNoToken = errors.New("no token")
	errNoRight = errors.New("no right")
)

func (o *Options) identify(r *http.Request) (mcpserver.Identity, error) {
	secret := BearerToken(r)
	if _, named := idOf(secret); named && o.Tokens != nil {
		token, err := o.Tokens.Verify(r.Context(), secret)
		if err != nil {
			return mcpserver.Identity{}, err
		} else if !token.Has(Call) {
			return mcpserver.Identity{}, errNoRight
		}
		return mcpserver.Identity{Caller: token.Caller(), ClientApprovals: token.Has(Approve)}, nil
	}
	if o.Other != nil {
		who, err := o.Other(r)
		if _, refused := errors.AsType[*mcpserver.AuthError](err); !refused {
			return who, err
		}
	}
	switch {
	case secret == "":
		return mcpserver.Identity{}, errNoToken
	case o.OAuth == nil:
		return mcpserver.Identity{}, ErrInvalid
	}
	caller, err := o.OAuth.Verify(r.Context(), secret)
	return mcpserver.Identity{Caller: caller, ClientApprovals: err == nil && o.OAuth.opts.ClientApprovals}, err
}

// refusal has the challenge of RFC 6750, which with RFC 9728 tells a client where to sign in.
func (o *Options) refusal(status int, code, message string) error {
	var params []string
	add := func(name, value string) {
		if value != "" {
			params = append(params, fmt.Sprintf("%s=%q", name, value))
		}
	}
	add("error", code)
	if o.OAuth != nil {
		add("resource_metadata", o.OAuth.metadataURL)
		add("scope", strings.Join(o.OAuth.opts.Scopes, " "))
	}
	return &mcpserver.AuthError{Status: status, Message: message, Challenge: strings.TrimSpace("Bearer " + strings.Join(params, ", "))}
}

// BearerToken returns the bearer token of a request, or "".
func BearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
