package mcptool_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/punctual"
	"github.com/toolcrib/toolcrib/internal/testkit/mcptest"
	"github.com/toolcrib/toolcrib/tools/mcptool"
)

func TestAForgottenSessionIsRenewed(t *testing.T) {
	t.Parallel()
	server, log := &mcptest.HTTP{}, tempFile(t, "")
	crib := open(t, mcptool.URL("s", listen(t, server)+"/mcp"))
	server.Forget()
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { wantText(t, call(t, crib, "s_write", order{Record: log, Text: "w"}), "w") })
	}
	wg.Wait()
	if got := strings.Count(read(log), "w"); got != 8 {
		t.Errorf("8 calls ran %d times", got)
	}
}

func TestHTTPFailuresOfAWrite(t *testing.T) {
	t.Parallel()
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for name, test := range map[string]struct {
		handler http.HandlerFunc
		want    toolcrib.Kind
	}{
		"429":     {status(http.StatusTooManyRequests), toolcrib.TransientFailure},
		"403":     {status(http.StatusForbidden), toolcrib.PermissionDenied},
		"408":     {status(http.StatusRequestTimeout), toolcrib.OutcomeUnknown},
		"504":     {status(http.StatusGatewayTimeout), toolcrib.OutcomeUnknown},
		"502":     {status(http.StatusBadGateway), toolcrib.OutcomeUnknown},
		"dropped": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, toolcrib.OutcomeUnknown},
		"cut stream": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, `data: {"jsonrpc":`)
		}, toolcrib.OutcomeUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int64
			sound := &mcptest.HTTP{}
			crib := open(t, mcptool.URL("s", listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if isCall(r) {
					calls.Add(1)
					test.handler(w, r)
				} else {
					sound.ServeHTTP(w, r)
				}
			}))+"/mcp"))
			wantFailure(t, call(t, crib, "s_write", "{}"), test.want)
			if calls.Load() != 1 {
				t.Errorf("it was sent %d times", calls.Load())
			}
		})
	}
}

func TestAWriteThatCannotConnectWasNotSent(t *testing.T) {
	server := httptest.NewUnstartedServer(&mcptest.HTTP{})
	server.Config.SetKeepAlivesEnabled(false)
	server.Start()
	crib := open(t, mcptool.URL("s", server.URL+"/mcp?key=hidden"))
	server.Close()
	result := call(t, crib, "s_write", "{}")
	if wantFailure(t, result, toolcrib.TransientFailure, "did not take"); strings.Contains(result.Text(), "hidden") {
		t.Error("the URL is quoted")
	}
}

func TestHeadersStayWithTheirServer(t *testing.T) {
	t.Parallel()
	elsewhere := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was reached") }))
	sound := &mcptest.HTTP{}
	base := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("X-Api-Key") != "key-12345678":
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/mcp", http.StatusTemporaryRedirect)
		case r.URL.Path == "/away":
			http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
		case r.URL.Path == "/endpoint":
			fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", elsewhere)
		default:
			sound.ServeHTTP(w, r)
		}
	}))
	at := func(path string) *toolcrib.Crib {
		return mount(t, &mcptool.Options{URL: base + path, SSE: path == "/endpoint", Headers: map[string]string{"x-api-key": "key-12345678"}})
	}
	wantText(t, call(t, at("/moved"), "s_read", order{Text: "key-12345678"}), "[secret]")
	wantIn(t, problems(at("/away")), "redirects to "+elsewhere)
	wantIn(t, problems(at("/endpoint")), "another origin")
	if runtime.GOOS != "windows" {
		wantNames(t, mount(t, &mcptool.Options{URL: base + "/mcp", HeadersHelper: []string{"echo", `{"X-Api-Key":"key-12345678"}`}}), "s_read s_write")
	}
}

func TestOAuth(t *testing.T) {
	t.Parallel()
	auth := &mcptest.OAuth{Next: &mcptest.HTTP{}}
	opts := &mcptool.Options{URL: listen(t, auth) + "/mcp", StateDir: t.TempDir()}
	early := mount(t, opts)
	wantIn(t, problems(early), "toolcrib login s")

	signedIn, err := mcptool.New("s", opts).Login(t.Context(), mcptest.Browse)
	if err != nil || !signedIn {
		t.Fatal(signedIn, err)
	}
	files, _ := filepath.Glob(filepath.Join(opts.StateDir, "mcp", "tokens", "*.json"))
	if info, err := os.Stat(files[0]); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the token is not private: %v %v", info, err)
	}
	eventually(t, "a running crib picks the token up", func() bool { return names(early) != "" })

	// Two users of one token, whose refresh token is good once, refresh it once.
	late := mount(t, opts)
	auth.Expire()
	var wg sync.WaitGroup
	for _, crib := range []*toolcrib.Crib{early, late, early, late} {
		wg.Go(func() { wantText(t, call(t, crib, "s_write", order{Text: "in"}), "in") })
	}
	wg.Wait()
	token, refreshes := auth.State()
	if refreshes != 1 {
		t.Errorf("%d refreshes", refreshes)
	}
	eventually(t, "the new token is masked", func() bool { return late.Door("mcp").Mask(token) != token })
}

func TestLoginToAServerThatGuardsOnlyItsCalls(t *testing.T) {
	t.Parallel()
	sound := &mcptest.HTTP{}
	auth := &mcptest.OAuth{Next: sound}
	opts := &mcptool.Options{StateDir: t.TempDir(), URL: listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/mcp" && !isCall(r) {
			sound.ServeHTTP(w, r)
		} else {
			auth.ServeHTTP(w, r)
		}
	})) + "/mcp"}
	crib := mount(t, opts)
	wantFailure(t, call(t, crib, "s_write", "{}"), toolcrib.PermissionDenied, "toolcrib login s")
	_, err := mcptool.New("s", opts).Login(t.Context(), mcptest.Browse)
	must(t, err)
	wantText(t, call(t, crib, "s_write", order{Text: "in"}), "in")
}

func isCall(r *http.Request) bool {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return bytes.Contains(body, []byte("tools/call"))
}

func TestConnectionThatClosesUnderARequest(t *testing.T) {
	t.Parallel()
	var server mcptest.HTTP
	var used sync.Map // the connections that have had a request
	var calls atomic.Int32
	crib := mount(t, &mcptool.Options{StartTimeout: time.Minute, URL: listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		isCall := bytes.Contains(body, []byte("tools/call"))
		if isCall {
			calls.Add(1)
		}
		if _, reused := used.LoadOrStore(r.RemoteAddr, true); reused || isCall {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		server.ServeHTTP(w, r)
	})) + "/mcp"})
	wantNames(t, crib, "s_read s_write")
	if wantFailure(t, call(t, crib, "s_write", "{}"), toolcrib.OutcomeUnknown); calls.Load() != 1 {
		t.Errorf("the write was sent %d times", calls.Load())
	}
}

// A remote call may renew a token on its own goroutine, which outlasts the call's deadline.
func TestOnlyTheCallsOfAChildArePunctual(t *testing.T) {
	remote := &mcptool.Options{URL: listen(t, &mcptest.HTTP{}) + "/mcp", StartTimeout: time.Minute}
	for opts, want := range map[*mcptool.Options]bool{fake(): true, remote: false} {
		server := mcptool.New("s", opts)
		open(t, server)
		listing, err := server.List(t.Context())
		must(t, err)
		if got := punctual.Is(listing.Tools[0].Handler); got != want {
			t.Errorf("the server %q %q is punctual: %v", opts.URL, opts.Command, got)
		}
	}
}
