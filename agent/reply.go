package agent

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent/internal/wire"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A response is a whole reply, with what was seen while it streamed.
type response struct {
	*claude.Reply
	replayable    []claude.Block // the blocks that the API would take back
	ownUsage      claude.Usage   // without that of compaction and advisors
	promptTokens  int            // of the request, before any server tool added to the count
	connectorTool string         // a connector's tool that has run in the reply, or ""
}

// resumption returns the token with which the API continues the reply, or "".
func (r *response) resumption() string {
	return gjson.GetBytes(r.StopDetails, "resumption.token").Str
}

func (r *response) hasCalls() bool {
	return slices.ContainsFunc(r.replayable, isCall)
}

func (r *response) isCutOff() bool {
	return r.StopReason == "max_tokens" || r.StopReason == "model_context_window_exceeded"
}

// isPaused reports whether the next reply continues this one.
func (r *response) isPaused() bool {
	return r.StopReason == "pause_turn" || r.StopReason == "compaction" || r.resumption() != ""
}

// blocksToKeep returns the blocks that can be sent back to the API, if any.
func (r *response) blocksToKeep() []claude.Block {
	blocks := r.replayable
	if r.isCutOff() && r.resumption() == "" {
		// A turn cannot end in thinking, and the API would run a call that may be half written.
		for len(blocks) > 0 {
			last := &blocks[len(blocks)-1]
			if !last.IsThinking() && !last.IsServerCall() {
				break
			}
			blocks = blocks[:len(blocks)-1]
		}
	}
	hasContent := slices.ContainsFunc(blocks, func(b claude.Block) bool {
		return b.Type != "text" || strings.TrimSpace(b.Text) != ""
	})
	if !hasContent {
		return nil
	}
	return blocks
}

// contextTokens returns the size of the context with the reply in it. The usage
// can overstate that: the API reads the prompt again after each server tool, and
// reports the sum.
func (r *response) contextTokens() int {
	resultBytes := 0
	for _, block := range r.Blocks {
		if block.Result != nil {
			resultBytes += len(block.JSON)
		}
	}
	if resultBytes == 0 || r.promptTokens == 0 {
		return r.ownUsage.Total()
	}
	return min(r.ownUsage.Total(), r.promptTokens+r.ownUsage.Output+resultBytes/bytesPerToken)
}

// nextState returns where a run stands once the reply is kept.
func (r *response) nextState(hasCalls bool) state {
	// Calls in a reply that stopped for another reason get errors, which the model can act on.
	next := stepNone
	if hasCalls {
		next = stepModel
	}
	isAnswer := r.StopReason == "end_turn" || r.StopReason == "stop_sequence"
	switch {
	case hasCalls && r.StopReason == "tool_use":
		return needsTools
	case !hasCalls && r.isPaused():
		return needsModel
	case r.isCutOff():
		return state{status: Truncated, reason: "the reply was cut off by " + r.StopReason, next: next}
	case !hasCalls && isAnswer:
		return answered
	default:
		return state{status: Stopped, reason: fmt.Sprintf("the reply stopped for the reason %q", r.StopReason), next: next}
	}
}

// keep appends a reply to the conversation, and returns the state that follows it.
func (t *modelTurn) keep(ctx context.Context, response *response) state {
	run := t.run
	head := &t.run.head
	blocks := response.blocksToKeep()
	if len(blocks) > 0 {
		if t.announcement != nil {
			t.announcement.appendTo(run) // only now, since a reply must follow it
		}
		run.history.AppendReply(head.nextReplyID(), assistantMessage(blocks))
	}
	head.noteReply(response)
	head.noteServerBlocks(blocks, run.setup)
	calls := &toolTurn{agent: t.agent, run: run, calls: callsIn(blocks)}
	next := response.nextState(len(calls.calls) > 0)
	var answerFault error
	if next == answered {
		answerFault = reviewAnswer(run)
	}
	run.emit(Event{Type: EventTurn, StopReason: response.StopReason})

	switch {
	case answerFault != nil:
		next = askForAnswerAgain(run, answerFault)
	case next == needsTools:
		calls.refuse(ctx, refuseBadInput)
	case next == needsModel:
		head.Task.Pauses++
	case len(calls.calls) > 0:
		// Any of these calls may be incomplete, or depend on one that never came.
		message := "This call was not run: " + next.reason + ". Make it again, in smaller parts if it was long."
		calls.refuse(ctx, func(*claude.Block) *toolcrib.Error {
			return &toolcrib.Error{Kind: toolcrib.InvalidInput, Message: message}
		})
		calls.close(nil)
	}
	if next.status != Active {
		head.Resumption = ""
	}
	return next
}

// refuseBadInput refuses a call whose input was not JSON, in the form that the API's documentation advises.
func refuseBadInput(call *claude.Block) *toolcrib.Error {
	if call.BadInput == "" {
		return nil
	}
	wrapped := wire.Object("INVALID_JSON", jsontree.NewString(call.BadInput))
	return &toolcrib.Error{Kind: toolcrib.InvalidInput, Message: string(wrapped.Bytes()), Verbatim: true}
}

func assistantMessage(blocks []claude.Block) []byte {
	encoded := make([][]byte, len(blocks))
	for i, block := range blocks {
		encoded[i] = block.JSON
	}
	return wire.Message("assistant", encoded)
}

// noteReply records what a reply that was kept says about the run.
func (h *head) noteReply(response *response) {
	if !h.Task.Paused {
		h.Text = ""
	}
	h.Text += response.Text()
	h.Task.Paused = response.isPaused()
	if !h.Task.Paused {
		h.Task.Pauses = 0
	}
	if h.Task.Choice.forces() {
		h.Task.Choice = Choice{}
	}
	h.Task.Replied = true
	h.Task.Final = nil
	h.Turns++
	h.Task.Turns++
	h.Replied = time.Now().UTC()
	h.ContextTokens = response.contextTokens()
	h.Resumption = response.resumption()
	h.ConnectorsStarted = false
	if response.Container != "" {
		h.Container = response.Container
		h.ContainerExpires = response.ContainerExpires
	}
}

// noteServerBlocks records which calls at Anthropic a reply has opened and closed.
func (h *head) noteServerBlocks(blocks []claude.Block, setup *setup) {
	for _, block := range blocks {
		switch {
		case block.IsServerCall():
			if h.OpenServerCalls == nil {
				h.OpenServerCalls = map[string]*Call{}
			}
			h.OpenServerCalls[block.ID] = serverCall(&block)
		case block.Result != nil:
			delete(h.OpenServerCalls, block.ID)
			h.noteFiles(block.Result.Files)
			h.Untrusted = h.Untrusted || isFromOutside(&block, setup)
		}
	}
}

// isFromOutside reports whether a server tool's result may hold what the web or another server said.
func isFromOutside(result *claude.Block, setup *setup) bool {
	if strings.HasPrefix(result.Type, "web_") || strings.HasPrefix(result.Type, "mcp_") {
		return true
	}
	// With response_inclusion, a web tool's result may show only in that of the code that read it.
	return bytes.Contains(setup.Tools, []byte(`"response_inclusion":`))
}
