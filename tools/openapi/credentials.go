package openapi

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/credentials"
	"github.com/toolcrib/toolcrib/tools/internal/clip"
	"github.com/toolcrib/toolcrib/tools/internal/httpcall"
)

// expanded returns the credentials with a caller's values in place of the variables.
func (a Auth) expanded(set *credentials.Set) Auth {
	a.Token = set.Expand(a.Token, nil)
	a.APIKey = set.Expand(a.APIKey, nil)
	a.Username = set.Expand(a.Username, nil)
	a.Password = set.Expand(a.Password, nil)
	a.Schemes = maps.Clone(a.Schemes)
	for name, value := range a.Schemes {
		a.Schemes[name] = set.Expand(value, nil)
	}
	return a
}

// narrowProvider returns the API's Provider with only the variables that this operation sends, or
// nil if there is none. Nobody is then asked for a secret, or told that it is wrong, in vain.
func (op *operation) narrowProvider() *credentials.Provider {
	if op.Credentials == nil {
		return nil
	}
	sent := slices.Collect(maps.Values(op.Headers))
	for _, placed := range op.security {
		user, password, _ := placed.basic()
		sent = append(sent, placed.value, user+":"+password)
	}
	all := strings.Join(sent, "\n")
	narrow := *op.Credentials
	narrow.Variables = slices.DeleteFunc(slices.Clone(narrow.Variables), func(name string) bool {
		return !strings.Contains(all, "${"+name+"}")
	})
	return &narrow
}

// callAs runs a call with the credentials of its caller.
func (op *operation) callAs(ctx context.Context, call *toolcrib.Call, harmless bool) (toolcrib.Result, error) {
	set, err := httpcall.SetOf(ctx, op.provider)
	if err != nil {
		return toolcrib.Result{}, err
	}
	own, err := op.withValues(set)
	if err != nil {
		return toolcrib.Result{}, err
	}
	call.MaskAlso(own.Auth.secrets()...)
	req, err := own.request(call.Input)
	if err != nil {
		return toolcrib.Result{}, toolcrib.Errorf(toolcrib.InvalidInput, "%w", err)
	}
	return own.send(ctx, req, call.Mask, func(mask clip.MaskFunc) (toolcrib.Result, error) {
		return op.client.DoAs(ctx, op.provider, set, req, harmless, mask)
	})
}

// documentHeader returns the headers with which the API's own server is asked for its document.
// That is read for all callers, so it gets no credential if those are each caller's own.
func (a *api) documentHeader(ctx context.Context) (http.Header, error) {
	header := a.header.Clone()
	switch {
	case a.Credentials == nil:
		a.Auth.authorize(header)
		return header, nil
	case a.Credentials.PerCaller():
		maps.DeleteFunc(header, func(_ string, values []string) bool { return strings.Contains(values[0], "${") })
		return header, nil
	}
	set, err := a.Credentials.Resolve(ctx)
	if err != nil {
		return nil, err
	}
	for name := range header {
		header.Set(name, set.Expand(header.Get(name), nil))
	}
	auth := a.Auth.expanded(set)
	auth.authorize(header)
	return header, a.Credentials.Authorize(ctx, set, header)
}

// withValues returns a copy of the operation for one call, with a caller's values in its headers and credentials.
func (op *operation) withValues(set *credentials.Set) (*operation, error) {
	source := *op.source
	source.Auth = op.Auth.expanded(set)
	api := *op.api
	api.source = &source
	api.header = http.Header{}
	for name, value := range op.Headers {
		value = set.Expand(strings.TrimSpace(value), httpcall.EscaperOf(name))
		if err := httpcall.SetHeader(api.header, name, value, set); err != nil {
			return nil, err
		}
	}
	own := *op
	own.api = &api
	own.security = make([]placedCredential, len(op.security))
	for i, placed := range op.security {
		placed.value = placed.expanded(set)
		if err := httpcall.SetHeader(http.Header{}, "Authorization", placed.value, set); err != nil {
			return nil, err
		}
		own.security[i] = placed
	}
	return &own, nil
}

// basic decodes a value that is for basic authentication.
func (c placedCredential) basic() (user, password string, ok bool) {
	return (&http.Request{Header: http.Header{"Authorization": {c.value}}}).BasicAuth()
}

// expanded returns the value with a caller's values in place of the variables.
func (c placedCredential) expanded(set *credentials.Set) string {
	if user, password, isBasic := c.basic(); isBasic {
		if password == "" { // one variable may stand for both
			user, password, _ = strings.Cut(set.Expand(user, nil), ":")
			return "Basic " + httpcall.Basic(user, password)
		}
		// A colon would end the name, and let the rest pass for the password.
		name := func(value string) string { return strings.ReplaceAll(value, ":", "%3A") }
		return "Basic " + httpcall.Basic(set.Expand(user, name), set.Expand(password, nil))
	}
	if c.in == "cookie" {
		return set.Expand(c.value, func(value string) string { return strings.ReplaceAll(value, ";", "%3B") })
	}
	return set.Expand(c.value, nil)
}
