package eval

import (
	"math"
	"math/rand/v2"
	"testing"
)

func draw(random *rand.Rand, chances []float64, trials int) []tally {
	cases := make([]tally, len(chances))
	for i, chance := range chances {
		for cases[i].total < trials {
			if cases[i].total++; random.Float64() < chance {
				cases[i].count++
			}
		}
	}
	return cases
}

// The interval must hold the true rate 95 times in 100, however much the trials of a case agree.
func TestIntervalCoverage(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for name, kinds := range map[string][]float64{
		"independent": {0.8}, "nearly perfect": {0.98}, "all or nothing": {1, 1, 1, 1, 0}, "mixed": {1, 1, 0.95, 0.6, 0.1},
	} {
		var truth float64
		for _, chance := range kinds {
			truth += chance / float64(len(kinds))
		}
		for _, n := range []int{8, 30, 200} {
			const runs = 2000
			covered := 0
			for range runs {
				chances := make([]float64, n)
				for i := range chances {
					chances[i] = kinds[random.IntN(len(kinds))]
				}
				if r := rateOf(draw(random, chances, 5)); r.Low <= truth && truth <= r.High {
					covered++
				}
			}
			if t.Logf("%s, %d cases: covered %d of %d", name, n, covered, runs); covered < runs*93/100 {
				t.Error("that is too few")
			}
		}
	}
}

func TestWilsonOnSingleTrials(t *testing.T) {
	cases := make([]tally, 100)
	for i := range cases {
		cases[i] = tally{min(1, i/20), 1}
	}
	if r := rateOf(cases); r.String() != "80.0% (71.1–86.7)" {
		t.Errorf("got %s", r)
	}
}

func TestChangeOrNoise(t *testing.T) {
	// Five right and then five wrong is one of 252 ways to split ten trials, in each direction.
	if p, shift := pValue([]tally{{5, 5}, {5, 5}}, []tally{{0, 5}, {5, 5}}); math.Abs(p-2.0/252) > 1e-9 || shift >= 0 {
		t.Errorf("got %v, %v", p, shift)
	}
	random := rand.New(rand.NewPCG(2, 2))
	alarms := func(n int, drop float64) (count int) {
		before, after := make([]float64, n), make([]float64, n)
		for i := range before {
			before[i] = []float64{1, 0.9, 0.6}[i%3]
			after[i] = before[i] - drop
		}
		for range 1000 {
			if p, _ := pValue(draw(random, before, 5), draw(random, after, 5)); p < significance {
				count++
			}
		}
		t.Logf("%d cases, a drop of %v: %d alarms in 1000", n, drop, count)
		return count
	}
	if alarms(40, 0) > 60 || alarms(600, 0) > 65 || alarms(40, 0.15) < 850 {
		t.Error("too many false alarms, or too few true ones")
	}
}
