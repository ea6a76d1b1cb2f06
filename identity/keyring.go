package identity

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
)

const (
	keysFresh   = 5 * time.Minute // then they are fetched again, so that a withdrawn key stops counting
	keysLast    = 24 * time.Hour  // while the issuer is down
	fetchPause  = 2 * time.Second // so that bad tokens cannot be made to flood the issuer
	fetchWithin = 10 * time.Second
	maxDocument = 1 << 20
)

// A keyring holds an issuer's keys. The library's own trusts a key until a token
// fails, and then asks the issuer each time.
type keyring struct {
	issuer string
	config oidc.Config
	client http.Client
	now    func() time.Time

	fetching sync.Mutex
	state    atomic.Pointer[keyState]
}

type keyState struct {
	verifier       *oidc.IDTokenVerifier
	fetched, tried time.Time
	err            error // of the last try
}

func newKeyring(issuer, audience string, client *http.Client) *keyring {
	k := &keyring{issuer: issuer, client: *cmp.Or(client, &http.Client{}), now: time.Now}
	k.config = oidc.Config{ClientID: audience, SupportedSigningAlgs: []string{
		oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA,
	}}
	k.client.Transport = guardedTransport{cmp.Or(k.client.Transport, http.DefaultTransport)}
	k.state.Store(&keyState{})
	return k
}

func (k *keyring) verify(ctx context.Context, raw string) (*oidc.IDToken, error) {
	s := k.state.Load()
	if age := k.now().Sub(s.fetched); age > keysLast || age > keysFresh && s.err == nil {
		s = k.refresh()
	} else if age > keysFresh && k.fetching.TryLock() { // nobody waits for an issuer that is known to be down
		k.fetching.Unlock()
		go k.refresh()
	}
	if k.now().Sub(s.fetched) > keysLast {
		return nil, s.err
	}
	token, err := s.verifier.Verify(ctx, raw)
	if err != nil && !expired(err) { // it may have a new key
		if next := k.refresh(); next.verifier != s.verifier {
			token, err = next.verifier.Verify(ctx, raw)
		}
	}
	if expired(err) {
		return nil, invalidf("it has expired")
	} else if err != nil {
		return nil, invalidf("%.300s", err)
	}
	return token, nil
}

func expired(err error) bool {
	_, ok := errors.AsType[*oidc.TokenExpiredError](err)
	return ok
}

// refresh fetches the keys, unless that has just been tried.
func (k *keyring) refresh() *keyState {
	k.fetching.Lock()
	defer k.fetching.Unlock()
	s := *k.state.Load()
	if k.now().Sub(s.tried) < fetchPause {
		return &s
	}
	keys, err := k.fetch()
	if s.tried = k.now(); err == nil {
		s.verifier, s.fetched, s.err = oidc.NewVerifier(k.issuer, keys, &k.config), s.tried, nil
	} else {
		s.err = fmt.Errorf("the keys of %s could not be fetched: %.500s", k.issuer, err.Error())
	}
	k.state.Store(&s)
	return &s
}

// fetch has a context of its own, since all requests share its outcome.
func (k *keyring) fetch() (*oidc.StaticKeySet, error) {
	ctx, cancel := context.WithTimeout(oidc.ClientContext(context.Background(), &k.client), fetchWithin)
	defer cancel()
	provider, err := oidc.NewProvider(ctx, k.issuer)
	if err != nil {
		return nil, err
	}
	var metadata struct {
		Keys string `json:"jwks_uri"`
	}
	if err := provider.Claims(&metadata); err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, metadata.Keys, nil)
	if err != nil {
		return nil, err
	}
	resp, err := k.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var document struct{ Keys []json.RawMessage }
	if resp.StatusCode != http.StatusOK || json.NewDecoder(resp.Body).Decode(&document) != nil || document.Keys == nil {
		return nil, fmt.Errorf("%s answered %s, with no key set", metadata.Keys, resp.Status)
	}
	keys := &oidc.StaticKeySet{}
	for _, raw := range document.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" { // one of an unknown type spoils no other
			keys.PublicKeys = append(keys.PublicKeys, key.Key)
		}
	}
	return keys, nil
}

// A guardedTransport keeps every request, redirected or not, on https, and bounds its answer.
type guardedTransport struct{ next http.RoundTripper }

func (g guardedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if _, err := secureURL(req.URL.String()); err != nil {
		return nil, fmt.Errorf("the address %w", err)
	}
	resp, err := g.next.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxDocument)
	}
	return resp, err
}
