package cli

import (
	"bytes"
	"fmt"
	"os"
	"slices"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/lint"
)

const maxLintBaseline = 64 * textfile.MiB

func readLintBaseline(name string) ([]lint.Filter, error) {
	root, err := textfile.Load(name, nil, maxLintBaseline)
	if err != nil {
		return nil, err
	}
	var file struct {
		Ignore []lint.Filter `json:"ignore"`
	}
	if err := root.Decode(&file); err != nil {
		return nil, err
	}
	known := map[string]bool{"": true}
	for i, filter := range file.Ignore {
		if !known[filter.Rule] {
			if _, err := lint.LookupRule(filter.Rule); err != nil {
				return nil, root.Key("ignore").Index(i).Wrap(err)
			}
			known[filter.Rule] = true
		}
	}
	return file.Ignore, nil
}

// writeLintBaseline records findings, one a line so that a diff is readable, and
// returns those that a baseline cannot hold.
func (a *app) writeLintBaseline(name string, findings lint.Findings) (lint.Findings, error) {
	if _, err := os.Stat(name); err == nil {
		if _, err := readLintBaseline(name); err != nil {
			return nil, usagef("%s exists and is not a baseline, so it is left as it is", name)
		}
	}
	var lines [][]byte
	for _, filter := range findings.Baseline() {
		line, err := jsontree.Marshal(filter)
		if err != nil {
			return nil, err
		}
		lines = append(lines, append([]byte("\n  "), line...))
	}
	slices.SortFunc(lines, bytes.Compare)
	content := fmt.Appendf(nil, "{\"ignore\": [%s\n]}\n", bytes.Join(lines, []byte(",")))
	if err := os.WriteFile(name, content, 0o644); err != nil {
		return nil, err
	}
	a.stderr.printf("Recorded %d findings in %s; pass it as --baseline.\n", len(lines), name)
	return slices.DeleteFunc(findings, func(f lint.Finding) bool { return f.Rule != lint.NotLoadedRule }), nil
}
