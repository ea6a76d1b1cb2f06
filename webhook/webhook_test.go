package webhook_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/webhook"
)

func TestAnnounce(t *testing.T) {
	for name, c := range map[string]struct {
		statuses []int
		logged   bool
	}{
		"at once": {[]int{204}, false}, "after two failures": {[]int{503, 429, 200}, false},
		"refused": {[]int{404}, true}, "redirected": {[]int{307}, true},
	} {
		bodies := make(chan []byte, 10)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if r.Header.Get("X-Key") != "k" || !strings.HasPrefix(r.Header.Get("Idempotency-Key"), "apr_") {
				t.Errorf("headers: %v", r.Header)
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.statuses[min(len(bodies), len(c.statuses)-1)])
			bodies <- body
		}))
		var log bytes.Buffer
		announce, err := webhook.New(server.URL+"/hidden-path", &webhook.Options{Headers: map[string]string{"X-Key": "k"}, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		if err != nil {
			t.Fatal(err)
		}
		login := toolcrib.Raw("login", "Signs in.", `{"type": "object", "properties": {"password": {"type": "string", "writeOnly": true}}}`,
			func(context.Context, *toolcrib.Call) (toolcrib.Result, error) { return toolcrib.Result{}, nil })
		crib, err := toolcrib.New(t.Context(), &toolcrib.Options{OnApproval: announce}, login.Ask())
		if err != nil {
			t.Fatal(err)
		}
		result, err := crib.Dispatch(t.Context(), toolcrib.Call{Tool: "login", Input: []byte(`{"password": "hidden-word"}`)})
		crib.Close()
		server.Close()
		if err != nil || len(bodies) != len(c.statuses) || (log.Len() > 0) != c.logged {
			t.Fatalf("%s: %v after %d requests; log: %s", name, err, len(bodies), &log)
		}
		var event webhook.Event
		body := <-bodies
		if err := json.Unmarshal(body, &event); err != nil || event.Approval.ID != result.Pending.ID || strings.Contains(string(body)+log.String(), "hidden") {
			t.Errorf("%s: body %s, log %s", name, body, &log)
		}
	}
}
