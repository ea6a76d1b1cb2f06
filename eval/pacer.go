package eval

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib/internal/retry"
)

// longestPause bounds a wait that the API's headers ask for; its limits are by the minute.
const longestPause = time.Minute

// A pacer holds back every request when the API says that a rate limit is reached,
// and spaces them if asked to. The SDK's own retry would hold back only one.
type pacer struct {
	gap time.Duration

	mu   sync.Mutex
	next time.Time
}

func (p *pacer) middleware(req *http.Request, send option.MiddlewareNext) (*http.Response, error) {
	if err := p.wait(req.Context()); err != nil {
		return nil, err
	}
	resp, err := send(req)
	if err == nil {
		until := time.Now().Add(min(pauseFor(resp), longestPause))
		p.mu.Lock()
		defer p.mu.Unlock()
		if until.After(p.next) {
			p.next = until
		}
	}
	return resp, err
}

func (p *pacer) wait(ctx context.Context) error {
	for {
		p.mu.Lock()
		early := time.Until(p.next)
		if early <= 0 {
			p.next = time.Now().Add(p.gap)
		}
		p.mu.Unlock()
		if early <= 0 {
			return nil
		}
		if err := retry.Sleep(ctx, early); err != nil {
			return err
		}
	}
}

func pauseFor(resp *http.Response) (pause time.Duration) {
	if resp.StatusCode == http.StatusTooManyRequests {
		if ms, err := strconv.Atoi(resp.Header.Get("retry-after-ms")); err == nil {
			return time.Duration(ms) * time.Millisecond
		}
		return retry.After(resp.Header)
	}
	for _, limit := range []string{"requests", "tokens", "input-tokens", "output-tokens"} {
		prefix := "anthropic-ratelimit-" + limit
		reset, err := time.Parse(time.RFC3339, resp.Header.Get(prefix+"-reset"))
		if err == nil && resp.Header.Get(prefix+"-remaining") == "0" {
			pause = max(pause, time.Until(reset))
		}
	}
	return pause
}
