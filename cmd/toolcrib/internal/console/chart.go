package console

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/store"
)

// A chart is drawn in a box ten units wide for each column and a hundred high.
type chart struct {
	Label   string
	Width   int
	Paths   []path
	Columns []column
	Scale   [3]string // top, middle, bottom
	Ticks   []time.Time
	ByDay   bool
}

type path struct{ Class, Data string }

type column struct {
	X     int
	Start time.Time
	Tip   string
}

func charts(periods []store.Period, s span) (volume, failures, delays chart) {
	var calls, failed, median, tail []float64
	for _, p := range periods {
		calls, failed = append(calls, float64(p.Calls)), append(failed, float64(p.Failed()))
		median, tail = append(median, float64(p.P50)), append(tail, float64(p.P99))
	}
	frame := func(label string, highest []float64, unit func(float64) string, tip func(store.Period) string) (chart, float64) {
		top := ceiling(highest)
		c := chart{Label: label, Width: 10 * len(periods), Scale: [3]string{unit(top), unit(top / 2), "0"}, ByDay: s.length > day}
		for i, p := range periods {
			c.Columns = append(c.Columns, column{10 * i, p.Start, tip(p)})
		}
		for i := range s.parts + 1 {
			c.Ticks = append(c.Ticks, periods[0].Start.Add(s.length*time.Duration(i)/time.Duration(s.parts)))
		}
		return c, top
	}
	whole := func(n float64) string { return count(int(n)) }

	volume, top := frame("Calls", calls, whole, func(p store.Period) string { return plural(p.Calls, "call") + ", " + count(p.Failed()) + " failed" })
	volume.Paths = []path{{"bars", bars(calls, top)}, {"bars failed", bars(failed, top)}}
	failures, top = frame("Errors", failed, whole, func(p store.Period) string { return plural(p.Failed(), "error") + ", " + share(p.Failed(), p.Calls) })
	failures.Paths = []path{{"bars failed", bars(failed, top)}}
	delays, top = frame("Latency", tail, func(n float64) string { return duration(time.Duration(n)) }, func(p store.Period) string {
		if p.Calls == 0 {
			return "no calls"
		}
		return "p50 " + duration(p.P50) + ", p99 " + duration(p.P99)
	})
	delays.Paths = []path{{"curve tail", curve(tail, calls, top)}, {"curve", curve(median, calls, top)}}
	return volume, failures, delays
}

// ceiling returns a round, even number that no value passes.
func ceiling(values []float64) float64 {
	most := 2.0
	for _, value := range values {
		most = max(most, value)
	}
	unit := math.Pow(10, math.Floor(math.Log10(most)))
	if unit > 1 && most < 4*unit {
		unit /= 2
	}
	return 2 * unit * math.Ceil(most/unit/2)
}

func bars(values []float64, top float64) string {
	var b strings.Builder
	for i, value := range values {
		if value > 0 {
			fmt.Fprintf(&b, "M%d 100V%.1fh7V100z", 10*i+1, 100-max(1, 100*value/top))
		}
	}
	return b.String()
}

// curve breaks off where there were no calls, and marks a lone point with a dot.
func curve(values, calls []float64, top float64) string {
	var b strings.Builder
	for i, value := range values {
		if y := 100 - 100*value/top; calls[i] > 0 && i > 0 && calls[i-1] > 0 {
			fmt.Fprintf(&b, "L%d %.1f", 10*i+5, y)
		} else if calls[i] > 0 {
			fmt.Fprintf(&b, "M%d %.1fh4h-2", 10*i+3, y)
		}
	}
	return b.String()
}
