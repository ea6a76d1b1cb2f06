package agent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/agent/internal/wire"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/claudewire"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/plain"
)

const (
	betaCompact     = claudewire.BetaCompact
	betaEdit        = claudewire.BetaEdit
	betaInlineTools = claudewire.BetaInlineTools
	betaToolSearch  = "tool-search-tool-2025-10-19"
)

// A request is all that goes into one request to the API. Encoding it changes none of it.
type request struct {
	RequestSettings
	opts      *Options
	head      *head
	setup     *setup
	messages  [][]byte
	limits    modelLimits
	maxTokens int

	compact         bool          // ask for a summary in place of a reply
	withoutEditing  bool          // leave out context editing, though the run uses it
	withoutThinking bool          // leave thinking to the model, which lacks the type in the options
	announcement    *announcement // a last message that is not stored yet, or nil
}

// newRequest returns a request with the run's own settings.
func (a *Agent) newRequest(head *head, setup *setup, messages [][]byte) *request {
	return a.requestWith(a.opts.settingsFor(head), head, setup, messages)
}

func (a *Agent) requestWith(settings RequestSettings, head *head, setup *setup, messages [][]byte) *request {
	limits := a.limitsOf(settings.Model)
	return &request{
		RequestSettings: settings,
		opts:            &a.opts,
		head:            head,
		setup:           setup,
		messages:        messages,
		limits:          limits,
		maxTokens:       a.opts.maxTokens(limits),
	}
}

func (r *request) provider() claude.Provider {
	return r.opts.Provider.For(r.Model)
}

// needsSearchBeta reports whether the request names the beta that the clouds may want for deferred tools.
func (r *request) needsSearchBeta() bool {
	provider := r.provider()
	onCloud := provider == claude.Bedrock || provider == claude.Vertex
	return onCloud && len(r.setup.Deferred) > 0 && !r.head.SearchBetaRefused
}

// encode returns the request's JSON, in the memory of buffer, and the betas that it
// needs.
func (r *request) encode(buffer *body) (data []byte, betas []string, err error) {
	data, betas, err = r.encodeForClaude(buffer)
	if err != nil || r.provider() != claude.Compatible {
		return data, betas, err
	}
	data, err = plain.Request(data, plain.Options{NoImages: r.head.ImagesRefused, Reader: r.setup.Reader})
	return data, r.opts.Betas, err
}

// encodeForClaude copies the setup and the messages byte for byte as they are stored.
func (r *request) encodeForClaude(buffer *body) (data []byte, betas []string, err error) {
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
	parts := slices.Grow(buffer.newParts(), 2*len(r.messages)+16)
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
	if r.needsSearchBeta() {
		betas = append(betas, betaToolSearch)
	}
	if beta := claudewire.DisplayBeta(fields.Get("thinking").Get("display").Str()); beta != "" {
		betas = append(betas, beta)
	}
	slices.Sort(betas)
	return slices.Compact(betas)
}

// fields returns all of the request but its tools, system prompt and messages.
func (r *request) fields() (*jsontree.Value, error) {
	fields := wire.Object("model", jsontree.NewString(r.provider().ModelID(r.Model))).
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
	if r.withoutThinking {
		fields.Delete("thinking")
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
		thinking := wire.Typed(r.opts.thinkingType())
		fields.Set("thinking", thinking.Set("budget_tokens", wire.Number(r.opts.ThinkingBudget)))
	} else if r.opts.Thinking != "" {
		fields.Set("thinking", wire.Typed(r.opts.Thinking))
	}
}

func (r *request) addOutputConfig(fields *jsontree.Value) {
	config := jsontree.NewObject()
	if r.Effort != "" {
		config.Set("effort", jsontree.NewString(r.Effort))
	}
	if format := r.head.Task.Format; format != nil && !r.compact {
		config.Set("format", wire.Typed("json_schema").Set("schema", wire.Tree(format)))
	}
	if len(config.Members) > 0 {
		fields.Set("output_config", config)
	}
}

func (r *request) addToolChoice(fields *jsontree.Value) {
	choice := r.ToolChoice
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
	if !r.head.Editing || r.withoutEditing || r.provider() == claude.Compatible {
		return
	}
	trigger := wire.Typed("input_tokens").Set("value", wire.Number(r.opts.contextTokens(r.limits)/2))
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
