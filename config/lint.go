package config

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/defs"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/lint"
)

// Definitions returns the tools for [lint.Check], as written and with their lines,
// and for its Options.Known all that kept any part from loading. A broken tool is
// among them. It starts the servers to list their tools, and leaves the store alone.
func (c *Config) Definitions(ctx context.Context) (all []lint.Definition, failures lint.Findings) {
	own, entries := map[string]bool{}, map[[2]string]*toolEntry{}
	for _, e := range c.toolEntries() {
		if e.At.Value.Is(jsontree.Object) {
			all, own[e.Name], entries[[2]string{e.At.File(), e.At.Path()}] = append(all, e.definition()), true, e
		}
	}
	// What would be logged is reported as findings.
	crib, err := c.Open(ctx, &OpenOptions{Ephemeral: true, Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		places := c.servicePlaces()
		others := slices.DeleteFunc(crib.Tools(ctx), func(e *toolcrib.Entry) bool { return own[e.Name] })
		for _, d := range lint.Definitions(others) {
			at := places[d.Service]
			d.File, d.Line = at.File, func(string, bool) int { return at.Line }
			all = append(all, d)
		}
		for _, problem := range crib.Problems() {
			f := lint.NotLoaded(problem)
			f.File, f.Line = places[problem.Service].File, places[problem.Service].Line
			failures = append(failures, f)
		}
		err = crib.Close()
	}
	for _, fault := range textfile.Split(err) {
		failures = append(failures, loadFinding(fault, entries))
	}
	return all, failures
}

// definition returns the part of the entry that the model sees. It reads the
// node, since a faulty entry is not decoded in full.
func (e *toolEntry) definition() lint.Definition {
	tool := jsontree.NewObject().Set("input_schema", jsontree.NewObject().Set("type", jsontree.NewString("object")))
	for _, key := range []string{"name", "description", "input_schema", "input_examples"} {
		if e.At.Key(key).Set() {
			tool.Set(key, e.At.Key(key).Value)
		}
	}
	d := defs.Def{Node: e.At}.ForLint()
	d.JSON, d.Effect, d.HasOutputSchema = tool.Bytes(), e.Effect, e.At.Key("output_schema").Set()
	return d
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

// loadFinding files a fault under the tool that it lies in. entries are by file and path.
func loadFinding(fault error, entries map[[2]string]*toolEntry) lint.Finding {
	f := lint.NotLoaded(toolcrib.Problem{Message: fault.Error()})
	placed, ok := errors.AsType[*Error](fault)
	if !ok {
		return f
	}
	f.File, f.Line, f.Path, f.Message = placed.File, placed.Line, placed.Path, placed.Err.Error()
	item, rest, _ := strings.Cut(placed.Path, ".")
	e := entries[[2]string{placed.File, item}]
	if e == nil {
		return f
	}
	f.Tool, f.Path = e.Name, rest
	// Lint often runs where the credentials are not, and a tool's own definition needs none.
	if _, unset := errors.AsType[unsetError](fault); unset {
		f.Severity, f.Fix = lint.Warning, "The items of tools were judged all the same. Set the variable to have servers, APIs and skills judged too."
	}
	return f
}
