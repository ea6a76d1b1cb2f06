package toolcrib

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/retry"
)

const (
	// forgottenTTL is how long other processes have to hear that a caller was forgotten.
	forgottenTTL = time.Hour
	forgetPage   = 500 // keys in one scan, and in one commit
)

// An Eraser is a [Store] that can erase a caller's inputs from its audit trail.
type Eraser interface {
	// Erase strips the caller's records before a Seq of their inputs, facts and all else that
	// [AuditRecord.Erased] stands for, and returns how many it has changed. Afterwards nothing
	// that was erased or deleted is left in the store's files.
	Erase(ctx context.Context, caller string, before int64) (int, error)
}

// A Forgetter is a [Source] that keeps something of its callers outside the store, such as files.
type Forgetter interface {
	// Forget erases all that it keeps of the caller with that id.
	Forget(ctx context.Context, caller string) error
}

// Forgotten counts what [Crib.Forget] has erased.
type Forgotten struct {
	Runs      int `json:"runs"`
	Approvals int `json:"approvals"`
	Inputs    int `json:"inputs"` // of audit records
}

// Forget erases a caller: its runs, approvals, grants, external calls, kept results,
// credentials and budgets, what the Crib's sources keep of it, and the inputs in its audit
// records. The trail keeps that the calls happened, and that the caller in ctx did this.
//
// Runs are stopped, and Forget waits for writes that are under way. The caller's tokens stay,
// so revoke them first. After an error, call Forget again. The store must be an [Eraser].
func (c *Crib) Forget(ctx context.Context, caller string) (Forgotten, error) {
	eraser, ok := c.store.(Eraser)
	switch {
	case caller == "" || len(caller) > keys.MaxID:
		return Forgotten{}, fmt.Errorf("the id of a caller has 1 to %d bytes", keys.MaxID)
	case !ok:
		return Forgotten{}, errors.New("nothing was erased: the store cannot erase audit records, since it is no Eraser")
	}
	f := &forgetting{Crib: c, caller: caller, approvals: map[string]bool{}}
	for _, step := range []func(context.Context) error{f.stopWork, f.endApprovals, f.endExternal, f.deleteRecords} {
		if err := step(ctx); err != nil {
			return f.count, err
		}
	}
	// A folder that cannot be removed must not keep the inputs in the trail.
	sourcesErr := Door{c}.ForgetHere(ctx, caller)
	seq, err := f.recordEvent(ctx)
	if err == nil {
		f.count.Inputs, err = eraser.Erase(ctx, caller, seq)
	}
	return f.count, errors.Join(sourcesErr, err)
}

// ForgetHere erases only what this process's sources keep of a caller. It is for a server that
// has heard of a [Crib.Forget] in another process.
func (d Door) ForgetHere(ctx context.Context, caller string) error {
	d.CloseScope(Scope{Caller: caller})
	var errs []error
	for _, s := range d.sources {
		if source, ok := s.source.(Forgetter); ok {
			errs = append(errs, source.Forget(ctx, caller))
		}
	}
	return errors.Join(errs...)
}

// A forgetting is one call of Forget.
type forgetting struct {
	*Crib
	caller    string
	approvals map[string]bool // the keys of the caller's, which do not name the caller
	count     Forgotten
}

// stopWork ends the caller's runs wherever they are advanced, and waits for its writes.
// They would otherwise store their results after those had been erased.
func (f *forgetting) stopWork(ctx context.Context) error {
	err := f.scanKeys(ctx, keys.Run.Key(f.caller), func(r Record) {
		f.count.Runs++
		Door{f.Crib}.CloseScope(Scope{Caller: f.caller, Run: keys.Segment(r.Key, 1)})
	})
	if err != nil {
		return err
	}
	news := Record{Key: keys.Forgotten.Key(f.caller), Version: keys.NewVersion(), Expires: time.Now().Add(forgottenTTL)}
	stop := &Batch{Delete: []string{keys.Run.Key(f.caller), keys.Lease.Key(f.caller)}, Put: []Record{news}}
	if err := f.store.Commit(ctx, stop); err != nil {
		return err
	}

	var running []string
	err = scanAll(ctx, f.store, keys.Execution.Key(f.caller), func(e stored[executionState]) {
		if e.value.running() {
			running = append(running, e.Key)
		}
	})
	for _, key := range running {
		if err == nil {
			_, err = f.awaitSettled(ctx, key)
		}
	}
	return err
}

// endApprovals finds the caller's approvals, and audits the calls of those that are open.
func (f *forgetting) endApprovals(ctx context.Context) error {
	var open []stored[storedApproval]
	err := scanAll(ctx, f.store, keys.Approval.Key(), func(a stored[storedApproval]) {
		if a.value.Caller.ID != f.caller {
			return
		}
		f.approvals[a.Key] = true
		if a.value.open() {
			open = append(open, a)
		}
	})
	if err != nil {
		return err
	}
	f.count.Approvals = len(f.approvals)
	defer f.wakeAwaiters()
	for _, a := range open {
		record := a.value.Draft
		record.Approval = a.value.ID
		record.Outcome = string(PermissionDenied)
		batch := closeApproval(a, Withdrawn)
		batch.Audit = append(batch.Audit, record)
		if err := unlessConflict(f.store.Commit(ctx, &batch)); err != nil {
			return err
		}
	}
	return nil
}

// endExternal cancels the caller's external calls, which audits them.
func (f *forgetting) endExternal(ctx context.Context) error {
	var waiting []stored[storedExternal]
	err := scanAll(ctx, f.store, keys.External.Key(), func(x stored[storedExternal]) {
		if x.value.Caller == f.caller && x.value.Status == ExternalWaiting {
			waiting = append(waiting, x)
		}
	})
	for _, x := range waiting {
		if err == nil {
			batch := f.cancelExternal(ctx, x)
			err = unlessConflict(f.store.Commit(ctx, &batch))
		}
	}
	return err
}

func (f *forgetting) owns(key string) bool { return f.approvals[key] || keys.IsCallers(key, f.caller) }

// deleteRecords deletes the caller's records, and first what points to them.
func (f *forgetting) deleteRecords(ctx context.Context) error {
	var doomed []string
	for _, space := range slices.Concat(keys.SecondIsCaller, []keys.Space{keys.Index, keys.Slack}) {
		err := f.scanKeys(ctx, space.Key(), func(r Record) {
			subject := r.Key
			switch space {
			case keys.Index:
				subject = string(r.Value)
			case keys.Slack:
				subject = keys.Approval.Key(keys.Segment(r.Key, 0))
			}
			// The record of an index's progress also holds a key, but is no entry.
			if f.owns(subject) && keys.Segment(r.Key, 1) != "progress" || f.owns(r.Key) {
				doomed = append(doomed, r.Key)
			}
		})
		if err != nil {
			return err
		}
	}
	for key := range f.approvals {
		doomed = append(doomed, key)
	}
	for _, space := range keys.OfCaller {
		doomed = append(doomed, space.Key(f.caller))
	}
	for prefixes := range slices.Chunk(doomed, forgetPage) {
		if err := f.store.Commit(ctx, &Batch{Delete: prefixes}); err != nil {
			return err
		}
	}
	return nil
}

// scanKeys is like scanAll, and decodes nothing.
func (f *forgetting) scanKeys(ctx context.Context, prefix string, visit func(Record)) error {
	page := Range{Prefix: prefix, Limit: forgetPage}
	for {
		records, err := f.store.Scan(ctx, page)
		for _, r := range records {
			visit(r)
			page.After = r.Key
		}
		if err != nil || len(records) < page.Limit {
			return err
		}
	}
}

// recordEvent adds the forget event to the trail, after all of the caller's records, and returns its Seq.
func (f *forgetting) recordEvent(ctx context.Context) (int64, error) {
	// Other processes write the records of reads in batches.
	if err := errors.Join(f.queue.flush(), retry.Sleep(ctx, 2*auditDelay)); err != nil {
		return 0, err
	}
	event := EventForget.Record(CallerFrom(ctx), map[string]string{"for": f.caller})
	if err := f.store.Commit(ctx, &Batch{Audit: []AuditRecord{event}}); err != nil {
		return 0, err
	}
	events, err := f.store.Audit(ctx, AuditQuery{Event: EventForget, Since: event.Time})
	if err != nil {
		return 0, err
	}
	for _, found := range slices.Backward(events) {
		if found.Time.Equal(event.Time) {
			return found.Seq, nil
		}
	}
	return 0, errors.New("the audit trail did not take the record of it")
}

// Erase implements [Eraser].
func (s *memoryStore) Erase(_ context.Context, caller string, before int64) (erased int, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.audit {
		if r.Caller != caller || r.Seq >= before || r.Erased || r.Event != "" && r.CallerName == "" {
			continue
		}
		s.auditBytes -= len(r.Input)
		r.erase()
		erased++
	}
	return erased, nil
}

func (record *AuditRecord) erase() {
	record.Erased = true
	record.CallerName = ""
	record.Input = nil
	record.Facts = nil
	record.Gaps = nil
	record.Place = nil
	record.Error = ""
	record.Digest = ""
}
