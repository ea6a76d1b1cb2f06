package eval

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestRateLimitHoldsBackOtherRequests(t *testing.T) {
	reset := time.Now().Add(time.Hour).Format(time.RFC3339)
	for name, c := range map[string]struct {
		gap    time.Duration
		status int
		header http.Header
		funds  bool
	}{
		"refused":   {0, 429, http.Header{"Retry-After": {"50"}}, true},
		"used up":   {0, 200, http.Header{"Anthropic-Ratelimit-Tokens-Remaining": {"0"}, "Anthropic-Ratelimit-Tokens-Reset": {reset}}, true},
		"some left": {0, 200, http.Header{"Anthropic-Ratelimit-Tokens-Remaining": {"9"}, "Anthropic-Ratelimit-Tokens-Reset": {reset}}, false},
		"spaced":    {time.Minute, 200, nil, true},
	} {
		// A request that need not wait is sent without a look at its context.
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		p, req := &pacer{gap: c.gap}, httptest.NewRequestWithContext(ctx, http.MethodPost, "/", nil)
		for i, want := range []bool{false, c.funds} {
			resp, err := p.middleware(req, func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: c.status, Header: c.header, Body: http.NoBody}, nil
			})
			if err == nil {
				_ = resp.Body.Close()
			}
			if errors.Is(err, context.Canceled) != want {
				t.Errorf("%s: request %d got %v", name, i+1, err)
			}
		}
	}
}
