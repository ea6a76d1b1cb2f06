package mcptest

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/tidwall/gjson"
)

// HTTP serves sessions of a [Server]: Streamable HTTP at /mcp and HTTP+SSE at /sse.
type HTTP struct {
	sessions sync.Map
}

type session struct {
	Server
	events chan string // of HTTP+SSE
}

// Forget ends all sessions, as a restart would.
func (h *HTTP) Forget() { h.sessions.Clear() }

func (h *HTTP) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request := gjson.ParseBytes(body)
	id := r.Header.Get("Mcp-Session-Id") + r.URL.Query().Get("session")
	route := r.Method + " " + r.URL.Path
	initializes := route == "POST /mcp" && request.Get("method").Str == "initialize"
	if route == "GET /sse" || initializes {
		id = rand.Text()
		h.sessions.Store(id, &session{events: make(chan string, 64)})
		w.Header().Set("Mcp-Session-Id", id)
	}
	found, _ := h.sessions.Load(id)
	s, _ := found.(*session)
	event := func(name, data string) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "event: %s\r\ndata: %s\r\n\r\n", name, data)
		_ = http.NewResponseController(w).Flush()
	}
	switch {
	case route != "GET /sse" && route != "POST /mcp" && route != "POST /messages":
		w.WriteHeader(http.StatusMethodNotAllowed)
	case id == "":
		http.Error(w, "no session", http.StatusBadRequest)
	case s == nil:
		w.WriteHeader(http.StatusNotFound)
	case route == "GET /sse":
		event("endpoint", "/messages?session="+id)
		for {
			select {
			case msg := <-s.events:
				event("message", msg)
			case <-r.Context().Done():
				return
			}
		}
	case route == "POST /messages", !request.Get("id").Exists(), !request.Get("method").Exists():
		go s.Handle(string(body), func(msg string) { s.events <- msg })
		w.WriteHeader(http.StatusAccepted)
	default:
		s.Handle(string(body), func(msg string) { event("message", msg) })
	}
}
