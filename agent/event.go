package agent

import (
	"encoding/json"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
)

// An EventType says which fields of an [Event] count.
type EventType string

// The types of event. When a run goes on after a wait or a crash, EventCall and
// EventResult come again for each call that had not ended, with the same Call.ID.
const (
	EventMessage  EventType = "message"  // the run has taken a user's message: Text
	EventText     EventType = "text"     // Text is the next piece of the reply
	EventThinking EventType = "thinking" // Text is the next piece of thinking
	// EventInput has in Text the next piece of the JSON of Call's input. The first one for a call may have none.
	EventInput EventType = "input"
	// EventDiscard voids the text, thinking, input and server events since the last
	// EventTurn, because the reply broke off or was refused. Text says why.
	EventDiscard      EventType = "discard"
	EventTurn         EventType = "turn"          // a reply was kept: Model, StopReason
	EventCall         EventType = "call"          // a call is dispatched: Call
	EventProgress     EventType = "progress"      // Call, Progress
	EventNested       EventType = "nested"        // Nested happened in the agent that Call has started
	EventResult       EventType = "result"        // it ended or waits: Call, Result, Duration
	EventServerCall   EventType = "server_call"   // a tool runs at Anthropic: Call
	EventServerResult EventType = "server_result" // Call, ServerResult
	EventNotice       EventType = "notice"        // such as that the history was compacted: Text
	EventEnd          EventType = "end"           // the run has stopped: Run, and Text if there is an error
)

// An Event is one thing that happened in a run. Its JSON form is stable. What it
// points to may be shared with other watchers, so do not change that.
type Event struct {
	// Seq numbers the stored events of a run from 1. [Agent.Stream] yields events
	// before they are stored, and so without it.
	Seq          int64                `json:"seq,omitempty"`
	Type         EventType            `json:"type"`
	Text         string               `json:"text,omitempty"`
	Call         *Call                `json:"call,omitempty"`
	Progress     *toolcrib.Progress   `json:"progress,omitempty"`
	Nested       *Event               `json:"nested,omitempty"`
	Result       *toolcrib.Result     `json:"result,omitempty"`
	ServerResult *claude.ServerResult `json:"server_result,omitempty"`
	Duration     time.Duration        `json:"duration_ns,omitempty"`
	StopReason   string               `json:"stop_reason,omitempty"`
	Model        string               `json:"model,omitempty"`
	// Usage and Cost are what was spent for a turn, a discarded reply, a notice or a
	// nested event. Over all events of a run, they add up to the run's.
	Usage *claude.Usage `json:"usage,omitempty"`
	Cost  float64       `json:"cost_usd,omitempty"`
	Run   *Run          `json:"run,omitempty"`
	// Message is the id, as in a [Transcript], of the user's message or the reply that the event belongs to.
	Message string `json:"message,omitempty"`
}

// Innermost returns, for an [EventNested] of any depth, the sub-agent's own event. For any other it returns e.
func (e *Event) Innermost() *Event {
	for e.Nested != nil {
		e = e.Nested
	}
	return e
}

// A Call is a call as the model made it.
type Call struct {
	ID    string          `json:"id"` // as in approvals and the audit trail
	Tool  string          `json:"tool"`
	Input json.RawMessage `json:"input,omitempty"`
	// UseID is the id of the call's tool_use block, as in [Messages].
	UseID string `json:"tool_use_id,omitempty"`
}

// isDelta reports whether the event is a piece of a longer text.
func (e *Event) isDelta() bool {
	return e.Type == EventText || e.Type == EventThinking || e.Type == EventInput
}

// isOfOpenReply reports whether an EventDiscard would void the event.
func (e *Event) isOfOpenReply() bool {
	return e.isDelta() || e.Type == EventServerCall || e.Type == EventServerResult
}
