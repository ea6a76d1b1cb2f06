package config

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/lint"
)

// Definitions returns the tools for [lint.Check], as written and with their lines,
// broken ones included. failures says what kept any part from loading, and is for
// lint's Options.Known. It starts the servers to list their tools, and leaves the store alone.
func (c *Config) Definitions(ctx context.Context) (all []lint.Definition, failures lint.Findings) {
	written := map[string]bool{}
	entries := map[entryPlace]*toolEntry{}
	for _, e := range c.toolEntries() {
		if e.At.Value.Is(jsontree.Object) {
			all = append(all, e.definition())
			written[e.Name] = true
			entries[entryPlace{e.At.File(), e.At.Path()}] = e
		}
	}
	// What would be logged is reported as findings.
	crib, err := c.Open(ctx, &OpenOptions{Ephemeral: true, Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		places := c.servicePlaces()
		others := slices.DeleteFunc(crib.Tools(ctx), func(e *toolcrib.Entry) bool { return written[e.Name] })
		for _, d := range lint.Definitions(others) {
			at := places[d.Service]
			d.File = at.File
			d.Line = func(string, bool) int { return at.Line }
			all = append(all, d)
		}
		for _, problem := range crib.Problems() {
			f := lint.NotLoaded(problem)
			f.File = places[problem.Service].File
			f.Line = places[problem.Service].Line
			failures = append(failures, f)
		}
		err = crib.Close()
	}
	for _, fault := range textfile.Split(err) {
		failures = append(failures, loadFinding(fault, entries))
	}
	return all, failures
}

// An entryPlace is a file and the path of an entry in it, such as tools[2].
type entryPlace struct{ file, path string }

// definition returns the part of the entry that the model sees. It reads the
// node, since a faulty entry is not decoded in full.
func (e *toolEntry) definition() lint.Definition {
	tool := jsontree.NewObject().Set("input_schema", jsontree.NewObject().Set("type", jsontree.NewString("object")))
	for _, key := range []string{"name", "description", "input_schema", "input_examples"} {
		if e.At.Key(key).Set() {
			tool.Set(key, e.At.Key(key).Value)
		}
	}
	return lint.Definition{
		JSON:            tool.Bytes(),
		File:            e.At.File(),
		Line:            func(pointer string, _ bool) int { return e.At.At(pointer).Pos().Line },
		Effect:          e.Effect,
		HasOutputSchema: e.At.Key("output_schema").Set(),
	}
}

// servicePlaces finds where each server and API is declared, the only line that its tools have.
func (c *Config) servicePlaces() map[string]textfile.Pos {
	places := map[string]textfile.Pos{}
	for _, f := range c.files {
		for _, api := range f.OpenAPI {
			places[api.Key] = api.At.Pos()
		}
		for _, server := range f.MCPServers {
			places[server.Key] = server.At.Pos()
		}
	}
	return places
}

// loadFinding files a fault under the tool that it lies in.
func loadFinding(fault error, entries map[entryPlace]*toolEntry) lint.Finding {
	f := lint.NotLoaded(toolcrib.Problem{Message: fault.Error()})
	placed, ok := errors.AsType[*Error](fault)
	if !ok {
		return f
	}
	f.File = placed.File
	f.Line = placed.Line
	f.Path = placed.Path
	f.Message = placed.Err.Error()
	item, rest, _ := strings.Cut(placed.Path, ".")
	e := entries[entryPlace{placed.File, item}]
	if e == nil {
		return f
	}
	f.Tool = e.Name
	f.Path = rest
	// Lint often runs where the credentials are not, and a tool's own definition needs none.
	if _, unset := errors.AsType[unsetError](fault); unset {
		f.Severity = lint.Warning
		f.Fix = "The items of tools were judged all the same. " +
			"Set the variable to have servers, APIs and skills judged too."
	}
	return f
}
