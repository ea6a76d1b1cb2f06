package mcptool

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/match"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpclient"
	"github.com/toolcrib/toolcrib/tools/trim"
)

// A lister builds one listing.
type lister struct {
	*Server
	*catalog
	out toolcrib.Listing
}

func (l *lister) problem(tool, format string, args ...any) {
	l.out.Problems = append(l.out.Problems, toolcrib.Problem{Service: l.name, Tool: tool, Message: fmt.Sprintf(format, args...)})
}

// listing returns what the server offers in a state. One that is down offers what it last did.
func (s *Server) listing(st state) toolcrib.Listing {
	l := &lister{Server: s, catalog: st.live}
	if lock := s.opts.Lock; lock != nil && st.live == nil {
		if pinned := lock.Servers[s.name]; pinned != nil {
			l.catalog = &catalog{Definitions: *pinned}
		} else {
			l.problem("", "withheld: the lock file does not have this server; run toolcrib lock to accept it")
		}
	}
	if st.err != nil && !errors.Is(st.err, mcpclient.ErrSessionGone) || !st.tried() && s.opts.Lock == nil {
		l.problem("", "%s", s.trouble(st, cmp.Or(s.opts.StartTimeout, defaultStartTimeout)))
	}
	if l.catalog != nil {
		for _, warning := range l.warnings {
			l.problem("", "%s", warning)
		}
		l.addTools()
		l.addPrompts()
		l.addResources()
	}
	return l.out
}

// trouble says why a server has no connection, after waiting so long for one.
func (s *Server) trouble(st state, waited time.Duration) string {
	switch {
	case st.err == nil:
		return fmt.Sprintf("the server has not answered within %v%s", waited, s.dialer.StderrTail())
	case st.live == nil:
		return "the server did not start: " + st.err.Error()
	}
	return "the server is down and is being restarted: " + st.err.Error()
}

// chosen reports whether Include and Exclude let through a name of the server's own, or a URI.
func (s *Server) chosen(name string) bool {
	return (s.opts.Include == nil || matchesAny(name, s.opts.Include)) && !s.excluded(name)
}

func (s *Server) excluded(name string) bool { return matchesAny(name, s.opts.Exclude) }

func matchesAny(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return match.Match(name, pattern) })
}

// prefixed returns the offered name of a tool or prompt, among the server's others.
func (s *Server) prefixed(name string, others map[string]json.RawMessage) string {
	prefix := *cmp.Or(s.opts.Prefix, &s.name)
	if prefix != "" && !strings.ContainsAny(prefix[len(prefix)-1:], "_-") {
		prefix += "_"
	}
	switch {
	case strings.HasPrefix(name, prefix):
		return name
	case others[prefix+name] != nil:
		return prefix + "_" + name
	}
	return prefix + name
}

func (l *lister) addTools() {
	byName := firstByName(l.Tools)
	claims := map[string]toolcrib.Effect{}
	var tools []toolcrib.Tool
	for i, def := range l.Tools {
		tool, err := mcpwire.ParseTool(def)
		switch {
		case !l.chosen(tool.Name):
		case err != nil:
			l.problem("", "tool %d is left out: %v", i+1, err)
		case l.withheld[tool.Name] != "":
			l.problem(tool.Name, "withheld until toolcrib lock accepts it: %s", l.withheld[tool.Name])
		case l.opts.Lock != nil && !bytes.Equal(def, byName[tool.Name]):
			// It would take the place of a first one that is left out.
			l.problem(tool.Name, "its name is listed again, and only the first definition is pinned")
		default:
			claims[tool.Name] = cmp.Or(claims[tool.Name], tool.Effect, toolcrib.Write)
			tools = append(tools, tool)
		}
	}
	effects, err := l.effects.remember(claims)
	if err != nil {
		l.problem("", "cannot keep track of which tools are writes: %v", err)
	}
	for _, tool := range tools {
		own := tool.Name
		override := l.opts.Overrides[own]
		if effects[own] != claims[own] && override.Effect == "" {
			l.problem(own, "the server now calls it a %s, but it stays %s as it was; an override of its effect changes that", claims[own], effects[own])
		}
		mirrored, err := mirroredParams(&tool)
		if err != nil && l.mirrors {
			l.problem(own, "left out: %v", err)
			continue
		}
		tool.Name, tool.Effect = l.prefixed(own, byName), effects[own]
		l.adjust(&tool, override)
		target := target{"tools/call", own, tool.Effect == toolcrib.Read || tool.IsIdempotent, mirrored}
		server := l.Server
		tool.Handler = func(ctx context.Context, call *toolcrib.Call) (toolcrib.Result, error) {
			return server.relay(ctx, target, call.Input, &call.Peer, mcpwire.ParseCallResult)
		}
		if override.Select != nil { // Validate has checked the fields
			trimmed, _ := trim.Select(tool, map[string][]string{"*": override.Select}).List(context.Background())
			tool = trimmed.Tools[0]
		}
		l.out.Tools = append(l.out.Tools, tool)
	}
	if l.byName != nil { // the list is the server's: a lock holds only the chosen tools
		l.reportUnmatched(slices.Sorted(maps.Keys(byName)))
	}
}

func mirroredParams(tool *toolcrib.Tool) ([]mcpwire.HeaderParam, error) {
	if !bytes.Contains(tool.InputSchema, []byte("x-mcp-header")) {
		return nil, nil
	}
	schema, err := jsontree.Parse(tool.InputSchema)
	if err != nil {
		return nil, err
	}
	return mcpwire.HeaderParams(schema)
}

// adjust applies the options to a tool.
func (s *Server) adjust(t *toolcrib.Tool, o Override) {
	t.Service, t.Revision = s.name, s.revision
	t.Name, t.Description, t.Effect = cmp.Or(o.Name, t.Name), cmp.Or(o.Description, t.Description), cmp.Or(o.Effect, t.Effect)
	t.IsIdempotent = o.Idempotent || o.Effect == toolcrib.Read
	t.Timeout = cmp.Or(o.Timeout, s.opts.Timeout)
	t.Keywords, t.Queries, t.AlwaysLoaded = o.Keywords, o.Queries, o.AlwaysLoaded || s.opts.AlwaysLoaded
	if gjson.GetBytes(t.Wire.JSON, "_meta.anthropic/requiresUserInteraction").Type == gjson.True {
		t.Default = toolcrib.Ask
	}
}

// reportUnmatched names the options that find nothing: a misspelt exclusion would let a tool through.
func (l *lister) reportUnmatched(tools []string) {
	report := func(option string, patterns, names []string, matches func(name, pattern string) bool) {
		for _, pattern := range patterns {
			// A URI may be one that no list has.
			if !strings.Contains(pattern, ":") && !slices.ContainsFunc(names, func(name string) bool { return matches(name, pattern) }) {
				l.problem("", "%s: %v", option, textfile.Unknown("tool", pattern, names))
			}
		}
	}
	names := slices.Concat(tools, slices.Sorted(maps.Keys(firstByName(l.Prompts))))
	report("include", l.opts.Include, names, match.Match)
	report("exclude", l.opts.Exclude, names, match.Match)
	report("overrides", slices.Sorted(maps.Keys(l.opts.Overrides)), tools, func(name, key string) bool { return name == key })
}
