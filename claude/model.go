package claude

import (
	"slices"
	"strings"
)

// DefaultModel is the model that is used when none is named.
const DefaultModel = "claude-opus-5-6"

// A Model says what one model accepts and costs. Where the documentation is
// silent, a value is carried over from the model before, and [Check] only warns.
type Model struct {
	ID            string // without date or cloud prefix
	ContextWindow int    // tokens
	MaxOutput     int    // tokens
	CacheMinimum  int    // the shortest prefix that is cached, in tokens
	Price         Price

	Thinking       []string // the values of thinking.type
	ThinksUnasked  bool     // thinking is on when the request does not mention it
	Efforts        []string // the values of output_config.effort
	ForcedChoice   bool     // tool_choice may be "any" or "tool"
	Prefill        bool     // the last message may be a partial assistant turn
	SystemMessages bool     // messages may have the role "system"
	Programmatic   bool     // tools can be called from code execution
	Toolsets       bool     // the computer and browser toolsets work
	PrefixCheck    bool     // a thinking block is bound to all that came before it

	generation int // 46 for 4.6
	guessed    guess
}

// A guess marks facts about a model that no source confirms.
type guess uint8

const (
	guessedChoice guess = 1 << iota
	guessedLimits
)

// A Price is in US dollars for a million tokens.
type Price struct {
	Input, Output float64
	CacheRead     float64
	CacheWrite    float64 // for five minutes
	CacheWrite1h  float64
}

// PriceAt returns the price for a request with so many input tokens, cached
// ones included. It differs from m.Price where long prompts cost more.
func (m Model) PriceAt(inputTokens int) Price {
	if p := m.Price; m.ID == "claude-haiku-5-5" && inputTokens > 100_000 {
		return Price{5 * p.Input, 5 * p.Output, 5 * p.CacheRead, 5 * p.CacheWrite, 5 * p.CacheWrite1h}
	}
	return m.Price
}

var modelTable = []struct {
	names                    string
	generation               int
	input, output, cacheRead float64
	cacheMinimum             int
	forced                   bool
	thinking                 string
	guessed                  guess
}{
	{"opus-5-6", 56, 4, 20, 0.20, 512, false, "adaptive", 0},
	{"sonnet-5-6", 56, 2, 10, 0.10, 512, false, "adaptive", guessedChoice},
	{"fable-5-2 mythos-5-2", 52, 8, 40, 0.20, 512, false, "adaptive", 0},
	{"haiku-5-5", 55, 0.10, 0.50, 0.01, 512, true, "adaptive disabled", 0},
	{"opus-5-5", 55, 4, 20, 0.20, 512, false, "adaptive", guessedLimits},
	{"sonnet-5-5", 55, 2, 10, 0.10, 512, false, "adaptive between_tools", guessedLimits},
	{"fable-5-1 mythos-5-1", 51, 10, 50, 1, 512, false, "adaptive", guessedLimits},
	{"fable-5 mythos-5", 50, 10, 50, 1, 512, true, "adaptive", guessedLimits},
	{"opus-5", 50, 5, 25, 0.50, 512, true, "adaptive disabled", guessedLimits},
	{"sonnet-5", 50, 2, 10, 0.20, 1024, true, "adaptive disabled", guessedLimits},
	{"opus-4-8", 48, 5, 25, 0.50, 1024, true, "adaptive disabled", guessedLimits},
	{"opus-4-7", 47, 5, 25, 0.50, 2048, true, "adaptive disabled", guessedLimits},
	{"opus-4-6", 46, 5, 25, 0.50, 4096, true, "adaptive enabled disabled", guessedLimits},
	{"sonnet-4-6", 46, 3, 15, 0.30, 1024, true, "adaptive enabled disabled", guessedLimits},
	{"opus-4-5", 45, 5, 25, 0.50, 4096, true, "enabled disabled", guessedLimits},
	{"haiku-4-5", 45, 1, 5, 0.10, 4096, true, "enabled disabled", guessedLimits},
}

// LookupModel returns what is known of a model. It understands dated ids and
// those of Bedrock and Vertex. A model that it does not know may well exist.
func LookupModel(id string) (Model, bool) {
	name := modelName(id)
	for _, row := range modelTable {
		if name == "" || !strings.Contains(row.names, name) || !slices.Contains(strings.Fields(row.names), name) {
			continue
		}
		gen := row.generation
		m := Model{
			ID:             "claude-" + name,
			ContextWindow:  1_000_000,
			MaxOutput:      128_000,
			CacheMinimum:   row.cacheMinimum,
			Price:          Price{row.input, row.output, row.cacheRead, 1.25 * row.input, 2 * row.input},
			Thinking:       strings.Fields(row.thinking),
			ThinksUnasked:  gen >= 50,
			Efforts:        []string{"low", "medium", "high", "xhigh", "max"},
			ForcedChoice:   row.forced,
			Prefill:        gen < 46,
			SystemMessages: gen >= 48 && name != "sonnet-5",
			Programmatic:   name != "haiku-4-5",
			Toolsets:       gen >= 48,
			PrefixCheck:    gen > 50,
			generation:     gen,
			guessed:        row.guessed,
		}
		switch gen {
		case 46:
			m.Efforts = []string{"low", "medium", "high", "max"}
		case 45:
			m.ContextWindow = 200_000
			m.MaxOutput = 64_000
			m.Efforts = m.Efforts[:3]
			if name == "haiku-4-5" {
				m.Efforts = nil
			}
		}
		return m, true
	}
	return Model{}, false
}

// modelName turns "us.anthropic.claude-opus-4-5-20251101-v1:0" into "opus-4-5".
func modelName(id string) string {
	_, name, _ := strings.Cut(id, "claude-")
	if end := strings.IndexAny(name, "@:["); end >= 0 {
		name = name[:end]
	}
	for {
		dash := strings.LastIndexByte(name, '-')
		if dash < 0 || !namesVersion(name[dash+1:]) {
			return name
		}
		name = name[:dash]
	}
}

// namesVersion reports whether a part of a model's id is a date, "latest" or the like of "v1".
func namesVersion(part string) bool {
	isDate := len(part) == len("20251101") && strings.HasPrefix(part, "20")
	return isDate || part == "latest" || strings.HasPrefix(part, "v")
}
