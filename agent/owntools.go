package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/searchtool"
)

// maxCodeResult is the most text that a call from code gets back.
const maxCodeResult = 4 << 20

// sessionKey finds the session in the context of the loop's own tools.
type sessionKey struct{}

func sessionOf(ctx context.Context) *session { return ctx.Value(sessionKey{}).(*session) }

// view returns the Crib with the loop's own tools, under this run's names for them.
func (s *session) view() (toolcrib.Door, error) {
	if slices.ContainsFunc(s.calls, func(b claude.Block) bool { return b.Name == s.setup.Reader || b.Name == s.setup.Searcher }) {
		return s.crib.With(ownTools(s.setup, "")...)
	}
	return s.crib, nil
}

func ownTools(setup *setup, catalogue string) (tools []toolcrib.Tool) {
	if setup.Reader != "" {
		tools = append(tools, toolcrib.Func(setup.Reader,
			"Returns the next part of a tool result that was cut for length. Use it only when a result says that it was cut and you need what follows. It does not call the tool again.",
			readResult))
	}
	if setup.Searcher != "" {
		tools = append(tools, toolcrib.Func(setup.Searcher,
			"Finds tools by what they do and loads their definitions, so that you can call them. Most tools are not loaded yet: search whenever none that you see fits the task, before saying that it cannot be done. It does not search data or the web.\n\n"+catalogue,
			searchTools))
	}
	for i := range tools {
		tools[i].Effect, tools[i].AlwaysLoaded = toolcrib.Read, true
	}
	return tools
}

func (s *session) page() int { return max(cmp.Or(s.opts.MaxResultSize, claude.DefaultMaxText), 16) }

// overflow stores the text that was cut from a result, and says how to read it.
func (s *session) overflow(id, rest string) string {
	s.batch.Put = append(s.batch.Put, toolcrib.Record{Key: s.key(keys.Overflow, id), Version: 1, Value: []byte(rest)})
	return readOn(s.setup.Reader, id, 0)
}

func readOn(reader, id string, offset int) string {
	return fmt.Sprintf(`To read on, call %s with {"id":%q,"offset":%d}.`, reader, id, offset)
}

type readInput struct {
	ID     string `json:"id" desc:"The id in the note at the cut." max:"64"`
	Offset int    `json:"offset" desc:"The byte of the rest to start at, as given in the note." min:"0" default:"0"`
}

func readResult(ctx context.Context, in readInput) (string, error) {
	s, scope := sessionOf(ctx), toolcrib.CallFrom(ctx).Scope()
	records, err := s.store.Get(ctx, keys.Overflow.Key(scope.Caller, scope.Run, in.ID))
	switch {
	case err != nil:
		return "", err
	case len(records) == 0:
		return "", toolcrib.Errorf(toolcrib.NotFound, "No result with the id %q was cut in this conversation.", in.ID)
	case in.Offset >= len(records[0].Value):
		return "", toolcrib.Errorf(toolcrib.InvalidInput, "The rest of that result has only %d bytes.", len(records[0].Value))
	}
	rest := string(records[0].Value)
	start := len(cut.Head(rest, in.Offset))
	part := cut.Head(rest[start:], s.page())
	if end := start + len(part); end < len(rest) {
		part += fmt.Sprintf("\n[The result is cut here: %d more bytes follow. %s]", len(rest)-end, readOn(s.setup.Reader, in.ID, end))
	}
	return part, nil
}

func searchTools(ctx context.Context, in searchtool.Input) ([]toolcrib.Block, error) {
	s := sessionOf(ctx)
	deferred := slices.DeleteFunc(s.visible(ctx), func(e *toolcrib.Entry) bool { return !s.setup.defers(e.Name) })
	found, err := in.Find(ctx, s.opts.Ranker, deferred)
	if len(found) == 0 {
		return []toolcrib.Block{toolcrib.Text(searchtool.NoMatch)}, err
	}
	var blocks []toolcrib.Block
	for _, e := range found {
		blocks = append(blocks, toolcrib.Block{Type: toolcrib.ToolBlock, Text: e.Name})
	}
	return blocks, nil
}
