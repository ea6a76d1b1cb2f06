// Package webhook announces pending approvals over HTTP, so that a chat service or
// a ticket system can bring them to a person.
//
// Give what [New] returns to toolcrib.Options.OnApproval. The [Event] holds the
// call's input as the audit trail does, with secrets masked.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const (
	attempts       = 4
	firstPause     = 200 * time.Millisecond
	attemptTimeout = 4 * time.Second
	patience       = 10 * time.Second // a Crib's Close waits for an announcement
)

// Options configure a webhook.
type Options struct {
	Headers    map[string]string // added to each request, such as Authorization
	HTTPClient *http.Client      // it never follows a redirect
	Logger     *slog.Logger      // gets failures; the default is slog's
}

// An Event is the body of a request.
type Event struct {
	Type     string            `json:"type"` // "approval.pending"
	Text     string            `json:"text"` // one line, for a chat service
	Approval toolcrib.Approval `json:"approval"`
}

// New returns a function for [toolcrib.Options.OnApproval] that posts an [Event]
// to address. A failure is retried and then logged; the approval waits either way.
// Its id is the request's Idempotency-Key. opts may be nil.
func New(address string, opts *Options) (func(context.Context, toolcrib.Approval), error) {
	o := *cmp.Or(opts, &Options{})
	// Messages leave the address out, since its path is often the credential.
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("a webhook's address is an http:// or https:// URL")
	}
	client := *cmp.Or(o.HTTPClient, &http.Client{Timeout: attemptTimeout})
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	o.HTTPClient = &client
	return func(ctx context.Context, approval toolcrib.Approval) {
		if err := o.announce(ctx, address, approval); err != nil {
			cmp.Or(o.Logger, slog.Default()).Warn("the webhook was not told of an approval", "approval", approval.ID, "error", err)
		}
	}, nil
}

func (o *Options) announce(ctx context.Context, address string, a toolcrib.Approval) error {
	// The text holds nothing that a model wrote, so a chat service finds no markup in it.
	body, err := jsontree.Marshal(Event{Type: "approval.pending", Text: fmt.Sprintf("A call to %s waits for approval: %s", a.Tool, a.ID), Approval: a})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	deadline, _ := ctx.Deadline()
	for attempt := 0; ; attempt++ {
		wait, again, err := o.post(ctx, address, a.ID, body)
		if wait = max(wait, firstPause<<attempt); !again || attempt == attempts-1 || wait > time.Until(deadline) {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return err
		}
	}
}

func (o *Options) post(ctx context.Context, address, id string, body []byte) (wait time.Duration, again bool, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return 0, false, errors.Unwrap(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", id)
	for name, value := range o.Headers {
		req.Header.Set(name, value)
	}
	resp, err := o.HTTPClient.Do(req)
	if err != nil {
		return 0, true, errors.Unwrap(err) // without the URL
	}
	defer resp.Body.Close()
	status := resp.StatusCode
	if status/100 == 2 {
		return 0, false, nil
	}
	seconds, _ := strconv.ParseInt(resp.Header.Get("Retry-After"), 10, 32) // any other form is no hint
	again = status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	return time.Duration(seconds) * time.Second, again, fmt.Errorf("it answered with status %d", status)
}
