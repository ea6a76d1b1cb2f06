// Package searchtool is the tool with which a model finds other tools: its input,
// its limits and its answer, which the loop, the MCP server and eval share.
package searchtool

import (
	"context"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
)

// Name is the tool's name, unless another tool has it.
const Name = "search_tools"

// NoMatch is the answer to a search that finds nothing.
const NoMatch = "No tool matches. Search again with other words, such as the service and the action."

// The numbers of tools that a search returns, as in the tags of [Input].
const (
	DefaultLimit = 5
	maxLimit     = 20
)

// maxFoundBytes is about 4,000 tokens. A few tools have schemas so large that five
// would take up much of the room that searching is meant to save.
const maxFoundBytes = 16 << 10

// A Ranker returns at most k of tools, best first. Any search.Ranker is one.
type Ranker interface {
	Rank(ctx context.Context, query string, tools []*toolcrib.Entry, k int) ([]*toolcrib.Entry, error)
}

// Input is what the model asks.
type Input struct {
	Query string `json:"query" desc:"What you need to do, in a few words, or a tool's name. Example: create github issue" min:"1" max:"2000"`
	Limit int    `json:"limit" desc:"The most tools to find." min:"1" max:"20" default:"5"`
}

// Parse reads the input of a call that has not been validated.
func Parse(input []byte) Input {
	return Input{gjson.GetBytes(input, "query").Str, int(gjson.GetBytes(input, "limit").Int())}
}

// Find ranks tools, and returns the best with those of the next that fit beside it.
func (in Input) Find(ctx context.Context, ranker Ranker, tools []*toolcrib.Entry) ([]*toolcrib.Entry, error) {
	limit := min(in.Limit, maxLimit)
	if limit < 1 {
		limit = DefaultLimit
	}
	ranked, err := ranker.Rank(ctx, in.Query, tools, limit)
	if err != nil {
		return nil, err
	}
	var found []*toolcrib.Entry
	room := maxFoundBytes
	for i, tool := range ranked[:min(len(ranked), limit)] {
		if size := len(tool.Name) + len(tool.Description) + len(tool.InputSchema); i == 0 || size <= room {
			found = append(found, tool)
			room -= size
		}
	}
	return found, nil
}
