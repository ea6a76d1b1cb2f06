package credentials_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/credentials"
	"github.com/toolcrib/toolcrib/internal/testkit/accounttest"
	"github.com/toolcrib/toolcrib/internal/testkit/mcptest"
	"github.com/toolcrib/toolcrib/internal/testkit/screentest"
	"github.com/toolcrib/toolcrib/internal/visit"
	"github.com/toolcrib/toolcrib/tools/httptool"
	"github.com/toolcrib/toolcrib/tools/mcptool"
	"github.com/toolcrib/toolcrib/tools/openapi"
)

// keyedServer returns the options of a server that takes each caller's secret "key". It
// accepts those that start with "good", unless it is locked.
func keyedServer(t *testing.T) (opts mcptool.Options, locked *atomic.Bool) {
	locked = new(atomic.Bool)
	server := &mcptest.HTTP{}
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if locked.Load() || !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer good") {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		server.ServeHTTP(w, r)
	}))
	t.Cleanup(remote.Close)
	return mcptool.Options{URL: remote.URL + "/mcp", Headers: map[string]string{"Authorization": "Bearer ${caller.secret.key}"}}, locked
}

func ownKey() credentials.Provider {
	return credentials.Provider{Variables: []string{"caller.secret.key"}}
}

func (p *process) wantFailure(caller, tool string, kind toolcrib.Kind, parts ...string) {
	p.t.Helper()
	result := p.call(as(caller), tool, "{}")
	if result.Err == nil || result.Err.Kind != kind {
		p.t.Fatalf("%s got %q from %s, want %s", caller, result.Text(), tool, kind)
	}
	for _, part := range parts {
		if !strings.Contains(result.Text(), part) {
			p.t.Errorf("%s got %q from %s, want %q", caller, result.Text(), tool, part)
		}
	}
}

func TestAWrongSecretIsNamed(t *testing.T) {
	opts, locked := keyedServer(t)
	p := newDeployment().start(t, ownKey(), mounted(opts))
	advice := []string{"401 Unauthorized to the user's own secret key", "connections?for=", "secrets set key --caller dana"}

	must(t, p.vault.SetSecret(t.Context(), "dana", "key", "wrong-key-12345"))
	p.wantFailure("dana", "svc_connect", toolcrib.PermissionDenied, advice...)
	must(t, p.vault.SetSecret(t.Context(), "dana", "key", "good-key-12345"))
	p.want("dana", "svc_connect", "is connected")
	locked.Store(true)
	p.wantFailure("dana", "svc_read", toolcrib.PermissionDenied, advice...)
}

func TestACallWaitsUntilTheWrongSecretHasChanged(t *testing.T) {
	provider := ownKey()
	provider.Vault = newDeployment().start(t, provider).vault
	must(t, provider.Vault.SetSecret(t.Context(), "dana", "key", "wrong-key-12345"))
	set, err := provider.Resolve(as("dana"))
	must(t, err)
	needed, _ := errors.AsType[*visit.Needed](provider.Rejected(set, http.StatusUnauthorized))

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if needed.Await(ended) == nil {
		t.Error("the wrong secret ended the wait")
	}
	must(t, provider.Vault.SetSecret(t.Context(), "dana", "key", "good-key-12345"))
	must(t, needed.Await(t.Context()))
}

func TestARefusedAccountIsNamed(t *testing.T) {
	opts, _ := keyedServer(t)
	o := &credentials.OAuth{Name: "svc", URL: accounttest.Start(t).URL}
	p := newDeployment().start(t, credentials.Provider{OAuth: o}, mounted(mcptool.Options{URL: opts.URL}))
	p.connect(o, "dana")
	p.wantFailure("dana", "svc_connect", toolcrib.PermissionDenied, "connect their svc account again", "401", "account=svc")
}

func TestARefusedSharedKeyIsNotBlamedOnTheCaller(t *testing.T) {
	opts, _ := keyedServer(t)
	opts.Headers = map[string]string{"Authorization": "Bearer wrong-for-all", "X-Who": "${caller.id}"}
	p := newDeployment().start(t, credentials.Provider{Variables: []string{"caller.id"}}, mounted(opts))
	p.wantFailure("dana", "svc_connect", toolcrib.PermissionDenied, "The server svc refused the connection", "401")
}

// refusalLog counts the warnings about refused credentials.
type refusalLog struct{ count atomic.Int32 }

func (l *refusalLog) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "refuses a caller's credential") {
		l.count.Add(1)
	}
	return len(line), nil
}

func TestAServerIsDownOnceItRefusesAllCallers(t *testing.T) {
	opts, locked := keyedServer(t)
	var log refusalLog
	opts.Logger = slog.New(slog.NewTextHandler(&log, nil))
	p := newDeployment().start(t, ownKey(), mounted(opts))
	for _, caller := range []string{"dana", "lee", "idle"} {
		must(t, p.vault.SetSecret(t.Context(), caller, "key", "good-key-of-"+caller))
		p.want(caller, "svc_connect", "is connected")
	}
	wantProblems := func(want string) {
		t.Helper()
		screentest.Eventually(t, want, func() string { return fmt.Sprint(p.crib.Problems()) })
	}

	locked.Store(true)
	for range 2 {
		p.wantFailure("dana", "svc_read", toolcrib.PermissionDenied, "own secret key")
	}
	wantProblems("[]")
	for range 2 {
		p.wantFailure("lee", "svc_read", toolcrib.PermissionDenied, "own secret key")
	}
	wantProblems("401 to every caller")
	if got := log.count.Load(); got != 3 {
		t.Errorf("%d warnings for three callers", got)
	}

	locked.Store(false)
	p.want("dana", "svc_read", "")
	wantProblems("[]")
}

func TestAnHTTPToolNamesAWrongSecretAndKeepsTheAnswer(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this key has expired", http.StatusUnauthorized)
	}))
	t.Cleanup(service.Close)
	request := httptool.Request{URL: service.URL, Headers: map[string]string{"X-Key": "${caller.secret.key}"}}
	p := newDeployment().start(t, ownKey(), httpTool("read", request))
	must(t, p.vault.SetSecret(t.Context(), "dana", "key", "wrong-key-12345"))
	p.wantFailure("dana", "read", toolcrib.PermissionDenied,
		"401 Unauthorized to the user's own secret key", "secrets set key --caller dana", "this key has expired")
}

func TestWrongKeysOfSomeCallersLeaveTheServerUp(t *testing.T) {
	opts, _ := keyedServer(t)
	p := newDeployment().start(t, ownKey(), mounted(opts))
	must(t, p.vault.SetSecret(t.Context(), "eve", "key", "good-key-of-eve"))
	p.want("eve", "svc_connect", "is connected")
	for _, caller := range []string{"dana", "lee", "dana", "lee"} {
		must(t, p.vault.SetSecret(t.Context(), caller, "key", "wrong-key-of-"+caller))
		p.wantFailure(caller, "svc_connect", toolcrib.PermissionDenied, "own secret key")
		if problems := p.crib.Problems(); len(problems) > 0 {
			t.Fatalf("after a call of %s there are the problems %v", caller, problems)
		}
	}
}

func TestAnOperationNeedsAndNamesOnlyTheSecretsThatItSends(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(service.Close)
	spec := filepath.Join(t.TempDir(), "api.yaml")
	must(t, os.WriteFile(spec, []byte(`{openapi: 3.0.0, info: {title: a, version: '1'},
		components: {securitySchemes: {b: {type: http, scheme: basic}, k: {type: apiKey, in: query, name: k}}},
		paths: {
			/a: {get: {operationId: basic, security: [{b: []}]}},
			/b: {get: {operationId: keyed, security: [{k: []}]}},
			/c: {get: {operationId: public, security: []}}}}`), 0o600))
	p := newDeployment().start(t, credentials.Provider{Variables: []string{"caller.secret.pass", "caller.secret.key"}},
		func(provider *credentials.Provider) toolcrib.Source {
			auth := openapi.Auth{Username: "shop", Password: "${caller.secret.pass}", APIKey: "${caller.secret.key}"}
			return openapi.New("api", spec, &openapi.Options{BaseURL: service.URL, Credentials: provider, Auth: auth})
		})
	must(t, p.vault.SetSecret(t.Context(), "dana", "key", "wrong-key-12345"))
	p.wantFailure("dana", "api_keyed", toolcrib.PermissionDenied, "401 Unauthorized to the user's own secret key.")
	p.wantFailure("dana", "api_basic", toolcrib.PermissionDenied, "has not set their own secret pass.")
	if got := p.call(as("lee"), "api_public", "{}").Text(); !strings.Contains(got, "401") || strings.Contains(got, "secret") {
		t.Errorf("the public operation gave %q", got)
	}
}
