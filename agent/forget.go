package agent

import (
	"slices"

	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// What the loop itself says in the user's place.
const (
	noteForgotten   = "[Earlier turns were left out here, to fit the context window. Their calls have taken effect.]"
	noteInterrupted = "[The turn was interrupted here. Go on.]"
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
	// The first message often sets the scene, or is a summary, so a short one goes last of all.
	return s.forgetTurns(n, func(i int) bool { return s.asks(i) || i == 0 && len(s.messages[0]) < history/8 }) ||
		s.forgetResults(n-1) || s.forgetTurns(n, s.asks)
}

// forgetTurns leaves out the older half of the first n messages, but for those that
// stay, and reports whether that made the history smaller.
func (s *session) forgetTurns(n int, stays func(i int) bool) bool {
	note := userSays(noteForgotten)
	freed := make([]int, n+1) // by a cut before each message
	for i, m := range s.messages[:n] {
		if freed[i+1] = freed[i]; !stays(i) {
			freed[i+1] += len(m)
		}
	}
	cut := 0
	for _, cut = range slices.DeleteFunc(turnStarts(s.messages[:n]), s.asks) {
		if freed[cut] > max(freed[n]/2, len(note)) {
			break
		}
	}
	if freed[cut] <= len(note) {
		return false
	}
	// Where the cut falls in an earlier task, the rest reads better after what it answers.
	lead := cut - 1
	for lead > 0 && !written(s.messages[lead]) {
		lead--
	}
	if size := len(s.messages[lead]); size >= freed[cut]/4 || freed[cut]-size <= len(note) || slices.ContainsFunc(s.head.Asked, func(i int) bool { return i < cut }) {
		lead = -1
	}
	var kept [][]byte
	var asked []int
	for i, m := range s.messages {
		switch {
		case i == cut:
			kept = append(kept, note)
		case i > cut:
		case stays(i), i == lead:
			m = withoutResults(m)
		default:
			continue
		}
		if s.asks(i) {
			asked = append(asked, len(kept))
		}
		kept = append(kept, m)
	}
	s.messages, s.head.Asked, s.head.Added = kept, asked, nil
	s.rewrite("The conversation did not fit the context window, and its oldest turns were left out.", unchanged)
	s.head.Tokens = 0
	return true
}

// withoutResults is for an imported message, whose words may follow the results of calls.
func withoutResults(message []byte) []byte {
	m := tree(message)
	content := m.Get("content")
	content.Items = slices.DeleteFunc(content.Items, isResult)
	return m.Bytes()
}

func isResult(block *jsontree.Value) bool { return block.Get("type").Str() == "tool_result" }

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
		if size := len(block.Get("content").Bytes()); isResult(block) && size > 1000 && excess > 0 {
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
