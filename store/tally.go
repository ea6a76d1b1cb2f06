package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib"
)

// An interner gives the values of a text field ids that hold across blocks.
type interner struct {
	values []string // by id
	ids    map[string]int
	column []int // reused by each block
}

// decode returns the id of each record's value in a field of the cursor's block.
func (n *interner) decode(c *cursor, f field) []int {
	values, indexes := c.text(f)
	if c.err != nil {
		return nil
	}
	ids := make([]int, len(values))
	for i, value := range values {
		ids[i] = n.intern(value)
	}
	n.column = slices.Grow(n.column[:0], len(indexes))[:len(indexes)]
	for row, index := range indexes {
		n.column[row] = ids[index]
	}
	return n.column
}

func (n *interner) intern(value []byte) int {
	if id, ok := n.ids[string(value)]; ok {
		return id
	}
	if n.ids == nil {
		n.ids = map[string]int{}
	}
	id := len(n.values)
	n.values = append(n.values, string(value))
	n.ids[n.values[id]] = id
	return id
}

// lengthen appends zero values to s until it has n elements.
func lengthen[T any](s []T, n int) []T {
	if len(s) >= n {
		return s
	}
	return append(s, make([]T, n-len(s))...)
}

// A tally adds calls up.
type tally struct {
	outcomes  []int    // counts, by the id of the outcome
	durations []uint16 // as codes
}

func (t *tally) add(outcome int, duration int64) {
	t.outcomes = lengthen(t.outcomes, outcome+1)
	t.outcomes[outcome]++
	t.durations = append(t.durations, uint16(duration))
}

// totals takes the names of the outcomes, by id.
func (t *tally) totals(outcomes []string) Totals {
	totals := Totals{
		Calls:  len(t.durations),
		Errors: map[string]int{},
		P50:    t.percentile(50),
		P99:    t.percentile(99),
	}
	for id, count := range t.outcomes {
		name := outcomes[id]
		failed := name != toolcrib.OutcomeOK && name != toolcrib.OutcomeQuestion
		if failed && count > 0 {
			totals.Errors[name] = count
		}
	}
	return totals
}

// percentile finds the duration of the nearest rank without sorting: it counts the
// codes by their high byte, and then those in the right bucket by their low byte.
func (t *tally) percentile(p int) time.Duration {
	if len(t.durations) == 0 {
		return 0
	}
	var highs, lows [256]int
	for _, code := range t.durations {
		highs[code>>8]++
	}
	high, rank := bucketOf(&highs, (len(t.durations)*p+99)/100)
	for _, code := range t.durations {
		if code>>8 == high {
			lows[code&0xff]++
		}
	}
	low, _ := bucketOf(&lows, rank)
	return decodeDuration(high<<8 | low)
}

// bucketOf returns the bucket that holds the value of a rank, and that value's rank within it.
func bucketOf(counts *[256]int, rank int) (bucket uint16, rankWithin int) {
	for rank > counts[bucket] {
		rank -= counts[bucket]
		bucket++
	}
	return bucket, rank
}

// toolTallies adds calls up by tool.
type toolTallies struct {
	tools    interner
	outcomes interner
	tallies  []tally // by the id of the tool
}

// toolFields are the fields that [toolTallies.add] decodes.
var toolFields = []field{fieldTool, fieldOutcome, fieldDuration}

// add counts the cursor's rows. It returns two of the columns, for other tallies of the same rows.
func (t *toolTallies) add(c *cursor) (outcomes []int, durations []int64) {
	tools := t.tools.decode(c, fieldTool)
	outcomes = t.outcomes.decode(c, fieldOutcome)
	durations = c.durations()
	t.tallies = lengthen(t.tallies, len(t.tools.values))
	for _, row := range c.rows {
		t.tallies[tools[row]].add(outcomes[row], durations[row])
	}
	return outcomes, durations
}

// summaries returns the tools that had calls, the most called first.
func (t *toolTallies) summaries() []ToolSummary {
	var all []ToolSummary
	for id, tally := range t.tallies {
		if len(tally.durations) > 0 {
			all = append(all, ToolSummary{Tool: t.tools.values[id], Totals: tally.totals(t.outcomes.values)})
		}
	}
	slices.SortFunc(all, func(a, b ToolSummary) int { return cmp.Or(b.Calls-a.Calls, cmp.Compare(a.Tool, b.Tool)) })
	return all
}
