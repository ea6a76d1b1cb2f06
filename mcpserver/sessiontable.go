package mcpserver

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxSessions = 1000           // of one caller
	sessionIdle = 24 * time.Hour // long, since many clients cannot open another session by themselves
)

// An httpSession is a legacy client's session over HTTP.
type httpSession struct {
	*session
	id        string
	owner     string      // the id of its caller
	streaming atomic.Bool // whether a GET request is open

	// The lock of the table guards these.
	requests int // HTTP requests under way
	lastUsed time.Time
	expiry   *time.Timer
}

// A sessionTable holds the legacy HTTP sessions, and ends those that are idle.
type sessionTable struct {
	mu       sync.Mutex
	byCaller map[string]map[string]*httpSession
}

// add keeps a session and returns its id. If its owner has too many, the least used one ends.
func (t *sessionTable) add(owner string, session *session) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if own := t.byCaller[owner]; len(own) >= maxSessions {
		t.removeLocked(slices.MinFunc(slices.Collect(maps.Values(own)), compareUse))
	}
	if t.byCaller == nil {
		t.byCaller = map[string]map[string]*httpSession{}
	}
	if t.byCaller[owner] == nil {
		t.byCaller[owner] = map[string]*httpSession{}
	}
	s := &httpSession{session: session, id: rand.Text(), owner: owner, lastUsed: time.Now()}
	s.expiry = time.AfterFunc(sessionIdle, func() { t.expire(s) })
	t.byCaller[owner][s.id] = s
	return s.id
}

// compareUse orders sessions from the least used to the most.
func compareUse(a, b *httpSession) int {
	return cmp.Or(cmp.Compare(a.requests, b.requests), a.lastUsed.Compare(b.lastUsed))
}

// expire ends a session that has been idle for long enough, or else sets its timer again.
func (t *sessionTable) expire(s *httpSession) {
	t.mu.Lock()
	defer t.mu.Unlock()
	idle := time.Since(s.lastUsed)
	switch {
	case s.requests > 0:
		s.expiry.Reset(sessionIdle)
	case idle < sessionIdle:
		s.expiry.Reset(sessionIdle - idle)
	default:
		t.removeLocked(s)
	}
}

// acquire returns the caller's session with that id, or nil. Release it when the request ends.
func (t *sessionTable) acquire(caller, id string) *httpSession {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.byCaller[caller][id]
	if s != nil {
		s.requests++
	}
	return s
}

func (t *sessionTable) release(s *httpSession) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.requests--
	s.lastUsed = time.Now()
}

func (t *sessionTable) remove(s *httpSession) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removeLocked(s)
}

func (t *sessionTable) closeAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, own := range t.byCaller {
		for _, s := range own {
			t.removeLocked(s)
		}
	}
}

func (t *sessionTable) removeLocked(s *httpSession) {
	s.expiry.Stop()
	own := t.byCaller[s.owner]
	delete(own, s.id)
	if len(own) == 0 {
		delete(t.byCaller, s.owner)
	}
	go s.close() // ending its subscriptions may wait for their sources
}
