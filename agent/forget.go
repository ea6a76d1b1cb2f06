package agent

import (
	"bytes"
	"slices"

	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// forget is the last resort for a history that does not fit the window, where the
// API will not shrink it. It leaves out about half, and reports whether it could.
func (s *session) forget() bool {
	n := s.answered()
	history := sizeOf(s.messages[:n])
	switch {
	case !s.managed() || n == 0 || sizeOf(s.messages[n:]) > history:
		return false // the user's message is what does not fit, and the history must not pay for that
	case len(s.messages[n-1]) > history/2 && s.forgetResults(n-1):
		return true
	}
	cut := 0
	for _, cut = range turnStarts(s.messages[:n]) {
		if sizeOf(s.messages[:cut]) >= history/2 {
			break
		}
	}
	// The first message sets the task, or is a summary; the user's last before the cut is what the rest answers.
	var kept [][]byte
	asked := lastAsk(s.messages[:cut])
	for i, m := range s.messages[:cut] {
		if (i == 0 || i == asked) && len(m) < history/8 {
			kept = append(kept, m)
		}
	}
	kept = append(kept, userSays("[Earlier turns were left out here, to fit the context window. Their calls have taken effect.]"))
	if sizeOf(kept) >= sizeOf(s.messages[:cut]) {
		return false
	}
	s.messages, s.head.Added = append(kept, s.messages[cut:]...), nil
	s.rewrite("The conversation did not fit the context window, and its oldest turns were left out.", unchanged)
	s.head.Tokens = 0
	return true
}

// lastAsk returns the index of the last message that a user wrote, or -1.
func lastAsk(messages [][]byte) int {
	for i, m := range slices.Backward(messages) {
		if written(m) && !bytes.HasPrefix(m, []byte(`{"role":"user","content":[{"type":"text","text":"[`)) { // as the loop's own notes start
			return i
		}
	}
	return -1
}

func sizeOf(messages [][]byte) (size int) {
	for _, m := range messages {
		size += len(m)
	}
	return size
}

// turnStarts returns the assistant messages that depend on nothing before them.
func turnStarts(messages [][]byte) (starts []int) {
	open, previous := map[string]bool{}, ""
	for i, m := range messages {
		role, blocks, _ := claude.ParseMessage(m) // this package has encoded it
		if role == "assistant" && previous != role && len(open) == 0 {
			starts = append(starts, i)
		}
		for _, b := range blocks {
			if b.IsServerCall() {
				open[b.ID] = true
			} else if b.Result != nil {
				delete(open, b.ID)
			}
		}
		previous = role
	}
	return starts
}

// forgetResults empties results of message i until it is half its size, and
// reports whether it had any to empty.
func (s *session) forgetResults(i int) bool {
	m, excess, emptied := tree(s.messages[i]), len(s.messages[i])/2, false
	for _, block := range m.Get("content").Elems() {
		if size := len(block.Get("content").Bytes()); block.Get("type").Str() == "tool_result" && size > 1000 && excess > 0 {
			block.Set("content", jsontree.NewArray(textBlock("[The call has run, but its result did not fit the context window. Ask for less at a time.]")))
			excess, emptied = excess-size, true
		}
	}
	if emptied {
		s.messages = slices.Replace(slices.Clone(s.messages), i, i+1, m.Bytes())
		s.rewrite("The latest results did not fit the context window, and some were left out.", unchanged)
	}
	return emptied
}
