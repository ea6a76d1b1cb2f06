package identity

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/mcpserver"
)

func create(t *testing.T, tokens *Tokens, token Token) string {
	t.Helper()
	secret, err := tokens.Create(t.Context(), &token)
	if err != nil {
		t.Fatal(err)
	}
	return secret
}

// present returns whom a secret lets in, or the refusal.
func present(t *testing.T, authenticate mcpserver.Authenticator, secret string) (mcpserver.Identity, mcpserver.AuthError) {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/mcp", nil)
	r.Header.Set("Authorization", "bearer "+secret)
	who, err := authenticate(r)
	if refusal, ok := errors.AsType[*mcpserver.AuthError](err); ok {
		return who, *refusal
	} else if err != nil {
		return who, mcpserver.AuthError{Status: http.StatusServiceUnavailable, Message: err.Error()}
	}
	return who, mcpserver.AuthError{Status: http.StatusOK}
}

func TestTokenLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := toolcrib.NewMemoryStore()
		tokens, elsewhere := NewTokens(store), Authenticator(&Options{Tokens: NewTokens(store)})
		lasting := create(t, tokens, Token{Name: "dana", Groups: []string{"support"}, Rights: []Right{Call, Approve}})
		brief := create(t, tokens, Token{Name: "dana", Rights: []Right{Call}, Expires: time.Now().Add(time.Hour)})
		other := create(t, tokens, Token{Name: "dana2", Rights: []Right{Call}})
		expect := func(secret string, status int) {
			t.Helper()
			if _, got := present(t, elsewhere, secret); got.Status != status {
				t.Errorf("got %+v, want status %d", got, status)
			}
		}

		if who, _ := present(t, elsewhere, lasting); who.Caller.ID != "token:dana" || !who.Caller.Among([]string{"group:support"}) || !who.ClientApprovals {
			t.Errorf("got %+v", who)
		}
		if who, _ := present(t, elsewhere, brief); who.Caller.ID != "token:dana" || who.ClientApprovals {
			t.Errorf("got %+v", who)
		}
		records, _ := store.Get(t.Context(), "token/")
		for _, r := range records {
			if bytes.Contains(r.Value, []byte(lasting[idLength+1:])) {
				t.Error("the store holds the secret")
			}
		}
		for _, wrong := range []string{"", "x", lasting[:idLength], lasting[:idLength+1], lasting + "A", lasting[:idLength] + other[idLength:], "tcn_../../../../../._x"} {
			expect(wrong, http.StatusUnauthorized)
		}
		expect(create(t, tokens, Token{Name: "lee", Rights: []Right{Admin}}), http.StatusForbidden)

		time.Sleep(time.Hour)
		expect(brief, http.StatusUnauthorized)
		expect(lasting, http.StatusOK)
		if revoked, err := tokens.Revoke(t.Context(), "dana"); len(revoked) != 2 || err != nil {
			t.Errorf("revoked %v, %v", revoked, err)
		}
		expect(lasting, http.StatusUnauthorized)
		expect(other, http.StatusOK)
		if _, err := tokens.Revoke(t.Context(), other); err != nil {
			t.Error(err)
		}
		expect(other, http.StatusUnauthorized)
		if _, err := tokens.Revoke(t.Context(), ""); !errors.Is(err, ErrNoToken) {
			t.Errorf("got %v", err)
		}
	})
}

func TestUnsoundTokensAreNotCreated(t *testing.T) {
	calls := []Right{Call}
	for _, c := range []struct {
		token Token
		want  string
	}{
		{Token{Name: "", Rights: calls}, "not a name"},
		{Token{Name: "Dana", Rights: calls}, "not a name"},
		{Token{Name: "oidc:42", Rights: calls}, "not a name"},
		{Token{Name: "d\u0430na", Rights: calls}, "not a name"},
		{Token{Name: "tcn_0123456789abcdef", Rights: calls}, "not a name"},
		{Token{Name: "a"}, "needs a right"},
		{Token{Name: "a", Rights: []Right{"root"}}, "not a right"},
		{Token{Name: "a", Rights: []Right{Call, Console}}, "cannot open the console"},
		{Token{Name: "a", Rights: []Right{Call, Admin}}, "cannot open the console"},
		{Token{Name: "a", Rights: []Right{Console, Approve}}, "needs call"},
		{Token{Name: "a", Rights: calls, Subject: "42"}, "only a token for the console"},
		{Token{Name: "a", Rights: calls, Groups: []string{"group:x"}}, "name of a group"},
		{Token{Name: "a", Rights: calls, Expires: time.Unix(1, 0)}, "has passed"},
	} {
		if _, err := NewTokens(toolcrib.NewMemoryStore()).Create(t.Context(), &c.token); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.token, err, c.want)
		}
	}
}
