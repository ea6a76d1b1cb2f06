package agent

import (
	"cmp"
	"maps"
	"slices"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const betaInlineTools = "inline-tools-2026-09-15"

// announcement returns a system message that adds the tools which a source has
// added or changed while this agent lives, with their digests. That leaves the
// tools array, and so the history, as it was. A tool that is gone needs none: a
// call to it gets an error result.
func (s *session) announcement() (message []byte, digests map[string]string) {
	model, _ := claude.LookupModel(s.head.Model)
	if !model.SystemMessages || s.head.Frozen || len(s.head.Open) > 0 || !markable(s.messages[len(s.messages)-1]) {
		return nil, nil
	}
	var changed []*toolcrib.Entry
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
	if len(changed) == 0 {
		return nil, nil
	}
	content, digests := jsontree.NewArray(), map[string]string{}
	for i, tool := range claude.Render(changed, nil).Tools {
		definition := tree(tool)
		definition.Delete("strict") // the request's allowance may be used up
		content.Items = append(content.Items, typed("tool_addition").Set("tool", typed("tool_definition").Set("definition", definition)))
		digests[changed[i].Name] = changed[i].Digest()
	}
	return object("role", jsontree.NewString("system")).Set("content", content).Bytes(), digests
}

// announced stores an announcement that the API has taken.
func (s *session) announced(message []byte, digests map[string]string) {
	s.add(entryMessage, message)
	if s.head.Added == nil {
		s.head.Added = map[string]string{}
	}
	maps.Copy(s.head.Added, digests)
	s.needBeta(betaInlineTools)
}

func (s *session) needBeta(beta string) {
	if !slices.Contains(s.head.Betas, beta) {
		s.head.Betas = append(s.head.Betas, beta)
	}
}
