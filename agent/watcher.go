package agent

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
)

// A replyWatcher follows one reply as it streams. It emits the reply's events, and
// records the calls that run at Anthropic as they happen, since those have run
// even if the reply is then lost.
type replyWatcher struct {
	crib      toolcrib.Door
	run       *openRun
	isSummary bool // the reply is not shown to the user

	openCalls     map[string]*Call // by the API's id
	connectorTool string           // a connector's tool that may have run, or ""
	shownBytes    int              // of text
	shownCalls    int              // how many calls of the client's have begun
	streaming     *Call            // the one among them whose input is coming, or nil
}

func newReplyWatcher(crib toolcrib.Door, run *openRun, isSummary bool) *replyWatcher {
	w := &replyWatcher{crib: crib, run: run, isSummary: isSummary, openCalls: map[string]*Call{}}
	for _, call := range run.head.OpenServerCalls { // they run as the reply begins
		w.open(call)
	}
	return w
}

func (w *replyWatcher) open(call *Call) {
	w.openCalls[call.ID] = call
	if isConnectorCall(call.ID) {
		w.connectorTool = call.Tool
	}
}

// see acts on what one event adds to the reply.
func (w *replyWatcher) see(ctx context.Context, delta claude.Delta) error {
	if w.isSummary {
		return nil
	}
	switch block := delta.Block; {
	case delta.Text != "":
		w.shownBytes += len(delta.Text)
		w.run.emit(Event{Type: EventText, Text: delta.Text})
	case delta.Thinking != "":
		w.run.emit(Event{Type: EventThinking, Text: delta.Thinking})
	case delta.Opened != nil:
		w.seeOpened(delta.Opened)
	case delta.Input != "" && w.streaming != nil:
		w.run.emit(Event{Type: EventInput, Call: w.streaming, Text: delta.Input})
	case block != nil && block.IsCall():
		w.streaming = nil
	case block != nil && block.IsServerCall():
		return w.seeCall(ctx, block)
	case block != nil && block.Result != nil:
		return w.seeResult(ctx, block)
	}
	return nil
}

func (w *replyWatcher) seeOpened(block *claude.Block) {
	id := callID(w.run.head.nextReplyID(), w.shownCalls)
	w.shownCalls++
	w.streaming = &Call{ID: id, Tool: w.run.setup.cribName(block), UseID: block.ID}
	w.run.emit(Event{Type: EventInput, Call: w.streaming})
}

func (w *replyWatcher) seeCall(ctx context.Context, block *claude.Block) error {
	call := serverCall(block)
	w.open(call)
	w.run.emit(Event{Type: EventServerCall, Call: call})
	if block.Type == "mcp_tool_use" {
		return saveConnectorBlock(ctx, w.run, block.JSON)
	}
	return nil
}

func (w *replyWatcher) seeResult(ctx context.Context, block *claude.Block) error {
	call, wasOpen := w.openCalls[block.ID]
	delete(w.openCalls, block.ID)
	if !wasOpen {
		call = &Call{ID: block.ID, Tool: strings.TrimSuffix(block.Type, "_tool_result"), Input: []byte("{}")}
	}
	w.run.emit(Event{Type: EventServerResult, Call: call, ServerResult: block.Result})

	var saveErr error
	if block.Type == "mcp_tool_result" && wasOpen {
		saveErr = saveConnectorBlock(ctx, w.run, block.JSON)
	}
	result := toolcrib.Result{Structured: block.Result.Content}
	if code := block.Result.ErrorCode; code != "" {
		result.Err = &toolcrib.Error{Kind: kindOfCode(code), Message: code}
	}
	if err := w.audit(ctx, call, result); err != nil {
		return err
	}
	return saveErr
}

// finish makes sure that the text and the calls which were shown are those of the whole
// reply. They differ if the API has withdrawn or repeated a block, or has not streamed.
func (w *replyWatcher) finish(response *response) {
	text := response.Text()
	lostCalls := len(callsIn(response.replayable)) < w.shownCalls
	if w.isSummary || w.shownBytes == len(text) && !lostCalls {
		return
	}
	if w.shownBytes > 0 || lostCalls {
		w.run.discard("a part of the reply was withdrawn")
	}
	if text != "" {
		w.run.emit(Event{Type: EventText, Text: text})
	}
}

// fail discards a reply that broke off with err, and audits the calls that it left
// open. It returns err, or else the reason why a call could not be audited.
func (w *replyWatcher) fail(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		w.run.discard("the run was interrupted")
	} else if !errors.Is(err, errOtherAPI) { // another API has shown nothing
		w.run.discard(err.Error())
	}
	for _, id := range slices.Sorted(maps.Keys(w.openCalls)) {
		lost := &toolcrib.Error{Kind: toolcrib.OutcomeUnknown, Message: "The reply broke off before the call's result."}
		if auditErr := w.audit(ctx, w.openCalls[id], toolcrib.Result{Err: lost}); auditErr != nil {
			err = auditErr
		}
	}
	return err
}

func (w *replyWatcher) audit(ctx context.Context, call *Call, result toolcrib.Result) error {
	remote := toolcrib.Call{
		ID:    call.ID,
		Tool:  call.Tool,
		Input: call.Input,
		Run:   w.run.head.ID,
		Door:  "anthropic",
	}
	return w.crib.AuditRemote(context.WithoutCancel(ctx), remote, result)
}

// serverCall returns the call in a block. A connector's tool gets the name that
// it would have if its server were mounted.
func serverCall(block *claude.Block) *Call {
	tool := block.Name
	if block.Group != "" {
		tool = block.Group + "_" + block.Name
	}
	return &Call{ID: block.ID, Tool: tool, Input: block.Input}
}

// kindOfCode translates the error code of a server tool.
func kindOfCode(code string) toolcrib.Kind {
	switch code {
	case "invalid_tool_input", "query_too_long", "url_too_long", "request_too_large",
		"unsupported_content_type", "content_too_large", "output_file_too_large":
		return toolcrib.InvalidInput
	case "file_not_found", "url_not_accessible":
		return toolcrib.NotFound
	case "url_not_allowed", "url_not_in_prior_context", "max_uses_exceeded":
		return toolcrib.PermissionDenied
	case "unavailable", "too_many_requests", "execution_time_exceeded":
		return toolcrib.TransientFailure
	default:
		return toolcrib.Internal
	}
}
