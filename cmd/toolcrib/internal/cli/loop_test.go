package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

func TestAnErrorPageIsExplained(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<html>"+strings.Repeat("<p>No.</p>\n", 500), http.StatusNotFound)
	}))
	defer proxy.Close()
	for path, want := range map[string]string{"": "404 Not Found, and not as the Messages API", "/v1": "remove /v1"} {
		client := anthropic.NewClient(option.WithoutEnvironmentDefaults(), option.WithBaseURL(proxy.URL+path), option.WithAPIKey("dummy"))
		got := fmt.Sprint(explainAPI(client.Post(t.Context(), "v1/messages", []byte("{}"), nil)))
		if !strings.Contains(got, want) || len(got) > 300 {
			t.Errorf("got %q, want %q in a line", got, want)
		}
	}
}
