package identity

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/toolcrib/toolcrib/internal/testkit/issuertest"
	"github.com/toolcrib/toolcrib/mcpserver"
)

const resource = "https://tools.example.com/mcp"

type claims = issuertest.Claims

func startOAuth(t *testing.T, opts *OAuthOptions) (*issuertest.Issuer, *OAuth, mcpserver.Authenticator) {
	issuer := issuertest.Start()
	t.Cleanup(issuer.Close)
	oauth, err := NewOAuth(issuer.URL, resource, opts)
	if err != nil {
		t.Fatal(err)
	}
	return issuer, oauth, Authenticator(&Options{OAuth: oauth})
}

func TestBadAccessTokensAreRefused(t *testing.T) {
	issuer, _, authenticate := startOAuth(t, nil)
	stranger := issuertest.Start()
	defer stranger.Close()
	good := issuer.Token("42", resource, nil)
	if who, got := present(t, authenticate, good); who.Caller.ID != "oidc:42" || who.ClientApprovals {
		t.Fatalf("got %+v, %+v", who, got)
	}
	parts, encode := strings.Split(good, "."), base64.RawURLEncoding.EncodeToString
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: make([]byte, 32)}, nil)
	signed, _ := signer.Sign(payload)
	symmetric, _ := signed.CompactSerialize()

	for name, token := range map[string]string{
		"expired":          issuer.Token("42", resource, claims{"exp": time.Now().Add(-time.Minute).Unix()}),
		"no expiry":        issuer.Token("42", resource, claims{"exp": nil}),
		"not yet valid":    issuer.Token("42", resource, claims{"nbf": time.Now().Add(time.Hour).Unix()}),
		"unsigned":         encode([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".",
		"signature cut":    parts[0] + "." + parts[1] + ".",
		"symmetric":        symmetric,
		"altered":          parts[0] + "." + encode([]byte(strings.Replace(string(payload), `"42"`, `"43"`, 1))) + "." + parts[2],
		"wrong audience":   issuer.Token("42", "https://other.example.com/mcp", nil),
		"longer audience":  issuer.Token("42", resource+"/x", nil),
		"no audience":      issuer.Token("42", resource, claims{"aud": nil}),
		"wrong issuer":     issuer.Token("42", resource, claims{"iss": stranger.URL}),
		"another's key":    stranger.Token("42", resource, claims{"iss": issuer.URL}),
		"no subject":       issuer.Token("", resource, nil),
		"subject of lines": issuer.Token("4\n2", resource, nil),
		"long subject":     issuer.Token(strings.Repeat("4", 300), resource, nil),
		"odd groups":       issuer.Token("42", resource, claims{"groups": []any{"a", 1}}),
		"groups left out":  issuer.Token("42", resource, claims{"hasgroups": true}),
		"opaque":           "abcdef",
	} {
		const challenge = `Bearer error="invalid_token", resource_metadata="https://tools.example.com/.well-known/oauth-protected-resource/mcp"`
		if _, got := present(t, authenticate, token); got.Status != http.StatusUnauthorized || got.Challenge != challenge {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestScopesGroupsAndMetadata(t *testing.T) {
	issuer, oauth, authenticate := startOAuth(t, &OAuthOptions{Audience: "tools", Scopes: []string{"call"}, GroupsClaim: "realm.roles"})
	for _, extra := range []claims{
		{"scope": "openid call", "realm": claims{"roles": []string{"finance"}}},
		{"scp": []string{"call"}, "realm.roles": "finance", "aud": []string{"x", "tools"}},
	} {
		if who, got := present(t, authenticate, issuer.Token("42", "tools", extra)); !slices.Equal(who.Caller.Groups, []string{"finance"}) {
			t.Errorf("%v: got %+v, %+v", extra, who, got)
		}
	}
	_, got := present(t, authenticate, issuer.Token("42", "tools", claims{"scope": "caller"}))
	if got.Status != http.StatusForbidden || !strings.Contains(got.Challenge, `"insufficient_scope"`) || !strings.HasSuffix(got.Challenge, `scope="call"`) {
		t.Errorf("got %+v", got)
	}
	if _, got = present(t, authenticate, ""); !strings.HasPrefix(got.Challenge, "Bearer resource_metadata=") {
		t.Errorf("got %+v", got)
	}
	w := httptest.NewRecorder()
	oauth.Metadata().ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, MetadataPath, nil))
	if body := w.Body.String(); !strings.Contains(body, `"resource":"`+resource) || !strings.Contains(body, `"authorization_servers":["`+issuer.URL) {
		t.Errorf("got %s", body)
	}
}

func TestKeysRotate(t *testing.T) {
	issuer, oauth, authenticate := startOAuth(t, nil)
	var passed atomic.Int64
	oauth.keys.now = func() time.Time { return time.Unix(1e9, passed.Load()) }
	after := func(d time.Duration, token string, status int) {
		t.Helper()
		passed.Add(int64(d))
		if _, got := present(t, authenticate, token); got.Status != status {
			t.Errorf("got %+v, want status %d", got, status)
		}
	}
	first := issuer.Token("42", resource, nil)
	issuer.Down.Store(true)
	after(0, first, http.StatusServiceUnavailable)
	issuer.Down.Store(false)
	after(fetchPause, first, http.StatusOK)

	issuer.Rotate()
	second := issuer.Token("42", resource, nil)
	after(fetchPause, second, http.StatusOK)
	for range 20 {
		after(0, first, http.StatusUnauthorized)
	}
	if n := issuer.Fetches.Load(); n != 2 {
		t.Errorf("the keys were fetched %d times", n)
	}

	issuer.Rotate() // and no token tells of it
	after(keysFresh+1, second, http.StatusUnauthorized)

	third := issuer.Token("42", resource, nil)
	issuer.Down.Store(true)
	after(keysFresh+1, third, http.StatusOK)
	after(keysUsable, third, http.StatusServiceUnavailable)
}

func TestIssuerMustBeSecure(t *testing.T) {
	for _, issuer := range []string{"", "login.example.com", "http://login.example.com", "https://u:p@login.example.com"} {
		if _, err := NewOAuth(issuer, resource, nil); err == nil {
			t.Errorf("%q was accepted", issuer)
		}
	}
}
