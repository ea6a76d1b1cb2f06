package history

// This file shrinks a conversation that does not fit the model's context window.

import (
	"slices"

	"github.com/toolcrib/toolcrib/agent/internal/wire"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// smallResult is the size in bytes up to which a result is not worth removing.
const smallResult = 1000

func isAsked(m message) bool {
	return m.asked
}

func sizeOf(messages []message) int {
	size := 0
	for _, m := range messages {
		size += len(m.data)
	}
	return size
}

// split divides the conversation before the user's prompts that have had no reply.
func (h *History) split() (answered, unanswered []message) {
	n := len(h.messages)
	// A prompt may hold an exchange, whose assistant messages are no reply to it.
	endsWithAsked := n > 0 && h.messages[n-1].asked && wire.IsPrompt(h.messages[n-1].data)
	for n > 0 {
		m := h.messages[n-1]
		partOfAsked := endsWithAsked && m.asked
		if !partOfAsked && !wire.IsPrompt(m.data) {
			break
		}
		n--
	}
	return h.messages[:n], h.messages[n:]
}

// BytesSinceReply returns the size of the messages after the model's last one.
func (h *History) BytesSinceReply() int {
	n := len(h.messages)
	for n > 0 && wire.IsUser(h.messages[n-1].data) {
		n--
	}
	return sizeOf(h.messages[n:])
}

// Answered returns the messages that a summary would replace. What the user has
// just said is not among them, so it is kept word for word.
func (h *History) Answered() [][]byte {
	answered, _ := h.split()
	return slices.Clip(h.encoded[:len(answered)])
}

// Summarize puts a summary in the place of [History.Answered].
func (h *History) Summarize(summary []byte) {
	answered, unanswered := h.split()
	first := message{data: summary, asked: slices.ContainsFunc(answered, isAsked)}
	h.added = nil
	h.checkpoint("The conversation neared the context window, and was replaced by a summary.",
		append([]message{first}, unanswered...))
}

// DropUnanswered removes the message being answered, if nothing has followed it,
// and reports whether it did. It is for a message that did not fit the window,
// which would make the API refuse every later one too.
func (h *History) DropUnanswered() bool {
	answered, unanswered := h.split()
	if len(unanswered) == 0 || !unanswered[len(unanswered)-1].asked {
		return false
	}
	h.checkpoint("The last message did not fit the context window, and was left out.", answered)
	return true
}

// Forget leaves out about half of the conversation, and reports whether it could.
// It is the last resort, for when the API will not shrink the conversation itself.
func (h *History) Forget() bool {
	answered, unanswered := h.split()
	size := sizeOf(answered)
	if len(answered) == 0 || sizeOf(unanswered) > size {
		return false // it is the user's message that does not fit, so forgetting would not help
	}
	last := len(answered) - 1
	shorter, canShorten := withEmptiedResults(answered[last])
	// The first message often sets the scene, or is a summary, so a short one goes last of all.
	keepFirst := len(answered[0].data) < size/8

	lastIsMost := len(answered[last].data) > size/2
	if !canShorten || !lastIsMost {
		if h.forgetTurns(answered, keepFirst) {
			return true
		}
	}
	if canShorten {
		messages := slices.Clone(h.messages)
		messages[last] = shorter
		h.rewrite("The latest results did not fit the context window, and some were left out.", messages)
		return true
	}
	return h.forgetTurns(answered, false)
}

// forgetTurns leaves out the older half of the answered messages, and reports
// whether that made the conversation smaller.
func (h *History) forgetTurns(answered []message, keepFirst bool) bool {
	note := message{data: wire.UserText(noteForgotten)}
	stays := func(i int) bool { return answered[i].asked || (i == 0 && keepFirst) }

	// freed[i] is how many bytes a cut before message i saves.
	freed := make([]int, len(answered)+1)
	for i, m := range answered {
		freed[i+1] = freed[i]
		if !stays(i) {
			freed[i+1] += len(m.data)
		}
	}
	enough := max(freed[len(answered)]/2, len(note.data))
	cut := 0
	for _, start := range turnStarts(answered) {
		cut = start
		if freed[cut] > enough {
			break
		}
	}
	if freed[cut] <= len(note.data) {
		return false
	}

	// Where the cut falls inside an earlier task, what remains of that task reads
	// better after its prompt. So the prompt stays too, if it is short.
	prompt := cut - 1
	for prompt > 0 && !wire.IsPrompt(answered[prompt].data) {
		prompt--
	}
	promptSize := len(answered[prompt].data)
	isShort := promptSize < freed[cut]/4 && freed[cut]-promptSize > len(note.data)
	keepPrompt := isShort && !slices.ContainsFunc(answered[:cut], isAsked)

	var kept []message
	for i, m := range answered[:cut] {
		if stays(i) || (i == prompt && keepPrompt) {
			kept = append(kept, withoutResults(m))
		}
	}
	h.added = nil
	h.rewrite("The conversation did not fit the context window, and its oldest turns were left out.",
		slices.Concat(kept, []message{note}, h.messages[cut:]))
	return true
}

// turnStarts returns the places where a conversation can be cut: before each of
// the model's messages that depends on nothing earlier.
func turnStarts(messages []message) []int {
	var starts []int
	openServerCalls := map[string]bool{}
	previousRole := ""
	for i, m := range messages {
		role, blocks, _ := claude.ParseMessage(m.data) // the loop has encoded it
		startsTurn := role == "assistant" && previousRole != "assistant"
		if startsTurn && len(openServerCalls) == 0 && !m.asked {
			starts = append(starts, i)
		}
		for _, block := range blocks {
			if block.IsServerCall() {
				openServerCalls[block.ID] = true
			} else if block.Result != nil {
				delete(openServerCalls, block.ID)
			}
		}
		previousRole = role
	}
	return starts
}

// withoutResults returns a message without the results of calls that are being
// left out. Only an imported message holds both results and a user's words.
func withoutResults(m message) message {
	return m.edited(func(block *jsontree.Value) *jsontree.Value {
		if wire.IsResult(block) {
			return nil
		}
		return block
	})
}

// withEmptiedResults empties results of a message until it is half its size. It
// reports whether the message had any to empty.
func withEmptiedResults(m message) (_ message, emptied bool) {
	const note = "[The call has run, but its result did not fit the context window. Ask for less at a time.]"
	tree := wire.Tree(m.data)
	excess := len(m.data) / 2
	for _, block := range tree.Get("content").Elems() {
		if !wire.IsResult(block) || excess <= 0 {
			continue
		}
		if size := len(block.Get("content").Bytes()); size > smallResult {
			block.Set("content", jsontree.NewArray(wire.Text(note)))
			excess -= size
			emptied = true
		}
	}
	m.data = tree.Bytes()
	return m, emptied
}
