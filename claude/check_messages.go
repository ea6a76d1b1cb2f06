package claude

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A mergedTurn is consecutive messages of one role, which the API reads as one turn.
type mergedTurn struct {
	role     string
	messages []*node
	blocks   []*node // where content is a string, that string
}

func (c *checker) messages(list *node) {
	if !list.Is(jsontree.Array) {
		return
	}
	if n := len(list.Items); n > maxMessages || n == 0 && !c.continuesThread() {
		c.fail(list, "message-count", "a request has 1 to %d messages, not %d", maxMessages, n)
	}
	var turns []*mergedTurn
	for _, m := range list.items() {
		if !c.is(m, jsontree.Object) {
			continue
		}
		role := m.str("role")
		what := "message"
		if role == "system" {
			what = "system message"
		}
		if !c.oneOf(m.at("role"), "user", "assistant", "system") || !c.fields(m, what) {
			continue
		}
		if len(turns) == 0 || turns[len(turns)-1].role != role {
			turns = append(turns, &mergedTurn{role: role})
		}
		c.content(m, turns[len(turns)-1])
	}
	for i, turn := range turns {
		if turn.role == "system" {
			c.systemTurn(turns, i)
		}
	}
	c.pairCalls(slices.DeleteFunc(slices.Clone(turns), func(t *mergedTurn) bool { return t.role == "system" }))
	if len(turns) > 0 {
		c.prefill(turns[len(turns)-1])
	}
}

func (c *checker) content(m *node, turn *mergedTurn) {
	turn.messages = append(turn.messages, m)
	content := m.at("content")
	switch {
	case isEmpty(content):
		c.emptyMessage(content, turn.role)
	case content.Is(jsontree.String):
		turn.blocks = append(turn.blocks, content)
		c.lastSeen = content
	case content.Is(jsontree.Array):
		where := map[string]place{"user": inUser, "assistant": inAssistant, "system": inSystemMessage}[turn.role]
		// The API itself puts whitespace between other blocks.
		if where == inAssistant && slices.ContainsFunc(content.Items, func(b *jsontree.Value) bool {
			return !isBlankText(b)
		}) {
			where |= besideOthers
		}
		for _, block := range content.items() {
			if c.block(block, where) {
				turn.blocks = append(turn.blocks, block)
			}
		}
	default:
		b := c.wrongType(content, jsontree.String, jsontree.Array)
		if content.Get("type") != nil {
			b.mend("put the block in a list", func() { m.Set("content", jsontree.NewArray(content.Value)) })
		}
	}
}

func (c *checker) emptyMessage(content *node, role string) {
	m := content.parent
	if role == "system" && m.Get("output_config") != nil {
		return
	}
	certain := role != "assistant" || !content.given() || content.Text != ""
	b := c.report(certain, content, "empty-message", "the message has no content")
	isUser := func(i int) bool {
		return i >= 0 && i < len(m.parent.Items) && m.parent.Items[i].Get("role").Str() == "user"
	}
	switch {
	case len(m.Get("tool_calls").Elems()) > 0:
		return // it is not empty to its author, so it has no mend
	case role == "user" && !isUser(m.index-1) && !isUser(m.index+1):
		// Without it, two assistant turns would join, or the last would be a prefill.
		b.mend("wrote that it is empty", content.putText("(empty message)"))
	case role != "user" || isUser(m.index-1) || hasContent(m.parent.Items[m.index+1]):
		b.mend("removed it", m.drop)
	}
	// In the remaining case the empty message after this one goes first, and the next pass decides.
}

// isEmpty reports whether content is absent, blank text or a list of no blocks.
func isEmpty(content *node) bool {
	blankText := content.Is(jsontree.String) && isBlank(content.Text)
	noBlocks := content.Is(jsontree.Array) && len(content.Items) == 0
	return !content.given() || blankText || noBlocks
}

func isThinking(blockType string) bool {
	return blockType == "thinking" || blockType == "redacted_thinking"
}

func hasContent(m *jsontree.Value) bool {
	return !isBlank(m.Get("content").Str()) || len(m.Get("content").Elems()) > 0
}

func (c *checker) systemTurn(turns []*mergedTurn, i int) {
	var why string
	turn := turns[i]
	afterAssistant := i > 0 && turns[i-1].role == "assistant"
	switch {
	case i == 0 && !c.continuesThread():
		why = "a system message cannot come first; use the top-level system field"
	case c.model.ID != "" && !c.model.SystemMessages:
		why = c.model.ID + " takes no system messages"
	case afterAssistant && !turns[i-1].endsInServerResult():
		why = "a system message must follow a user turn, or a server tool's result"
	case i+1 < len(turns) && turns[i+1].role != "assistant":
		why = "a system message must be last, or be followed by an assistant turn"
	case afterAssistant && slices.ContainsFunc(turn.blocks, isToolChange):
		why = "tools cannot change directly after a paused turn"
	default:
		return
	}
	// A message that only sets the effort has rules of its own, which are not published.
	certain := len(turn.blocks) > 0
	b := c.report(certain, turn.messages[0], "system-message", "%s", why)
	switch {
	case !certain || slices.ContainsFunc(turn.blocks, isToolChange):
		return
	case i == 0 && len(turns) > 1:
		b.mend("moved it there", func() {
			system := c.root.blocks("system")
			for _, m := range turn.messages {
				system.Items = append(system.Items, m.blocks("content").Items...)
				m.drop()
			}
		})
	default:
		b.mend("made it a user message", func() {
			for _, m := range turn.messages {
				m.Set("role", jsontree.NewString("user"))
			}
		})
	}
}

func (t *mergedTurn) endsInServerResult() bool {
	return len(t.blocks) > 0 && isServerResult(t.blocks[len(t.blocks)-1].str("type"))
}

func isToolChange(block *node) bool {
	return block.str("type") == "tool_addition" || block.str("type") == "tool_removal"
}

func isServerResult(blockType string) bool { return strings.HasSuffix(blockType, "_tool_result") }

func (c *checker) prefill(last *mergedTurn) {
	resumes := c.root.Get("resumption").Get("token") != nil || c.root.Get("compaction") != nil || c.opts.CountTokens
	if last.role != "assistant" || len(last.blocks) == 0 || c.model.ID == "" || c.model.Prefill || resumes {
		return
	}
	for _, block := range last.blocks {
		// A server's block marks a paused turn, and a call without its result has its own rule.
		if kind := block.str("type"); strings.HasSuffix(kind, "tool_use") || isServerResult(kind) || kind == "compaction" {
			return
		}
	}
	c.fail(last.messages[len(last.messages)-1], "prefill",
		"%s cannot continue an assistant message; end with a user message", c.model.ID)
}
