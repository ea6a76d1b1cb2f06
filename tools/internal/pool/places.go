package pool

import (
	"context"
	"time"

	"github.com/toolcrib/toolcrib"
)

// waitForPlace returns once the slot has a place in the pool. The matching releasePlace must follow.
func (p *Pool[T]) waitForPlace(ctx context.Context, s *slot[T]) error {
	giveUp := time.Now().Add(placeTimeout)
	for {
		p.mu.Lock()
		taken := p.takePlace(s)
		if !taken && p.freed == nil {
			p.freed = make(chan struct{})
		}
		freed := p.freed
		p.mu.Unlock()
		if taken {
			return nil
		}
		select {
		case <-freed:
			continue
		case <-p.life.Done():
			return toolcrib.ErrClosed
		case <-ctx.Done():
		case <-time.After(time.Until(giveUp)):
		}
		return toolcrib.Errorf(toolcrib.TransientFailure,
			"No %s is free, so the call was not run: the limit is %d at once, and %d in use by one caller.",
			p.opts.Name, p.opts.Max, p.callerShare())
	}
}

func (p *Pool[T]) releasePlace(s *slot[T]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.leases--
}

// callerShare is how many instances one caller may have in use. Idle ones do not
// count, since another caller can take their places.
func (p *Pool[T]) callerShare() int {
	reserved := max(1, p.opts.Max/4)
	return max(1, p.opts.Max-reserved)
}

// takePlace gives the slot a place if it can, evicting an idle instance if need be. The caller holds the lock.
func (p *Pool[T]) takePlace(s *slot[T]) bool {
	if s.running != nil && !s.running.instance.Alive() {
		p.end(s, "its program has ended")
	}
	if s.leases > 0 {
		s.leases++
		return true
	}
	places := 0
	busy := 0
	for _, other := range p.slots {
		if other.hasPlace() {
			places++
		}
		if other.leases > 0 && other.owner.Caller == s.owner.Caller {
			busy++
		}
	}
	if busy >= p.callerShare() {
		return false
	}
	if !s.hasPlace() && places >= p.opts.Max {
		victim := p.victim(s.owner.Caller)
		if victim == nil {
			return false
		}
		p.end(victim, "it was closed to make room for another")
	}
	s.leases++
	return true
}

func (s *slot[T]) hasPlace() bool { return s.running != nil || s.leases > 0 }

// victim chooses the instance to evict for a caller's new one, or nil if all are
// in use. It takes from the caller with the most instances, so that one who
// starts many evicts their own, and of those the one that was idle longest.
func (p *Pool[T]) victim(caller string) *slot[T] {
	held := map[string]int{caller: 1}
	for _, s := range p.slots {
		if s.hasPlace() {
			held[s.owner.Caller]++
		}
	}
	var (
		victim *slot[T]
		most   int
		oldest time.Time
	)
	for _, s := range p.slots {
		if s.running == nil || s.leases > 0 {
			continue
		}
		if !s.running.instance.Alive() {
			return s
		}
		count := held[s.owner.Caller]
		if count > most || count == most && s.lastUsed.Before(oldest) {
			victim = s
			most = count
			oldest = s.lastUsed
		}
	}
	return victim
}
