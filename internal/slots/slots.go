// Package slots bounds how many calls run at once, so that no caller and no
// source of tools can keep the others waiting.
//
// A running call cannot be taken off its slot, so fairness needs slots that are
// kept free. A caller or source is light while it holds under a sixteenth of all
// slots. The last quarter of the slots goes only to calls whose caller or source
// is light, and the last eighth only to those where both are.
package slots

import (
	"container/list"
	"context"
	"errors"
	"sync"
)

// The most calls that wait: of one caller, and in all.
const (
	MaxWaitingPerCaller = 1000
	MaxWaiting          = 10_000
)

// ErrQueueFull reports that too many calls already wait.
var ErrQueueFull = errors.New("too many calls wait already")

// A User is who asks for a slot.
type User struct {
	Caller string
	Source string
}

// A Limiter hands out slots. It is safe for concurrent use.
type Limiter struct {
	size int

	mu       sync.Mutex
	held     int
	byCaller counts
	bySource counts

	// No call in queues could start now: each change is followed by startWaiting.
	queues          map[User]*list.List // of *waiter, oldest first
	waiting         int
	waitingByCaller counts
	arrivals        uint64
}

type waiter struct {
	arrival uint64
	started chan struct{}
}

// counts holds no zeros, so that it does not grow with everyone who ever called.
type counts map[string]int

func (c counts) add(key string, n int) {
	c[key] += n
	if c[key] == 0 {
		delete(c, key)
	}
}

// New returns a Limiter of size slots.
func New(size int) *Limiter {
	return &Limiter{
		size:            size,
		byCaller:        counts{},
		bySource:        counts{},
		queues:          map[User]*list.List{},
		waitingByCaller: counts{},
	}
}

// TryAcquire takes a slot if that needs no wait, and reports whether it did.
func (l *Limiter) TryAcquire(user User) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.hasRoomFor(user) {
		return false
	}
	l.hold(user, 1)
	return true
}

// Acquire waits for a slot. It fails with [ErrQueueFull], or with the error of ctx.
func (l *Limiter) Acquire(ctx context.Context, user User) error {
	l.mu.Lock()
	if l.waiting >= MaxWaiting || l.waitingByCaller[user.Caller] >= MaxWaitingPerCaller {
		l.mu.Unlock()
		return ErrQueueFull
	}
	place := l.enqueue(user)
	w := place.Value.(*waiter)
	l.startWaiting()
	l.mu.Unlock()

	select {
	case <-w.started:
		return nil
	case <-ctx.Done():
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-w.started: // it got the slot just as it gave up
		l.hold(user, -1)
		l.startWaiting()
	default:
		l.dequeue(user, place)
	}
	return ctx.Err()
}

// Release gives back a slot.
func (l *Limiter) Release(user User) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hold(user, -1)
	l.startWaiting()
}

func (l *Limiter) hasRoomFor(user User) bool {
	free := l.size - l.held
	if free > l.size/4 {
		return true
	}
	light := max(l.size/16, 1)
	lightCaller := l.byCaller[user.Caller] < light
	lightSource := l.bySource[user.Source] < light
	if free > l.size/8 {
		return lightCaller || lightSource
	}
	return free > 0 && lightCaller && lightSource
}

func (l *Limiter) hold(user User, n int) {
	l.held += n
	l.byCaller.add(user.Caller, n)
	l.bySource.add(user.Source, n)
}

func (l *Limiter) enqueue(user User) *list.Element {
	if l.queues[user] == nil {
		l.queues[user] = list.New()
	}
	l.waiting++
	l.waitingByCaller.add(user.Caller, 1)
	l.arrivals++
	return l.queues[user].PushBack(&waiter{arrival: l.arrivals, started: make(chan struct{})})
}

func (l *Limiter) dequeue(user User, place *list.Element) {
	l.queues[user].Remove(place)
	if l.queues[user].Len() == 0 {
		delete(l.queues, user)
	}
	l.waiting--
	l.waitingByCaller.add(user.Caller, -1)
}

// startWaiting gives slots to waiting calls for as long as there is room.
func (l *Limiter) startWaiting() {
	for {
		user, found := l.nextInLine()
		if !found {
			return
		}
		place := l.queues[user].Front()
		l.dequeue(user, place)
		l.hold(user, 1)
		close(place.Value.(*waiter).started)
	}
}

// nextInLine returns, of the users who wait and have room, the one who holds the least.
func (l *Limiter) nextInLine() (next User, found bool) {
	for user := range l.queues {
		if l.hasRoomFor(user) && (!found || l.comesBefore(user, next)) {
			next = user
			found = true
		}
	}
	return next, found
}

func (l *Limiter) comesBefore(a, b User) bool {
	loadOfA := l.byCaller[a.Caller] + l.bySource[a.Source]
	loadOfB := l.byCaller[b.Caller] + l.bySource[b.Source]
	if loadOfA != loadOfB {
		return loadOfA < loadOfB
	}
	return l.queues[a].Front().Value.(*waiter).arrival < l.queues[b].Front().Value.(*waiter).arrival
}
