package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/retry"
)

const (
	defaultRetryDelay = 500 * time.Millisecond
	defaultRetryFor   = 5 * time.Minute
	maxDelayDoublings = 6
	maxRetries        = 3 // of failures other than an overload
	maxStallRetries   = 1 // fewer, since each stall takes minutes
)

// errConnectorRan marks a failure after which the request must not be sent again.
var errConnectorRan = errors.New("it was not asked for again")

// send repeats a request until a whole reply comes. That repeats no effect: our
// own calls run only after a whole reply, and one that may have used a connector
// is not asked for again.
func (s *sender) send(ctx context.Context, req *request) (*response, error) {
	waits := newWaits(&s.agent.opts)
	fallbacks := s.fallbacksFor(req)
	for {
		response, err := s.attempt(ctx, req)
		if err == nil {
			return response, nil
		}
		if isFinal(ctx, err) || !isTemporary(err) {
			return nil, err
		}
		if isOverload(err) {
			response, fallbackErr := fallbacks.try(ctx)
			if response != nil || fallbackErr != nil {
				return response, fallbackErr
			}
		}
		wait, giveUp := waits.after(err)
		if giveUp != nil {
			return nil, giveUp
		}
		if notice := waits.notice(err, wait); notice != "" {
			s.run.notify(notice)
		}
		if err := retry.Sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

// isFinal reports whether a failure rules out a further request to any model.
func isFinal(ctx context.Context, err error) bool {
	return ctx.Err() != nil || isLimit(err) || errors.Is(err, errConnectorRan)
}

// attempt sends a request once, if the limits allow that.
func (s *sender) attempt(ctx context.Context, req *request) (*response, error) {
	if err := s.checkSpending(ctx, req.Model); err != nil {
		return nil, err
	}
	watcher := newReplyWatcher(s.agent.crib, s.run, req.compact)
	response, err := s.sendOnce(ctx, req, watcher)
	if err == nil {
		return response, nil
	}
	s.body = body{} // the SDK's error holds the request, and its body
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if watcher.connectorTool != "" && !refusedBeforeWork(err) {
		return nil, fmt.Errorf("%w; %w, since a connector's tool, %s, may have run in it and would run again",
			err, errConnectorRan, watcher.connectorTool)
	}
	return nil, err
}

// fallbacks are the models that may answer one request in place of an overloaded one.
type fallbacks struct {
	sender *sender
	req    *request
	models []string
}

func (s *sender) fallbacksFor(req *request) *fallbacks {
	f := &fallbacks{sender: s, req: req}
	if s.run.head.Resumption == "" { // the token continues one model's reply
		f.models = slices.DeleteFunc(slices.Clone(s.agent.opts.FallbackModels), func(m string) bool { return m == req.Model })
	}
	return f
}

// try asks each model in turn. It returns neither a response nor an error if none
// has answered. A model that refuses the request is not asked again, and its
// refusal changes nothing in the run, which stays made for its own model.
func (f *fallbacks) try(ctx context.Context) (*response, error) {
	run := f.sender.run
	for _, model := range slices.Clone(f.models) {
		run.notify(fmt.Sprintf("%s is overloaded, so this request goes to %s.", f.req.Model, model))
		response, err := f.sender.attempt(ctx, f.sender.agent.redirected(f.req, model))
		if err == nil || isFinal(ctx, err) {
			return response, err
		}
		if !isTemporary(err) {
			f.models = slices.DeleteFunc(f.models, func(m string) bool { return m == model })
			run.notify(fmt.Sprintf("%s cannot take this request: %v", model, err))
		}
	}
	return nil, nil
}

// redirected returns a request for another model, without the settings that only the first one has.
func (a *Agent) redirected(req *request, modelID string) *request {
	other := *req
	other.Model = modelID
	other.maxTokens = a.opts.maxTokens(a.limitsOf(modelID))
	if model, known := claude.LookupModel(modelID); known {
		other.maxTokens = min(other.maxTokens, model.MaxOutput)
		other.withoutThinking = !slices.Contains(model.Thinking, a.opts.thinkingType())
		if !slices.Contains(model.Efforts, other.Effort) {
			other.Effort = ""
		}
	}
	return &other
}

// waits decides how long to wait after each failure of one request, and when to give up.
type waits struct {
	backoff  retry.Backoff
	patience time.Duration // for an overload
	deadline time.Time     // set by the first failure
	retries  int
	stalls   int
}

func newWaits(opts *Options) *waits {
	delay := cmp.Or(opts.RetryDelay, defaultRetryDelay)
	return &waits{
		backoff:  retry.Backoff{First: delay, Max: delay << maxDelayDoublings},
		patience: max(cmp.Or(opts.RetryFor, defaultRetryFor), 0),
	}
}

// after returns the wait after a temporary failure, or the error with which to give up.
func (w *waits) after(err error) (time.Duration, error) {
	if w.deadline.IsZero() {
		w.deadline = time.Now().Add(w.patience)
	}
	left := time.Until(w.deadline)
	asked := retryAfter(responseHeader(err))
	if asked > 0 && asked > left {
		return 0, fmt.Errorf("the API allowed no retry within %v: %w", w.patience, err)
	}
	wait := max(asked, w.backoff.Next())
	if isOverload(err) {
		if left <= 0 {
			return 0, fmt.Errorf("the API had no room for the request within %v: %w", w.patience, err)
		}
		return min(wait, left), nil
	}
	w.retries++
	if errors.Is(err, errStalled) {
		w.stalls++
	}
	if w.retries > maxRetries || w.stalls > maxStallRetries {
		return 0, err
	}
	return wait, nil
}

// notice says what the run waits for. It is "" where the discarded reply has already said so.
func (w *waits) notice(err error, wait time.Duration) string {
	wait = wait.Round(100 * time.Millisecond)
	status := statusOf(err)
	switch {
	case isOverload(err):
		cause := "The API is overloaded"
		if status == http.StatusTooManyRequests || mentions(err, "rate_limit", "throttling") {
			cause = "A rate limit of the API is reached"
		}
		return fmt.Sprintf("%s. Trying again in %v, and for up to %v.", cause, wait, time.Until(w.deadline).Round(time.Second))
	case status != 0:
		return fmt.Sprintf("The API failed with status %d. Trying again in %v.", status, wait)
	case isConnectionFailure(err):
		return fmt.Sprintf("The API cannot be reached. Trying again in %v.", wait)
	default:
		return ""
	}
}

// retryAfter prefers the API's header in milliseconds, which is finer than the standard one.
func retryAfter(header http.Header) time.Duration {
	if ms, err := strconv.ParseUint(header.Get("Retry-After-Ms"), 10, 32); err == nil {
		return time.Duration(ms) * time.Millisecond
	}
	return retry.After(header)
}
