package mcptest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

// OAuth puts an authorization server, which approves everyone, in front of Next.
// A refresh token is good once.
type OAuth struct {
	Next http.Handler

	mu        sync.Mutex
	access    string
	refresh   string
	refreshes int
}

// serverMetadata describes the authorization server, with BASE for its origin.
const serverMetadata = `{
	"issuer": "BASE",
	"authorization_endpoint": "BASE/authorize",
	"token_endpoint": "BASE/token",
	"registration_endpoint": "BASE/register",
	"response_types_supported": ["code"],
	"code_challenge_methods_supported": ["S256"]
}`

// Expire refuses the current access token from now on.
func (o *OAuth) Expire() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.access = ""
}

// State returns the current access token and how often one has been refreshed.
func (o *OAuth) State() (access string, refreshes int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.access, o.refreshes
}

func (o *OAuth) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	base := "http://" + r.Host
	answer := func(status int, body string) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, strings.ReplaceAll(body, "BASE", base))
	}
	access, _ := o.State()
	switch {
	case r.URL.Path == "/.well-known/oauth-protected-resource/mcp":
		answer(http.StatusOK, `{"resource":"BASE/mcp","authorization_servers":["BASE"]}`)
	case r.URL.Path == "/.well-known/oauth-authorization-server":
		answer(http.StatusOK, serverMetadata)
	case r.URL.Path == "/register":
		answer(http.StatusCreated, `{"client_id":"registered","token_endpoint_auth_method":"none"}`)
	case r.URL.Path == "/authorize":
		target := r.FormValue("redirect_uri") + "?code=granted&state=" + url.QueryEscape(r.FormValue("state"))
		http.Redirect(w, r, target, http.StatusFound)
	case r.URL.Path == "/token":
		answer(o.token(r, base+"/mcp"))
	case access == "" || r.Header.Get("Authorization") != "Bearer "+access:
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
	default:
		o.Next.ServeHTTP(w, r)
	}
}

func (o *OAuth) token(r *http.Request, resource string) (status int, body string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if r.FormValue("resource") != resource {
		return http.StatusBadRequest, `{"error":"invalid_target"}`
	}
	grant := r.FormValue("grant_type")
	validRefresh := grant == "refresh_token" && r.FormValue("refresh_token") == o.refresh
	validCode := grant == "authorization_code" && r.FormValue("code") == "granted"
	if !validRefresh && !validCode {
		return http.StatusBadRequest, `{"error":"invalid_grant"}`
	}
	if validRefresh {
		o.refreshes++
	}
	o.access = rand.Text()
	o.refresh = rand.Text()
	const tokens = `{"access_token":%q,"refresh_token":%q,"token_type":"Bearer","expires_in":3600}`
	return http.StatusOK, fmt.Sprintf(tokens, o.access, o.refresh)
}

// Browse plays a person's browser, on a page that needs no clicks.
func Browse(ctx context.Context, page string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, page, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}
