package agent

import (
	"context"
	"fmt"
	"slices"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/searchtool"
)

// The loop has two tools of its own: one reads the rest of a result that was cut,
// and one searches the tools that are deferred.
const (
	readerName  = "read_result"
	aboutReader = "Returns the next part of a tool result that was cut for length. " +
		"Use it only when a result says that it was cut and you need what follows. It does not call the tool again."
	aboutSearcher = "Finds tools by what they do and loads their definitions, so that you can call them. " +
		"Most tools are not loaded yet: search whenever none that you see fits the task, " +
		"before saying that it cannot be done. It does not search data or the web.\n\n"

	// readerNoteSize is the room beside a page of the reader for the note that says how to read on.
	readerNoteSize = 1024
)

// ownTools returns those of the loop's own tools that a setup has, under its names
// for them. The catalogue ends the searcher's description, so only a tool that is
// going to be declared needs it.
func (a *Agent) ownTools(setup *setup, catalogue string) []toolcrib.Tool {
	handlers := ownHandlers{agent: a, setup: setup}
	var tools []toolcrib.Tool
	if setup.Reader != "" {
		tools = append(tools, toolcrib.Func(setup.Reader, aboutReader, handlers.readResult))
	}
	if setup.Searcher != "" {
		tools = append(tools, toolcrib.Func(setup.Searcher, aboutSearcher+catalogue, handlers.searchTools))
	}
	for i := range tools {
		tools[i].Effect = toolcrib.Read
		tools[i].AlwaysLoaded = true
	}
	return tools
}

// keepOverflow stores the text that was cut from the result of a call in the
// run's current turn. It returns the note that tells the model how to read it.
func keepOverflow(run *openRun, call int, rest string) string {
	id := fmt.Sprintf("%d.%d", run.head.Turns, call)
	record := toolcrib.Record{Key: run.key(keys.Overflow, id), Version: 1, Value: []byte(rest)}
	run.unsaved.Put = append(run.unsaved.Put, record)
	return howToReadOn(run.setup.Reader, id, 0)
}

func howToReadOn(reader, id string, offset int) string {
	return fmt.Sprintf(`To read on, call %s with {"id":%q,"offset":%d}.`, reader, id, offset)
}

type ownHandlers struct {
	agent *Agent
	setup *setup
}

type readInput struct {
	ID     string `json:"id" desc:"The id in the note at the cut." max:"64"`
	Offset int    `json:"offset" desc:"The byte of the rest to start at, as given in the note." min:"0" default:"0"`
}

func (h ownHandlers) readResult(ctx context.Context, in readInput) (string, error) {
	scope := toolcrib.CallFrom(ctx).Scope()
	records, err := h.agent.crib.Store().Get(ctx, keys.Overflow.Key(scope.Caller, scope.Run, in.ID))
	if err != nil {
		return "", err
	}
	if len(records) == 0 {
		return "", toolcrib.Errorf(toolcrib.NotFound, "No result with the id %q was cut in this conversation.", in.ID)
	}
	rest := string(records[0].Value)
	if in.Offset >= len(rest) {
		return "", toolcrib.Errorf(toolcrib.InvalidInput, "The rest of that result has only %d bytes.", len(rest))
	}
	start := len(cut.Head(rest, in.Offset)) // never inside a character
	page := cut.Head(rest[start:], h.agent.opts.pageSize())
	end := start + len(page)
	if end == len(rest) {
		return page, nil
	}
	note := howToReadOn(h.setup.Reader, in.ID, end)
	return fmt.Sprintf("%s\n[The result is cut here: %d more bytes follow. %s]", page, len(rest)-end, note), nil
}

func (h ownHandlers) searchTools(ctx context.Context, in searchtool.Input) ([]toolcrib.Block, error) {
	deferred := slices.DeleteFunc(h.agent.offeredTools(ctx), func(e *toolcrib.Entry) bool {
		return !h.setup.defers(e.Name)
	})
	found, err := in.Find(ctx, h.agent.opts.Ranker, deferred)
	if len(found) == 0 {
		return []toolcrib.Block{toolcrib.Text(searchtool.NoMatch)}, err
	}
	var blocks []toolcrib.Block
	for _, entry := range found {
		blocks = append(blocks, toolcrib.Block{Type: toolcrib.ToolBlock, Text: entry.Name})
	}
	return blocks, nil
}
