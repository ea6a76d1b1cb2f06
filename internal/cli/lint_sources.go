package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/defs"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/lint"
)

var errNoTools = errors.New("there is nothing to lint: no tools are listed")

// givenDefinitions returns the definitions of files or a live server, each file as a service.
func (a *app) givenDefinitions(ctx context.Context, o *origin) ([]lint.Definition, error) {
	found, err := a.definitions(ctx, o)
	if err != nil {
		return nil, err
	}
	var all []lint.Definition
	services, taken := map[string]string{}, map[string]bool{}
	requests := map[*jsontree.Value][]byte{nil: nil}
	for _, def := range found {
		file := def.File()
		if _, ok := services[file]; !ok {
			if services[file] = strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)); taken[services[file]] {
				services[file] = file
			}
			taken[services[file]] = true
		}
		if _, ok := requests[def.Request.Value]; !ok {
			requests[def.Request.Value] = def.Request.Value.Bytes()
		}
		d := lintDefinition(def)
		if d.Service, d.Request = services[file], requests[def.Request.Value]; o.live() {
			d.Line = nil
		}
		all = append(all, d)
	}
	for _, file := range o.files {
		if _, ok := services[textfile.Label(file)]; !ok {
			return nil, fmt.Errorf("%s: %w", textfile.Label(file), errNoTools)
		}
	}
	if len(all) == 0 {
		return nil, errNoTools
	}
	return all, nil
}

func lintDefinition(def defs.Def) lint.Definition {
	written, wrapper := def.Value, ""
	if strings.HasSuffix(def.Path(), "function") {
		written, wrapper = jsontree.NewObject().Set("type", jsontree.NewString("function")).Set("function", def.Value), "/function"
	}
	return lint.Definition{JSON: written.Bytes(), File: def.File(), Line: func(pointer string, inRequest bool) int {
		if inRequest {
			return def.Request.At(pointer).Pos().Line
		}
		return def.At(strings.TrimPrefix(pointer, wrapper)).Pos().Line
	}}
}

// configuredDefinitions returns the configuration's tools, and as findings all
// that kept any of it from loading. A broken tool is still judged.
func (a *app) configuredDefinitions(ctx context.Context) ([]lint.Definition, lint.Findings, error) {
	cfg, err := a.load()
	if cfg == nil || len(cfg.Files()) == 0 {
		return nil, nil, err
	}
	written := cfg.Written()
	var all []lint.Definition
	own := map[string]bool{}
	for _, entry := range written {
		if entry.Value.Is(jsontree.Object) {
			all, own[entry.Key("name").Value.Str()] = append(all, entryDefinition(entry)), true
		}
	}
	var failures lint.Findings
	if err == nil {
		// What would be logged is reported as findings.
		opts := &config.OpenOptions{Ephemeral: true, Logger: slog.New(slog.DiscardHandler)}
		err = a.withConfig(ctx, cfg, opts, func(crib *config.Crib) error {
			place := servicePlaces(cfg)
			others := slices.DeleteFunc(slices.Clone(crib.Tools(ctx)), func(e *toolcrib.Entry) bool { return own[e.Name] })
			for _, d := range lint.Definitions(others) {
				at := place[d.Service]
				d.File, d.Line = at.File, func(string, bool) int { return at.Line }
				all = append(all, d)
			}
			for _, problem := range crib.Problems() {
				f := lint.NotLoaded(problem)
				f.File, f.Line = place[problem.Service].File, place[problem.Service].Line
				failures = append(failures, f)
			}
			return nil
		})
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		err = exit.err
	}
	for _, fault := range textfile.Split(err) {
		failures = append(failures, loadFinding(fault, written))
	}
	if len(all)+len(failures) == 0 {
		return nil, nil, errNoTools
	}
	return all, failures, ctx.Err()
}

// entryDefinition returns the part of an item of tools that is its definition.
func entryDefinition(entry textfile.Node) lint.Definition {
	tool := jsontree.NewObject().Set("input_schema", jsontree.NewObject().Set("type", jsontree.NewString("object")))
	for _, key := range []string{"name", "description", "input_schema", "input_examples"} {
		if entry.Key(key).Set() {
			tool.Set(key, entry.Key(key).Value)
		}
	}
	d := lintDefinition(defs.Def{Node: entry})
	d.JSON, d.Effect = tool.Bytes(), toolcrib.Effect(strings.ToLower(entry.Key("effect").Value.Str()))
	d.HasOutputSchema = entry.Key("output_schema").Set()
	return d
}

// servicePlaces finds where each server and API is declared, the only line that its tools have.
func servicePlaces(cfg *config.Config) map[string]textfile.Pos {
	places := map[string]textfile.Pos{}
	for _, file := range cfg.Files() {
		if here, err := filepath.Abs("."); err == nil {
			file = strings.TrimPrefix(file, here+string(filepath.Separator))
		}
		root, _ := textfile.Load(file, nil, defs.MaxSize) // it has just been read
		for _, section := range []string{"mcpServers", "servers", "openapi"} {
			for name, declared := range root.Key(section).Members() {
				places[name] = declared.Pos()
			}
		}
	}
	return places
}

func loadFinding(fault error, written []textfile.Node) lint.Finding {
	f := lint.NotLoaded(toolcrib.Problem{Message: fault.Error()})
	placed, ok := errors.AsType[*textfile.Error](fault)
	if !ok {
		return f
	}
	f.File, f.Line, f.Path, f.Message = placed.File, placed.Line, placed.Path, placed.Err.Error()
	for _, entry := range written {
		if rest, ok := strings.CutPrefix(placed.Path, entry.Path()); ok && entry.File() == placed.File {
			f.Tool, f.Path = entry.Key("name").Value.Str(), strings.TrimPrefix(rest, ".")
		}
	}
	// Lint often runs where the credentials are not, and a tool's own definition needs none.
	if f.Tool != "" && strings.HasPrefix(f.Message, "the environment variable ") {
		f.Severity, f.Fix = lint.Warning, "The items of tools were judged all the same. Set the variable to have servers, APIs and skills judged too."
	}
	return f
}
