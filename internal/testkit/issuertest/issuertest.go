// Package issuertest runs an OpenID Connect issuer on loopback, for tests.
package issuertest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Claims are the members of a token's payload.
type Claims = map[string]any

// An Issuer publishes one key at a time.
type Issuer struct {
	*httptest.Server
	Fetches atomic.Int64 // of the key set
	Down    atomic.Bool

	key atomic.Pointer[jose.JSONWebKey]
}

// Start returns a running issuer. Close it when done.
func Start() *Issuer {
	i := &Issuer{}
	i.Rotate()
	i.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var document any = Claims{"issuer": i.URL, "jwks_uri": i.URL + "/keys"}
		if i.Down.Load() {
			http.Error(w, "down", http.StatusBadGateway)
			return
		} else if r.URL.Path == "/keys" {
			i.Fetches.Add(1)
			document = Claims{"keys": []any{Claims{"kty": "of the future"}, i.key.Load().Public()}}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(document)
	}))
	return i
}

// Rotate replaces the key.
func (i *Issuer) Rotate() {
	i.key.Store(&jose.JSONWebKey{Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), KeyID: rand.Text(), Use: "sig"})
}

// Token returns a signed token that lasts an hour, unless extra says otherwise.
func (i *Issuer) Token(subject, audience string, extra Claims) string {
	claims := Claims{"iss": i.URL, "sub": subject, "aud": audience, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, extra)
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: i.key.Load()}, nil))
	return must(must(signer.Sign(must(json.Marshal(claims)))).CompactSerialize())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
