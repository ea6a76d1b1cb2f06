package httpio

import (
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// keepAliveInterval is short enough for the idle limits of common proxies.
const keepAliveInterval = 20 * time.Second

var errReplyClosed = errors.New("the request has been answered")

// A Reply is a JSON body, or an event stream once anything must go ahead of
// the response. It is safe for concurrent use, and must be closed before the
// handler returns.
type Reply struct {
	mu        sync.Mutex
	w         http.ResponseWriter
	keepAlive *time.Timer
	streaming bool
	closed    bool
}

// NewReply returns a reply of which nothing has been sent.
func NewReply(w http.ResponseWriter) *Reply { return &Reply{w: w} }

// Send sends a line of JSON, which may come in pieces, as an event of the type "message".
func (h *Reply) Send(message ...[]byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.sendLocked(message)
}

// Stream sends events that are encoded already.
func (h *Reply) Stream(events []byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.streamLocked(events)
}

// Respond sends the last message, which may come in pieces. The status is used unless a stream has begun.
func (h *Reply) Respond(status int, message ...[]byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer h.closeLocked()
	if h.streaming {
		return h.sendLocked(message)
	}
	size := 0
	for _, piece := range message {
		size += len(piece)
	}
	h.w.Header().Set("Content-Type", "application/json")
	h.w.Header().Set("Content-Length", strconv.Itoa(size))
	h.w.WriteHeader(status)
	return h.writeLocked(message...)
}

// StartKeepAlive sends a comment at intervals, until the reply is closed.
func (h *Reply) StartKeepAlive() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.keepAlive = time.AfterFunc(keepAliveInterval, h.SendKeepAlive)
}

// SendKeepAlive sends a comment now. StartKeepAlive must have been called.
func (h *Reply) SendKeepAlive() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.streamLocked([]byte(":\n\n")); err == nil {
		h.keepAlive.Reset(keepAliveInterval)
	}
}

// Close ends the use of the ResponseWriter.
func (h *Reply) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closeLocked()
}

func (h *Reply) closeLocked() {
	h.closed = true
	if h.keepAlive != nil {
		h.keepAlive.Stop()
	}
}

func (h *Reply) sendLocked(message [][]byte) error {
	event := append([][]byte{[]byte("event: message\ndata: ")}, message...)
	return h.streamLocked(append(event, []byte("\n\n"))...)
}

// streamLocked writes to the event stream, which it starts if need be.
func (h *Reply) streamLocked(pieces ...[]byte) error {
	if h.closed {
		return errReplyClosed
	}
	if !h.streaming {
		h.streaming = true
		h.w.Header().Set("Content-Type", "text/event-stream")
		h.w.Header().Set("Cache-Control", "no-cache, no-transform")
		h.w.Header().Set("X-Accel-Buffering", "no")
	}
	return h.writeLocked(pieces...)
}

// writeLocked writes and flushes. Each call has a deadline of its own, so that a
// stream may last but a client that stops reading is dropped.
func (h *Reply) writeLocked(pieces ...[]byte) error {
	control := http.NewResponseController(h.w)
	_ = control.SetWriteDeadline(time.Now().Add(stallTimeout)) // not every writer has deadlines
	for _, piece := range pieces {
		if _, err := h.w.Write(piece); err != nil {
			return err
		}
	}
	err := control.Flush()
	if errors.Is(err, http.ErrNotSupported) {
		return nil // such a writer sends all when the handler returns
	}
	return err
}
