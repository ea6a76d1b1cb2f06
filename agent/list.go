package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/heartbeat"
	"github.com/toolcrib/toolcrib/internal/index"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// A RunQuery selects the runs that match all of its set fields.
//
// Runs are ordered and selected by the time of their last change. While a run
// stays [Active], its steps renew that time at most once a minute.
type RunQuery struct {
	Caller string // by default, all callers
	Status Status
	Since  time.Time // changed at or after it
	Until  time.Time // last changed before it

	Oldest bool   // oldest first, in place of newest first
	Cursor string // the Next of the page before
	Limit  int    // by default 100, at most 1,000
}

// ListRuns returns one page of runs, as they were last stored, without those of
// sub-agents. Its cost does not grow with the number of runs. A run that changes moves to
// the newest end, so only paging from the oldest is sure to meet every run.
//
// It ignores the caller in ctx, so set the query's
// Caller unless the user may see everyone's runs. An error in the query is a
// [toolcrib.ErrBadQuery].
func ListRuns(ctx context.Context, crib *toolcrib.Crib, query RunQuery) (toolcrib.Page[*Run], error) {
	statuses := allStatuses
	if query.Status != "" {
		if !slices.Contains(allStatuses, query.Status) {
			err := fmt.Errorf("%w: the status %q is not one of %v", toolcrib.ErrBadQuery, query.Status, allStatuses)
			return toolcrib.Page[*Run]{}, err
		}
		statuses = []Status{query.Status}
	}
	if query.Status == Failed {
		statuses = append(statuses, Active) // where a run stays listed if its process dies
	}
	q := index.Query[*storedHead]{
		Since:  query.Since,
		Until:  query.Until,
		Oldest: query.Oldest,
		Cursor: query.Cursor,
		Limit:  query.Limit,
	}
	for _, status := range statuses {
		if query.Caller == "" {
			q.Lists = append(q.Lists, runsWith(status))
		} else {
			q.Lists = append(q.Lists, runsOfCaller(query.Caller, status))
		}
	}
	heads, next, err := runIndex.Page(ctx, crib, q)
	if err != nil {
		return toolcrib.Page[*Run]{}, err
	}
	runs, err := listed(ctx, crib.Store(), heads)
	if query.Status != "" {
		runs = slices.DeleteFunc(runs, func(run *Run) bool { return run.Status != query.Status })
	}
	return toolcrib.Page[*Run]{Items: runs, Next: next}, err
}

// listed returns runs as a list shows them: as failed if their process has died.
func listed(ctx context.Context, store toolcrib.Store, heads []*storedHead) ([]*Run, error) {
	runs := make([]*Run, len(heads))
	active := map[string]*Run{} // by the key of the lease
	for i, h := range heads {
		runs[i] = h.snapshot()
		if h.Status == Active {
			active[keys.Lease.Key(h.Caller, h.ID)] = runs[i]
		}
	}
	if len(active) == 0 {
		return runs, nil
	}
	records, err := store.Get(ctx, slices.Collect(maps.Keys(active))...)
	if err != nil {
		return nil, err
	}
	leases := map[string]*lease{}
	for _, record := range records {
		leases[record.Key] = &lease{}
		if err := leases[record.Key].decode(record); err != nil {
			return nil, err
		}
	}
	for key, run := range active {
		run.noteLapse(cmp.Or(leases[key], &lease{}))
	}
	return runs, nil
}

// List returns all runs of the caller in ctx, the latest first, as they were last
// stored. For a caller with many, use [ListRuns].
func List(ctx context.Context, crib *toolcrib.Crib) ([]*Run, error) {
	records, err := crib.Store().Get(ctx, keys.Run.Key(toolcrib.CallerFrom(ctx).ID))
	if err != nil {
		return nil, err
	}
	var heads []*storedHead
	for _, record := range records {
		h, err := decodeHead(record)
		if err != nil {
			return nil, err
		}
		if h.Parent == "" {
			heads = append(heads, h)
		}
	}
	slices.SortStableFunc(heads, func(a, b *storedHead) int { return b.Updated.Compare(a.Updated) })
	return listed(ctx, crib.Store(), heads)
}

// runIndex has each run in two lists: that of its status, and that of its caller and status.
// A driven run that has not finished is in a third, by when it is due. A sub-agent's run is in none.
var runIndex = &index.Index[*storedHead]{
	Space:   keys.Run,
	Decode:  func(record index.Record) (*storedHead, error) { return decodeHead(toolcrib.Record(record)) },
	Entries: func(h *storedHead) []index.Entry { return h.listing().entries() },
}

func runsWith(status Status) index.List {
	return index.ListOf("status", string(status))
}

func runsOfCaller(caller string, status Status) index.List {
	return index.ListOf("caller", caller, string(status))
}

// runsDue has an agent's driven runs by the time at which they may need a driver, though no mark says so.
func runsDue(agentName string) index.List {
	return index.ListOf("due", agentName)
}

// relistInterval is how long an active run keeps its place in the index. Moving it
// at every step would double the records that a step writes.
const relistInterval = time.Minute

// A listing is the place of a run in the index. The zero value is that of a run which is not stored.
type listing struct {
	caller string
	status Status
	time   time.Time
	agent  string
	due    time.Time // unset if no driver need look at it
}

func (h *storedHead) listing() listing {
	if h.Parent != "" {
		return listing{}
	}
	l := listing{caller: h.Caller, status: h.Status, time: h.Listed, agent: h.Agent}
	if l.time.IsZero() {
		l.time = h.Updated
	}
	switch {
	case h.Driven && h.Status == Active:
		l.due = l.time.Add(heartbeat.TTL)
	case h.Driven && h.Status == Waiting:
		l.due = h.firstExpiry()
	}
	return l
}

// keepsPlace reports whether a run stays where it is listed when it is saved as h.
func (l listing) keepsPlace(h *head) bool {
	return l.status == Active && h.Status == Active && h.Updated.Sub(l.time) < relistInterval
}

func (l listing) entries() []index.Entry {
	if l.status == "" {
		return nil
	}
	entries := []index.Entry{
		{List: runsWith(l.status), Time: l.time},
		{List: runsOfCaller(l.caller, l.status), Time: l.time},
	}
	if !l.due.IsZero() {
		entries = append(entries, index.Entry{List: runsDue(l.agent), Time: l.due})
	}
	return entries
}

// relist returns the changes to the index that move the run with that key.
func relist(key string, from, to listing) toolcrib.Batch {
	if from == to {
		return toolcrib.Batch{}
	}
	remove, put := runIndex.Update(index.Record{Key: key}, from.entries(), to.entries())
	batch := toolcrib.Batch{Delete: remove}
	for _, entry := range put {
		batch.Put = append(batch.Put, toolcrib.Record(entry))
	}
	return batch
}
