package agent

import (
	"bytes"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// lookBack is how many blocks a breakpoint searches for an earlier cache write.
const lookBack = 20

// marks says where a request's cache breakpoints go. They are never stored.
type marks struct {
	text          []byte
	tools, system int   // offsets in the setup's arrays, or zero
	messages      []int // those whose last block has one
}

// cacheMarks places up to three breakpoints: after the setup, which other runs
// share; at the end; and at the previous end, if that is too far back to be found.
func (s *session) cacheMarks(messages [][]byte, fields *jsontree.Value) (m marks) {
	if s.opts.Cache == CacheOff || fields.Get("cache_control") != nil {
		return m
	}
	control := typed("ephemeral")
	if s.opts.Cache == Cache1h {
		control.Set("ttl", jsontree.NewString("1h"))
	}
	m.text = control.Append([]byte(`,"cache_control":`))
	if len(s.setup.System) > 0 {
		m.system = len(s.setup.System) - len("}]")
	} else {
		m.tools = s.setup.Mark
	}
	last := len(messages) - 1
	if !strings.Contains(s.head.Model, "anthropic.") && !strings.HasPrefix(s.head.Model, "arn:") {
		fields.Set("cache_control", control)
	} else if markable(messages[last]) { // Bedrock's older route takes no top-level marker
		m.messages = append(m.messages, last)
	}
	blocks, replied := 0, false
	for i := last; i >= 0; i-- {
		if replied && markable(messages[i]) {
			if blocks >= lookBack {
				m.messages = append(m.messages, i)
			}
			break
		}
		replied = replied || !markable(messages[i])
		blocks += bytes.Count(messages[i], []byte(`{"type":"`)) // at least one for each block
	}
	return m
}

// markable reports whether a message is a user's, as this package encodes them.
func markable(message []byte) bool {
	return bytes.HasPrefix(message, []byte(`{"role":"user","content":[`)) && bytes.HasSuffix(message, []byte("}]}"))
}

// add adds lead and data to b, with a marker at a nonzero offset of data.
func (m marks) add(b *body, lead, data []byte, at int) {
	if at > 0 {
		b.add(lead, data[:at], m.text, data[at:])
	} else {
		b.add(lead, data)
	}
}
