package agent

import (
	"cmp"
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
	agent  *Agent
	run    *openRun
	sender *sender
	model  string // of the next request
}

// isManaged reports whether the loop looks after the window. The user may have
// turned that off, or have taken it over with request fields of their own.
func (w contextWindow) isManaged() bool {
	opts := &w.agent.opts
	return opts.Context != ContextOff && !gjson.GetBytes(opts.Request, "context_management").Exists()
}

// shrinkIfNearlyFull acts before a request, so that the window is seldom passed.
func (w contextWindow) shrinkIfNearlyFull(ctx context.Context) error {
	counted := w.run.head.ContextTokens
	if counted == 0 || !w.isManaged() {
		return nil
	}
	limit := w.agent.opts.contextTokens(w.agent.limitsOf(w.model))
	// The estimate is capped, since most of a large message may be an image, which takes few tokens.
	uncounted := min(w.run.history.BytesSinceReply()/bytesPerToken, limit/10)
	if counted+uncounted < limit {
		return nil
	}
	_, err := w.shrink(ctx)
	return err
}

// shrinkAfterOverflow acts once the window is passed. It reports whether the next request will be smaller.
func (w contextWindow) shrinkAfterOverflow(ctx context.Context) (bool, error) {
	if !w.isManaged() {
		return false, nil
	}
	shrunk, err := w.shrink(ctx)
	if shrunk || err != nil {
		return shrunk, err
	}
	return w.startEditing() || w.forget(), nil
}

// shrinkInBytes acts once a request is too large to be taken at all. The API can
// then neither summarize nor edit it.
func (w contextWindow) shrinkInBytes() bool {
	return w.isManaged() && w.forget()
}

func (w contextWindow) forget() bool {
	forgot := w.run.history.Forget()
	if forgot {
		w.run.head.ContextTokens = 0
	}
	return forgot
}

func (w contextWindow) isCompatible() bool {
	return w.agent.opts.Provider.For(w.model) == claude.Compatible
}

// shrink takes the best way that the endpoint has, and reports whether the next
// request will be smaller. Its error means that no request may follow.
func (w contextWindow) shrink(ctx context.Context) (bool, error) {
	head := &w.run.head
	switch {
	case w.isCompatible():
		return w.forget(), nil
	case w.agent.opts.Context == ContextEdit, head.CompactionRefused, head.Task.CompactionFailed:
		return w.startEditing(), nil
	default:
		return w.compact(ctx)
	}
}

// compact has the API summarize the run or, failing that, clear its old results.
func (w contextWindow) compact(ctx context.Context) (bool, error) {
	run := w.run
	head := &w.run.head
	if len(head.OpenServerCalls) > 0 || !run.history.EndsWithUser() {
		return false, nil // a turn cannot be summarized halfway
	}
	messages := run.history.Answered()
	if len(messages) <= 1 {
		return false, nil // there is nothing to summarize, or only a summary
	}
	req := w.agent.redirected(w.agent.newRequest(head, run.setup, messages), w.model)
	req.compact = true
	response, err := w.sender.send(ctx, req)
	switch {
	case overflowed(err):
		return w.startEditing(), nil
	case refusedAsInvalid(err):
		head.CompactionRefused = mentions(err, "beta", "extra inputs", "support", "unknown", "unrecognized")
		return w.startEditing(), nil
	case isFinal(ctx, err), isOverload(err):
		return false, cmp.Or(err, ctx.Err()) // leaving turns out would be for good, and this is not
	case err != nil:
		return false, nil
	}
	blocks := response.replayable
	if !slices.ContainsFunc(blocks, isSummary) {
		// Each such request costs a whole context. An endpoint that has simply replied will do so again.
		head.CompactionRefused = response.StopReason == "end_turn" || response.StopReason == "tool_use"
		head.Task.CompactionFailed = true
		return w.startEditing(), nil
	}
	run.history.Summarize(assistantMessage(blocks))
	head.needBeta(betaCompact)
	head.ContextTokens = 0
	head.Editing = false
	return true, nil
}

func isSummary(block claude.Block) bool {
	return block.Type == "compaction" && gjson.GetBytes(block.JSON, "content").Str != ""
}

// startEditing has the API clear old results from now on, and reports whether that is new.
func (w contextWindow) startEditing() bool {
	head := &w.run.head
	if head.Editing || head.EditingRefused || w.isCompatible() {
		return false
	}
	head.Editing = true
	w.run.notify("The conversation neared the context window; the API now clears old tool results.")
	return true
}
