package httptool

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
)

type lastRequest struct{ *http.Request }

func (l *lastRequest) RoundTrip(req *http.Request) (*http.Response, error) {
	l.Request = req
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody, Request: req}, nil
}

// FuzzRequest compares the request for any input with that for a harmless one, under any template:
// the server, the path's structure, and the names of parameters, headers and cookies are the same.
func FuzzRequest(f *testing.F) {
	for _, value := range []string{"x/y?z#", "..", "%2e%2e", "\r\nX-B: y", "&admin=1; b=2", "@other.example", `\..\`} {
		f.Add("/o/{a}/x{b}.json?q={a}&v=1", "Bearer {a}{b}", value, ".")
		f.Add("/{a}{b}/%{a}", "{a}", ".", value)
	}
	f.Fuzz(func(t *testing.T, address, header, a, b string) {
		var sent lastRequest
		listing, err := New(toolcrib.Tool{Name: "t", InputSchema: []byte(`{"type":"object","properties":{"a":{},"b":{}}}`)}, Request{
			URL: "http://api.invalid" + address, Query: map[string]string{}, Headers: map[string]string{"X-A": header, "Cookie": "c={a}"},
			HTTPClient: &http.Client{Transport: &sent},
		}).List(t.Context())
		if err != nil {
			return
		}
		shape := func(a, b string) (parts []string) {
			input, _ := json.Marshal(map[string]string{"a": a, "b": b})
			if _, err := listing.Tools[0].Handler(t.Context(), &toolcrib.Call{Input: input}); err != nil {
				return nil
			}
			// As a server would read it.
			u, err := url.ParseRequestURI(sent.URL.RequestURI())
			if err != nil || strings.ContainsAny(sent.Header.Get("X-A"), "\r\n\x00") {
				t.Fatalf("sent %s with %q: %v", sent.URL, sent.Header, err)
			}
			segments := strings.Split(u.EscapedPath(), "/")
			for i, segment := range segments {
				if plain, _ := url.PathUnescape(segment); plain != "" && plain != "." && !slices.Contains(strings.Split(plain, "/"), "..") {
					segments[i] = "name"
				}
			}
			parts = slices.Concat([]string{sent.URL.Scheme, sent.URL.Host, sent.Host}, segments, slices.Sorted(maps.Keys(sent.Header)))
			for _, pair := range slices.Concat(strings.Split(u.RawQuery, "&"), strings.Split(sent.Header.Get("Cookie"), ";")) {
				name, _, _ := strings.Cut(pair, "=")
				parts = append(parts, name)
			}
			return parts
		}
		if want, got := shape("x", "x"), shape(a, b); want != nil && got != nil && !slices.Equal(got, want) {
			t.Errorf("%s has the shape %q, not %q", sent.URL, got, want)
		}
	})
}
