package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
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

// A tally adds calls up.
type tally struct {
	outcomes  []int    // by the id of the outcome
	durations []uint16 // as codes
}

func (t *tally) add(outcome int, duration int64) {
	for len(t.outcomes) <= outcome {
		t.outcomes = append(t.outcomes, 0)
	}
	t.outcomes[outcome]++
	t.durations = append(t.durations, uint16(duration))
}

func (t *tally) totals(outcomes *names) Totals {
	totals := Totals{Calls: len(t.durations), Errors: map[string]int{}, P50: t.percentile(50), P99: t.percentile(99)}
	for id, n := range t.outcomes {
		if name := outcomes.list[id]; n > 0 && name != toolcrib.OutcomeOK && name != toolcrib.OutcomeQuestion {
			totals.Errors[name] = n
		}
	}
	return totals
}

// percentile finds the code of the nearest rank by counting: its high byte, then its low one.
func (t *tally) percentile(p int) time.Duration {
	if len(t.durations) == 0 {
		return 0
	}
	rank := (len(t.durations)*p + 99) / 100
	pick := func(counts *[256]int) (b uint16) {
		for ; rank > counts[b]; b++ {
			rank -= counts[b]
		}
		return b
	}
	var highs, lows [256]int
	for _, code := range t.durations {
		highs[code>>8]++
	}
	high := pick(&highs)
	for _, code := range t.durations {
		if code>>8 == high {
			lows[code&0xff]++
		}
	}
	return time.Duration(math.Float32frombits(uint32(high<<8|pick(&lows)) << 15))
}

// names gives the values of a field ids that hold across blocks.
type names struct {
	list []string
	ids  map[string]int
	here []int
}

// of returns each row's index into the first result, which holds ids.
func (n *names) of(c *cursor, f field) (ids []int, picks []int64) {
	if n.ids == nil {
		n.ids = map[string]int{}
	}
	values, picks := c.text(f)
	n.here = n.here[:0]
	for _, value := range values {
		id, ok := n.ids[string(value)]
		if !ok {
			id, n.list = len(n.list), append(n.list, string(value))
			n.ids[n.list[id]] = id
		}
		n.here = append(n.here, id)
	}
	return n.here, picks
}

// Summary totals the matching records by tool, the most called first. It ignores
// the query's Limit.
func (db *DB) Summary(ctx context.Context, query toolcrib.AuditQuery) ([]ToolSummary, error) {
	tools, _, err := db.total(ctx, newFilter(query), nil)
	return tools, err
}

// Timeline is like [DB.Summary], and also totals the records for each step from the
// query's Since, which must be set, to its Until or else to now. Empty periods are included.
func (db *DB) Timeline(ctx context.Context, query toolcrib.AuditQuery, step time.Duration) ([]Period, []ToolSummary, error) {
	if query.Until.IsZero() {
		query.Until = time.Now()
	}
	span := query.Until.Sub(query.Since)
	switch {
	case query.Since.IsZero() || step <= 0:
		return nil, nil, errors.New("store: a timeline needs a start and a positive step")
	case span <= 0:
		return nil, nil, nil
	case (span-1)/step >= maxPeriods:
		return nil, nil, fmt.Errorf("store: a timeline has at most %d periods; take a step longer than %v", maxPeriods, step)
	}
	tallies, f := make([]tally, (span-1)/step+1), newFilter(query)
	f.step = step
	period := func(time int64) uint64 { return uint64(time-f.earliest) / uint64(step) }
	tools, outcomes, err := db.total(ctx, f, func(c *cursor, outcomeIDs []int, outcome, duration []int64) {
		var times []int64
		at := period(c.earliest)
		if c.earliest < f.earliest || at != period(c.latest) {
			times = c.times()
		}
		for _, i := range c.rows {
			if times != nil {
				at = period(times[i])
			}
			if at < uint64(len(tallies)) {
				tallies[at].add(outcomeIDs[outcome[i]], duration[i])
			}
		}
	})
	if err != nil {
		return nil, nil, err
	}
	periods := make([]Period, len(tallies))
	for i, t := range tallies {
		periods[i] = Period{Start: query.Since.Add(time.Duration(i) * step), Totals: t.totals(outcomes)}
	}
	return periods, tools, nil
}

// total adds up by tool, and hands each block's decoded columns to also, if that is set.
func (db *DB) total(ctx context.Context, f *filter, also func(c *cursor, outcomeIDs []int, outcome, duration []int64)) ([]ToolSummary, *names, error) {
	var tools, outcomes names
	var tallies []tally
	err := db.scan(ctx, f, false, []field{fieldTool, fieldOutcome, fieldDuration}, func(c *cursor) bool {
		toolIDs, tool := tools.of(c, fieldTool)
		outcomeIDs, outcome := outcomes.of(c, fieldOutcome)
		duration := c.durations()
		tallies = append(tallies, make([]tally, len(tools.list)-len(tallies))...)
		for _, i := range c.rows {
			tallies[toolIDs[tool[i]]].add(outcomeIDs[outcome[i]], duration[i])
		}
		if also != nil {
			also(c, outcomeIDs, outcome, duration)
		}
		return true
	})
	if err != nil {
		return nil, nil, db.explain(err)
	}
	var all []ToolSummary
	for id, t := range tallies {
		if len(t.durations) > 0 {
			all = append(all, ToolSummary{Tool: tools.list[id], Totals: t.totals(&outcomes)})
		}
	}
	slices.SortFunc(all, func(a, b ToolSummary) int { return cmp.Or(b.Calls-a.Calls, cmp.Compare(a.Tool, b.Tool)) })
	return all, &outcomes, nil
}

// Programs ranks the programs in the matching records' "programs" fact, the most
// used first. It ignores the query's Limit.
func (db *DB) Programs(ctx context.Context, query toolcrib.AuditQuery) ([]ProgramCount, error) {
	var lists names
	var uses []int
	err := db.scan(ctx, newFilter(query), false, []field{fieldPrograms}, func(c *cursor) bool {
		ids, list := lists.of(c, fieldPrograms)
		uses = append(uses, make([]int, len(lists.list)-len(uses))...)
		for _, i := range c.rows {
			uses[ids[list[i]]]++
		}
		return true
	})
	if err != nil {
		return nil, db.explain(err)
	}
	counts := map[string]int{}
	for id, list := range lists.list {
		seen := map[string]bool{}
		for _, program := range gjson.Parse(list).Array() {
			if uses[id] > 0 && !seen[program.Str] {
				seen[program.Str] = true
				counts[program.Str] += uses[id]
			}
		}
	}
	var all []ProgramCount
	for _, program := range slices.Sorted(maps.Keys(counts)) {
		all = append(all, ProgramCount{Program: program, Calls: counts[program]})
	}
	slices.SortStableFunc(all, func(a, b ProgramCount) int { return b.Calls - a.Calls })
	return all, nil
}
