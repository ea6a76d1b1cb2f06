package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() { testCommands["echoapi"] = echoAPI }

// echoapi sets API to the URL of a server that describes each request in JSON.
func echoAPI(ts *testscript.TestScript, _ bool, _ []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/orders/missing" {
			w.WriteHeader(http.StatusNotFound)
		}
		body, _ := io.ReadAll(r.Body)
		enc := json.NewEncoder(w)
		enc.SetEscapeHTML(false)
		_ = enc.Encode(map[string]string{"request": r.Method + " " + r.RequestURI, "auth": r.Header.Get("Authorization"), "body": string(body)})
	}))
	ts.Defer(server.Close)
	ts.Setenv("API", server.URL)
}
