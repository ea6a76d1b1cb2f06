package httpapi

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
)

// An agEvent is one event of AG-UI.
type agEvent struct {
	Type      string `json:"type"`
	ThreadID  string `json:"threadId,omitempty"`
	RunID     string `json:"runId,omitempty"`
	MessageID string `json:"messageId,omitempty"`
	Role      string `json:"role,omitempty"`
	Delta     string `json:"delta,omitempty"`

	ToolCallID      string  `json:"toolCallId,omitempty"`
	ToolCallName    string  `json:"toolCallName,omitempty"`
	ParentMessageID string  `json:"parentMessageId,omitempty"`
	Content         *string `json:"content,omitempty"`

	Messages []agMessage  `json:"messages,omitzero"`
	Name     string       `json:"name,omitempty"`
	Value    *agent.Event `json:"value,omitempty"`
	Outcome  *agOutcome   `json:"outcome,omitempty"`
	Message  string       `json:"message,omitempty"`
	Code     string       `json:"code,omitempty"`
}

type agOutcome struct {
	Type               string        `json:"type"`
	Interrupts         []agInterrupt `json:"interrupts,omitempty"`
	PendingToolCallIDs []string      `json:"pendingToolCallIds,omitempty"`
}

type agInterrupt struct {
	ID             string           `json:"id"`
	Reason         string           `json:"reason"`
	Message        string           `json:"message"`
	ToolCallID     string           `json:"toolCallId"`
	ResponseSchema json.RawMessage  `json:"responseSchema"`
	ExpiresAt      time.Time        `json:"expiresAt"`
	Metadata       *approvalDetails `json:"metadata,omitempty"`
}

const verdictSchema = `{"type":"object","properties":{"approved":{"type":"boolean"},"reason":{"type":"string"},` +
	`"editedArgs":{"type":"object"}},"required":["approved"]}`

// An agStream turns a run's events into those of AG-UI.
//
// A client whose copy of the thread may be out of date first gets a snapshot. The events of
// the latest message are then replayed, without what that has shown.
type agStream struct {
	*exchange
	out    *eventStream
	thread string
	run    string

	shown   map[string]bool // the ids of the whole messages and the calls that the client has
	drafted []string        // the ids of the calls in a reply that has not been kept yet
	reply   string          // the id of the latest reply
	thought string          // the id of the latest reply whose thinking was streamed
	// answered has the ids of the calls that the client has sent results for.
	answered map[string]func() (toolcrib.Result, error)
	// outputs are those of the calls that have ended during the stream, which a transcript may not have yet.
	outputs map[string]*agent.Output

	open    string // "text", "thinking" or "call", while one is being streamed
	openID  string
	hasArgs bool // of the open call
	err     error
}

func (x *exchange) openAGStream(in *chatInput, run string) *agStream {
	return &agStream{
		exchange: x,
		out:      x.openStream(),
		thread:   in.run,
		run:      run,
		shown:    map[string]bool{},
		answered: in.results,
		outputs:  map[string]*agent.Output{},
	}
}

func thinkingID(reply string) string { return reply + "-thinking" }

func resultID(call string) string { return call + "-result" }

func (s *agStream) serve(started chatStart, wait bool) {
	defer s.out.close()
	s.out.send(agEvent{Type: "RUN_STARTED", ThreadID: s.thread, RunID: s.run})
	if started.before == nil && started.receipt == nil {
		s.out.send(agEvent{Type: "MESSAGES_SNAPSHOT", Messages: []agMessage{}})
		s.out.send(agEvent{Type: "RUN_FINISHED", ThreadID: s.thread, RunID: s.run})
		return
	}
	run, err := s.stream(started, wait)
	err = cmp.Or(err, s.err)
	if err == nil {
		s.closePart()
		s.showWaits(run)
	}
	if err != nil {
		s.out.send(agEvent{Type: "RUN_ERROR", Message: s.out.explain(err), Code: "unavailable"})
	} else if trouble := s.trouble(run); trouble != "" {
		s.out.send(agEvent{Type: "RUN_ERROR", Message: trouble, Code: string(run.Status)})
	} else {
		s.out.send(agEvent{Type: "RUN_FINISHED", ThreadID: s.thread, RunID: s.run, Outcome: s.outcomeOf(run)})
	}
}

// stream sends all that happens until the run pauses, and returns the run as it then is.
func (s *agStream) stream(started chatStart, wait bool) (*agent.Run, error) {
	receipt := started.receipt
	wasIdle := started.before == nil || isSettled(started.before)
	if receipt != nil && !receipt.Repeated && !receipt.Queued && wasIdle {
		s.shown[receipt.MessageID] = true
		return s.out.follow(s.thread, receipt.After, s.handle)
	}
	run := s.snapshot()
	if s.err != nil {
		return nil, s.err
	}
	if err := s.out.awaitIfAsked(run, wait); err != nil {
		return nil, err
	}
	after := run.Seq
	if run.Status == agent.Active { // a reply may be half written
		after = max(run.MessageSeq-1, 0)
	}
	return s.out.follow(s.thread, after, s.handle)
}

func (s *agStream) handle(event *agent.Event) bool {
	switch event.Type {
	case agent.EventMessage:
		s.showUserMessage(event)
	case agent.EventText, agent.EventThinking, agent.EventInput:
		s.reply = event.Message
		if !s.shown[event.Message] {
			s.write(event)
		}
	case agent.EventDiscard:
		s.discard()
	case agent.EventTurn:
		s.closePart()
		s.reply = event.Message
		s.shown[event.Message] = true
		s.drafted = nil
	case agent.EventCall, agent.EventServerCall:
		if event.Type == agent.EventServerCall || !s.clientMayRun(event.Call.Tool) {
			s.showCall(event.Call)
		}
	case agent.EventResult, agent.EventServerResult:
		s.showResult(event)
	case agent.EventProgress, agent.EventNested:
		s.out.send(agEvent{Type: "CUSTOM", Name: "toolcrib." + string(event.Type), Value: event})
		if inner := event.Innermost(); inner.Call != nil && s.shown[inner.Call.ID] {
			s.showResult(inner)
		}
	}
	return s.err == nil
}

// showUserMessage shows a message that was queued, or that another client has sent.
func (s *agStream) showUserMessage(event *agent.Event) {
	if !s.shown[event.Message] {
		s.snapshot()
	}
}

func (s *agStream) write(event *agent.Event) {
	switch {
	case event.Type == agent.EventInput && !s.clientMayRun(event.Call.Tool):
		if !s.shown[event.Call.ID] {
			s.drafted = append(s.drafted, event.Call.ID)
			s.beginCall(event.Call)
		}
		s.writeArgs(event.Call.ID, event.Text)
	case event.Type == agent.EventText && event.Text != "":
		if s.beginPart("text", event.Message) {
			s.out.send(agEvent{Type: "TEXT_MESSAGE_START", MessageID: s.openID, Role: "assistant"})
		}
		s.out.send(agEvent{Type: "TEXT_MESSAGE_CONTENT", MessageID: s.openID, Delta: event.Text})
	case event.Type == agent.EventThinking && event.Text != "":
		s.thought = event.Message
		if s.beginPart("thinking", thinkingID(event.Message)) {
			s.out.send(agEvent{Type: "REASONING_START", MessageID: s.openID})
			s.out.send(agEvent{Type: "REASONING_MESSAGE_START", MessageID: s.openID, Role: "reasoning"})
		}
		s.out.send(agEvent{Type: "REASONING_MESSAGE_CONTENT", MessageID: s.openID, Delta: event.Text})
	}
}

// beginPart makes a part the open one, and reports whether it was not.
func (s *agStream) beginPart(kind, id string) bool {
	if s.open == kind && s.openID == id {
		return false
	}
	s.closePart()
	s.open = kind
	s.openID = id
	return true
}

func (s *agStream) closePart() {
	switch s.open {
	case "text":
		s.out.send(agEvent{Type: "TEXT_MESSAGE_END", MessageID: s.openID})
	case "thinking":
		s.out.send(agEvent{Type: "REASONING_MESSAGE_END", MessageID: s.openID})
		s.out.send(agEvent{Type: "REASONING_END", MessageID: s.openID})
	case "call":
		if !s.hasArgs {
			s.writeArgs(s.openID, "{}")
		}
		s.out.send(agEvent{Type: "TOOL_CALL_END", ToolCallID: s.openID})
	}
	s.open = ""
}

func (s *agStream) beginCall(call *agent.Call) {
	s.beginPart("call", call.ID)
	s.hasArgs = false
	s.shown[call.ID] = true
	s.out.send(agEvent{Type: "TOOL_CALL_START", ToolCallID: call.ID, ToolCallName: call.Tool, ParentMessageID: s.reply})
}

func (s *agStream) writeArgs(id, piece string) {
	if piece != "" && s.open == "call" && s.openID == id {
		s.hasArgs = true
		s.out.send(agEvent{Type: "TOOL_CALL_ARGS", ToolCallID: id, Delta: piece})
	}
}

// showCall sends a whole call, unless the client has it.
func (s *agStream) showCall(call *agent.Call) {
	if !s.shown[call.ID] {
		s.beginCall(call)
		s.writeArgs(call.ID, string(call.Input))
		s.closePart()
	}
}

// showResult sends the outcome of a call, if the event has one.
func (s *agStream) showResult(event *agent.Event) {
	output := outputOf(event)
	if output == nil || s.shown[resultID(event.Call.ID)] {
		return
	}
	s.outputs[event.Call.ID] = output
	// A front end may run a call as soon as it is streamed, though policy has just denied it.
	if !s.shown[event.Call.ID] {
		s.snapshot()
		return
	}
	s.closePart()
	id := event.Call.ID
	s.shown[resultID(id)] = true
	s.out.send(agEvent{Type: "TOOL_CALL_RESULT", MessageID: resultID(id), ToolCallID: id, Role: "tool", Content: &output.Text})
}

// discard takes back a reply that broke off. Only a snapshot can do that.
func (s *agStream) discard() {
	if s.shown[s.reply] {
		return
	}
	for _, id := range s.drafted {
		delete(s.shown, id)
	}
	s.drafted = nil
	s.snapshotBefore(s.reply)
}

// showWaits sends the calls that the client may now run. It is called last, when those are known to be current.
func (s *agStream) showWaits(run *agent.Run) {
	for _, call := range run.Deferred {
		s.showCall(callOfExternal(&call))
	}
}

func (s *agStream) outcomeOf(run *agent.Run) *agOutcome {
	if run.Status == agent.Cancelled {
		return &agOutcome{Type: "cancelled"}
	}
	var interrupts []agInterrupt
	var pending []string
	for _, approval := range run.Pending {
		interrupts = append(interrupts, agInterrupt{
			ID:             approval.ID,
			Reason:         "tool_call",
			Message:        strings.TrimSpace(approval.Tool + " needs approval. " + approval.Reason),
			ToolCallID:     callOfApproval(&approval).ID,
			ResponseSchema: json.RawMessage(verdictSchema),
			ExpiresAt:      approval.Expires,
			Metadata:       s.detailsOf(&approval),
		})
	}
	for _, call := range run.Deferred {
		if call.Form == nil {
			pending = append(pending, call.ID)
			continue
		}
		interrupts = append(interrupts, agInterrupt{
			ID:             call.ID,
			Reason:         "input_required",
			Message:        call.Form.Message,
			ToolCallID:     call.ID,
			ResponseSchema: call.Form.Schema,
			ExpiresAt:      call.Expires,
		})
	}
	if len(interrupts) > 0 {
		return &agOutcome{Type: "interrupt", Interrupts: interrupts}
	}
	return &agOutcome{Type: "success", PendingToolCallIDs: pending}
}
