package cli

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A pipeListener accepts connections in memory, so that a test can use fake time.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error   { close(l.closed); return nil }
func (l pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// sendRaw starts a server, sends it the text, and returns the client's end of the connection.
func sendRaw(t *testing.T, handler http.HandlerFunc, text string) net.Conn {
	listener := pipeListener{make(chan net.Conn), make(chan struct{})}
	a := &app{log: slog.New(slog.DiscardHandler), jsonLog: true}
	stopped := make(chan error)
	go func() {
		stopped <- a.listen(t.Context(), listener, handler, func(context.Context) error { return nil })
	}()
	client, server := net.Pipe()
	t.Cleanup(func() {
		client.Close()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	listener.conns <- server
	if _, err := io.WriteString(client, text); err != nil {
		t.Fatal(err)
	}
	return client
}

func TestAStalledClientIsDropped(t *testing.T) {
	refuse := func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "No.", http.StatusUnauthorized) }
	for name, request := range map[string]string{
		"in the headers":   "GET / HTTP/1.1\r\nHost: a\r\n",
		"in the body":      "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 100\r\n\r\nhalf",
		"between requests": "GET / HTTP/1.1\r\nHost: a\r\n\r\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			client := sendRaw(t, refuse, request)
			_ = client.SetReadDeadline(time.Now().Add(idleTimeout + time.Second))
			if _, err := io.ReadAll(client); err != nil {
				t.Errorf("stalled %s, it stays connected: %v", name, err)
			}
		})
	}
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failed := make(chan error, 1)
		sendRaw(t, func(w http.ResponseWriter, _ *http.Request) {
			_, err := w.Write(make([]byte, 1<<20))
			failed <- err
		}, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
		if <-failed == nil {
			t.Error("the write succeeded")
		}
	})
}

func TestALongCallIsAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := sendRaw(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.ReadAll(r.Body)
			select {
			case <-time.After(time.Hour):
				_, _ = io.WriteString(w, "done")
			case <-r.Context().Done():
			}
		}, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{}")
		if response, _ := io.ReadAll(client); !strings.HasSuffix(string(response), "done") {
			t.Errorf("got %q", response)
		}
	})
}
