package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// leaseTTL is how long a dead process blocks a run.
const leaseTTL = 12 * time.Second

// A lease is the right to advance a run. Its version stays the same while it is
// renewed, and fences every change that its holder makes.
type lease struct {
	toolcrib.Condition
	until time.Time // as read, before it is held

	mu      sync.Mutex
	renewal *time.Timer // nil unless held
}

func (s *session) busy() error { return fmt.Errorf("%w: %q", ErrBusy, s.head.ID) }

// hold takes the lease, provided that the run is still as it was loaded.
func (s *session) hold() error {
	l := &s.lease
	if l.Version != 0 && time.Now().Before(l.until) {
		return s.busy()
	}
	l.Key = s.key(keys.Lease)
	version := keys.NewVersion()
	put := func(conditions ...toolcrib.Condition) error {
		until := time.Now().Add(leaseTTL)
		value, _ := until.MarshalJSON() // fails only for years past 9999
		return s.store.Commit(context.WithoutCancel(s.ctx), &toolcrib.Batch{
			If: conditions, Put: []toolcrib.Record{{Key: l.Key, Version: version, Value: value}}, Lazy: true,
		})
	}
	if err := put(l.Condition, toolcrib.Condition{Key: s.key(keys.Run), Version: s.version}); errors.Is(err, toolcrib.ErrConflict) {
		return s.busy()
	} else if err != nil {
		return fmt.Errorf("taking run %q: %w", s.head.ID, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Version = version
	lost := s.busy()
	l.renewal = time.AfterFunc(leaseTTL/4, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		switch {
		case l.renewal == nil:
		case errors.Is(put(l.Condition), toolcrib.ErrConflict):
			s.cancel(lost)
		default: // after any other error the next try may work, and the fence holds meanwhile
			l.renewal.Reset(leaseTTL / 4)
		}
	})
	return nil
}

// close lets go of the lease. If that fails, it lapses.
func (s *session) close() {
	defer s.cancel(nil)
	l := &s.lease
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.renewal == nil {
		return
	}
	l.renewal.Stop()
	l.renewal = nil
	_ = s.store.Commit(context.WithoutCancel(s.ctx), &toolcrib.Batch{If: []toolcrib.Condition{l.Condition}, Delete: []string{l.Key}, Lazy: true})
}
