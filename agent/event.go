package agent

import (
	"encoding/json"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
)

// An EventType says which fields of an [Event] count.
type EventType string

// The types of event.
const (
	EventText     EventType = "text"     // Text is the next piece of the reply
	EventThinking EventType = "thinking" // Text is the next piece of thinking
	// EventDiscard voids the text, thinking and server events since the last
	// EventTurn, because the reply broke off or was refused. Text says why.
	EventDiscard      EventType = "discard"
	EventTurn         EventType = "turn"          // a reply was kept: StopReason, Usage
	EventCall         EventType = "call"          // a call is dispatched: Call
	EventResult       EventType = "result"        // it ended or waits: Call, Result, Duration
	EventServerCall   EventType = "server_call"   // a tool runs at Anthropic: Call
	EventServerResult EventType = "server_result" // Call, ServerResult
	EventNotice       EventType = "notice"        // the history was compacted or mended: Text
	EventEnd          EventType = "end"           // Run, and Text if there is an error
)

// An Event is one thing that happened in a run. Its JSON form is stable.
type Event struct {
	Type         EventType            `json:"type"`
	Text         string               `json:"text,omitempty"`
	Call         *Call                `json:"call,omitempty"`
	Result       *toolcrib.Result     `json:"result,omitempty"`
	ServerResult *claude.ServerResult `json:"server_result,omitempty"`
	Duration     time.Duration        `json:"duration_ns,omitempty"`
	StopReason   string               `json:"stop_reason,omitempty"`
	Usage        *claude.Usage        `json:"usage,omitempty"`
	Run          *Run                 `json:"run,omitempty"`
}

// A Call is a call as the model made it.
type Call struct {
	ID    string          `json:"id"` // as in the audit trail
	Tool  string          `json:"tool"`
	Input json.RawMessage `json:"input"`
}
