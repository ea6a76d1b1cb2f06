package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/store"
)

// A counter adds up audit records, as a [store.DB] does.
type counter interface {
	Summary(context.Context, toolcrib.AuditQuery) ([]store.ToolSummary, error)
	Timeline(context.Context, toolcrib.AuditQuery, time.Duration) ([]store.Period, error)
}

type activityView struct {
	Filter                 filter
	Calls, Failed, Denied  int
	Slowest                store.ToolSummary
	Tools                  []store.ToolSummary // the most called
	ToolCount              int
	Volume, Errors, Delays chart
}

func (v *visit) activityPage() error {
	f, err := v.filter("24h")
	if err != nil {
		return err
	}
	if err := v.crib.Flush(v.ctx); err != nil {
		return err
	}
	var source counter = recordCounter{v.crib.Store()}
	if db := v.crib.DB(); db != nil {
		source = db
	}
	view := activityView{Filter: f}
	var periods []store.Period
	var both errgroup.Group
	both.Go(func() (err error) {
		periods, err = source.Timeline(v.ctx, f.AuditQuery, f.Span.step)
		return err
	})
	both.Go(func() (err error) {
		view.Tools, err = source.Summary(v.ctx, f.AuditQuery)
		return err
	})
	if err := both.Wait(); err != nil {
		return err
	}
	for _, t := range view.Tools {
		view.Calls, view.Failed = view.Calls+t.Calls, view.Failed+t.Failed()
		view.Denied += t.Errors[string(toolcrib.PermissionDenied)]
		if t.P99 > view.Slowest.P99 {
			view.Slowest = t
		}
	}
	view.ToolCount, view.Tools = len(view.Tools), view.Tools[:min(len(view.Tools), pageSize)]
	view.Volume, view.Errors, view.Delays = charts(periods, f.Span)
	return v.render(http.StatusOK, "activity", "Activity", view)
}

// A recordCounter reads every record, which suits the few that the store in memory keeps.
type recordCounter struct{ store toolcrib.Store }

func (c recordCounter) Summary(ctx context.Context, query toolcrib.AuditQuery) (all []store.ToolSummary, err error) {
	groups, err := group(ctx, c.store, query, func(r *toolcrib.AuditRecord) string { return r.Tool })
	for tool, totals := range groups {
		all = append(all, store.ToolSummary{Tool: tool, Totals: totals})
	}
	slices.SortFunc(all, func(a, b store.ToolSummary) int { return cmp.Or(b.Calls-a.Calls, cmp.Compare(a.Tool, b.Tool)) })
	return all, err
}

func (c recordCounter) Timeline(ctx context.Context, query toolcrib.AuditQuery, step time.Duration) (all []store.Period, err error) {
	groups, err := group(ctx, c.store, query, func(r *toolcrib.AuditRecord) int { return int(r.Time.Sub(query.Since) / step) })
	for start := query.Since; start.Before(query.Until); start = start.Add(step) {
		all = append(all, store.Period{Start: start, Totals: groups[len(all)]})
	}
	return all, err
}

func group[K comparable](ctx context.Context, from toolcrib.Store, query toolcrib.AuditQuery, key func(*toolcrib.AuditRecord) K) (map[K]store.Totals, error) {
	records, err := from.Audit(ctx, query)
	groups := map[K][]*toolcrib.AuditRecord{}
	for i := range records {
		k := key(&records[i])
		groups[k] = append(groups[k], &records[i])
	}
	all := map[K]store.Totals{}
	for k, calls := range groups {
		slices.SortFunc(calls, func(a, b *toolcrib.AuditRecord) int { return cmp.Compare(a.Duration, b.Duration) })
		rank := func(percent int) time.Duration { return calls[(len(calls)*percent+99)/100-1].Duration }
		totals := store.Totals{Calls: len(calls), Errors: map[string]int{}, P50: rank(50), P99: rank(99)}
		for _, r := range calls {
			if r.Outcome != toolcrib.OutcomeOK && r.Outcome != toolcrib.OutcomeQuestion {
				totals.Errors[r.Outcome]++
			}
		}
		all[k] = totals
	}
	return all, err
}
