package config

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

type agentSection struct {
	Model     text             `json:"model" desc:"Any model id."`
	System    string           `json:"system" desc:"The system prompt."`
	MaxTokens int              `json:"max_tokens" desc:"The most tokens in one reply."`
	Thinking  *thinking        `json:"thinking" desc:"adaptive, disabled, or {type: enabled, budget_tokens: N}."`
	Effort    string           `json:"effort" desc:"How hard the model works, such as low or high."`
	Betas     textfile.Strings `json:"betas" desc:"Values for the anthropic-beta header."`
	Request   *jsontree.Value  `json:"request" desc:"Further fields of each Messages request."`

	ToolChoice      *toolChoice      `json:"tool_choice" desc:"auto, any, none or a tool's name. A forced choice covers each message's first request."`
	DisableParallel *bool            `json:"disable_parallel_tool_use" desc:"Ask for at most one call a turn."`
	AnswerSchema    *jsontree.Value  `json:"answer_schema" desc:"The JSON Schema that the final answer must fit."`
	Offer           textfile.Strings `json:"offer" desc:"Globs of the only tools that the loop offers."`
	Search          string           `json:"search" enum:"auto,off,local,regex,bm25" desc:"How the model finds tools that are left out of its context."`
	MaxResultSize   textfile.Size    `json:"max_result_size" desc:"How much of a result the model reads at once. Default 50 kB."`

	Cache         string `json:"cache" enum:"5m,1h,off" desc:"How long the prompt is cached. Default 5m."`
	Context       string `json:"context" enum:"compact,edit,off" desc:"What is done near the context window. Default compact."`
	ContextTokens int    `json:"context_tokens" desc:"The size of the context at which that is done."`

	MaxTurns       int               `json:"max_turns" desc:"The most replies of the model to one message. Default 100."`
	MaxTotalTokens int               `json:"max_total_tokens" desc:"The most tokens spent on one message."`
	MaxDuration    textfile.Duration `json:"max_duration" desc:"The most time spent on one message."`

	remoteSection
}

type thinking struct {
	Type   string `json:"type" required:"true" short:"true" desc:"adaptive, enabled or disabled."`
	Budget int    `json:"budget_tokens" desc:"With enabled, the most tokens spent on thinking."`
	Show   string `json:"display" desc:"How thinking is returned, such as summarized."`
}

type toolChoice agent.Choice

// DecodeNode implements [textfile.Decoder].
func (c *toolChoice) DecodeNode(n textfile.Node) error {
	if n.Value.Is(jsontree.String) {
		*c = toolChoice(agent.ParseChoice(n.Value.Text))
		return nil
	}
	return n.Decode((*agent.Choice)(c))
}

// agentState is what a [Crib] keeps of this section.
type agentState struct {
	agentOptions agent.Options
	message      agent.Message
	agentErr     error // such as an unset variable, which matters only to the loop
}

// AgentOptions returns the settings of the loop, for [agent.New].
func (c *Crib) AgentOptions() (*agent.Options, error) { return new(c.agentOptions), c.agentErr }

// Message returns a message with the configured tool choice and answer schema.
func (c *Crib) Message(text string) *agent.Message {
	m := c.message
	m.Text = text
	return &m
}

func openAgent(ctx context.Context, b *build) error {
	o, m := &b.crib.agentOptions, &b.crib.message
	extra := jsontree.NewObject()
	var errs []error
	for _, f := range b.files { // each is nearer than the last
		errs = append(errs, f.checkAgent())
		if f.Model.set() {
			o.Model, b.crib.agentErr = b.expand(f.Model)
		}
		o.System, o.Effort = cmp.Or(f.System, o.System), cmp.Or(f.Effort, o.Effort)
		o.MaxTokens, o.ContextTokens = cmp.Or(f.MaxTokens, o.MaxTokens), cmp.Or(f.ContextTokens, o.ContextTokens)
		o.MaxTurns, o.MaxTotalTokens = cmp.Or(f.MaxTurns, o.MaxTurns), cmp.Or(f.MaxTotalTokens, o.MaxTotalTokens)
		o.MaxDuration, o.MaxResultSize = cmp.Or(time.Duration(f.MaxDuration), o.MaxDuration), cmp.Or(int(f.MaxResultSize), o.MaxResultSize)
		o.Betas = append(o.Betas, f.Betas...)
		setMode(&o.Search, f.Search, "auto")
		setMode(&o.Cache, f.Cache, "5m")
		setMode(&o.Context, f.Context, "compact")
		if t := f.Thinking; t != nil {
			o.Thinking, o.ThinkingBudget = t.Type, t.Budget
			if extra.Delete("thinking"); t.Show != "" {
				extra.Set("thinking", jsontree.NewObject().Set("display", jsontree.NewString(t.Show)))
			}
		}
		for _, field := range f.Request.Fields() {
			extra.Set(field.Key, field.Value)
		}
		if f.DisableParallel != nil {
			o.DisableParallelToolUse = *f.DisableParallel
		}
		if f.Offer != nil {
			o.Offer = Offer(f.Offer)
		}
		if f.ToolChoice != nil {
			m.ToolChoice = agent.Choice(*f.ToolChoice)
		}
		if f.AnswerSchema != nil {
			m.AnswerSchema = json.RawMessage(f.AnswerSchema.Bytes())
		}
	}
	if len(extra.Members) > 0 {
		o.Request = extra.Bytes()
	}
	errs = append(errs, b.addRemote(o))
	if len(o.Connectors)+len(o.ServerTools) > 0 {
		b.afterOpen(func(context.Context) error { // policy may want what cannot be done for these
			_, err := agent.New(anthropic.Client{}, b.crib.Crib, o).Tools(ctx)
			return b.locateRules(err)
		})
	}
	return errors.Join(errs...)
}

// setMode sets a mode whose default has a name in a file, and is empty in Go.
func setMode[T ~string](mode *T, value, byDefault string) {
	if value == byDefault {
		*mode = ""
	} else if value != "" {
		*mode = T(value)
	}
}

func (f *file) checkAgent() error {
	var errs []error
	for _, key := range []string{"max_tokens", "context_tokens", "max_turns", "max_total_tokens"} {
		var n int
		if at := f.At.Key(key); at.Set() && at.Decode(&n) == nil && n < 1 {
			errs = append(errs, at.Errorf("%d is less than 1", n))
		}
	}
	if f.Request != nil && !f.Request.Is(jsontree.Object) {
		errs = append(errs, f.At.Key("request").Expected("a map of request fields"))
	}
	for _, glob := range f.Offer {
		if _, err := path.Match(glob, ""); err != nil {
			errs = append(errs, f.At.Key("offer").Errorf("%q is not a glob", glob))
		}
	}
	return errors.Join(errs...)
}

// Offer returns a filter for agent.Options.Offer that passes the tools whose names match any of globs.
func Offer(globs []string) func(context.Context, *toolcrib.Entry) bool {
	return func(_ context.Context, tool *toolcrib.Entry) bool {
		return slices.ContainsFunc(globs, func(glob string) bool {
			ok, _ := path.Match(glob, tool.Name)
			return ok
		})
	}
}
