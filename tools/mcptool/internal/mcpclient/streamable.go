package mcpclient

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

const (
	sessionHeader = "Mcp-Session-Id"
	maxResumes    = 5 // in a row that bring no new event
	// streamLinger lets a server end a stream after its response, so that the connection can be reused.
	streamLinger = time.Second
)

// streamable is the Streamable HTTP transport.
type streamable struct {
	conn    *Conn
	session atomic.Value // string
}

func openStreamable(_ context.Context, c *Conn) error {
	c.transport = &streamable{conn: c}
	return nil
}

func (s *streamable) send(ctx context.Context, msg []byte, x *exchange) error {
	c := s.conn
	if x == nil {
		resp, err := s.do(ctx, http.MethodPost, repeatable(), msg)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}
	// The stream can outlast ctx: a request stays open while its question is answered.
	life, hangUp := context.WithCancel(context.Background())
	c.mu.Lock()
	x.hangUp = hangUp
	over := x.settled
	c.mu.Unlock()
	if over {
		hangUp()
		return &Failure{Err: c.Err(), Unsent: true}
	}
	go func() {
		defer hangUp()
		// A cancelled request is ended by whoever cancelled it.
		if err := s.exchange(life, msg, x); life.Err() == nil {
			c.finish(x.id, nil, cmp.Or[error](err, &Failure{Err: errors.New("it ended its response without an answer")}))
		}
	}()
	return nil
}

// repeatable returns headers with which net/http sends a POST again if the server was
// closing the pooled connection that it took. A key without a value is not sent.
func repeatable() http.Header { return http.Header{"Idempotency-Key": nil} }

// do makes a request in the session. A response that it returns is a success.
func (s *streamable) do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	header.Set("Accept", "application/json, "+eventStream)
	if method == http.MethodGet {
		header.Set("Accept", eventStream)
	}
	if version := s.conn.Version(); version != "" {
		header.Set("Mcp-Protocol-Version", version)
	}
	session, _ := s.session.Load().(string)
	if session != "" {
		header.Set(sessionHeader, session)
	}
	resp, err := s.conn.remote.do(ctx, method, s.conn.remote.URL, header, body)
	if err != nil || resp.StatusCode/100 == 2 {
		return resp, err
	}
	defer func() { _ = resp.Body.Close() }()
	f := refusal(resp)
	// Many servers say with a 400 what the protocol says with a 404.
	text := strings.ToLower(f.Error())
	if session != "" && (f.Status == http.StatusNotFound ||
		f.Status == http.StatusBadRequest && (strings.Contains(text, "session") || strings.Contains(text, "not initialized"))) {
		f.Err = ErrSessionGone
	}
	return nil, f
}

// exchange posts a request and reads what comes back.
func (s *streamable) exchange(ctx context.Context, msg []byte, x *exchange) error {
	header := repeatable()
	if x.method == "tools/call" {
		header = http.Header{}
	}
	if x.modern {
		maps.Copy(header, x.header)
		header.Set("Mcp-Protocol-Version", mcpwire.Modern)
		header.Set("Mcp-Method", x.method)
	}
	resp, err := s.do(ctx, http.MethodPost, header, msg)
	if errors.Is(err, ErrSessionGone) {
		s.conn.end(ErrSessionGone)
	}
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if x.method == "initialize" {
		s.session.Store(resp.Header.Get(sessionHeader))
	}
	switch kind := mediaType(resp); kind {
	case eventStream:
		return s.follow(ctx, resp.Body, x)
	case "application/json":
		body, err := io.ReadAll(io.LimitReader(resp.Body, MaxMessage+1))
		if err != nil {
			return &Failure{Err: err}
		}
		if len(body) > MaxMessage {
			return &Failure{Err: errTooLarge, Unreadable: true}
		}
		s.conn.receive(oneLine(bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))), x)
		return nil
	default:
		return &Failure{Err: fmt.Errorf("it answered %s with the content type %q, which is not MCP", resp.Status, kind)}
	}
}

// follow reads the stream of a request. A legacy one that breaks is taken up after its last event.
func (s *streamable) follow(ctx context.Context, body io.ReadCloser, x *exchange) error {
	c := s.conn
	at := cursor{retry: time.Second}
	for resumes := 0; ; resumes++ {
		before := at.id
		var linger *time.Timer
		err := readEvents(body, &at, func(name string, data []byte) bool {
			if isMessage(name) && linger == nil {
				if c.receive(data, x); c.isSettled(x) {
					linger = time.AfterFunc(streamLinger, x.hangUp)
				}
			}
			return true
		})
		_ = body.Close()
		if linger != nil {
			linger.Stop()
			return nil
		}
		if at.id != before {
			resumes = 0
		}
		if errors.Is(err, errTooLarge) {
			return &Failure{Err: err, Unreadable: true}
		}
		broken := &Failure{Err: errors.New("its stream ended before the answer")}
		if x.modern || at.id == "" || resumes == maxResumes || !sleep(ctx, at.retry) {
			return broken
		}
		if c.isSettled(x) { // the answer came on another stream
			return nil
		}
		resp, err := s.do(ctx, http.MethodGet, http.Header{"Last-Event-Id": {at.id}}, nil) //nolint:bodyclose // the next round closes it
		if err != nil {
			return broken // whatever became of the GET, the request was sent
		}
		body = resp.Body
	}
}

// openStandalone keeps open the stream on which a legacy server speaks outside
// any request, if it has one.
func (s *streamable) openStandalone(ctx context.Context) {
	c := s.conn
	ready, isReady := context.WithTimeout(ctx, streamPatience)
	defer isReady()
	c.workers.Go(func() {
		defer isReady()
		var at cursor
		worked := false
		for delay := 250 * time.Millisecond; ; delay = min(2*delay, maxStreamDelay) {
			header := http.Header{}
			if at.id != "" {
				header.Set("Last-Event-Id", at.id)
			}
			resp, err := s.do(c.ctx, http.MethodGet, header, nil)
			switch f, _ := errors.AsType[*Failure](err); {
			case err == nil && mediaType(resp) == eventStream:
				c.expectUnlinked()
				isReady()
				if worked && at.id == "" && delay > time.Second {
					c.changed("") // nothing replays what the gap may have held
				}
				began := time.Now()
				_ = readEvents(resp.Body, &at, func(name string, data []byte) bool {
					if isMessage(name) {
						c.receive(data, nil)
					}
					return true
				})
				_ = resp.Body.Close()
				if worked = true; time.Since(began) > maxStreamDelay {
					delay = 250 * time.Millisecond
				}
			case err == nil:
				_ = resp.Body.Close()
				return
			case worked && errors.Is(err, ErrSessionGone):
				c.end(ErrSessionGone)
				return
			case !worked && f.Status != 0:
				return
			}
			if !sleep(c.ctx, max(delay, at.retry)) {
				return
			}
		}
	})
	<-ready.Done()
}

func (s *streamable) close() {
	if session, _ := s.session.Load().(string); session != "" && !errors.Is(s.conn.Err(), ErrSessionGone) {
		ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
		defer cancel()
		if resp, err := s.do(ctx, http.MethodDelete, http.Header{}, nil); err == nil {
			_ = resp.Body.Close()
		}
	}
}
