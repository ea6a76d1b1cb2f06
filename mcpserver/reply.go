package mcpserver

import (
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// keepAlive is short enough for the idle limits of common proxies.
const keepAlive = 20 * time.Second

var errAnswered = errors.New("the request has been answered")

// An httpReply is a JSON body, or an event stream once anything must go ahead of the response.
type httpReply struct {
	w         patientWriter
	mu        sync.Mutex
	streaming bool
	finished  bool
}

func (h *httpReply) send(f frame) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.event(f)
}

// event writes a message or, with none, a comment. The caller holds the lock.
func (h *httpReply) event(f frame) error {
	if h.finished {
		return errAnswered
	}
	if !h.streaming {
		h.streaming = true
		h.w.Header().Set("Content-Type", "text/event-stream")
		h.w.Header().Set("Cache-Control", "no-cache, no-transform")
		h.w.Header().Set("X-Accel-Buffering", "no")
	}
	start := ":"
	if f != nil {
		start = "event: message\ndata: "
	}
	if err := h.w.writeFrame(append(append(frame{[]byte(start)}, f...), []byte("\n\n"))); err != nil {
		return err
	}
	return http.NewResponseController(h.w).Flush()
}

// keepAlive sends comments while a long call runs.
func (h *httpReply) keepAlive() (timer *time.Timer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	timer = time.AfterFunc(keepAlive, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.event(nil) == nil {
			timer.Reset(keepAlive)
		}
	})
	return timer
}

// finish sends the response. If the client has gone there is nobody to tell.
func (h *httpReply) finish(status int, f frame) {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer func() { h.finished = true }()
	if h.streaming {
		_ = h.event(f)
		return
	}
	size := 0
	for _, piece := range f {
		size += len(piece)
	}
	h.w.Header().Set("Content-Type", "application/json")
	h.w.Header().Set("Content-Length", strconv.Itoa(size))
	h.w.WriteHeader(status)
	_ = h.w.writeFrame(f)
}

// A patientWriter gives each write a deadline of its own, so that a stream may
// last but a client that stops reading is dropped.
type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w patientWriter) Write(data []byte) (int, error) {
	if err := w.writeFrame(frame{data}); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (w patientWriter) writeFrame(f frame) error {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(stallLimit)) // not every writer has deadlines
	for _, piece := range f {
		if _, err := w.ResponseWriter.Write(piece); err != nil {
			return err
		}
	}
	return nil
}
