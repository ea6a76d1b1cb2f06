package agent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/agent/internal/wire"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const (
	betaCompact     = "compact-2026-09-04"
	betaEdit        = "context-management-2025-06-27"
	betaInlineTools = "inline-tools-2026-09-15"
)

// A request is all that goes into one request to the API. Encoding it changes none of it.
type request struct {
	opts      *Options
	head      *head
	setup     *setup
	messages  [][]byte
	maxTokens int

	compact        bool          // ask for a summary in place of a reply
	withoutEditing bool          // leave out context editing, though the run uses it
	announcement   *announcement // a last message that is not stored yet, or nil
}

func newRequest(opts *Options, head *head, setup *setup, messages [][]byte) *request {
	return &request{
		opts:      opts,
		head:      head,
		setup:     setup,
		messages:  messages,
		maxTokens: opts.maxTokens(head.Model),
	}
}

// encode returns the request's JSON, in the memory of buffer, and the betas that it
// needs. The setup and the messages are copied byte for byte as they are stored.
func (r *request) encode(buffer *body) (data []byte, betas []string, err error) {
	fields, err := r.fields()
	if err != nil {
		return nil, nil, err
	}
	var marks breakpoints
	if r.opts.Cache != CacheOff && fields.Get("cache_control") == nil {
		marks = r.breakpoints()
	}
	if marks.topLevel {
		fields.Set("cache_control", marks.control)
	}

	comma := []byte(",")
	parts := make([][]byte, 0, 2*len(r.messages)+16)
	parts = append(parts, bytes.TrimSuffix(fields.Bytes(), []byte("}")))
	if len(r.setup.Tools) > 0 {
		parts = append(parts, []byte(`,"tools":`))
		parts = marks.appendMarked(parts, r.setup.Tools, marks.inTools)
	}
	if len(r.setup.System) > 0 {
		parts = append(parts, []byte(`,"system":`))
		parts = marks.appendMarked(parts, r.setup.System, marks.inSystem)
	}
	parts = append(parts, []byte(`,"messages":[`))
	for i, message := range r.messages {
		if i > 0 {
			parts = append(parts, comma)
		}
		parts = marks.appendMarked(parts, message, marks.inMessage(i, message))
	}
	if r.announcement != nil {
		parts = append(parts, comma, r.announcement.message)
	}
	parts = append(parts, []byte("]}"))
	return buffer.join(parts), r.betas(fields), nil
}

func (r *request) betas(fields *jsontree.Value) []string {
	betas := slices.Concat(r.opts.Betas, r.head.Betas)
	hasConnectorBeta := slices.ContainsFunc(betas, func(beta string) bool {
		return strings.HasPrefix(beta, "mcp-client-")
	})
	if len(r.setup.Connectors) > 0 && !hasConnectorBeta {
		betas = append(betas, betaConnector)
	}
	if r.compact {
		betas = append(betas, betaCompact)
	}
	if r.head.Editing && fields.Get("context_management") != nil {
		betas = append(betas, betaEdit)
	}
	if r.announcement != nil {
		betas = append(betas, betaInlineTools)
	}
	slices.Sort(betas)
	return slices.Compact(betas)
}

// fields returns all of the request but its tools, system prompt and messages.
func (r *request) fields() (*jsontree.Value, error) {
	fields := wire.Object("model", jsontree.NewString(r.head.Model)).
		Set("max_tokens", wire.Number(r.maxTokens)).
		Set("stream", jsontree.NewBool(true))
	r.addThinking(fields)
	r.addOutputConfig(fields)
	r.addToolChoice(fields)
	r.addContextEditing(fields)
	r.addConnectors(fields)
	if err := r.addContainer(fields); err != nil {
		return nil, err
	}
	if err := r.addUserFields(fields); err != nil {
		return nil, fmt.Errorf("extra request fields: %w", err)
	}
	if r.compact {
		// The API refuses these in a request for a summary, whoever has set them.
		fields.Delete("context_management")
		fields.Delete("stop_sequences")
		fields.Get("output_config").Delete("format")
		fields.Set("compaction", wire.Typed("summarize"))
	} else if r.head.Resumption != "" {
		merge(fields, wire.Object("resumption", wire.Object("token", jsontree.NewString(r.head.Resumption))))
	}
	return fields, nil
}

func (r *request) addThinking(fields *jsontree.Value) {
	if r.opts.ThinkingBudget != 0 {
		thinking := wire.Typed(cmp.Or(r.opts.Thinking, "enabled"))
		fields.Set("thinking", thinking.Set("budget_tokens", wire.Number(r.opts.ThinkingBudget)))
	} else if r.opts.Thinking != "" {
		fields.Set("thinking", wire.Typed(r.opts.Thinking))
	}
}

func (r *request) addOutputConfig(fields *jsontree.Value) {
	config := jsontree.NewObject()
	if r.opts.Effort != "" {
		config.Set("effort", jsontree.NewString(r.opts.Effort))
	}
	if format := r.head.Task.Format; format != nil && !r.compact {
		config.Set("format", wire.Typed("json_schema").Set("schema", wire.Tree(format)))
	}
	if len(config.Members) > 0 {
		fields.Set("output_config", config)
	}
}

func (r *request) addToolChoice(fields *jsontree.Value) {
	choice := r.head.Task.Choice
	if choice.forces() && r.compact {
		choice = Choice{}
	}
	if choice.Type == "" && choice.Tool != "" {
		choice.Type = "tool"
	}
	oneAtATime := r.opts.DisableParallelToolUse && choice.Type != "none"
	isDefault := choice.Type == "" && !oneAtATime
	// A forced choice without tools is sent all the same, so that preflight reports it.
	nothingToChoose := len(r.setup.Tools) == 0 && !choice.forces()
	if isDefault || nothingToChoose {
		return
	}
	value := wire.Typed(cmp.Or(choice.Type, "auto"))
	if choice.Tool != "" {
		value.Set("name", jsontree.NewString(r.setup.wireName(choice.Tool)))
	}
	if oneAtATime {
		value.Set("disable_parallel_tool_use", jsontree.NewBool(true))
	}
	fields.Set("tool_choice", value)
}

func (r *request) addContextEditing(fields *jsontree.Value) {
	if !r.head.Editing || r.withoutEditing {
		return
	}
	trigger := wire.Typed("input_tokens").Set("value", wire.Number(r.opts.contextTokens(r.head.Model)/2))
	edit := wire.Typed("clear_tool_uses_20250919").Set("trigger", trigger)
	fields.Set("context_management", wire.Object("edits", jsontree.NewArray(edit)))
}

// addConnectors adds the run's connectors, with the addresses and tokens that they have now.
func (r *request) addConnectors(fields *jsontree.Value) {
	var servers []*jsontree.Value
	for _, stored := range r.setup.Connectors {
		connector, _ := r.opts.connector(stored.Name) // preflight has found it
		servers = append(servers, connectorServer(connector))
	}
	if len(servers) > 0 {
		fields.Set("mcp_servers", jsontree.NewArray(servers...))
	}
}

// addContainer adds the container, which is an id alone unless it needs skills.
func (r *request) addContainer(fields *jsontree.Value) error {
	hasContainer := r.head.Container != "" && !r.head.containerExpired()
	if len(r.setup.Skills) == 0 {
		if hasContainer {
			fields.Set("container", jsontree.NewString(r.head.Container))
		}
		return nil
	}
	skills, err := jsontree.Marshal(r.setup.Skills)
	if err != nil {
		return err
	}
	container := wire.Object("skills", wire.Tree(skills))
	if hasContainer {
		container.Set("id", jsontree.NewString(r.head.Container))
	}
	fields.Set("container", container)
	return nil
}

// reservedFields are those that Options.Request cannot set, each with what sets it instead.
var reservedFields = map[string]string{
	"compaction":  "the context setting",
	"mcp_servers": "connectors",
	"messages":    "Send or Import",
	"model":       "the model setting",
	"stream":      "nothing: the loop always streams",
	"system":      "the system setting",
	"thread":      "nothing: a run keeps its own history",
	"tool_choice": "a message's choice",
	"tools":       "the Crib or the server tools",
}

// addUserFields merges Options.Request into fields.
func (r *request) addUserFields(fields *jsontree.Value) error {
	if len(r.opts.Request) == 0 {
		return nil
	}
	extra, err := jsontree.Parse(r.opts.Request)
	if err != nil {
		return err
	}
	if !extra.Is(jsontree.Object) {
		return errors.New("it is not a JSON object")
	}
	for _, member := range extra.Members {
		if instead, reserved := reservedFields[member.Key]; reserved {
			return fmt.Errorf("%s is set by %s", member.Key, instead)
		}
	}
	merge(fields, extra)
	return nil
}

// merge sets the members of from in into, and merges objects that both have.
func merge(into, from *jsontree.Value) {
	for _, member := range from.Members {
		old := into.Get(member.Key)
		if old.Is(jsontree.Object) && member.Value.Is(jsontree.Object) {
			merge(old, member.Value)
		} else {
			into.Set(member.Key, member.Value)
		}
	}
}
