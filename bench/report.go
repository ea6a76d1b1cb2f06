package main

import (
	"fmt"
	"os"
	"time"

	"github.com/toolcrib/toolcrib/internal/term"
)

// A report collects the tables and targets of one comparison.
type report struct {
	dir     string // an empty folder, removed afterwards
	scratch string // shared by all comparisons
	tables  []*term.Table
	targets *term.Table
	missed  bool
}

// table starts a table, to which row adds.
func (r *report) table(header ...string) { r.tables = append(r.tables, term.NewTable(header...)) }

// row adds a row. Durations and floats are rounded.
func (r *report) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = show(cell)
	}
	r.tables[len(r.tables)-1].Row(texts...)
}

func show(cell any) string {
	switch v := cell.(type) {
	case time.Duration:
		step := time.Nanosecond
		for v/step >= 1000 {
			step *= 10
		}
		return v.Round(step).String()
	case float64:
		if v < 10 {
			return fmt.Sprintf("%.3g", v)
		}
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprint(cell)
}

// check records whether a target is met.
func (r *report) check(what string, got any, want string, met bool) {
	if r.targets == nil {
		r.targets = term.NewTable("TARGET", "MEASURED", "WANTED", "")
	}
	verdict := "pass"
	if !met {
		verdict = "FAIL"
		r.missed = true
	}
	r.targets.Row(what, show(got), want, verdict)
}

// atLeast checks a ratio or a score.
func (r *report) atLeast(what string, got, want float64) {
	r.check(what, got, "≥ "+show(want), got >= want)
}

// atMost checks a time.
func (r *report) atMost(what string, got, want time.Duration) {
	r.check(what, got, "≤ "+show(want), got <= want)
}

func (r *report) print() {
	for _, t := range append(r.tables, r.targets) {
		if t != nil {
			fmt.Println()
			_ = t.Print(os.Stdout) // there is nowhere else to report it
		}
	}
}
