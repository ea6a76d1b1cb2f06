package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent/internal/history"
	"github.com/toolcrib/toolcrib/claude"
)

// A run is stored as a head, which each step replaces, and a log, which only grows
// (see package history). The JSON names in this file are part of the store's format.

// A storedHead is the value of a run's record.
type storedHead struct {
	head
	history.Summary
	// Listed is the run's time in the index, if that is not Updated.
	Listed time.Time `json:"listed,omitzero"`
}

func decodeHead(record toolcrib.Record) (*storedHead, error) {
	var stored storedHead
	if err := json.Unmarshal(record.Value, &stored); err != nil {
		return nil, damaged(record.Key, err)
	}
	return &stored, nil
}

var errDamaged = errors.New("is damaged")

func damaged(key string, err error) error {
	return fmt.Errorf("the store's record %s %w: %w", key, errDamaged, err)
}

// A head is all that is known of a run apart from its conversation.
type head struct {
	Run
	Who       toolcrib.Caller `json:"who"`   // the caller, with the newest groups known
	Nonce     string          `json:"nonce"` // sets its call ids apart from any other run's
	Next      step            `json:"next,omitempty"`
	Task      task            `json:"ask"`
	Untrusted bool            `json:"untrusted,omitempty"`

	Driven    bool      `json:"driven,omitempty"` // the drivers look after it: its latest message came through Start
	Takeovers takeovers `json:"taken_over,omitzero"`
	// Relayed has, for each open call of a sub-agent, the last of its events that the run has too.
	Relayed map[string]int64 `json:"relayed,omitempty"`

	Replied time.Time `json:"replied,omitzero"` // when the model last replied
	Failed  []string  `json:"failed,omitempty"` // the tools that have failed since then

	// OpenServerCalls are the calls at Anthropic that have no result yet, by the API's id.
	OpenServerCalls map[string]*Call `json:"open,omitempty"`
	// ConnectorsStarted is set while a request is out that runs a connector's open call.
	ConnectorsStarted bool      `json:"sent,omitempty"`
	Container         string    `json:"container,omitempty"`
	ContainerExpires  time.Time `json:"container_expires,omitzero"`
	Resumption        string    `json:"resumption,omitempty"` // the token that continues a reply which was cut off

	ContextTokens int      `json:"tokens,omitempty"`   // the size of the context, as last reported
	TooLong       bool     `json:"too_long,omitempty"` // the last request did not fit the window
	Editing       bool     `json:"editing,omitempty"`  // the API clears old results
	Betas         []string `json:"betas,omitempty"`    // those that the conversation needs

	Accounts []account `json:"accounts,omitempty"` // the budgets of the runs above this one
	refusals
}

// A task is the work on the user's latest message.
type task struct {
	MessageID string          `json:"id,omitempty"`
	Choice    Choice          `json:"choice,omitzero"`
	Schema    json.RawMessage `json:"schema,omitempty"`
	Format    json.RawMessage `json:"format,omitempty"` // the part of Schema that the API enforces
	Paused    bool            `json:"paused,omitempty"` // the next reply continues the last
	Replied   bool            `json:"replied,omitempty"`
	Final     *ending         `json:"final,omitempty"`

	AnswerRetries    int  `json:"answer_retries,omitempty"`
	CompactionFailed bool `json:"compaction_failed,omitempty"`
	spent
}

// spent is what a task has used of its limits.
type spent struct {
	Turns  int `json:"turns,omitempty"`
	Tokens int `json:"tokens,omitempty"`
	Pauses int `json:"pauses,omitempty"` // in a row
}

// A step is a kind of work that a run does between two saves.
type step string

const (
	stepNone  step = "" // only a new message gives the run more to do
	stepModel step = "model"
	stepTools step = "tools"
)

// A state is where a run stands. Each step returns the one that follows it.
type state struct {
	status Status
	reason string
	next   step // what the run does now or, if it has stopped, once it is resumed
}

// The states that need no reason.
var (
	needsModel = state{status: Active, next: stepModel}
	needsTools = state{status: Active, next: stepTools}
	waiting    = state{status: Waiting, next: stepTools}
	answered   = state{status: Done, next: stepNone}
)

// enter is the only function that changes the status of a run.
func (h *head) enter(s state) {
	h.Status = s.status
	h.Reason = s.reason
	h.Next = s.next
}

func (h *head) state() state {
	return state{status: h.Status, reason: h.Reason, next: h.Next}
}

// limited returns the state of the run once a limit has stopped it.
func (h *head) limited(format string, args ...any) state {
	return state{status: Limited, reason: fmt.Sprintf(format, args...), next: h.Next}
}

// snapshot returns the run as users see it.
func (h *head) snapshot() *Run {
	run := h.Run
	run.Pending = append([]toolcrib.Approval{}, h.Pending...)
	run.Deferred = append([]toolcrib.ExternalCall{}, h.Deferred...)
	run.Delegated = maps.Clone(h.Delegated)
	run.schema = h.Task.Schema
	run.untrusted = h.Untrusted
	run.driven = h.Driven
	run.takeovers = h.Takeovers
	return &run
}

// setCaller records who the run acts for.
func (h *head) setCaller(caller toolcrib.Caller) {
	h.Who = caller
	h.Who.Groups = slices.Clone(caller.Groups)
}

// refreshCaller is like setCaller where the caller may be known by id alone, as on
// the command line. What caller does not say stays as it was stored.
func (h *head) refreshCaller(caller toolcrib.Caller) {
	if caller.Groups == nil {
		caller.Groups = h.Who.Groups
	}
	caller.Client = cmp.Or(caller.Client, h.Who.Client)
	h.setCaller(caller)
}

// chooseModel switches to the agent's model, if it names one.
func (h *head) chooseModel(opts *Options) {
	h.Model = cmp.Or(opts.Model, h.Model, claude.DefaultModel)
}

// startTask makes m the message that the run works on.
func (h *head) startTask(m *Message) error {
	h.Task = task{MessageID: m.ID, Choice: m.ToolChoice}
	h.FinalCall = nil
	if m.AnswerSchema == nil {
		return nil
	}
	format, err := answerFormat(m.AnswerSchema)
	if err != nil {
		return &MessageError{Field: "answer_schema", Err: err}
	}
	h.Task.Schema = m.AnswerSchema
	h.Task.Format = format
	return nil
}

// noteStop records why the model's last reply ended.
func (h *head) noteStop(reply *claude.Reply) {
	h.StopReason = reply.StopReason
	h.StopSequence = reply.StopSequence
	h.StopDetails = reply.StopDetails
}

func (h *head) needBeta(beta string) {
	if !slices.Contains(h.Betas, beta) {
		h.Betas = append(h.Betas, beta)
	}
}

func (h *head) containerExpired() bool {
	return !h.ContainerExpires.IsZero() && time.Now().After(h.ContainerExpires)
}
