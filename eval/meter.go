package eval

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"sync"
	"sync/atomic"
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

// A hold is the money set aside for one request.
type hold struct {
	*meter
	most float64
	// pending says that the API may have billed an attempt whose usage is not known.
	pending bool
	refused error // why a retry could not be paid for; nothing is held then
}

// reserve sets aside the most that a request with so many tokens of input can cost.
func (m *meter) reserve(inputTokens, maxTokens int) (*hold, error) {
	h := &hold{meter: m, most: m.cost(claude.Usage{CacheWrite: inputTokens, Output: maxTokens})}
	return h, h.take()
}

func (h *hold) take() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for h.spent+h.reserved+h.most > h.limit {
		if h.open == 0 {
			return fmt.Errorf("%w of $%.2f: $%.2f is spent, and the next request could cost $%.2f",
				ErrSpendingCap, h.limit, h.spent, h.most)
		}
		h.settled.Wait()
	}
	h.reserved = h.reserved + h.most
	h.open = h.open + 1
	return nil
}

func (h *hold) settle(cost float64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.spent = h.spent + cost
	h.reserved = h.reserved - h.most
	h.open = h.open - 1
	h.settled.Broadcast()
}

// abandon settles a request that got no answer. If one was lost on the way, it counts in full.
func (h *hold) abandon() {
	switch {
	case h.refused != nil:
	case h.pending:
		h.settle(h.most)
	default:
		h.settle(0)
	}
}

// middleware has a retry paid for anew if the attempt before it may have been billed.
func (h *hold) middleware(req *http.Request, send option.MiddlewareNext) (*http.Response, error) {
	if h.pending && h.refused == nil {
		h.settle(h.most)
		h.refused = h.take()
	}
	if h.refused != nil {
		return nil, h.refused
	}
	var sent atomic.Bool
	trace := &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}
	resp, err := send(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
	h.pending = err != nil && sent.Load() || err == nil && resp.StatusCode == http.StatusOK
	return resp, err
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
