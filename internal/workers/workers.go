// Package workers runs functions on goroutines that it uses again. A new goroutine
// starts with a small stack, and copying that as it grows can cost more than a quick call.
package workers

import (
	"sync"
	"time"
)

// maxIdle is the longest that a goroutine waits for another function.
const maxIdle = time.Second

// A Pool has as many goroutines as it needs, and none when it has been idle for a second.
// The zero value is ready, and safe for concurrent use.
type Pool struct {
	mu     sync.Mutex
	idle   []chan func() // each is the inbox of a goroutine; the last has waited least
	expiry *time.Timer   // set while endIdle is due
	closed bool
}

// Go is like a go statement: it never waits for another function.
func (p *Pool) Go(f func()) {
	if inbox := p.takeIdle(); inbox != nil {
		inbox <- f
		return
	}
	go p.work(f)
}

// Close ends the idle goroutines now, and each of the others when its function returns.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.endIdle()
}

func (p *Pool) work(first func()) {
	inbox := make(chan func(), 1)
	inbox <- first
	for f := range inbox {
		f()
		if !p.addIdle(inbox) {
			return
		}
	}
}

func (p *Pool) takeIdle() chan func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	last := len(p.idle) - 1
	inbox := p.idle[last]
	p.idle = p.idle[:last]
	return inbox
}

// addIdle reports false if the pool is closed.
func (p *Pool) addIdle(inbox chan func()) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false
	}
	p.idle = append(p.idle, inbox)
	if p.expiry == nil {
		p.expiry = time.AfterFunc(maxIdle, p.endIdle)
	}
	return true
}

func (p *Pool) endIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, inbox := range p.idle {
		close(inbox)
	}
	p.idle = nil
	if p.expiry != nil {
		p.expiry.Stop()
		p.expiry = nil
	}
}
