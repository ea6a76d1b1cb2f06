package docs_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	id = regexp.MustCompile(`\b(apr|run|tcr)_[0-9A-Za-z]{16,}`)
	// incidental is what differs from one run to the next: durations and ports.
	incidental = regexp.MustCompile(`(?m) [\d.hm]+[µm]?s$|127\.0\.0\.1:\d+`)
	callReport = regexp.MustCompile(`(?m)^[✓✗?] .*\n(?:  .*\n)?`)
	// The calls of one turn are reported as they end.
	callReports = regexp.MustCompile(`(?:` + callReport.String() + `)+`)
)

// shows reports whether what a page shows is the real text. In it, "…" stands for any
// part of a line or, alone, for any number of lines.
func shows(shown, actual string) bool {
	pattern := strings.ReplaceAll("\n"+regexp.QuoteMeta(steady(shown)), "\n…\n", "\n(?:.*\n)*")
	return regexp.MustCompile("^" + strings.ReplaceAll(pattern, "…", ".*") + "$").MatchString("\n" + steady(actual))
}

func steady(text string) string {
	text = incidental.ReplaceAllString(id.ReplaceAllString(strings.TrimSpace(text), "${1}_"), "~") + "\n"
	text = callReports.ReplaceAllStringFunc(text, func(reports string) string {
		return strings.Join(slices.Sorted(slices.Values(callReport.FindAllString(reports, -1))), "")
	})
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString(strings.Join(strings.Fields(line), " ") + "\n")
	}
	return b.String()
}

// showsJSON is shows for decoded JSON, of which a page may leave out keys and items.
func showsJSON(shown, actual any) bool {
	switch shown := shown.(type) {
	case map[string]any:
		object, ok := actual.(map[string]any)
		for key, value := range shown {
			ok = ok && showsJSON(value, object[key])
		}
		return ok
	case []any:
		items, ok := actual.([]any)
		for _, value := range shown {
			ok = ok && slices.ContainsFunc(items, func(item any) bool { return showsJSON(value, item) })
		}
		return ok
	case string:
		text, ok := actual.(string)
		return ok && shows(shown, text)
	}
	return shown == actual
}

func TestShows(t *testing.T) {
	const actual = "✓ b 1m2.5s\n  two\n✓ a 800µs\n  one\nrun_0123456789abcdef  done\n"
	for shown, want := range map[string]bool{
		"✓ a 3ms\n  one\n✓ b 4ms\n  two\nrun_fedcba9876543210 done": true,
		"✓ a 3ms\n  two\n✓ b 4ms\n  one\nrun_fedcba9876543210 done": false,
		"…\nrun_… done":   true,
		"…\nrun_… failed": false,
		"run_… done":      false,
		"✓ a …done":       false,
	} {
		if shows(shown, actual) != want {
			t.Errorf("shows(%q) is not %v", shown, want)
		}
	}
}
