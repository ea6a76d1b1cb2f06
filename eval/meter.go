package eval

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib/claude"
)

// A meter keeps spending under a cap. Each request first sets aside the most that
// it can cost, so requests under way cannot pass the cap together.
type meter struct {
	model claude.Model
	limit float64

	mu       sync.Mutex
	settled  *sync.Cond
	spent    float64 // by every run of the Evaluator
	reserved float64
	open     int
}

func newMeter(modelID string, limit float64) *meter {
	model, known := claude.LookupModel(modelID)
	if !known {
		model, _ = claude.LookupModel("claude-fable-5") // the dearest
	}
	m := &meter{model: model, limit: limit}
	m.settled = sync.NewCond(&m.mu)
	return m
}

func (m *meter) cost(u claude.Usage) float64 {
	p := m.model.PriceAt(u.Input + u.CacheRead + u.CacheWrite)
	return (float64(u.Input)*p.Input + float64(u.CacheRead)*p.CacheRead + float64(u.CacheWrite)*p.CacheWrite + float64(u.Output)*p.Output) / 1e6
}

// reserve returns the function that settles the request's real usage.
func (m *meter) reserve(bodyBytes, maxTokens int) (settle func(claude.Usage), err error) {
	// Two bytes to a token is dense even for JSON, and the API adds a preamble about tools.
	most := m.cost(claude.Usage{CacheWrite: bodyBytes/2 + 1000, Output: maxTokens})
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.spent+m.reserved+most > m.limit {
		if m.open == 0 {
			return nil, fmt.Errorf("%w of $%.2f: $%.2f is spent, and the next request could cost $%.2f", ErrSpendingCap, m.limit, m.spent, most)
		}
		m.settled.Wait()
	}
	m.reserved, m.open = m.reserved+most, m.open+1
	return func(u claude.Usage) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.spent, m.reserved, m.open = m.spent+m.cost(u), m.reserved-most, m.open-1
		m.settled.Broadcast()
	}, nil
}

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
		select {
		case <-time.After(early):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func pauseFor(resp *http.Response) (pause time.Duration) {
	if resp.StatusCode == http.StatusTooManyRequests {
		if ms, err := strconv.Atoi(resp.Header.Get("retry-after-ms")); err == nil {
			return time.Duration(ms) * time.Millisecond
		}
		seconds, _ := strconv.Atoi(resp.Header.Get("retry-after"))
		return time.Duration(seconds) * time.Second
	}
	for _, limit := range []string{"requests", "tokens", "input-tokens", "output-tokens"} {
		prefix := "anthropic-ratelimit-" + limit
		if reset, err := time.Parse(time.RFC3339, resp.Header.Get(prefix+"-reset")); err == nil && resp.Header.Get(prefix+"-remaining") == "0" {
			pause = max(pause, time.Until(reset))
		}
	}
	return pause
}
