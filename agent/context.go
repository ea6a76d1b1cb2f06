package agent

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/claude"
)

// bytesPerToken estimates the tokens in what the API has not counted.
const bytesPerToken = 3

// A contextWindow decides when and how a run is made to fit the model's context
// window. The ways, from best to worst: the API summarizes the conversation, the
// API clears old results, or the oldest turns are left out.
type contextWindow struct {
	opts   *Options
	run    *openRun
	sender *sender
}

// isManaged reports whether the loop looks after the window. The user may have
// turned that off, or have taken it over with request fields of their own.
func (w contextWindow) isManaged() bool {
	return w.opts.Context != ContextOff && !gjson.GetBytes(w.opts.Request, "context_management").Exists()
}

// shrinkIfNearlyFull acts before a request, so that the window is seldom passed.
func (w contextWindow) shrinkIfNearlyFull(ctx context.Context) {
	counted := w.run.head.ContextTokens
	if counted == 0 || !w.isManaged() {
		return
	}
	limit := w.opts.contextTokens(w.run.head.Model)
	// The estimate is capped, since most of a large message may be an image, which takes few tokens.
	uncounted := min(w.run.history.BytesSinceReply()/bytesPerToken, limit/10)
	if counted+uncounted >= limit {
		w.shrink(ctx)
	}
}

// shrinkAfterOverflow acts once the window is passed. It reports whether the next request will be smaller.
func (w contextWindow) shrinkAfterOverflow(ctx context.Context) bool {
	if !w.isManaged() {
		return false
	}
	if w.shrink(ctx) {
		return true
	}
	if ctx.Err() != nil {
		return false
	}
	if w.startEditing() {
		return true
	}
	forgot := w.run.history.Forget()
	if forgot {
		w.run.head.ContextTokens = 0
	}
	return forgot
}

// shrink has the API summarize the run or, failing that, clear its old results.
// It reports whether the next request will be smaller.
func (w contextWindow) shrink(ctx context.Context) bool {
	run := w.run
	head := &w.run.head
	if w.opts.Context == ContextEdit {
		return w.startEditing()
	}
	if len(head.OpenServerCalls) > 0 || !run.history.EndsWithUser() {
		return false // a turn cannot be summarized halfway
	}
	messages := run.history.Answered()
	if len(messages) <= 1 {
		return false // there is nothing to summarize, or only a summary
	}
	req := newRequest(w.opts, head, run.setup, messages)
	req.compact = true
	response, err := w.sender.send(ctx, req)
	if refusedAsInvalid(err) {
		return w.startEditing()
	}
	if err != nil {
		return false
	}
	blocks := response.Replayable()
	if !slices.ContainsFunc(blocks, isSummary) {
		return w.startEditing()
	}
	run.history.Summarize(assistantMessage(blocks))
	head.needBeta(betaCompact)
	head.ContextTokens = 0
	head.Editing = false
	return true
}

func isSummary(block claude.Block) bool {
	return block.Type == "compaction" && gjson.GetBytes(block.JSON, "content").Str != ""
}

// startEditing has the API clear old results from now on, and reports whether that is new.
func (w contextWindow) startEditing() bool {
	head := &w.run.head
	if head.Editing || head.EditingRefused {
		return false
	}
	head.Editing = true
	w.run.notify("The conversation neared the context window; the API now clears old tool results.")
	return true
}
