package eval

import (
	"fmt"
	"math"
)

// z is the normal quantile of a 95% interval.
const z = 1.959964

// A Rate is a share of trials, with its 95% interval.
type Rate struct {
	Count int     `json:"count"`
	Total int     `json:"total"`
	Value float64 `json:"value"` // 0 if Total is 0
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// String returns the rate as "82.0% (71.2–89.4)".
func (r Rate) String() string {
	if r.Total == 0 {
		return "not measured"
	}
	return fmt.Sprintf("%.1f%% (%.1f–%.1f)", 100*r.Value, 100*r.Low, 100*r.High)
}

// A tally is how many of one case's trials count.
type tally struct{ count, total int }

// rateOf returns Wilson's interval at the effective size of the sample. Trials of
// one case tend to agree, so five of them say less than five cases would.
func rateOf(cases []tally) Rate {
	r := Rate{High: 1}
	k := 0.0
	for _, c := range cases {
		r.Count += c.count
		r.Total += c.total
		k += float64(min(c.total, 1))
	}
	if r.Total == 0 {
		return r
	}
	total := float64(r.Total)
	p := float64(r.Count) / total
	n := k
	if k > 1 && 0 < p && p < 1 {
		var squares float64
		for _, c := range cases {
			residual := float64(c.count) - p*float64(c.total)
			squares += residual * residual
		}
		variance := squares / (total * total) * k / (k - 1)
		// The variance is itself an estimate; this is close to the ratio of z to Student's t.
		correction := 1 / (1 + 1.25/(k-1))
		n = max(k, min(total, p*(1-p)/variance)*correction*correction)
	}
	centre := (p + z*z/(2*n)) / (1 + z*z/n)
	half := z * math.Sqrt(p*(1-p)/n+z*z/(4*n*n)) / (1 + z*z/n)
	r.Value = p
	r.Low = max(0, min(p, centre-half))
	r.High = min(1, max(p, centre+half))
	return r
}

// pValue is the two-sided chance of a difference this large between two runs of
// the same cases if nothing had changed. It shuffles each case's trials between
// the runs, so only cases whose trials disagree carry weight. shift is how many
// more trials were right afterwards than chance would give.
func pValue(before, after []tally) (p, shift float64) {
	var mixed [][2]tally
	var variance float64
	for i, a := range after {
		b := before[i]
		right := float64(a.count + b.count)
		all := float64(a.total + b.total)
		if right == 0 || right == all {
			continue
		}
		mixed = append(mixed, [2]tally{b, a})
		shift += float64(a.count) - right*float64(a.total)/all
		variance += right * (all - right) * float64(a.total*b.total) / (all * all * (all - 1))
	}
	if variance > 100 { // here the normal curve is as good as the exact sum, and far quicker
		return math.Erfc(max(0, math.Abs(shift)-0.5) / math.Sqrt(2*variance)), shift
	}
	return exactPValue(mixed), shift
}

// exactPValue sums the hypergeometric distributions of the cases, each of which is
// its tally before and after.
func exactPValue(mixed [][2]tally) float64 {
	chances := []float64{1} // of each number of right trials afterwards
	seen := 0
	for _, pair := range mixed {
		b := pair[0]
		a := pair[1]
		right := a.count + b.count
		next := make([]float64, len(chances)+a.total)
		for x := max(0, right-b.total); x <= min(a.total, right); x++ {
			chance := math.Exp(logChoose(a.total, x) + logChoose(b.total, right-x) - logChoose(a.total+b.total, right))
			for sum, earlier := range chances {
				next[sum+x] += earlier * chance
			}
		}
		chances = next
		seen += a.count
	}
	var below, above float64
	for sum, chance := range chances {
		if sum <= seen {
			below += chance
		}
		if sum >= seen {
			above += chance
		}
	}
	return min(1, 2*min(below, above))
}

func logChoose(n, k int) float64 {
	logFactorial := func(n int) float64 {
		v, _ := math.Lgamma(float64(n + 1))
		return v
	}
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}
