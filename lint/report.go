package lint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// How many findings of one rule a summary shows.
const (
	shownErrors   = 25
	shownOverlaps = 10
	shownWarnings = 3
)

// groups returns the findings by severity and rule, in the order of first appearance.
func (fs Findings) groups() []Findings {
	var groups []Findings
	index := map[[2]string]int{}
	for _, f := range fs {
		key := [2]string{string(f.Severity), f.Rule}
		if _, ok := index[key]; !ok {
			index[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], f)
	}
	return groups
}

// Text returns a report for people, grouped by rule with the gravest first. Unless
// all is set, a rule with many findings shows a few, each of a different tool.
// Definitions are others' text: make it safe before it reaches a terminal.
func (fs Findings) Text(all bool) string {
	var b strings.Builder
	cut := false
	const page = 40 // findings that are worth showing whole
	for _, group := range fs.groups() {
		first := group[0]
		fmt.Fprintf(&b, "%s %s (%d)\n", first.Severity, first.Rule, len(group))
		shown := group
		if !all && len(fs) > page {
			shown = group.sample()
		}
		for _, f := range shown {
			fmt.Fprintf(&b, "  %s\n", strings.ReplaceAll(f.String(), "\n", `\n`))
		}
		if more := len(group) - len(shown); more > 0 {
			fmt.Fprintf(&b, "  and %d more\n", more)
			cut = true
		}
		fmt.Fprintf(&b, "  fix: %s\n\n", first.Fix)
	}
	if cut {
		fmt.Fprintf(&b, "Start with: %s.\n", strings.Join(fs.worstTools(5), ", "))
	}
	errors := fs.Count(Error)
	fmt.Fprintf(&b, "%s, %s.\n", count(errors, "error"), count(len(fs)-errors, "warning"))
	return b.String()
}

func (fs Findings) sample() Findings {
	switch {
	case fs[0].Severity == Error:
		return fs[:min(len(fs), shownErrors)]
	case fs[0].Rule == overlapRule:
		return fs[:min(len(fs), shownOverlaps)]
	case len(fs) <= shownWarnings+1:
		return fs
	}
	var shown Findings
	for _, f := range fs {
		if len(shown) < shownWarnings && !slices.ContainsFunc(shown, func(s Finding) bool { return s.Tool == f.Tool }) {
			shown = append(shown, f)
		}
	}
	return shown
}

// worstTools ranks tools by the rules that they break. A rule counts for more
// the fewer tools break it, since what all do wrong singles none out.
func (fs Findings) worstTools(n int) []string {
	scores := map[string]float64{}
	for _, group := range fs.groups() {
		tools := map[string]bool{}
		for _, f := range group {
			if f.Tool != "" && f.Rule != largeSetRule {
				tools[quote(f.Tool)] = true
			}
		}
		for tool := range tools {
			scores[tool] += 1/float64(len(tools)) + float64(group[0].Severity.rank())
		}
	}
	worst := slices.SortedFunc(maps.Keys(scores), func(a, b string) int {
		return cmp.Or(cmp.Compare(scores[b], scores[a]), strings.Compare(a, b))
	})
	return worst[:min(n, len(worst))]
}
