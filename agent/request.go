package agent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A request is what may differ between two tries for one reply.
type request struct {
	messages  [][]byte
	maxTokens int
	compact   bool          // ask for a summary instead of a reply
	tail      *announcement // a last message that is not stored yet

	// What was left out after a refusal: an announcement, context editing, thinking.
	unannounced, unedited, unbound bool
}

// encode returns a request's body, which is good until the next call, and the betas that
// it needs. The setup and the messages are copied as they are stored.
func (s *session) encode(req request) (_ []byte, betas []string, err error) {
	fields, err := s.fields(req)
	if err != nil {
		return nil, nil, err
	}
	marks, b := s.cacheMarks(req.messages, fields), &s.body
	b.restart()
	b.add(bytes.TrimSuffix(fields.Bytes(), []byte("}")))
	if tools := s.setup.Tools; len(tools) > 0 {
		marks.add(b, []byte(`,"tools":`), tools, marks.tools)
	}
	if system := s.setup.System; len(system) > 0 {
		marks.add(b, []byte(`,"system":`), system, marks.system)
	}
	lead, comma := []byte(`,"messages":[`), []byte(",")
	for i, m := range req.messages {
		at := 0
		if slices.Contains(marks.messages, i) {
			at = len(m) - len("}]}")
		}
		marks.add(b, lead, m, at)
		lead = comma
	}
	if req.tail != nil {
		b.add(comma, req.tail.message)
	}
	b.add([]byte("]}"))
	return b.bytes(), s.betas(fields, req), nil
}

func (s *session) betas(fields *jsontree.Value, req request) []string {
	betas := slices.Concat(s.opts.Betas, s.head.Betas)
	for beta, needed := range map[string]bool{
		claude.ConnectorBeta: len(s.setup.Connectors) > 0 && !slices.ContainsFunc(betas, func(b string) bool { return strings.HasPrefix(b, "mcp-client-") }),
		betaCompact:          req.compact,
		betaEdit:             s.head.Editing && fields.Get("context_management") != nil,
		betaInlineTools:      req.tail != nil,
	} {
		if needed {
			betas = append(betas, beta)
		}
	}
	slices.Sort(betas)
	return slices.Compact(betas)
}

func object(key string, value *jsontree.Value) *jsontree.Value {
	return jsontree.NewObject().Set(key, value)
}

func typed(kind string) *jsontree.Value { return object("type", jsontree.NewString(kind)) }

func textBlock(text string) *jsontree.Value {
	return typed("text").Set("text", jsontree.NewString(text))
}

func number(n int) *jsontree.Value { return jsontree.NewNumber(strconv.Itoa(n)) }

// tree parses JSON that this package has encoded or checked.
func tree(data []byte) *jsontree.Value {
	v, _ := jsontree.Parse(data)
	return v
}

// fields returns all of a request but its tools, system prompt and messages.
func (s *session) fields(req request) (*jsontree.Value, error) {
	o, h := &s.opts, &s.head
	f := object("model", jsontree.NewString(h.Model)).Set("max_tokens", number(req.maxTokens)).Set("stream", jsontree.NewBool(true))
	if o.ThinkingBudget != 0 {
		f.Set("thinking", typed(cmp.Or(o.Thinking, "enabled")).Set("budget_tokens", number(o.ThinkingBudget)))
	} else if o.Thinking != "" {
		f.Set("thinking", typed(o.Thinking))
	}
	if o.Effort != "" {
		merge(f, object("output_config", object("effort", jsontree.NewString(o.Effort))))
	}
	if h.Ask.Format != nil && !req.compact {
		merge(f, object("output_config", object("format", typed("json_schema").Set("schema", tree(h.Ask.Format)))))
	}
	if choice := s.choice(req); choice != nil {
		f.Set("tool_choice", choice)
	}
	if h.Editing && !req.unedited {
		trigger := typed("input_tokens").Set("value", number(s.contextTokens()/2))
		f.Set("context_management", object("edits", jsontree.NewArray(typed("clear_tool_uses_20250919").Set("trigger", trigger))))
	}
	s.addConnectors(f)
	if err := cmp.Or(s.addContainer(f), s.addRequest(f)); err != nil {
		return nil, err
	}
	if h.Resumption != "" && !req.compact {
		merge(f, object("resumption", object("token", jsontree.NewString(h.Resumption))))
	}
	if req.compact {
		f.Delete("context_management")
		f.Delete("stop_sequences")
		f.Get("output_config").Delete("format")
		f.Set("compaction", typed("summarize"))
	}
	return f, nil
}

func (s *session) choice(req request) *jsontree.Value {
	c := s.head.Ask.Choice
	if c.forces() && req.compact {
		c = Choice{}
	}
	if c.Type == "" && c.Tool != "" {
		c.Type = "tool"
	}
	serial := s.opts.DisableParallelToolUse && c.Type != "none"
	if len(s.setup.Tools) == 0 && !c.forces() || c.Type == "" && !serial {
		return nil
	}
	v := typed(cmp.Or(c.Type, "auto"))
	if c.Tool != "" {
		v.Set("name", jsontree.NewString(s.setup.wireName(c.Tool)))
	}
	if serial {
		v.Set("disable_parallel_tool_use", jsontree.NewBool(true))
	}
	return v
}

func (h *head) containerGone() bool {
	return !h.ContainerExpires.IsZero() && time.Now().After(h.ContainerExpires)
}

func (s *session) addContainer(f *jsontree.Value) error {
	var id *jsontree.Value
	if s.head.Container != "" && !s.head.containerGone() {
		id = jsontree.NewString(s.head.Container)
		f.Set("container", id)
	}
	if len(s.setup.Skills) == 0 {
		return nil
	}
	skills, err := jsontree.Marshal(s.setup.Skills)
	f.Set("container", object("skills", tree(skills)))
	if id != nil {
		f.Get("container").Set("id", id)
	}
	return err
}

// addConnectors adds the run's connectors, with the tokens that they have now.
func (s *session) addConnectors(f *jsontree.Value) {
	for _, stored := range s.setup.Connectors {
		c, _ := s.connector(stored.Name) // preflight has found it
		f.Set("mcp_servers", jsontree.NewArray(append(f.Get("mcp_servers").Elems(), tree(c.Server()))...))
	}
}

// ownFields are those that Request cannot set, with what sets them instead.
var ownFields = map[string]string{
	"model": "the model setting", "messages": "Send or Import", "system": "the system setting", "stream": "nothing: the loop always streams",
	"tools": "the Crib or the server tools", "tool_choice": "a message's choice", "mcp_servers": "connectors",
	"compaction": "the context setting", "thread": "nothing: a run keeps its own history",
}

func (s *session) addRequest(f *jsontree.Value) error {
	if len(s.opts.Request) == 0 {
		return nil
	}
	extra, err := jsontree.Parse(s.opts.Request)
	if err == nil && !extra.Is(jsontree.Object) {
		err = errors.New("it is not a JSON object")
	}
	for _, m := range extra.Fields() {
		if instead, own := ownFields[m.Key]; own {
			err = fmt.Errorf("%s is set by %s", m.Key, instead)
		}
	}
	if err != nil {
		return fmt.Errorf("extra request fields: %w", err)
	}
	merge(f, extra)
	return nil
}

// merge sets the members of from in into, and merges objects that both have.
func merge(into, from *jsontree.Value) {
	for _, m := range from.Members {
		if old := into.Get(m.Key); old.Is(jsontree.Object) && m.Value.Is(jsontree.Object) {
			merge(old, m.Value)
		} else {
			into.Set(m.Key, m.Value)
		}
	}
}
