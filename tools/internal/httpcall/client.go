package httpcall

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/traceparent"
	"github.com/toolcrib/toolcrib/tools/internal/clip"
)

const maxRedirects = 10

// A Client sends requests.
type Client struct {
	pooled http.Client // for requests that may be repeated
	fresh  http.Client // opens a connection for each request
}

// NewClient returns a client like base, which may be nil, with its own rule for redirects.
func NewClient(base *http.Client) *Client {
	c := &Client{pooled: *cmp.Or(base, &http.Client{})}
	c.pooled.CheckRedirect = checkRedirect
	c.fresh = c.pooled
	// When a reused connection breaks, net/http sends some requests again, and for
	// the others nobody can tell whether they arrived. A new one has neither fault.
	if t, ok := cmp.Or(c.pooled.Transport, http.DefaultTransport).(*http.Transport); ok {
		t = t.Clone()
		t.DisableKeepAlives = true
		c.fresh.Transport = t
	}
	return c
}

// HTTP returns a client with the same transport and rule for redirects.
func (c *Client) HTTP() *http.Client { return &c.pooled }

// checkRedirect stays on the server that the user named, and never lets a
// redirect turn a request into a GET that would pass for its success.
func checkRedirect(next *http.Request, via []*http.Request) error {
	last := via[len(via)-1]
	if len(via) > maxRedirects || !Within(last.URL, next.URL) || next.Method != last.Method {
		return http.ErrUseLastResponse
	}
	return nil
}

// Harmless reports whether running half of a tool's call, or all of it twice, does no damage.
func Harmless(t *toolcrib.Tool) bool { return t.Effect == toolcrib.Read || t.IsIdempotent }

// Do sends a request and makes a result of the answer, which it masks if it has to
// cut it. Its errors are [*toolcrib.Error].
func (c *Client) Do(ctx context.Context, r *Request, harmless bool, mask clip.MaskFunc) (toolcrib.Result, error) {
	resp, err := c.Send(ctx, r, harmless)
	if err != nil {
		return toolcrib.Result{}, err
	}
	defer resp.Body.Close()
	result := read(resp, harmless, mask)
	result.Untrusted = true
	return result, nil
}

// Send is like [Client.Do], and leaves the response to the caller.
func (c *Client) Send(ctx context.Context, r *Request, harmless bool) (*http.Response, error) {
	var dialled, connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { dialled.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	req, err := http.NewRequestWithContext(ctx, r.Method, r.address(), bytes.NewReader(r.Body))
	if err != nil {
		return nil, toolcrib.Errorf(toolcrib.Internal, "The request could not be made: %w", withoutURL(err))
	}
	req.Header.Set("User-Agent", "toolcrib")
	for name, values := range r.Header {
		req.Header[name] = values
	}
	traceparent.SetHeader(ctx, req.Header)
	req.Host = cmp.Or(r.Header.Get("Host"), req.Host)

	client := &c.fresh
	if harmless {
		client = &c.pooled
	}
	resp, err := client.Do(req)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil:
		return resp, nil
	case badCertificate && !connected.Load():
		return nil, toolcrib.Errorf(toolcrib.Internal, "Nothing was sent to %s: %w", r.Origin.Host, withoutURL(err))
	case dialled.Load() && !connected.Load():
		return nil, toolcrib.Errorf(toolcrib.TransientFailure,
			"Nothing was sent, as %s could not be reached: %w", r.Origin.Host, withoutURL(err))
	default:
		return nil, toolcrib.Errorf(unanswered(harmless), "%s did not answer: %w", r.Origin.Host, withoutURL(err))
	}
}

// unanswered is the kind of a failure after the request may have arrived.
func unanswered(harmless bool) toolcrib.Kind {
	if harmless {
		return toolcrib.TransientFailure
	}
	return toolcrib.OutcomeUnknown
}

// withoutURL drops the URL from an error, since its query may hold a credential.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
