package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/store"
)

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
	timeline := v.timelineOfRecords
	if db := v.crib.DB(); db != nil {
		timeline = db.Timeline
	}
	periods, tools, err := timeline(v.ctx, f.AuditQuery, f.Span.step)
	if err != nil {
		return err
	}
	view := activityView{Filter: f, Tools: tools}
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

// timelineOfRecords is [store.DB.Timeline] for the few records that the store in memory keeps.
func (v *visit) timelineOfRecords(ctx context.Context, query toolcrib.AuditQuery, step time.Duration) (periods []store.Period, tools []store.ToolSummary, err error) {
	records, err := v.crib.Store().Audit(ctx, query)
	for tool, totals := range group(records, func(r *toolcrib.AuditRecord) string { return r.Tool }) {
		tools = append(tools, store.ToolSummary{Tool: tool, Totals: totals})
	}
	slices.SortFunc(tools, func(a, b store.ToolSummary) int { return cmp.Or(b.Calls-a.Calls, cmp.Compare(a.Tool, b.Tool)) })
	byPeriod := group(records, func(r *toolcrib.AuditRecord) int { return int(r.Time.Sub(query.Since) / step) })
	for start := query.Since; start.Before(query.Until); start = start.Add(step) {
		periods = append(periods, store.Period{Start: start, Totals: byPeriod[len(periods)]})
	}
	return periods, tools, err
}

func group[K comparable](records []toolcrib.AuditRecord, key func(*toolcrib.AuditRecord) K) map[K]store.Totals {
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
	return all
}
