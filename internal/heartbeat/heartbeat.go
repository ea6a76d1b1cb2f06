// Package heartbeat keeps a record in a store fresh, so that other processes
// can tell that its owner is alive.
package heartbeat

import (
	"sync"
	"time"
)

// TTL is how long an owner may be silent before it counts as dead.
const TTL = 12 * time.Second

// interval lets a few beats in a row fail before the TTL has passed.
const interval = TTL / 4

// A Heartbeat calls a function at intervals. It has no goroutine between beats.
type Heartbeat struct {
	mu      sync.Mutex // held during a beat
	timer   *time.Timer
	stopped bool
}

// Start calls beat several times in each [TTL], until [Heartbeat.Stop].
func Start(beat func()) *Heartbeat {
	h := &Heartbeat{}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.timer = time.AfterFunc(interval, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.stopped {
			return
		}
		beat()
		h.timer.Reset(interval)
	})
	return h
}

// Stop ends the beats. It waits for one that has begun, so none runs after it
// returns. It must not be called by the beat itself.
func (h *Heartbeat) Stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stopped = true
	h.timer.Stop()
}
