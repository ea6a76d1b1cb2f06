package httpapi

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A uiChunk is one event of the AI SDK's UI message stream.
type uiChunk struct {
	Type      string `json:"type"`
	ID        string `json:"id,omitempty"`
	MessageID string `json:"messageId,omitempty"`
	Delta     string `json:"delta,omitempty"`

	ToolCallID       string          `json:"toolCallId,omitempty"`
	ToolName         string          `json:"toolName,omitempty"`
	InputTextDelta   string          `json:"inputTextDelta,omitempty"`
	Input            json.RawMessage `json:"input,omitempty"`
	Output           json.RawMessage `json:"output,omitempty"`
	ErrorText        *string         `json:"errorText,omitempty"`
	ProviderExecuted bool            `json:"providerExecuted,omitempty"`

	ApprovalID         string           `json:"approvalId,omitempty"`
	ApprovalDescriptor *approvalDetails `json:"approvalDescriptor,omitempty"`
	Reason             string           `json:"reason,omitempty"`

	Data      any  `json:"data,omitempty"`
	Transient bool `json:"transient,omitempty"`

	FinishReason    string          `json:"finishReason,omitempty"`
	MessageMetadata json.RawMessage `json:"messageMetadata,omitempty"`
}

// A uiStream turns a run's events into the chunks of one message of the assistant or, for a
// client that reconnects, of several.
//
// Two habits of the client shape it. The client runs a call as soon as its input is
// available, unless the call is marked as run by the provider. And it may post again by itself
// whenever each unmarked call of the last step has an output. So every output is marked, and
// no call that waits is.
type uiStream struct {
	*exchange
	out *eventStream
	run string
	seq int64 // of the last event that belongs to the message

	awaited    string // the id of the user's message that is answered; "" takes the first
	replays    bool   // the client takes a new message at each start, which it does only when it reconnects
	begun      bool
	superseded bool // the user's next message has come

	inStep   bool
	drafting bool              // the step's reply has not been kept yet
	openKind string            // "text" or "reasoning", while such a part is open
	openID   string            // of that part
	calls    map[string]string // the state of each call that the client has
}

func (x *exchange) openUIStream(run string, after int64) *uiStream {
	x.w.Header().Set("X-Vercel-Ai-Ui-Message-Stream", "v1")
	return &uiStream{exchange: x, out: x.openStream(), run: run, seq: after, calls: map[string]string{}}
}

// answerID returns the id of the assistant's message that answers one of the user.
func answerID(messageID string) string { return messageID + "-answer" }

// continueMessage makes the stream add to a message that the client has.
func (s *uiStream) continueMessage(message *uiMessage) {
	for _, part := range message.Parts {
		switch {
		case part.ToolCallID == "":
			continue
		case part.State != approvalResponded:
			s.calls[part.ToolCallID] = part.State
		case part.Approval != nil && part.Approval.Approved != nil && !*part.Approval.Approved:
			s.calls[part.ToolCallID] = deniedByClient
		default:
			s.calls[part.ToolCallID] = approvedByClient
		}
	}
	s.begun = true
	s.out.send(uiChunk{Type: "start", MessageID: message.ID})
}

// serve sends the whole stream, or only err if there is one already.
func (s *uiStream) serve(err error) {
	defer s.out.close()
	var run *agent.Run
	if err == nil {
		run, err = s.out.follow(s.run, s.seq, s.handle)
	}
	if err == nil && run == nil {
		run, err = agent.Load(s.out.ctx, s.crib.Crib, s.run)
	}
	if err != nil {
		s.out.send(uiChunk{Type: "error", ErrorText: new(s.out.explain(err))})
	} else {
		s.finish(run)
	}
	s.out.sendText([]byte("[DONE]"))
	s.out.flush()
	if err == nil && s.begun && !s.superseded && isSettled(run) && s.out.ctx.Err() == nil {
		s.noteRead(run, s.seq)
	}
}

// handle sends the chunks of an event, and reports whether the message goes on.
func (s *uiStream) handle(event *agent.Event) bool {
	if event.Type == agent.EventMessage && s.begun && !s.replays {
		s.superseded = true
		return false
	}
	s.seq = max(s.seq, event.Seq)
	if event.Type == agent.EventMessage && event.Message == cmp.Or(s.awaited, event.Message) {
		s.beginAnswer(event.Message)
	}
	if !s.begun {
		return true
	}
	s.translate(event)
	isAnswered := event.Type == agent.EventEnd && event.Run.Status == agent.Done
	return !isAnswered || s.replays
}

// beginAnswer starts the message that answers one of the user.
func (s *uiStream) beginAnswer(messageID string) {
	s.endStep()
	clear(s.calls)
	s.drafting = false
	s.begun = true
	s.out.send(uiChunk{Type: "start", MessageID: answerID(messageID)})
}

func (s *uiStream) translate(event *agent.Event) {
	switch event.Type {
	case agent.EventText:
		s.write("text", event)
	case agent.EventThinking:
		s.write("reasoning", event)
	case agent.EventInput:
		s.draft()
		s.streamInput(event.Call, event.Text)
	case agent.EventDiscard:
		s.discard()
	case agent.EventTurn:
		s.closePart()
		s.drafting = false
	case agent.EventServerCall:
		s.draft()
		s.showInput(event.Call, true)
	case agent.EventCall:
		if !s.clientMayRun(event.Call.Tool) && !s.hasInput(event.Call.ID) {
			s.showInput(event.Call, false)
		}
	case agent.EventResult, agent.EventServerResult:
		s.showOutput(event)
	case agent.EventProgress:
		s.note("data-progress", event)
	case agent.EventNested:
		s.note("data-nested", event)
		if inner := event.Innermost(); inner.Call != nil && s.calls[inner.Call.ID] != "" {
			s.showOutput(inner)
		}
	}
}

// note passes an event of ours to the client's onData. It does not become part of the message.
func (s *uiStream) note(kind string, data any) {
	s.out.send(uiChunk{Type: kind, Data: data, Transient: true})
}

// draft begins the step of a reply, unless it has begun.
func (s *uiStream) draft() {
	if !s.drafting {
		s.beginStep()
		s.drafting = true
	}
}

func (s *uiStream) beginStep() {
	s.endStep()
	s.out.send(uiChunk{Type: "start-step"})
	s.inStep = true
}

func (s *uiStream) endStep() {
	s.closePart()
	if s.inStep {
		s.out.send(uiChunk{Type: "finish-step"})
	}
	s.inStep = false
}

func (s *uiStream) discard() {
	if !s.drafting {
		return
	}
	s.openKind = ""
	maps.DeleteFunc(s.calls, func(_, state string) bool { return state == inputStreaming })
	s.out.send(uiChunk{Type: "reset-step"})
}

// write adds to a part of text or of reasoning.
func (s *uiStream) write(kind string, event *agent.Event) {
	if event.Text == "" {
		return
	}
	s.draft()
	if s.openKind != kind {
		s.closePart()
		s.openKind = kind
		s.openID = strconv.FormatInt(event.Seq, 10)
		s.out.send(uiChunk{Type: kind + "-start", ID: s.openID})
	}
	s.out.send(uiChunk{Type: kind + "-delta", ID: s.openID, Delta: event.Text})
}

func (s *uiStream) closePart() {
	if s.openKind != "" {
		s.out.send(uiChunk{Type: s.openKind + "-end", ID: s.openID})
	}
	s.openKind = ""
}

func (s *uiStream) streamInput(call *agent.Call, piece string) {
	s.closePart()
	if s.calls[call.ID] == "" {
		s.calls[call.ID] = inputStreaming
		s.out.send(uiChunk{Type: "tool-input-start", ToolCallID: call.ID, ToolName: call.Tool})
	}
	if piece != "" {
		s.out.send(uiChunk{Type: "tool-input-delta", ToolCallID: call.ID, InputTextDelta: piece})
	}
}

func (s *uiStream) hasInput(id string) bool {
	return s.calls[id] != "" && s.calls[id] != inputStreaming
}

// showInput gives the client a call's whole input. Unless it is marked as run here, the client may run it.
func (s *uiStream) showInput(call *agent.Call, runHere bool) {
	s.closePart()
	s.calls[call.ID] = inputAvailable
	s.out.send(uiChunk{Type: "tool-input-available", ToolCallID: call.ID, ToolName: call.Tool, Input: inputOf(call), ProviderExecuted: runHere})
}

func inputOf(call *agent.Call) json.RawMessage {
	if len(call.Input) == 0 {
		return json.RawMessage("{}")
	}
	return call.Input
}

// showOutput sends the outcome of a call, if the event has one.
func (s *uiStream) showOutput(event *agent.Event) {
	output := outputOf(event)
	if output == nil {
		return
	}
	id := event.Call.ID
	if !s.hasInput(id) {
		s.showInput(event.Call, true)
	}
	switch {
	case output.IsError && s.calls[id] == deniedByClient:
		s.out.send(uiChunk{Type: "tool-output-denied", ToolCallID: id})
	case output.IsError:
		s.out.send(uiChunk{Type: "tool-output-error", ToolCallID: id, ErrorText: &output.Text, ProviderExecuted: true})
	default:
		s.out.send(uiChunk{Type: "tool-output-available", ToolCallID: id, Output: uiOutput(output.Text), ProviderExecuted: true})
	}
	s.calls[id] = outputAvailable
}

// uiOutput returns a result as the object or array that it spells, or else as a string.
func uiOutput(text string) json.RawMessage {
	if gjson.Parse(text).Type == gjson.JSON && jsontree.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return jsontree.AppendString(nil, text)
}

// showWaits asks the client for what the run waits for. It is called last, when that is known to be current.
func (s *uiStream) showWaits(run *agent.Run) {
	// The client posts its answers once the last step has no other open call, and a sub-agent's own call is one.
	if s.lacksDelegatedCall(run) {
		s.beginStep()
	}
	for _, approval := range run.Pending {
		call := callOfApproval(&approval)
		if !s.hasInput(call.ID) {
			delete(s.calls, call.ID) // so that the repaired input replaces the model's
			s.streamInput(call, string(call.Input))
		}
		s.calls[call.ID] = approvalRequested
		s.out.send(uiChunk{
			Type:               "tool-approval-request",
			ToolCallID:         call.ID,
			ApprovalID:         approval.ID,
			ApprovalDescriptor: s.detailsOf(&approval),
			Reason:             approval.Reason,
		})
	}
	for _, call := range run.Deferred {
		if s.calls[call.ID] != inputAvailable {
			s.showInput(callOfExternal(&call), false)
		}
		if call.Form != nil {
			s.out.send(uiChunk{Type: "data-question", ID: call.ID, Data: questionOf(&call)})
		}
	}
}

func (s *uiStream) lacksDelegatedCall(run *agent.Run) bool {
	lacks := false
	for _, approval := range run.Pending {
		lacks = lacks || run.Delegated[approval.ID] != "" && s.calls[callOfApproval(&approval).ID] == ""
	}
	for _, call := range run.Deferred {
		lacks = lacks || run.Delegated[call.ID] != "" && s.calls[call.ID] == ""
	}
	return lacks
}

// A uiQuestion is a tool's question for the user. The output of its call answers it.
type uiQuestion struct {
	ToolCallID string `json:"toolCallId"`
	*toolcrib.Form
}

func questionOf(call *toolcrib.ExternalCall) uiQuestion { return uiQuestion{call.ID, call.Form} }

var finishReasons = map[agent.Status]string{agent.Done: "stop", agent.Waiting: "tool-calls", agent.Truncated: "length"}

func (s *uiStream) finish(run *agent.Run) {
	if !s.begun {
		s.finishUnanswered(run)
		return
	}
	if !s.superseded {
		s.showWaits(run)
	}
	s.endStep()
	metadata := uiMetadata(run, s.seq)
	if trouble := s.trouble(run); trouble != "" && !s.superseded {
		s.out.send(uiChunk{Type: "message-metadata", MessageMetadata: metadata})
		s.out.send(uiChunk{Type: "error", ErrorText: &trouble})
		return
	}
	s.out.send(uiChunk{Type: "finish", FinishReason: cmp.Or(finishReasons[run.Status], "other"), MessageMetadata: metadata})
}

// finishUnanswered ends a stream in which no answer has begun.
func (s *uiStream) finishUnanswered(run *agent.Run) {
	switch {
	case slices.ContainsFunc(run.Queued, func(m agent.QueuedMessage) bool { return m.ID == s.awaited }):
		s.note("data-queued", map[string]any{"message": s.awaited, "status": run.Status})
	case s.awaited != "":
		const dropped = "The run will not answer this message. It was dropped from the queue, as by a cancellation. Send it as a new one."
		s.out.send(uiChunk{Type: "error", ErrorText: new(dropped)})
		return
	}
	s.out.send(uiChunk{Type: "finish", FinishReason: "other"})
}

// uiMetadata returns the metadata of a message that has the run's events up to seq.
func uiMetadata(run *agent.Run, seq int64) json.RawMessage {
	return json.RawMessage(`{"toolcrib":{"status":"` + string(run.Status) + `","seq":` + strconv.FormatInt(seq, 10) + `}}`)
}
