// Package identity tells the callers of a server apart, by named tokens or by the
// access tokens of an OAuth issuer.
//
// [Tokens] keeps named tokens in a store, and [OAuth] checks an issuer's. Give
// either or both to [Authenticator] for mcpserver.Options.Authenticate. A named
// token's caller is "token:NAME" and an issuer's is "oidc:SUBJECT", so neither can
// pass for the other, for a group or for the local caller.
//
// A name whose tokens have all been revoked is free for someone else, who is another
// caller: see [Tokens.Create].
package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/toolcrib/toolcrib/mcpserver"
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
		return who, o.httpError(err)
	}
}

var (
	errNoBearer = errors.New("the request has no bearer token")
	errNoRight  = errors.New("the token has no right to call")
)

func (o *Options) identify(r *http.Request) (mcpserver.Identity, error) {
	secret := BearerToken(r)
	if IsNamed(secret) && o.Tokens != nil {
		return o.Tokens.identify(r.Context(), secret)
	}
	if o.Other != nil {
		who, err := o.Other(r)
		if _, refused := errors.AsType[*mcpserver.AuthError](err); !refused {
			return who, err
		}
	}
	switch {
	case secret == "":
		return mcpserver.Identity{}, errNoBearer
	case o.OAuth == nil:
		return mcpserver.Identity{}, ErrInvalid
	}
	caller, err := o.OAuth.Verify(r.Context(), secret)
	if err != nil {
		return mcpserver.Identity{}, err
	}
	return mcpserver.Identity{Caller: caller, ClientApprovals: o.OAuth.opts.ClientApprovals}, nil
}

func (t *Tokens) identify(ctx context.Context, secret string) (mcpserver.Identity, error) {
	token, err := t.Verify(ctx, secret)
	if err != nil {
		return mcpserver.Identity{}, err
	}
	if !token.Has(Call) {
		return mcpserver.Identity{}, errNoRight
	}
	return mcpserver.Identity{Caller: token.Caller(), ClientApprovals: token.Has(Approve)}, nil
}

// httpError turns an error about the token into the refusal that its client gets.
// It returns any other error, and nil, unchanged.
func (o *Options) httpError(err error) error {
	switch {
	case errors.Is(err, errNoBearer):
		return o.refusal(http.StatusUnauthorized, "", `This server needs the header "Authorization: Bearer TOKEN".`)
	case errors.Is(err, ErrInvalid):
		return o.refusal(http.StatusUnauthorized, "invalid_token", "Refused: "+err.Error()+".")
	case errors.Is(err, ErrScope):
		return o.refusal(http.StatusForbidden, "insufficient_scope", "Refused: "+err.Error()+".")
	case errors.Is(err, errNoRight):
		return &mcpserver.AuthError{Status: http.StatusForbidden, Message: "This token has no right to call tools."}
	}
	return err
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
	challenge := strings.TrimSpace("Bearer " + strings.Join(params, ", "))
	return &mcpserver.AuthError{Status: status, Message: message, Challenge: challenge}
}

// BearerToken returns the bearer token of a request, or "".
func BearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
