package mcptool

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/glob"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/tools/mcptool/internal/mcpclient"
)

// A lister builds one listing.
type lister struct {
	*Server
	*catalog
	withheld  map[string]string // why, by the tool's own name
	audiences audiences
	out       toolcrib.Listing
}

func (l *lister) problem(tool, format string, args ...any) {
	problem := toolcrib.Problem{Service: l.name, Tool: tool, Message: fmt.Sprintf(format, args...)}
	l.out.Problems = append(l.out.Problems, problem)
}

// listing returns what the server offers. One that is down offers what it last did.
func (s *Server) listing(st status) toolcrib.Listing {
	l := &lister{Server: s, catalog: st.catalog, audiences: st.audiences}
	if st.catalog != nil {
		l.withheld = s.withhold(st.catalog)
	} else if lock := s.opts.Lock; lock != nil {
		if pinned := lock.Servers[s.name]; pinned != nil {
			l.catalog = &catalog{Definitions: *pinned}
		} else {
			l.problem("", "withheld: the lock file does not have this server; run toolcrib lock to accept it")
		}
	}
	// A session that has ended is renewed in a moment. One that could not be listed is a failed start.
	renewing := errors.Is(st.err, mcpclient.ErrSessionGone) && !errors.Is(st.err, errNoToolList)
	down := st.err != nil && !renewing
	late := st.catalog == nil && s.opts.Lock == nil
	if down || late {
		l.problem("", "%s", s.trouble(st, s.opts.startTimeout()))
	}
	if l.catalog != nil {
		for _, warning := range l.warnings {
			l.problem("", "%s", warning)
		}
		l.addTools()
		l.addPrompts()
		l.addResources()
		l.addPages()
		l.addInstructions()
	}
	return l.out
}

// trouble says why a server has no connection, after waiting so long for one.
func (s *Server) trouble(st status, waited time.Duration) string {
	switch {
	case st.err == nil:
		return fmt.Sprintf("the server has not answered within %v%s", waited, st.stderr)
	case st.catalog == nil:
		return "the server did not start: " + st.err.Error()
	case s.opts.URL != "":
		return "the server is down: " + st.err.Error()
	}
	return "the server is down and is being restarted: " + st.err.Error()
}

// chosen reports whether Include and Exclude let through a name of the server's own, or a URI.
func (s *Server) chosen(name string) bool {
	return (s.opts.Include == nil || matchesAny(name, s.opts.Include)) && !s.excluded(name)
}

func (s *Server) excluded(name string) bool { return matchesAny(name, s.opts.Exclude) }

func matchesAny(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(name, pattern) })
}

// matches reports whether name fits a glob. A URI may itself hold brackets, so its exact spelling always fits.
func matches(name, pattern string) bool { return name == pattern || glob.Match(pattern, name) }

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
	tools := l.parseTools(byName)
	claims := map[string]toolcrib.Effect{}
	for _, tool := range tools {
		claims[tool.Name] = cmp.Or(claims[tool.Name], tool.Effect, toolcrib.Write)
	}
	effects := l.effectsOf(claims)
	for _, tool := range tools {
		own := tool.Name
		if effects[own] != claims[own] && l.opts.Overrides[own].Effect == "" {
			l.problem(own, "the server now calls it a %s, but it stays %s as it was; an override of its effect changes that",
				claims[own], effects[own])
		}
		tool.Name = l.prefixed(own, byName)
		tool.Effect = effects[own]
		tool.OnlyFor = l.audiences.onlyFor(byName[own])
		if mounted, err := l.mount(tool, own, byName[own]); err != nil {
			l.problem(own, "left out: %v", err)
		} else {
			l.out.Tools = append(l.out.Tools, mounted)
		}
	}
	if l.byName != nil { // the list is the server's: a lock holds only the chosen tools
		l.reportUnmatched(slices.Sorted(maps.Keys(byName)))
	}
}

// parseTools returns the chosen tools that can be offered, under the server's own names.
func (l *lister) parseTools(byName map[string]json.RawMessage) (tools []toolcrib.Tool) {
	for i, def := range l.Tools {
		tool, err := mcpwire.ParseTool(def)
		if !l.chosen(tool.Name) {
			continue
		}
		switch {
		case err != nil:
			l.problem("", "tool %d is left out: %v", i+1, err)
		case l.withheld[tool.Name] != "":
			l.problem(tool.Name, "withheld until toolcrib lock accepts it: %s", l.withheld[tool.Name])
		case l.opts.Lock != nil && !bytes.Equal(def, byName[tool.Name]):
			// It would take the place of a first one that is left out.
			l.problem(tool.Name, "its name is listed again, and only the first definition is pinned")
		default:
			tools = append(tools, tool)
		}
	}
	return tools
}

// effectsOf returns the effects that hold, given those that the server claims.
func (l *lister) effectsOf(claims map[string]toolcrib.Effect) map[string]toolcrib.Effect {
	// A person has accepted the pinned claims, and they must mean the same on every machine.
	if l.opts.Lock != nil {
		return claims
	}
	effects, err := l.effects.remember(claims)
	if err != nil {
		l.problem("", "cannot keep track of which tools are writes: %v", err)
	}
	return effects
}

// mount applies the options to a tool, and connects it to the server's tool of the name own.
func (l *lister) mount(tool toolcrib.Tool, own string, definition json.RawMessage) (toolcrib.Tool, error) {
	mirrored, err := mirroredParams(&tool)
	if err != nil && l.mirrors {
		return tool, err
	}
	override := l.opts.Overrides[own]
	l.adjust(&tool)
	if err := override.Apply(&tool); err != nil {
		return tool, err
	}
	mounted := &mountedTool{
		target: target{
			method:    "tools/call",
			name:      own,
			harmless:  tool.Effect == toolcrib.Read || tool.IsIdempotent,
			parse:     mcpwire.ParseCallResult,
			mirrored:  mirrored,
			needsTask: gjson.GetBytes(tool.Wire.JSON, "execution.taskSupport").Str == "required",
		},
		server:     l.Server,
		definition: definition,
		maxWait:    cmp.Or(tool.Timeout, minAttempt),
		writes:     tool.Effect != toolcrib.Read,
		retried:    tool.IsIdempotent,
	}
	// A plain read is neither claimed nor retried, so the handler's own check is enough for it.
	if mounted.writes || mounted.retried {
		tool.Acquire = mounted.acquire
	}
	tool.Handler = mounted.handler()
	return override.Trim(tool)
}

func mirroredParams(tool *toolcrib.Tool) ([]mcpwire.HeaderParam, error) {
	if !bytes.Contains(tool.InputSchema, []byte("x-mcp-header")) {
		return []mcpwire.HeaderParam{}, nil
	}
	schema, err := jsontree.Parse(tool.InputSchema)
	if err != nil {
		return nil, err
	}
	return mcpwire.HeaderParams(schema)
}

// adjust applies the options that hold for all tools.
func (s *Server) adjust(t *toolcrib.Tool) {
	t.Service = s.name
	t.Revision = s.revision
	t.Folders = s.folders
	t.Timeout = s.opts.Timeout
	t.AlwaysLoaded = t.AlwaysLoaded || s.opts.AlwaysLoaded
	if gjson.GetBytes(t.Wire.JSON, "_meta.anthropic/requiresUserInteraction").Type == gjson.True {
		t.Default = toolcrib.Ask
	}
}

// reportUnmatched names the options that find nothing: a misspelt exclusion would let a tool through.
func (l *lister) reportUnmatched(tools []string) {
	report := func(option string, patterns, names []string, matches func(name, pattern string) bool) {
		for _, pattern := range patterns {
			isURI := strings.Contains(pattern, ":") // which may be one that no list has
			found := slices.ContainsFunc(names, func(name string) bool { return matches(name, pattern) })
			if !found && !isURI {
				l.problem("", "%s: %v", option, textfile.Unknown("tool", pattern, names))
			}
		}
	}
	names := slices.Concat(tools, slices.Sorted(maps.Keys(firstByName(l.Prompts))))
	report("include", l.opts.Include, names, matches)
	report("exclude", l.opts.Exclude, names, matches)
	exact := func(name, key string) bool { return name == key }
	report("overrides", slices.Sorted(maps.Keys(l.opts.Overrides)), tools, exact)
}
