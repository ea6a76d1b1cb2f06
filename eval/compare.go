package eval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// A Verdict says whether a difference between two runs is real.
type Verdict string

// The verdicts.
const (
	Noise       Verdict = "noise"
	Improvement Verdict = "improvement"
	Regression  Verdict = "regression"
)

// significance is the chance that noise is called a change, in either direction.
const significance = 0.05

// A Comparison sets a run beside an earlier one, on the cases that both scored.
type Comparison struct {
	Verdict Verdict `json:"verdict"`
	P       float64 `json:"p"`
	Before  Rate    `json:"before"`
	After   Rate    `json:"after"`
	Cases   int     `json:"cases"`
	Left    int     `json:"left_out"` // cases that only one of the runs scored
	Moved   []Move  `json:"moved"`    // the worst first
}

// A Move is a case whose share of right answers changed.
type Move struct {
	Name   string  `json:"name"`
	Before float64 `json:"before"`
	After  float64 `json:"after"`
}

// Compare says whether the accuracy of a run differs from a baseline's by more
// than the model's own variation. It fails if they have no scored case in common.
func Compare(baseline, report *Report) (*Comparison, error) {
	earlier := map[string]tally{}
	for _, c := range baseline.Cases {
		if t := c.tally(); t.total > 0 {
			earlier[c.ID] = t
		}
	}
	result := &Comparison{Verdict: Noise, Moved: []Move{}}
	var before, after []tally
	for _, c := range report.Cases {
		b := earlier[c.ID]
		a := c.tally()
		if a.total == 0 {
			continue
		}
		if b.total == 0 {
			result.Left++
			continue
		}
		delete(earlier, c.ID)
		before = append(before, b)
		after = append(after, a)
		if a.count*b.total != b.count*a.total {
			result.Moved = append(result.Moved,
				Move{c.Name, float64(b.count) / float64(b.total), float64(a.count) / float64(a.total)})
		}
	}
	if len(after) == 0 {
		return nil, errors.New("the baseline and this run have no scored case in common")
	}
	slices.SortStableFunc(result.Moved, func(a, b Move) int { return cmp.Compare(a.After-a.Before, b.After-b.Before) })
	result.Cases = len(after)
	result.Left += len(earlier)
	result.Before = rateOf(before)
	result.After = rateOf(after)
	var shift float64
	result.P, shift = pValue(before, after)
	if result.P < significance {
		result.Verdict = Improvement
		if shift < 0 {
			result.Verdict = Regression
		}
	}
	return result, nil
}

// String returns the verdict as a sentence.
func (c *Comparison) String() string {
	verdict := "a real " + string(c.Verdict)
	if c.Verdict == Noise {
		verdict = "within noise"
	}
	p := fmt.Sprintf("p = %.3f", c.P)
	if c.P < 0.001 {
		p = "p < 0.001"
	}
	text := fmt.Sprintf(
		"%.1f%% → %.1f%% on %s: %s (%s)", 100*c.Before.Value, 100*c.After.Value, plural(c.Cases, "case"), verdict, p)
	if c.Left > 0 {
		text += fmt.Sprintf("; %s in only one of the runs", plural(c.Left, "case"))
	}
	return text
}
