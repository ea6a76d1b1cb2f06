package agent

// This file takes over what was written for the official SDK's tool runner.

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
)

// BetaTools returns the official runner's tools as a source for [toolcrib.New]. They
// count as writes that need no approval, until policy or a change to the listing's
// Tools says otherwise. As in the runner, the model reads the text of their errors.
func BetaTools(tools ...anthropic.BetaTool) toolcrib.Listing {
	var listing toolcrib.Listing
	for _, tool := range tools {
		schema, err := json.Marshal(tool.InputSchema())
		if err != nil {
			problem := toolcrib.Problem{Tool: tool.Name(), Message: "its schema cannot be encoded: " + err.Error()}
			listing.Problems = append(listing.Problems, problem)
			continue
		}
		listing.Tools = append(listing.Tools, toolcrib.Raw(tool.Name(), tool.Description(), string(schema), betaHandler(tool)))
	}
	return listing
}

func betaHandler(tool anthropic.BetaTool) toolcrib.Handler {
	return func(ctx context.Context, call *toolcrib.Call) (toolcrib.Result, error) {
		content, err := tool.Execute(ctx, call.Input)
		if _, isOurs := errors.AsType[*toolcrib.Error](err); isOurs || (err != nil && ctx.Err() != nil) {
			return toolcrib.Result{}, err
		}
		if err != nil {
			message := "Error: " + err.Error()
			return toolcrib.Result{}, &toolcrib.Error{Kind: toolcrib.Internal, Message: message, Verbatim: true, Cause: err}
		}
		var result toolcrib.Result
		for _, block := range content {
			data, err := json.Marshal(block)
			if err != nil {
				return toolcrib.Result{}, err
			}
			result.Content = append(result.Content, blockFromAPI(data))
		}
		return result, nil
	}
}

// blockFromAPI converts a block of a result. One that a [toolcrib.Block] cannot hold whole keeps its own bytes.
func blockFromAPI(data []byte) toolcrib.Block {
	block := gjson.ParseBytes(data)
	kind := block.Get("type").Str
	source := block.Get("source")
	decoded, err := base64.StdEncoding.DecodeString(source.Get("data").Str)
	hasBytes := source.Get("type").Str == "base64" && err == nil
	isBare := !block.Get("citations").Exists() && !block.Get("context").Exists()
	switch {
	case kind == "text":
		return toolcrib.Text(block.Get("text").Str)
	case kind == "image" && hasBytes:
		return toolcrib.Image(decoded)
	case kind == "document" && isBare && hasBytes:
		return toolcrib.Document(block.Get("title").Str, decoded)
	case kind == "document" && isBare && source.Get("type").Str == "text":
		return toolcrib.Document(block.Get("title").Str, []byte(source.Get("data").Str))
	case kind == "search_result":
		return toolcrib.SearchResult(source.Str, block.Get("title").Str, textOfContent(block))
	case kind == "tool_reference":
		return toolcrib.Block{Type: toolcrib.ToolBlock, Text: block.Get("tool_name").Str}
	}
	opaque := toolcrib.Block{Type: toolcrib.OpaqueBlock, Wire: toolcrib.Wire{Protocol: claude.Protocol, JSON: data}}
	if hasBytes {
		opaque.Data = decoded // so that middleware and masking see them
	}
	return opaque
}

// ImportBeta is like [Agent.Import] for the history of the official runner, which its Messages method returns.
func (a *Agent) ImportBeta(ctx context.Context, id string, messages []anthropic.BetaMessageParam) (*Run, error) {
	encoded, err := encodeAll(messages)
	if err != nil {
		return nil, err
	}
	return a.importEncoded(ctx, id, encoded)
}
