package mcpserver

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

const (
	// Pages are large because some clients read only the first.
	pageItems = 1000
	pageBytes = 4 << 20

	maxCompletions = 100 // the protocol's limit
	completeWithin = 30 * time.Second
)

// list returns one page of what the context's caller is offered.
func (s *Server) list(ctx context.Context, method, cursor, version string) (json.RawMessage, *mcpwire.RPCError) {
	b := s.current.Load()
	switch method {
	case "tools/list":
		tools := b.crib.Tools(ctx)
		if b.opts.Search {
			tools = b.searchListing(tools)
		}
		return page("tools", tools, cursor, version, func(e *toolcrib.Entry) string { return e.Name },
			func(e *toolcrib.Entry) json.RawMessage { return b.listed(e, version).definition })
	case "prompts/list":
		return page("prompts", b.crib.Prompts(ctx), cursor, version, func(p toolcrib.Prompt) string { return p.Name }, mcpwire.PromptDefinition)
	}
	member, templates := "resources", method == "resources/templates/list"
	if templates {
		member = "resourceTemplates"
	}
	resources := slices.DeleteFunc(b.crib.Resources(ctx), func(r toolcrib.Resource) bool { return r.IsTemplate() != templates })
	return page(member, resources, cursor, version, func(r toolcrib.Resource) string { return r.URI }, mcpwire.ResourceDefinition)
}

// page returns the items from the cursor on, in the order of their keys. A cursor
// is a key, so it holds in any replica and across changes to the list.
func page[T any](member string, items []T, cursor, version string, key func(T) string, define func(T) json.RawMessage) (json.RawMessage, *mcpwire.RPCError) {
	slices.SortFunc(items, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	if cursor != "" {
		decoded, err := base64.RawURLEncoding.DecodeString(cursor)
		from, ok := strings.CutPrefix(string(decoded), member+":")
		if err != nil || !ok {
			return nil, rpcErrorf(mcpwire.CodeInvalidParams, "The cursor is not one that this list gave out.")
		}
		start, _ := slices.BinarySearchFunc(items, from, func(item T, from string) int { return strings.Compare(key(item), from) })
		items = items[start:]
	}
	result := append(mcpwire.Cacheable(version).Key(member), '[')
	for i, item := range items {
		if i == pageItems || len(result) > pageBytes {
			return append(result, ']').String("nextCursor", base64.RawURLEncoding.EncodeToString([]byte(member+":"+key(item)))).Close(), nil
		}
		if i > 0 {
			result = append(result, ',')
		}
		result = append(result, define(item)...)
	}
	return append(result, ']').Close(), nil
}

func (s *Server) complete(ctx context.Context, req *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
	crib, ref := s.crib(), req.Params.Ref
	var suggest toolcrib.CompleteFunc
	if ref.Type == "ref/prompt" {
		prompts := crib.Prompts(ctx)
		i := slices.IndexFunc(prompts, func(p toolcrib.Prompt) bool { return p.Name == ref.Name })
		if i < 0 {
			return nil, sdkError(rpcErrorf(mcpwire.CodeInvalidParams, "There is no prompt named %.200q.", ref.Name))
		}
		suggest = prompts[i].Complete
	} else if resource, _ := crib.Resource(ctx, ref.URI); resource != nil {
		suggest = resource.Complete
	} else {
		return nil, sdkError(rpcErrorf(mcpwire.CodeInvalidParams, "There is no resource template %.200q.", ref.URI))
	}
	if suggest == nil {
		return &mcp.CompleteResult{}, nil
	}
	var filled map[string]string
	if req.Params.Context != nil {
		filled = req.Params.Context.Arguments
	}
	ctx, cancel := context.WithTimeout(ctx, completeWithin)
	defer cancel()
	values, err := suggest(ctx, req.Params.Argument.Name, req.Params.Argument.Value, filled)
	if err != nil {
		return nil, s.hookError("completion/complete", err)
	}
	details := mcp.CompletionResultDetails{Total: len(values), HasMore: len(values) > maxCompletions}
	for _, value := range values[:min(len(values), maxCompletions)] {
		details.Values = append(details.Values, crib.Mask(value))
	}
	return &mcp.CompleteResult{Completion: details}, nil
}
