package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/claudewire"
	"github.com/toolcrib/toolcrib/search"
)

// Options configure an [Agent]. Every field has a default, and is named as its key in toolcrib.yaml.
//
// A run keeps the System, tools, ServerTools, Connectors, HostedSkills and Search
// that it started with, because current models refuse a conversation in which they change.
type Options struct {
	// Model is any model id. The default is the run's own, or claude.DefaultModel.
	Model  string
	System string
	// MaxTokens bounds one reply. The default is 32,000, or 16,000 for an unknown
	// model, and is doubled for a reply that it cuts off in a call.
	MaxTokens int
	// Thinking is thinking.type, such as "adaptive" or "disabled", and
	// ThinkingBudget the budget of "enabled". The default is the model's.
	Thinking       string
	ThinkingBudget int
	Effort         string // output_config.effort
	Betas          []string
	// Request is a JSON object of further request fields, merged into the agent's own.
	Request json.RawMessage

	// Offer, if set, limits the tools that the caller in ctx sees and can call.
	Offer        func(ctx context.Context, tool *toolcrib.Entry) bool
	ServerTools  []claude.ServerTool
	Connectors   []claude.Connector
	HostedSkills []claude.Skill
	// DisableParallelToolUse asks for at most one call a turn.
	DisableParallelToolUse bool
	Search                 SearchMode
	Ranker                 search.Ranker // for SearchLocal; the default is search.New()
	// MaxResultSize is how many bytes of a result the model reads at once. It can
	// ask for the rest. The default is 50,000.
	MaxResultSize int

	Cache   CacheMode
	Context ContextMode
	// ContextTokens is the size at which Context acts. The default is four fifths
	// of the model's window, or 160,000 for an unknown model.
	ContextTokens int

	// Limits on the work for one message. Resume starts them anew.
	MaxTurns       int           // replies of the model; default 100
	MaxTotalTokens int           // in and out, cached or not; default none
	MaxDuration    time.Duration // default none

	// RetryDelay is the wait before a broken reply is asked for again. It doubles
	// over three retries, and defaults to half a second. The client itself retries
	// requests that fail before the reply begins.
	RetryDelay time.Duration
}

// A SearchMode says how the model finds tools that are left out of its context.
type SearchMode string

// The search modes.
const (
	SearchAuto  SearchMode = ""      // SearchLocal once the definitions pass about 10,000 tokens
	SearchOff   SearchMode = "off"   // every definition is in context
	SearchLocal SearchMode = "local" // a tool that answers with Options.Ranker
	SearchRegex SearchMode = "regex" // the API's own tools
	SearchBM25  SearchMode = "bm25"
)

// A CacheMode says how long the prompt is cached.
type CacheMode string

// The cache modes.
const (
	Cache5m  CacheMode = ""
	Cache1h  CacheMode = "1h"
	CacheOff CacheMode = "off"
)

// A ContextMode says what is done when a run nears the model's context window.
type ContextMode string

// The context modes.
const (
	// ContextCompact has the API summarize the run, and falls back to ContextEdit.
	ContextCompact ContextMode = ""
	// ContextEdit has the API clear old tool results. If the run still does not
	// fit the window, its oldest turns are left out.
	ContextEdit ContextMode = "edit"
	ContextOff  ContextMode = "off"
)

func (o *Options) validate() error {
	smallestCount := min(o.MaxTurns, o.MaxTotalTokens, o.MaxResultSize, o.ContextTokens)
	switch {
	case !slices.Contains([]CacheMode{Cache5m, Cache1h, CacheOff}, o.Cache):
		return fmt.Errorf(`cache mode %q is not "", "1h" or "off"`, o.Cache)
	case !slices.Contains([]ContextMode{ContextCompact, ContextEdit, ContextOff}, o.Context):
		return fmt.Errorf(`context mode %q is not "", "edit" or "off"`, o.Context)
	case !utf8.ValidString(o.System):
		return errors.New("the system prompt is not UTF-8")
	case smallestCount < 0, o.MaxDuration < 0, o.RetryDelay < 0:
		return errors.New("a limit in the agent's options is negative")
	default:
		return nil
	}
}

// maxTokens returns MaxTokens, or its default for a model.
func (o *Options) maxTokens(modelID string) int {
	if o.MaxTokens != 0 {
		return o.MaxTokens
	}
	if model, known := claude.LookupModel(modelID); known {
		return min(32_000+o.ThinkingBudget, model.MaxOutput)
	}
	return 16_000 + o.ThinkingBudget
}

// raisedMaxTokens returns the limit for a reply that maxTokens has cut off. A
// limit that the user set is not raised.
func (o *Options) raisedMaxTokens(modelID string) int {
	model, known := claude.LookupModel(modelID)
	setByUser := o.MaxTokens != 0 || gjson.GetBytes(o.Request, "max_tokens").Exists()
	if !known || setByUser {
		return o.maxTokens(modelID)
	}
	return min(2*o.maxTokens(modelID), model.MaxOutput)
}

// contextTokens returns ContextTokens, or its default for a model.
func (o *Options) contextTokens(modelID string) int {
	if o.ContextTokens > 0 {
		return o.ContextTokens
	}
	if model, known := claude.LookupModel(modelID); known {
		return model.ContextWindow / 5 * 4
	}
	return 160_000
}

// pageSize returns how many bytes of a cut result the model reads at once.
func (o *Options) pageSize() int {
	const minPage = 16 // so that every page holds a whole character
	return max(cmp.Or(o.MaxResultSize, claudewire.DefaultMaxText), minPage)
}

// connector returns the connector of that name. If there is none, the result has only the name.
func (o *Options) connector(name string) (_ claude.Connector, found bool) {
	for _, connector := range o.Connectors {
		if connector.Name == name {
			return connector, true
		}
	}
	return claude.Connector{Name: name}, false
}
