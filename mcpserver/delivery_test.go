package mcpserver_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/mcpserver"
)

// pay is a write that takes three seconds, and says which payment it was.
func pay(payments *atomic.Int32) toolcrib.Tool {
	return toolcrib.Func("pay", "Pays.", func(ctx context.Context, _ textInput) (string, error) {
		n := payments.Add(1)
		select {
		case <-time.After(3 * time.Second):
			return fmt.Sprint("payment ", n), nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	})
}

func payCall(id, text string) string {
	return rpc(id, "tools/call", `"name":"pay","arguments":{"text":"`+text+`"}`)
}

// A direct is a server that tests call without a network, so that they can use fake time.
type direct struct {
	*mcpserver.Server
	t *testing.T
}

func serveDirectly(t *testing.T, crib *toolcrib.Crib) direct {
	server := mcpserver.New(crib, &mcpserver.Options{Authenticate: byToken})
	t.Cleanup(func() { check(t, server.Shutdown(context.WithoutCancel(t.Context()))) })
	return direct{server, t}
}

func newPost(ctx context.Context, body io.Reader, headers ...string) *http.Request {
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", body)
	r.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

func (d direct) do(r *http.Request) answer {
	recorder := httptest.NewRecorder()
	d.ServeHTTP(recorder, r)
	return answer{recorder.Code, recorder.Header(), recorder.Body.String()}
}

func (d direct) post(body string, headers ...string) answer {
	return d.do(newPost(d.t.Context(), strings.NewReader(body), headers...))
}

// start posts a body, and returns once the server is blocked.
func (d direct) start(body string, headers ...string) <-chan answer {
	done := make(chan answer, 1)
	go func() { done <- d.post(body, headers...) }()
	synctest.Wait()
	return done
}

func (d direct) openSession() []string {
	return []string{"Mcp-Session-Id", d.post(initialize(mcpwire.Legacy)).header.Get("Mcp-Session-Id")}
}

// postAndLeave disconnects after a second.
func (d direct) postAndLeave(body string, headers ...string) {
	ctx, cancel := context.WithTimeout(d.t.Context(), time.Second)
	defer cancel()
	d.do(newPost(ctx, strings.NewReader(body), headers...))
}

// A brokenWriter is a connection whose client has gone unnoticed.
type brokenWriter struct{ *httptest.ResponseRecorder }

func (brokenWriter) Write([]byte) (int, error) { return 0, errors.New("broken pipe") }

func TestRetryOfAnUndeliveredWriteGetsItsResult(t *testing.T) {
	const cancellation = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	modernPay := rpc("1", "tools/call", `"name":"pay","arguments":{"text":"a"},`+modernMeta)
	for name, abandon := range map[string]func(direct){
		"disconnected": func(d direct) {
			d.postAndLeave(modernPay, "Mcp-Protocol-Version", mcpwire.Modern, "Mcp-Method", "tools/call", "Mcp-Name", "pay")
		},
		"disconnected in a session": func(d direct) { d.postAndLeave(payCall("1", "a"), d.openSession()...) },
		"cancelled, and retried while it runs": func(d direct) {
			session := d.openSession()
			d.start(payCall("1", "a"), session...)
			d.post(cancellation, session...)
		},
		"cancelled on stdio": func(d direct) {
			in, client := io.Pipe()
			go func() {
				defer client.Close()
				fmt.Fprintln(client, modernPay)
				time.Sleep(time.Second)
				fmt.Fprintln(client, cancellation)
			}()
			var out strings.Builder
			check(d.t, d.ServeStdio(d.t.Context(), in, &out))
			equal(d.t, out.String(), "")
		},
		"the response fails": func(d direct) {
			d.ServeHTTP(brokenWriter{httptest.NewRecorder()}, newPost(d.t.Context(), strings.NewReader(payCall("1", "a"))))
		},
		"the response fails on stdio": func(d direct) {
			err := d.ServeStdio(d.t.Context(), strings.NewReader(modernPay), brokenWriter{})
			contains(d.t, fmt.Sprint(err), "broken pipe")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var payments atomic.Int32
				d := serveDirectly(t, newCrib(t, toolcrib.Options{}, pay(&payments)))
				abandon(d)
				equal(t, d.post(payCall("2", "a")).get("result.content.0.text"), "payment 1")
				equal(t, d.post(payCall("3", "a")).get("result.content.0.text"), "payment 2")
			})
		})
	}
}

func TestWaitingWriteDoesNotStartOnceItsClientHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var payments atomic.Int32
		d := serveDirectly(t, newCrib(t, toolcrib.Options{Concurrency: 1}, pay(&payments)))
		running := d.start(payCall("1", "a"))
		d.postAndLeave(payCall("2", "b"), d.openSession()...)
		receive(t, running)
		time.Sleep(time.Minute)
		equal(t, payments.Load(), 1)
	})
}

func TestWaitingWriteDoesNotStartAtShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var payments atomic.Int32
		crib := newCrib(t, toolcrib.Options{Concurrency: 1}, pay(&payments))
		d := serveDirectly(t, crib)
		running, waiting := d.start(payCall("1", "a")), d.start(payCall("2", "b"))
		check(t, d.Shutdown(t.Context()))
		equal(t, receive(t, running).get("result.content.0.text"), "payment 1")
		contains(t, receive(t, waiting).get("error.message"), "shutting down. Nothing was run.")
		// The first result arrived, so the same call is a new one.
		equal(t, serveDirectly(t, crib).post(payCall("3", "a")).get("result.content.0.text"), "payment 2")
	})
}

func TestRunningReadFinishesAtShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := serveDirectly(t, newCrib(t, toolcrib.Options{}, pay(new(atomic.Int32)).ReadOnly()))
		running := d.start(payCall("1", "a"))
		check(t, d.Shutdown(t.Context()))
		equal(t, receive(t, running).get("result.content.0.text"), "payment 1")
	})
}

func TestAWriteWhoseClientLeavesDuringShutdownIsKeptForItsRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var payments atomic.Int32
		crib := newCrib(t, toolcrib.Options{}, pay(&payments))
		d := serveDirectly(t, crib)
		go d.postAndLeave(payCall("1", "a"))
		synctest.Wait()
		check(t, d.Shutdown(t.Context()))
		contains(t, serveDirectly(t, crib).post(payCall("2", "a")).body, "payment 1")
		equal(t, payments.Load(), 1)
	})
}

func TestAWriteCancelledOverStdioDuringShutdownIsKeptForItsRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var payments atomic.Int32
		crib := newCrib(t, toolcrib.Options{}, pay(&payments))
		ctx, terminate := context.WithCancel(t.Context())
		in, client := io.Pipe()
		defer client.Close()
		var out strings.Builder
		served := make(chan error)
		go func() { served <- serveDirectly(t, crib).ServeStdio(ctx, in, &out) }()
		send := func(line string) {
			_, err := fmt.Fprintln(client, line)
			check(t, err)
			synctest.Wait()
		}
		send(initialize(mcpwire.Legacy))
		send(payCall("7", "a"))
		terminate()
		synctest.Wait()
		send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`)
		check(t, <-served)
		equal(t, strings.Contains(out.String(), "payment"), false)

		retry, err := crib.Dispatch(t.Context(), toolcrib.Call{Tool: "pay", Input: []byte(`{"text":"a"}`)})
		check(t, err)
		contains(t, retry.Text(), "payment 1")
	})
}
