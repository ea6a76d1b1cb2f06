package agent

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/searchtool"
)

// searchBytes is about 10,000 tokens of definitions.
const searchBytes = 40_000

// A setup is what a run starts with. Runs share it, so a change makes a new one.
type setup struct {
	ID     string          `json:"id"` // a digest of the rest
	Tools  json.RawMessage `json:"tools,omitempty"`
	System json.RawMessage `json:"system,omitempty"`
	Mark   int             `json:"mark,omitempty"` // the offset in Tools for a cache marker

	Routes   map[string]string `json:"routes,omitempty"`
	Deferred []string          `json:"deferred,omitempty"` // sorted
	Digests  map[string]string `json:"digests,omitempty"`  // of the Crib's tools
	// The names of the loop's own tools, if the run has them.
	Reader   string `json:"reader,omitempty"`
	Searcher string `json:"searcher,omitempty"`

	Remote     []string          `json:"remote,omitempty"` // the names of the server tools
	Connectors []storedConnector `json:"connectors,omitempty"`
	Skills     []claude.Skill    `json:"skills,omitempty"`
}

// searches reports whether the model has a way to find deferred tools.
func (s *setup) searches() bool {
	return s.Searcher != "" || bytes.Contains(s.Tools, []byte(`{"type":"tool_search_tool_`))
}

func (s *setup) defers(name string) bool {
	_, found := slices.BinarySearch(s.Deferred, name)
	return found
}

// cribName returns the name in the Crib of the tool that a block calls.
func (s *setup) cribName(b *claude.Block) string {
	called := strings.TrimPrefix(b.Group+"."+b.Name, ".")
	if name, ok := s.Routes[called]; ok {
		return name
	}
	return called
}

// wireName is the reverse of cribName.
func (s *setup) wireName(name string) string {
	for called, to := range s.Routes {
		if to == name {
			return called
		}
	}
	return name
}

// declare sets the tools array, and finds the place for its cache marker.
func (s *setup) declare(tools []json.RawMessage) {
	s.Tools, s.Mark, s.Deferred = (&claude.Toolbox{Tools: tools}).JSON(), 0, nil
	end := 0
	for _, tool := range tools {
		// Deferred tools are outside the cached prefix, and take no marker.
		fields := gjson.GetManyBytes(tool, "defer_loading", "name", "cache_control")
		if end += 1 + len(tool); fields[0].Bool() {
			s.Deferred = append(s.Deferred, fields[1].Str)
		} else if fields[1].Exists() && !fields[2].Exists() {
			s.Mark = end - 1
		}
	}
	slices.Sort(s.Deferred)
}

// seal sets the ID, and returns the setup as it is stored.
func (s *setup) seal() ([]byte, error) {
	encoded, err := jsontree.Marshal(s)
	if err != nil {
		return nil, err
	}
	s.ID = fmt.Sprintf("%x", sha256.Sum256(encoded))
	return jsontree.Marshal(s)
}

// A rendering is a setup with what it was made of.
type rendering struct {
	model   string
	forced  string
	entries []*toolcrib.Entry
	setup   *setup
	encoded []byte
}

// visible returns the tools that the caller in ctx is offered now.
func (a *Agent) visible(ctx context.Context) []*toolcrib.Entry {
	tools := a.crib.Tools(ctx)
	if a.opts.Offer != nil {
		tools = slices.DeleteFunc(tools, func(e *toolcrib.Entry) bool { return !a.opts.Offer(ctx, e) })
	}
	return tools
}

// render returns the setup of a new run, in which a forced tool is not deferred.
func (a *Agent) render(ctx context.Context, model, forced string) (*rendering, error) {
	entries := a.visible(ctx)
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.setups {
		if r.model == model && r.forced == forced && slices.Equal(r.entries, entries) {
			return r, nil
		}
	}
	offered := slices.Clone(entries)
	if i := slices.IndexFunc(offered, func(e *toolcrib.Entry) bool { return e.Name == forced }); i >= 0 {
		offered[i] = new(*offered[i])
		offered[i].AlwaysLoaded = true
	}
	s, err := a.newSetup(model, offered)
	if err != nil {
		return nil, err
	}
	r := &rendering{model: model, forced: forced, entries: entries, setup: s}
	r.encoded, err = s.seal()
	a.setups = append([]*rendering{r}, a.setups[:min(len(a.setups), 15)]...)
	return r, err
}

func (a *Agent) newSetup(model string, entries []*toolcrib.Entry) (*setup, error) {
	s := &setup{Digests: digestsOf(entries), Skills: a.opts.HostedSkills}
	if strings.TrimSpace(a.opts.System) != "" {
		s.System = jsontree.NewArray(textBlock(a.opts.System)).Bytes()
	}
	mode, err := a.searchMode(entries)
	if err != nil {
		return nil, err
	}
	if len(entries) > 0 {
		s.Reader = a.freeName("read_result")
	}
	catalogue := ""
	if mode == SearchLocal {
		s.Searcher, catalogue = a.freeName(searchtool.Name), searchtool.Describe(entries)
	}
	own := ownTools(s, catalogue)
	view, err := a.crib.With(own...)
	if err != nil {
		return nil, err
	}
	all := slices.Clone(entries)
	for _, t := range own {
		all = append(all, view.Tool(t.Name))
	}
	box := claude.Render(all, &claude.RenderOptions{Model: model, Defer: mode != SearchOff})
	for _, p := range box.Problems {
		a.crib.Logger().Warn(p.String())
	}
	s.Routes = box.Routes
	remote, err := a.remoteTools(s, model, mode, entries)
	if tools := append(box.Tools, remote...); len(tools) > 0 {
		s.declare(tools)
	}
	return s, err
}

func (a *Agent) searchMode(entries []*toolcrib.Entry) (SearchMode, error) {
	switch a.opts.Search {
	case SearchOff, SearchLocal, SearchRegex, SearchBM25:
		return a.opts.Search, nil
	case SearchAuto:
	default:
		return "", fmt.Errorf(`search mode %q is not "", "off", "local", "regex" or "bm25"`, a.opts.Search)
	}
	size := 0
	for _, e := range entries {
		if deferrable(e) {
			size += len(e.Name) + len(e.Offer.Description) + len(e.Offer.InputSchema)
		}
	}
	if size <= searchBytes {
		return SearchOff, nil
	}
	return SearchLocal, nil
}

func deferrable(e *toolcrib.Entry) bool {
	return e.Wire.In(claude.Protocol) == nil && !e.AlwaysLoaded && e.AllowedCallers == toolcrib.Direct
}

// freeName returns a name for one of the loop's own tools that none of the user's has.
func (a *Agent) freeName(name string) string {
	for a.crib.Tool(name) != nil {
		name = "loop_" + name
	}
	return name
}
