package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/searchtool"
)

const betaInlineTools = "inline-tools-2026-09-15"

// An announcement is a system message that adds tools, with their digests.
type announcement struct {
	message []byte
	digests map[string]string
}

// followTools tells the model of the tools that a source has added or changed while
// this agent lives. It prefers the ways that leave the cache and the thinking as they
// are: a deferred tool that nothing refers to, and then an announcement, which it
// returns. A tool that is gone needs neither: a call to it gets an error result.
func (s *session) followTools() *announcement {
	changed := s.changedTools()
	if len(changed) == 0 {
		return nil
	}
	model, known := claude.LookupModel(s.head.Model)
	bound := !known || model.PrefixCheck
	if !s.setup.searches() || s.opts.Search == SearchOff {
		if mode, _ := s.searchMode(changed); mode != SearchOff && s.opts.Search == SearchAuto {
			s.redeclare(changed, true, bound)
			return nil
		}
	} else {
		mentioned := toolsMentioned(s.messages)
		var unseen []*toolcrib.Entry
		changed = slices.DeleteFunc(changed, func(e *toolcrib.Entry) bool {
			hidden := deferrable(e) && !mentioned[e.Name] && (s.setup.Digests[e.Name] == "" || s.setup.defers(e.Name))
			if hidden {
				unseen = append(unseen, e)
			}
			return hidden
		})
		s.redeclare(unseen, true, false)
	}
	if len(changed) == 0 || !model.SystemMessages || s.head.Frozen {
		s.redeclare(changed, false, bound)
		return nil
	}
	content := jsontree.NewArray()
	for _, tool := range lateDefinitions(changed, false) {
		content.Items = append(content.Items, typed("tool_addition").Set("tool", typed("tool_definition").Set("definition", tool)))
	}
	return &announcement{object("role", jsontree.NewString("system")).Set("content", content).Bytes(), digestsOf(changed)}
}

func (s *session) changedTools() (changed []*toolcrib.Entry) {
	if s.pinned || len(s.head.Open) > 0 || !markable(s.messages[len(s.messages)-1]) {
		return nil
	}
	for _, e := range s.visible(s.ctx) {
		// An old run is not told of a new configuration, only of what a source has changed since.
		known := s.known[e.Name]
		asAtFirst := known == e || known != nil && known.Digest() == e.Digest()
		if asAtFirst && s.head.Added[e.Name] == "" || e.Name == s.setup.Reader || e.Name == s.setup.Searcher {
			continue
		}
		if has := cmp.Or(s.head.Added[e.Name], s.setup.Digests[e.Name]); has != e.Digest() && e.Wire.In(claude.Protocol) == nil {
			changed = append(changed, e)
		}
	}
	return changed
}

// toolsMentioned returns the names in calls, references and announcements, among others.
func toolsMentioned(messages [][]byte) map[string]bool {
	names := map[string]bool{}
	for _, m := range messages {
		for after := range bytes.SplitSeq(m, []byte(`name":"`)) {
			name, _, _ := bytes.Cut(after, []byte{'"'})
			names[string(name)] = true
		}
	}
	return names
}

func lateDefinitions(entries []*toolcrib.Entry, deferred bool) (tools []*jsontree.Value) {
	for _, tool := range claude.Render(entries, &claude.RenderOptions{Defer: deferred}).Tools {
		definition := tree(tool)
		definition.Delete("strict") // the request's allowance may be used up
		tools = append(tools, definition)
	}
	return tools
}

func digestsOf(entries []*toolcrib.Entry) map[string]string {
	digests := make(map[string]string, len(entries))
	for _, e := range entries {
		digests[e.Name] = e.Digest()
	}
	return digests
}

// redeclare gives the run a tools array that has the entries. If the model sees that
// change and binds its thinking to the tools, unbind has the thinking removed.
func (s *session) redeclare(entries []*toolcrib.Entry, deferred, unbind bool) {
	if len(entries) == 0 {
		return
	}
	old := s.setup
	encoded, err := s.extendSetup(entries, deferred)
	if err == nil {
		err = s.preflight()
	}
	if err != nil {
		s.setup, s.pinned = old, true
		s.crib.Logger().Warn("the run goes on without the tools that have changed", "run", s.head.ID, "error", err)
		return
	}
	s.add(entrySetup, encoded)
	s.noteAdded(digestsOf(entries))
	if unbind && slices.ContainsFunc(s.messages, hasThinking) {
		s.rewrite("The tools have changed, so the earlier thinking was removed.", unchanged)
	}
}

func hasThinking(message []byte) bool {
	return gjson.GetBytes(message, `content.#(type%"*thinking")`).Exists()
}

// extendSetup replaces the session's setup with one that has the entries, and returns it encoded.
func (s *session) extendSetup(entries []*toolcrib.Entry, deferred bool) ([]byte, error) {
	next := *s.setup
	next.Digests = digestsOf(entries)
	for name, digest := range s.setup.Digests {
		next.Digests[name] = cmp.Or(next.Digests[name], digest)
	}
	if deferred && !next.searches() {
		next.Searcher = s.freeName(searchtool.Name)
		view, err := s.crib.With(ownTools(&next, searchtool.Describe(entries))...)
		if err != nil {
			return nil, err
		}
		entries = append(slices.Clip(entries), view.Tool(next.Searcher))
	}
	var tools []json.RawMessage
	index := map[string]int{}
	for i, tool := range gjson.ParseBytes(next.Tools).Array() {
		tools, index[tool.Get("name").Str] = append(tools, []byte(tool.Raw)), i
	}
	for _, tool := range lateDefinitions(entries, deferred) {
		if i, has := index[tool.Get("name").Str()]; has {
			tools[i] = tool.Bytes()
		} else {
			tools = append(tools, tool.Bytes())
		}
	}
	next.declare(tools)
	s.setup = &next
	return next.seal()
}

// announced stores an announcement that the API has taken.
func (s *session) announced(a *announcement) {
	s.add(entryMessage, a.message)
	s.noteAdded(a.digests)
	s.needBeta(betaInlineTools)
}

func (s *session) noteAdded(digests map[string]string) {
	if s.head.Added == nil {
		s.head.Added = map[string]string{}
	}
	maps.Copy(s.head.Added, digests)
}

func (s *session) needBeta(beta string) {
	if !slices.Contains(s.head.Betas, beta) {
		s.head.Betas = append(s.head.Betas, beta)
	}
}
