package toolcrib

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib/internal/keys"
)

const (
	flightTTL = 12 * time.Second    // a call whose process is silent this long counts as lost
	claimTTL  = 24 * time.Hour      // how long a call with an id but no run is repeatable
	doubtTTL  = 30 * 24 * time.Hour // how long an unknown outcome makes an identical call ask
)

// A claim says that the call with some id has started, and later how it ended.
type claim struct {
	Flight string  `json:"flight,omitempty"`
	Result *Result `json:"result,omitempty"`
}

// A flightState is the record of a call that may be taking effect. It is found
// by the call's fingerprint, and stays only if the outcome is unknown.
type flightState struct {
	Alive time.Time    `json:"alive,omitzero"`  // until then its process is known to live
	Draft *AuditRecord `json:"draft,omitempty"` // for whoever finds it dead; nil once audited
}

// undying is the state of a flight in the memory store, which ends with its
// process: nobody can find it dead, so it needs no pulse and no draft.
var undying = []byte(`{"alive":"9999-01-01T00:00:00Z","draft":{}}`)

// A flight is a claimed call of this process, which it keeps alive in the store.
type flight struct {
	Condition
	mu    sync.Mutex
	pulse *time.Timer // nil once landed
}

func (d *dispatch) claimKey() string { return keys.Claim.Key(d.call.Caller.ID, d.call.Run, d.call.ID) }

func (d *dispatch) claimRecord(c claim) Record {
	var expires time.Time
	if d.call.Fence == nil { // the holder of a lease deletes its run's claims
		expires = time.Now().Add(claimTTL)
	}
	return newRecord(d.claimKey(), c, expires)
}

// claim commits the batch with the call's claim in it.
func (d *dispatch) claim() error {
	fingerprint := d.fingerprint
	if d.edited {
		fingerprint = d.fingerprintOf()
	}
	key := keys.Flight.Key(d.call.Caller.ID, d.call.Run, fingerprint, keys.NewID(""))
	f := &flight{Condition: Condition{Key: key, Version: keys.NewVersion()}}
	state := Record{Key: key, Version: f.Version, Value: undying}
	var draft *AuditRecord
	if _, inMemory := d.store.(*memoryStore); !inMemory {
		draft = new(d.draft())
		state = f.alive(draft)
	}
	d.batch.Put = append(d.batch.Put, state)
	if d.stable {
		d.batch.If = append(d.batch.If, Condition{Key: d.claimKey()})
		d.batch.Put = append(d.batch.Put, d.claimRecord(claim{Flight: key}))
	}
	d.flying.Store(key, true)
	if err := d.commit(); err != nil {
		d.flying.Delete(key)
		return err
	}
	if d.flight = f; draft != nil {
		f.keepAlive(d.store, draft)
	}
	return nil
}

func (f *flight) alive(draft *AuditRecord) Record {
	r := newRecord(f.Key, flightState{Alive: time.Now().Add(flightTTL), Draft: draft}, time.Time{})
	r.Version = f.Version
	return r
}

func (f *flight) keepAlive(store Store, draft *AuditRecord) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pulse = time.AfterFunc(flightTTL/4, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.pulse != nil {
			// If this keeps failing the call counts as lost, which is the safe side.
			_ = store.Commit(context.Background(), &Batch{If: []Condition{f.Condition}, Put: []Record{f.alive(draft)}, Lazy: true})
			f.pulse.Reset(flightTTL / 4)
		}
	})
}

// land commits the batch with the end of the flight in it. The run's fence does not
// apply: whoever holds the run now wants this result too.
func (d *dispatch) land(result Result) error {
	f, batch := d.flight, &d.batch
	f.mu.Lock()
	if f.pulse != nil {
		f.pulse.Stop()
		f.pulse = nil
	}
	f.mu.Unlock()
	defer d.flying.Delete(f.Key)

	batch.If = append(batch.If, f.Condition)
	batch.Delete = append(d.doubts, f.Key) // a person has answered those doubts
	if result.Err != nil && result.Err.Kind == OutcomeUnknown {
		batch.Put = append(batch.Put, unknownFlight(f.Key))
	}
	switch {
	case !d.stable:
	case result.Question != nil:
		batch.Delete = append(batch.Delete, d.claimKey())
	default:
		batch.Put = append(batch.Put, d.claimRecord(claim{Result: &result}))
	}
	return d.store.Commit(context.WithoutCancel(d.ctx), batch)
}

func unknownFlight(key string) Record { return newRecord(key, flightState{}, time.Now().Add(doubtTTL)) }

// replay answers a call that has started before.
func (d *dispatch) replay(c *stored[claim]) (*Result, error) {
	if c.value.Result != nil {
		return c.value.Result, nil
	}
	if _, err := d.awaitFlight(d.ctx, c.value.Flight); err != nil {
		return nil, err
	}
	now, err := getOne[claim](d.ctx, d.store, c.Key)
	switch {
	case err != nil:
		return nil, err
	case now == nil || now.Version != c.Version:
		return nil, ErrConflict
	}
	return &Result{Err: failure(OutcomeUnknown, "The process that ran this call stopped before its outcome was recorded. It was not run again.")}, nil
}

// findDoubts notes the identical calls whose outcome is unknown. It waits for
// those of other processes, which may turn out to be dead.
func (d *dispatch) findDoubts(flights []Record) error {
	for _, r := range flights {
		if _, ours := d.flying.Load(r.Key); ours {
			continue
		}
		unknown, err := d.awaitFlight(d.ctx, r.Key)
		if err != nil {
			return err
		}
		if unknown {
			d.doubts = append(d.doubts, r.Key)
		}
	}
	return nil
}

// awaitFlight waits until a flight has landed or is lost, and reports whether
// its outcome is unknown.
func (c *core) awaitFlight(ctx context.Context, key string) (unknown bool, err error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		f, err := getOne[flightState](ctx, c.store, key)
		if err != nil || f == nil || f.value.Draft == nil {
			return f != nil, err
		}
		if err := errors.Join(c.bury(ctx, f), sleep(ctx, pause)); err != nil {
			return false, err
		}
	}
}

// bury audits a flight as unknown if its process has died.
func (c *core) bury(ctx context.Context, f *stored[flightState]) error {
	if _, ours := c.flying.Load(f.Key); ours || f.value.Draft == nil || time.Now().Before(f.value.Alive) {
		return nil
	}
	record := *f.value.Draft
	record.Outcome, record.Error = string(OutcomeUnknown), "The process stopped during the call."
	return unlessConflict(c.store.Commit(ctx, &Batch{If: []Condition{f.Condition}, Put: []Record{unknownFlight(f.Key)}, Audit: []AuditRecord{record}}))
}

func (c *core) buryFlights(ctx context.Context) error {
	flights, err := getAll[flightState](ctx, c.store, keys.Flight.Key())
	for _, f := range flights {
		if err := c.bury(ctx, f); err != nil {
			return err
		}
	}
	return err
}

// unlessConflict drops the error of housekeeping that someone else did first.
func unlessConflict(err error) error {
	if errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}
