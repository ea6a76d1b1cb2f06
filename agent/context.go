package agent

import (
	"slices"

	"github.com/tidwall/gjson"
	"github.com/toolcrib/toolcrib/claude"
)

const (
	betaCompact = "compact-2026-09-04"
	betaEdit    = "context-management-2025-06-27"
)

func (s *session) contextTokens() int {
	if s.opts.ContextTokens > 0 {
		return s.opts.ContextTokens
	}
	if model, known := claude.LookupModel(s.head.Model); known {
		return model.ContextWindow / 5 * 4
	}
	return 160_000
}

// managed reports whether the loop looks after the context, rather than nobody
// or the user's own request fields.
func (s *session) managed() bool {
	return s.opts.Context != ContextOff && !gjson.GetBytes(s.opts.Extra, "context_management").Exists()
}

// makeRoom shrinks a context that has grown near the window.
func (s *session) makeRoom() error {
	unsent := 0
	for _, m := range slices.Backward(s.messages) {
		if !markable(m) {
			break
		}
		unsent += len(m)
	}
	// What came since the last count is taken at three bytes a token, but no more than
	// a tenth of the room, since most of a large message may be an image.
	if s.head.Tokens > 0 && s.head.Tokens+min(unsent/3, s.contextTokens()/10) >= s.contextTokens() {
		s.shrink()
	}
	return s.ctx.Err()
}

// shrink has the API summarize the run or, failing that, clear its old results.
// It reports whether the next request will be smaller.
func (s *session) shrink() bool {
	if !s.managed() || s.head.Editing {
		return false
	}
	if s.opts.Context == ContextEdit {
		return s.startEditing()
	}
	if len(s.head.Open) > 0 || !markable(s.messages[len(s.messages)-1]) {
		return false // a turn cannot be summarized halfway
	}
	// What the user has just said is kept word for word.
	old := len(s.messages)
	for old > 0 && markable(s.messages[old-1]) && gjson.GetBytes(s.messages[old-1], "content.0.type").Str != "tool_result" {
		old--
	}
	if old <= 1 {
		return false // there is nothing to summarize, or only a summary
	}
	reply, err := s.exchange(request{messages: s.messages[:old], maxTokens: s.maxTokens(), compact: true})
	if err != nil {
		return refusedAsInvalid(err) && s.startEditing()
	}
	blocks := reply.Replayable()
	if !slices.ContainsFunc(blocks, func(b claude.Block) bool {
		return b.Type == "compaction" && gjson.GetBytes(b.JSON, "content").Str != ""
	}) {
		return s.startEditing()
	}
	summary := message("assistant", len(blocks), func(i int) []byte { return blocks[i].JSON })
	s.checkpoint("The conversation neared the context window, and was replaced by a summary.", append([][]byte{summary}, s.messages[old:]...))
	s.needBeta(betaCompact)
	s.head.Tokens, s.head.Added = 0, nil // the announcements went with the messages
	return true
}

// startEditing turns on the clearing of old results, and reports whether it was off.
func (s *session) startEditing() bool {
	if !s.managed() || s.head.Editing {
		return false
	}
	s.head.Editing = true
	s.emit(Event{Type: EventNotice, Text: "The conversation neared the context window; the API now clears old tool results."})
	return true
}
