package httpcall

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
)

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// do calls the server with a read if the method is GET, and folds the error into the result.
func do(ctx context.Context, server *httptest.Server, method, path string) toolcrib.Result {
	origin, _ := Origin(server.URL)
	req := &Request{Method: method, Origin: origin, Path: path, Query: []string{"key=hunter2"}, Header: http.Header{"X-Key": {"hunter2"}}}
	result, err := NewClient(nil).Do(ctx, req, method == "GET", maskKey)
	if e, ok := errors.AsType[*toolcrib.Error](err); ok {
		result.Err = e
	}
	return result
}

func kind(r toolcrib.Result) string {
	if r.Err == nil {
		return "ok"
	}
	return string(r.Err.Kind)
}

func TestStatusKinds(t *testing.T) {
	for status, want := range map[int]string{
		200: "ok ok", 400: "invalid_input invalid_input", 401: "permission_denied permission_denied", 404: "not_found not_found",
		408: "transient_failure outcome_unknown", 499: "transient_failure outcome_unknown", 504: "transient_failure outcome_unknown",
		405: "internal internal", 429: "transient_failure transient_failure", 500: "transient_failure outcome_unknown", 503: "transient_failure outcome_unknown",
	} {
		server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "7")
			http.Error(w, "the reason", status)
		})
		read, write := do(t.Context(), server, "GET", ""), do(t.Context(), server, "POST", "")
		if got := kind(read) + " " + kind(write); got != want || !strings.Contains(read.Text(), "the reason") || !read.Untrusted {
			t.Errorf("%d: %s, %q; want %s", status, got, read.Text(), want)
		}
		if read.Err != nil && read.Err.RetryAfter != 7*time.Second {
			t.Errorf("%d: RetryAfter is %s", status, read.Err.RetryAfter)
		}
	}
}

func TestLostConnections(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/half" {
			fmt.Fprint(w, "ha")
			_ = http.NewResponseController(w).Flush()
		}
		panic(http.ErrAbortHandler)
	})
	check := func(method, path, want string) {
		t.Helper()
		if r := do(t.Context(), server, method, path); kind(r) != want || strings.Contains(r.Text(), "hunter2") {
			t.Errorf("%s %s: %s; want %s", method, path, r.Text(), want)
		}
	}
	check("GET", "/", "transient_failure")
	check("POST", "/", "outcome_unknown")
	check("GET", "/half", "transient_failure")
	check("POST", "/half", "ok")

	origin, _ := Origin(server.URL)
	unreachable := NewClient(&http.Client{Transport: &http.Transport{DialContext: refuse}})
	_, err := unreachable.Do(t.Context(), &Request{Method: "POST", Origin: origin}, false, strings.Clone)
	if e, ok := errors.AsType[*toolcrib.Error](err); !ok || e.Kind != toolcrib.TransientFailure {
		t.Errorf("a write that was never sent: %v", err)
	}
}

func refuse(context.Context, string, string) (net.Conn, error) { return nil, errors.New("refused") }

func TestWriteIsNeverResent(t *testing.T) {
	var hits atomic.Int32
	server := serve(t, func(http.ResponseWriter, *http.Request) {
		if hits.Add(1) > 1 {
			panic(http.ErrAbortHandler)
		}
	})
	origin, _ := Origin(server.URL)
	client := NewClient(nil)
	for range 2 {
		_, _ = client.Do(t.Context(), &Request{Method: "GET", Origin: origin}, false, strings.Clone)
	}
	if hits.Load() != 2 {
		t.Errorf("two calls made %d requests", hits.Load())
	}
}

func TestRedirects(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect left the server") })
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		to := map[string]struct {
			url    string
			status int
		}{"/away": {other.URL, 307}, "/kept": {"/end", 308}, "/moved": {"/end", 301}, "/done": {"/end", 303}, "/loop": {"/loop", 302}}[r.URL.Path]
		if to.url == "" {
			fmt.Fprint(w, r.Method, " ", r.Header.Get("X-Key"))
			return
		}
		http.Redirect(w, r, to.url, to.status)
	})
	for call, want := range map[string]string{
		"GET /away": "internal: HTTP 307", "GET /loop": "internal: HTTP 302", "GET /moved": "GET hunter2", "POST /kept": "POST hunter2",
		"POST /moved": "outcome_unknown: HTTP 301", "POST /done": "HTTP 303 See Other, Location: /end",
	} {
		method, path, _ := strings.Cut(call, " ")
		if r := do(t.Context(), server, method, path); !strings.HasPrefix(r.Text(), want) {
			t.Errorf("%s: %q; want %q", call, r.Text(), want)
		}
	}
}

func TestContent(t *testing.T) {
	for _, c := range [][3]string{
		{"application/json", `{"id": 9007199254740993}`, `{"id": 9007199254740993}`},
		{"text/plain; charset=ISO-8859-1", "caf\xe9", "café"},
		{"text/csv", "\xff\xfea\x00", "a"},
		{"", "BMW sales", "BMW sales"},
		{"image/svg+xml", "<svg/>", "<svg/>"},
		{"application/octet-stream", "\x89PNG\r\n\x1a\n", "[image: image/png, 8 bytes]"},
		{"application/octet-stream", "%PDF-1.7", "[document: application/pdf, 8 bytes]"},
		{"application/zip", "PK\x03\x04\x00", "[document: application/zip, 5 bytes]"},
	} {
		if got := content(c[0], []byte(c[1])).String(); got != c[2] {
			t.Errorf("%s %q: %q; want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestResponseIsBounded(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Type", "text/plain")
		zip, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		for err := error(nil); err == nil; {
			_, err = io.Copy(zip, bytes.NewReader(bytes.Repeat([]byte("endless "), 1<<14)))
		}
	})
	r := do(t.Context(), server, "GET", "")
	if len(r.Content) != 2 || !strings.Contains(r.Content[0].Text, "larger than 16 MiB") || len(r.Content[1].Text) != maxResponse {
		t.Errorf("%.100s", r.Text())
	}
}

const key = "0123456789-0123456789"

func maskKey(text string) string { return strings.ReplaceAll(text, key, "[secret]") }

func TestBodiesAreMaskedBeforeTheyAreCut(t *testing.T) {
	for status, limit := range map[int]int{http.StatusBadRequest: maxErrorBody, http.StatusOK: maxResponse} {
		server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, strings.Repeat("x", limit-len(key)+1), key, strings.Repeat("y", 100<<10))
		})
		result := do(t.Context(), server, "GET", "")
		if text := result.Text(); strings.Contains(text, key[:4]) || !strings.Contains(text, "x[secret") {
			t.Errorf("%d: it ends in %q", status, text[len(text)-200:])
		}
	}
}
