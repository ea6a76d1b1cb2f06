package agent

// A connector's tool runs at Anthropic while the reply streams, and may change
// things. So its calls are stored as they appear. If the reply is then lost, they
// join the conversation all the same, so that the model does not make them again
// without knowing.

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/agent/internal/wire"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

func isConnectorCall(id string) bool {
	return !strings.HasPrefix(id, "srvtoolu_")
}

// openConnectorCalls returns the ids of the connectors' calls that run as the next reply begins.
func (h *head) openConnectorCalls() []string {
	var ids []string
	for id := range h.OpenServerCalls {
		if isConnectorCall(id) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// saveConnectorBlock stores a connector's call or result from a reply that is still streaming.
func saveConnectorBlock(ctx context.Context, run *openRun, block []byte) error {
	run.history.AddConnectorBlock(block)
	return run.saveDurably(ctx)
}

// recoverConnectorCalls appends what connectors did in a reply that was not kept,
// and reports whether they did anything.
func recoverConnectorCalls(run *openRun) bool {
	head := &run.head
	var unanswered []string
	if head.ConnectorsStarted {
		unanswered = head.openConnectorCalls()
		head.ConnectorsStarted = false
	}
	blocks := slices.Clone(run.history.ConnectorBlocks())
	if len(unanswered) == 0 && len(blocks) == 0 {
		return false
	}
	for _, id := range unanswered {
		delete(head.OpenServerCalls, id)
	}
	for _, block := range blocks {
		if answers := gjson.GetBytes(block, "tool_use_id"); answers.Exists() {
			unanswered = slices.DeleteFunc(unanswered, func(id string) bool { return id == answers.Str })
		} else {
			unanswered = append(unanswered, gjson.GetBytes(block, "id").Str)
		}
	}
	for _, id := range unanswered {
		blocks = append(blocks, lostResult(id))
	}
	run.history.Append(wire.Message("assistant", blocks))
	head.Untrusted = true
	head.Resumption = ""
	head.Task.Paused = false
	run.notify("The connector calls of a reply that was lost were added to the conversation.")
	return true
}

// lostResult returns the result of a connector's call whose real one never came.
func lostResult(id string) []byte {
	const text = "outcome_unknown: the reply broke off before this call's result. " +
		"It may have taken effect: check before you make it again."
	return wire.Typed("mcp_tool_result").
		Set("tool_use_id", jsontree.NewString(id)).
		Set("is_error", jsontree.NewBool(true)).
		Set("content", jsontree.NewArray(wire.Text(text))).
		Bytes()
}

// dropOpenServerCalls removes the calls at Anthropic that will never get their results.
func dropOpenServerCalls(run *openRun, why string) {
	head := &run.head
	if len(head.OpenServerCalls) == 0 {
		return
	}
	run.history.DropServerCalls(why, slices.Collect(maps.Keys(head.OpenServerCalls)))
	head.OpenServerCalls = nil
	head.Resumption = ""
}
