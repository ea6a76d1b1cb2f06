package agent

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A connector's tool runs while the reply streams, and may change things. So its
// calls are stored as they appear: if the reply is then lost, they join the history
// all the same, and neither the API nor the model makes them again unawares.

const lostResult = "outcome_unknown: the reply broke off before this call's result. It may have taken effect: check before you make it again."

func isConnectorCall(id string) bool { return !strings.HasPrefix(id, "srvtoolu_") }

// openConnectorCalls returns the ids of those that run as the next reply begins.
func (h *head) openConnectorCalls() []string {
	var ids []string
	for _, id := range slices.Sorted(maps.Keys(h.Open)) {
		if isConnectorCall(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// noteConnector stores a connector's call or result from a reply that is under way.
func (s *session) noteConnector(block []byte) error {
	s.add(entryConnector, block)
	return s.save()
}

// recoverConnector appends what connectors did in a reply that was not kept, and
// reports whether they did anything.
func (s *session) recoverConnector() bool {
	h, blocks := &s.head, s.unkept
	var unanswered []string
	if h.Sent {
		unanswered, h.Sent = h.openConnectorCalls(), false
	}
	if len(unanswered)+len(blocks) == 0 {
		return false
	}
	for _, id := range unanswered {
		delete(h.Open, id)
	}
	for _, block := range blocks {
		if answers := gjson.GetBytes(block, "tool_use_id"); answers.Exists() {
			unanswered = slices.DeleteFunc(unanswered, func(id string) bool { return id == answers.Str })
		} else {
			unanswered = append(unanswered, gjson.GetBytes(block, "id").Str)
		}
	}
	for _, id := range unanswered {
		blocks = append(blocks, typed("mcp_tool_result").Set("tool_use_id", jsontree.NewString(id)).
			Set("is_error", jsontree.NewBool(true)).Set("content", jsontree.NewArray(textBlock(lostResult))).Bytes())
	}
	s.add(entryMessage, message("assistant", len(blocks), func(i int) []byte { return blocks[i] }))
	h.Untrusted, h.Resumption, h.Ask.Paused = true, "", false
	s.emit(Event{Type: EventNotice, Text: "The connector calls of a reply that was lost were added to the conversation."})
	return true
}
