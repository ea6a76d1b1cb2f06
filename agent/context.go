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
	return s.opts.Context != ContextOff && !gjson.GetBytes(s.opts.Request, "context_management").Exists()
}

// contextAfter returns the size of the context with a reply in it. The API reads
// the prompt again after each server tool, and reports the sum.
func (s *session) contextAfter(reply *claude.Reply) int {
	results := 0
	for _, b := range reply.Blocks {
		if b.Result != nil {
			results += len(b.JSON)
		}
	}
	if results == 0 || s.prompt == 0 {
		return reply.Usage.Total()
	}
	return min(reply.Usage.Total(), s.prompt+reply.Usage.Output+results/3)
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

// makeSmaller reports whether it could shrink a context that has passed the window.
func (s *session) makeSmaller() bool {
	return s.shrink() || s.ctx.Err() == nil && (s.startEditing() || s.forget())
}

// shrink has the API summarize the run or, failing that, clear its old results.
// It reports whether the next request will be smaller.
func (s *session) shrink() bool {
	if !s.managed() {
		return false
	}
	if s.opts.Context == ContextEdit {
		return s.startEditing()
	}
	if len(s.head.Open) > 0 || !markable(s.messages[len(s.messages)-1]) {
		return false // a turn cannot be summarized halfway
	}
	old := s.answered() // what the user has just said is kept word for word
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
	var asked []int
	for _, i := range s.head.Asked {
		asked = append(asked, max(0, i-old+1))
	}
	s.checkpoint("The conversation neared the context window, and was replaced by a summary.", append([][]byte{summary}, s.messages[old:]...), slices.Compact(asked))
	s.needBeta(betaCompact)
	s.head.Tokens, s.head.Editing, s.head.Added = 0, false, nil // announcing them again does no harm
	return true
}

// answered returns how many messages come before the user's that have had no reply.
func (s *session) answered() int {
	n := len(s.messages)
	whole := s.asks(n-1) && written(s.messages[n-1]) // with the exchange that a prompt may hold
	for n > 0 && (written(s.messages[n-1]) || whole && s.asks(n-1)) {
		n--
	}
	return n
}

// written reports whether a message is a user's, and not one of results.
func written(message []byte) bool {
	return markable(message) && gjson.GetBytes(message, "content.0.type").Str != "tool_result"
}

// dropOversized removes a message that did not fit the window, which would
// otherwise make the API refuse every later one too.
func (s *session) dropOversized() {
	if n := s.answered(); s.head.TooLong && n < len(s.messages) && s.asks(len(s.messages)-1) {
		s.checkpoint("The last message did not fit the context window, and was left out.", s.messages[:n], nil)
		s.head.Editing = false
	}
	s.head.TooLong = false
}

// startEditing turns on the clearing of old results, and reports whether it was off.
func (s *session) startEditing() bool {
	if !s.managed() || s.head.Editing || s.head.NoEdits {
		return false
	}
	s.head.Editing = true
	s.emit(Event{Type: EventNotice, Text: "The conversation neared the context window; the API now clears old tool results."})
	return true
}
