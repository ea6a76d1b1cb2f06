package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
)

// maxPeriods is the most periods of one [DB.Timeline].
const maxPeriods = 2000

// Totals describe a set of calls.
type Totals struct {
	Calls  int            `json:"calls"`
	Errors map[string]int `json:"errors"` // by kind
	// The durations are right to 0.4%.
	P50 time.Duration `json:"p50_ns"`
	P99 time.Duration `json:"p99_ns"`
}

// Failed returns how many of the calls ended in an error of any kind.
func (t Totals) Failed() (n int) {
	for _, count := range t.Errors {
		n += count
	}
	return n
}

// A ToolSummary describes the calls to one tool.
type ToolSummary struct {
	Tool string `json:"tool"`
	Totals
}

// A Period describes the calls that began in one span of time.
type Period struct {
	Start time.Time `json:"start"`
	Totals
}

// A ProgramCount says how many calls started one program.
type ProgramCount struct {
	Program string `json:"program"`
	Calls   int    `json:"calls"`
}

// Summary totals the matching records by tool, the most called first. It ignores
// the query's Limit.
func (db *DB) Summary(ctx context.Context, query toolcrib.AuditQuery) ([]ToolSummary, error) {
	s := newSearch(query)
	s.fields = toolFields
	var byTool toolTallies
	for c, err := range db.matches(ctx, s) {
		if err != nil {
			return nil, db.explain(err)
		}
		byTool.add(c)
	}
	return byTool.summaries(), nil
}

// Timeline is like [DB.Summary], and also totals the records for each step from the
// query's Since, which must be set, to its Until or else to now. Empty periods are included.
func (db *DB) Timeline(
	ctx context.Context, query toolcrib.AuditQuery, step time.Duration,
) ([]Period, []ToolSummary, error) {
	if query.Until.IsZero() {
		query.Until = time.Now()
	}
	count, err := countPeriods(query, step)
	if err != nil || count == 0 {
		return nil, nil, err
	}
	s := newSearch(query)
	s.fields = toolFields
	s.step = step

	var byTool toolTallies
	byPeriod := make([]tally, count)
	for c, err := range db.matches(ctx, s) {
		if err != nil {
			return nil, nil, db.explain(err)
		}
		outcomes, durations := byTool.add(c)
		addByPeriod(byPeriod, s, c, outcomes, durations)
	}
	periods := make([]Period, count)
	for i, t := range byPeriod {
		periods[i].Start = query.Since.Add(time.Duration(i) * step)
		periods[i].Totals = t.totals(byTool.outcomes.values)
	}
	return periods, byTool.summaries(), nil
}

func countPeriods(query toolcrib.AuditQuery, step time.Duration) (int, error) {
	span := query.Until.Sub(query.Since)
	switch {
	case query.Since.IsZero() || step <= 0:
		return 0, errors.New("store: a timeline needs a start and a positive step")
	case span <= 0:
		return 0, nil
	case (span-1)/step >= maxPeriods:
		return 0, fmt.Errorf("store: a timeline has at most %d periods; take a step longer than %v", maxPeriods, step)
	}
	return int((span-1)/step) + 1, nil
}

// addByPeriod adds each of the cursor's rows to the tally of its period.
func addByPeriod(tallies []tally, s *search, c *cursor, outcomes []int, durations []int64) {
	periodOf := func(time int64) uint64 { return uint64(time-s.earliest) / uint64(s.step) }
	period := periodOf(c.earliest)
	withinOnePeriod := c.earliest >= s.earliest && period == periodOf(c.latest)
	var times []int64
	if !withinOnePeriod {
		times = c.times()
	}
	for _, row := range c.rows {
		if !withinOnePeriod {
			period = periodOf(times[row])
		}
		if period < uint64(len(tallies)) {
			tallies[period].add(outcomes[row], durations[row])
		}
	}
}

// Programs ranks the programs in the matching records' "programs" fact, the most
// used first. It ignores the query's Limit.
func (db *DB) Programs(ctx context.Context, query toolcrib.AuditQuery) ([]ProgramCount, error) {
	s := newSearch(query)
	s.fields = []field{fieldPrograms}
	var lists interner
	var calls []int // by the id of the list
	for c, err := range db.matches(ctx, s) {
		if err != nil {
			return nil, db.explain(err)
		}
		ids := lists.decode(c, fieldPrograms)
		calls = lengthen(calls, len(lists.values))
		for _, row := range c.rows {
			calls[ids[row]]++
		}
	}
	return rankPrograms(lists.values, calls), nil
}

// rankPrograms takes JSON arrays of programs, and the number of calls that had each array.
func rankPrograms(lists []string, calls []int) []ProgramCount {
	counts := map[string]int{}
	for id, list := range lists {
		if calls[id] == 0 {
			continue
		}
		seen := map[string]bool{}
		for _, program := range gjson.Parse(list).Array() {
			if !seen[program.Str] {
				seen[program.Str] = true
				counts[program.Str] += calls[id]
			}
		}
	}
	var all []ProgramCount
	for _, program := range slices.Sorted(maps.Keys(counts)) {
		all = append(all, ProgramCount{Program: program, Calls: counts[program]})
	}
	slices.SortStableFunc(all, func(a, b ProgramCount) int { return b.Calls - a.Calls })
	return all
}
