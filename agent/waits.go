package agent

// A run's head lists what it waited for when it stopped. This file finds out what has become of that.

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// noteWaits adds what calls wait for to the head. Several can wait for the same thing.
func (h *head) noteWaits(pending []toolcrib.Approval, deferred []toolcrib.ExternalCall) {
	for _, approval := range pending {
		if !slices.ContainsFunc(h.Pending, func(a toolcrib.Approval) bool { return a.ID == approval.ID }) {
			h.Pending = append(h.Pending, approval)
		}
	}
	for _, call := range deferred {
		if !slices.ContainsFunc(h.Deferred, func(c toolcrib.ExternalCall) bool { return c.ID == call.ID }) {
			h.Deferred = append(h.Deferred, call)
		}
	}
}

func (h *head) clearWaits() {
	h.Pending = nil
	h.Deferred = nil
	h.Delegated = nil
}

func (r *Run) waits() int { return len(r.Pending) + len(r.Deferred) }

// firstExpiry returns when the first of the run's waits expires.
func (r *Run) firstExpiry() time.Time {
	var times []time.Time
	for _, approval := range r.Pending {
		times = append(times, approval.Expires)
	}
	for _, call := range r.Deferred {
		times = append(times, call.Expires)
	}
	if len(times) == 0 {
		return r.Updated
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// withCurrentWaits returns a run without the approvals and calls that have ended since it stopped.
func withCurrentWaits(ctx context.Context, crib *toolcrib.Crib, stopped *Run) (*Run, error) {
	pending, err := stillPending(ctx, crib, stopped.Pending)
	if err != nil {
		return nil, err
	}
	run := *stopped
	run.Pending = pending
	run.Deferred = []toolcrib.ExternalCall{}
	for _, call := range stopped.Deferred {
		current, err := crib.ExternalCall(toolcrib.WithCaller(ctx, toolcrib.Caller{ID: call.Caller}), call.ID)
		if err != nil && !errors.Is(err, toolcrib.ErrNoCall) {
			return nil, err
		}
		if current.Status == toolcrib.ExternalWaiting {
			run.Deferred = append(run.Deferred, current)
		}
	}
	return &run, nil
}

// stillPending returns those of a run's approvals that nobody has decided since it stopped.
func stillPending(ctx context.Context, crib *toolcrib.Crib, approvals []toolcrib.Approval) ([]toolcrib.Approval, error) {
	pending := []toolcrib.Approval{}
	for _, approval := range approvals {
		current, err := crib.Approval(ctx, approval.ID)
		if errors.Is(err, toolcrib.ErrNoApproval) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if current.Status == toolcrib.Pending {
			pending = append(pending, current)
		}
	}
	return pending, nil
}

// isDriven reports whether the drivers look after the run, or will once it takes a queued message.
func (r *openRun) isDriven() bool { return r.head.Driven || r.inbox.hasDriven() }

// needsDriver reports whether a driver would go on with the run, once nobody holds it.
func (r *openRun) needsDriver(ctx context.Context, crib *toolcrib.Crib) (bool, error) {
	head := &r.head
	switch {
	case !r.isDriven():
		return false, nil
	case r.inbox.cancel != nil, r.due() != nil, head.Status == Active:
		return true, nil
	case head.Status != Waiting:
		return false, nil
	case !head.Driven:
		return true, nil // so that it is saved as driven, and woken from then on
	}
	current, err := withCurrentWaits(ctx, crib, r.saved)
	if err != nil {
		return false, err
	}
	return current.waits() < r.saved.waits() || current.waits() == 0, nil
}

// reportProgress stores an event for each external call of a waiting run that has come further.
func (r *openRun) reportProgress(ctx context.Context, crib *toolcrib.Crib) error {
	if r.head.Status != Waiting || len(r.head.Deferred) == 0 {
		return nil
	}
	current, err := withCurrentWaits(ctx, crib, r.saved)
	if err != nil {
		return err
	}
	var events []Event
	for _, call := range current.Deferred {
		i := slices.IndexFunc(r.head.Deferred, func(c toolcrib.ExternalCall) bool { return c.ID == call.ID })
		known := r.head.Deferred[i].Progress
		if call.Progress != nil && (known == nil || *known != *call.Progress) {
			r.head.Deferred[i].Progress = call.Progress
			events = append(events, Event{Type: EventProgress, Call: &Call{ID: call.ID, Tool: call.Tool}, Progress: call.Progress})
		}
	}
	if len(events) == 0 {
		return nil
	}
	if err := r.loadHistory(ctx); err != nil {
		return err
	}
	for _, e := range events {
		r.emit(e)
	}
	return r.commit(ctx, saving{lazy: true, release: true})
}

// openApprovals returns the ids of the approvals that the run's open calls have not
// collected. The head alone would miss one that was asked for just before a crash.
func (r *openRun) openApprovals(ctx context.Context) ([]string, error) {
	records, err := r.store.Get(ctx, r.key(keys.Asked))
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, record := range records {
		ids = append(ids, gjson.GetBytes(record.Value, "id").Str)
	}
	for _, approval := range r.head.Pending {
		ids = append(ids, approval.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}
