package agent

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/heartbeat"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// A lease is the right to advance a run. Its record holds the time at which it
// lapses. The record's version stays the same while the lease is renewed, so a
// commit that is conditional on it fails once another process has taken over.
type lease struct {
	store  toolcrib.Store
	key    string
	onLost func() // if set, is called when a renewal finds that another process has taken over

	version int64                // of the record: another holder's as loaded, then our own
	expires time.Time            // of another holder's lease
	renewal *heartbeat.Heartbeat // nil unless we hold the lease
}

// decode notes the lease of whoever held it last.
func (l *lease) decode(record toolcrib.Record) error {
	l.version = record.Version
	if err := json.Unmarshal(record.Value, &l.expires); err != nil {
		return damaged(record.Key, err)
	}
	return nil
}

// fence returns the condition that holds as long as the lease has not changed hands.
func (l *lease) fence() toolcrib.Condition {
	return toolcrib.Condition{Key: l.key, Version: l.version}
}

// acquire takes the lease if it is free and the condition holds, and renews it until release.
func (l *lease) acquire(ctx context.Context, condition toolcrib.Condition) error {
	if time.Now().Before(l.expires) {
		return ErrBusy
	}
	version := keys.NewVersion()
	if err := l.put(ctx, version, l.fence(), condition); err != nil {
		return err
	}
	l.version = version
	l.renewal = heartbeat.Start(func() {
		// After any other error the next renewal may work, and the fence holds meanwhile.
		err := l.put(ctx, version, l.fence())
		if errors.Is(err, toolcrib.ErrConflict) && l.onLost != nil {
			l.onLost()
		}
	})
	return nil
}

func (l *lease) put(ctx context.Context, version int64, conditions ...toolcrib.Condition) error {
	expires, err := time.Now().Add(heartbeat.TTL).MarshalJSON()
	if err != nil {
		return err
	}
	return l.store.Commit(context.WithoutCancel(ctx), &toolcrib.Batch{
		If:   conditions,
		Put:  []toolcrib.Record{{Key: l.key, Version: version, Value: expires}},
		Lazy: true,
	})
}

// release lets go of the lease, if it is held.
func (l *lease) release(ctx context.Context) {
	if l.renewal == nil {
		return
	}
	l.renewal.Stop()
	l.renewal = nil
	// If this fails, the lease lapses by itself.
	_ = l.store.Commit(context.WithoutCancel(ctx), &toolcrib.Batch{
		If:     []toolcrib.Condition{l.fence()},
		Delete: []string{l.key},
		Lazy:   true,
	})
}
