package agent

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A remotePolicy can judge, beforehand and as a whole, tools that run at
// Anthropic, where no single call can be stopped. Package policy's is one.
type remotePolicy interface {
	Remote(name string) (toolcrib.Action, error)
	RemoteService(service string) (include, exclude []string, err error)
}

// A storedConnector is a connector as a run started with it, without its address and token.
type storedConnector struct {
	Name    string   `json:"name"`
	Include []string `json:"include"` // null means all
	Exclude []string `json:"exclude,omitempty"`
}

func (c storedConnector) enables(tool string) bool {
	return (c.Include == nil || slices.Contains(c.Include, tool)) && !slices.Contains(c.Exclude, tool)
}

// denied reports whether policy switches off a tool that runs at Anthropic.
func (a *Agent) denied(name string) (bool, error) {
	policy, ok := a.crib.Policy().(remotePolicy)
	if !ok {
		return false, nil
	}
	action, err := policy.Remote(name)
	return action == toolcrib.Deny, err
}

// judged returns a connector without the tools that policy denies.
func (a *Agent) judged(c claude.Connector) (claude.Connector, error) {
	policy, ok := a.crib.Policy().(remotePolicy)
	if !ok {
		return c, nil
	}
	if c.Include == nil {
		include, exclude, err := policy.RemoteService(c.Name)
		c.Include, c.Exclude = include, slices.Concat(c.Exclude, exclude)
		return c, err
	}
	allowed := []string{}
	for _, tool := range c.Include {
		denied, err := a.denied(c.Name + "_" + tool)
		if err != nil {
			return c, err
		}
		if !denied {
			allowed = append(allowed, tool)
		}
	}
	c.Include = allowed
	return c, nil
}

// remoteTools returns the entries for all that runs at Anthropic, and notes them in s.
func (a *Agent) remoteTools(s *setup, modelID string, mode SearchMode, entries []*toolcrib.Entry) (tools []json.RawMessage, err error) {
	declared := slices.Clone(a.opts.ServerTools)
	needsCode := len(s.Skills) > 0 || slices.ContainsFunc(entries, func(e *toolcrib.Entry) bool { return e.AllowedCallers != toolcrib.Direct })
	if needsCode && !slices.ContainsFunc(declared, func(t claude.ServerTool) bool { return tree(t).Get("name").Str() == "code_execution" }) {
		declared = append(declared, claude.CodeExecution())
	}
	model, known := claude.LookupModel(modelID)
	for _, tool := range declared {
		entry, err := jsontree.Parse(tool)
		if err != nil || !entry.Is(jsontree.Object) {
			return nil, fmt.Errorf("the server tool %s is not a JSON object", tool)
		}
		name := entry.Get("name").Str()
		if denied, err := a.denied(name); err != nil {
			return nil, err
		} else if denied {
			continue
		}
		// The newer web tools filter their results with code, unless told not to.
		if strings.HasPrefix(name, "web_") && known && !model.Programmatic && entry.Get("allowed_callers") == nil {
			entry.Set("allowed_callers", jsontree.NewArray(jsontree.NewString("direct")))
		}
		tools, s.Remote = append(tools, entry.Bytes()), append(s.Remote, name)
	}
	if mode != SearchRegex && mode != SearchBM25 && slices.ContainsFunc(a.opts.Connectors, func(c claude.Connector) bool { return c.DeferLoading }) {
		mode = SearchBM25 // only the API knows a connector's tools
	}
	if mode == SearchRegex || mode == SearchBM25 {
		tools = append(tools, fmt.Appendf(nil, `{"type":"tool_search_tool_%s_20251119","name":"tool_search_tool_%[1]s"}`, mode))
	}
	for _, c := range a.opts.Connectors {
		if c, err = a.judged(c); err != nil {
			return nil, err
		}
		if c.Include == nil || len(c.Include) > 0 {
			tools, s.Connectors = append(tools, c.Toolset()), append(s.Connectors, storedConnector{c.Name, c.Include, c.Exclude})
		}
	}
	return tools, nil
}

// stillAllowed refuses to go on with a run that declares a remote tool which has
// been denied since. The declaration cannot change, and the calls cannot be stopped.
func (s *session) stillAllowed() error {
	refuse := func(what string) error {
		return fmt.Errorf("run %q was started with %s, which is no longer allowed; start a new run", s.head.ID, what)
	}
	for _, name := range s.setup.Remote {
		if denied, err := s.denied(name); err != nil || denied {
			return cmp.Or(err, refuse(name))
		}
	}
	for _, then := range s.setup.Connectors {
		c, found := s.connector(then.Name)
		c, err := s.judged(c)
		if err != nil {
			return err
		}
		now := storedConnector{Include: c.Include, Exclude: c.Exclude}
		lost := func(tool string) bool { return then.enables(tool) && !now.enables(tool) }
		if !found || then.Include == nil && now.Include != nil || slices.ContainsFunc(slices.Concat(then.Include, now.Exclude), lost) {
			return refuse("a tool of connector " + then.Name)
		}
	}
	return nil
}

func (a *Agent) connector(name string) (claude.Connector, bool) {
	if i := slices.IndexFunc(a.opts.Connectors, func(c claude.Connector) bool { return c.Name == name }); i >= 0 {
		return a.opts.Connectors[i], true
	}
	return claude.Connector{Name: name}, false
}
