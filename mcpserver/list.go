package mcpserver

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

// Pages are large because some clients read only the first.
const (
	pageItems = 1000
	pageBytes = 4 << 20
)

// A listing is all that one of the list methods offers to a caller.
type listing[T any] struct {
	member string // of the result
	items  []T
	key    func(T) string
	encode func(T) json.RawMessage
}

// A namedTool is a tool under its own name, or under the one by which pages call it.
type namedTool struct {
	name  string
	entry *toolcrib.Entry
}

func (x *exchange) listTools(ctx context.Context) (json.RawMessage, error) {
	b := x.server.current.Load()
	showsPages := x.client.ShowsPages()
	tools := b.crib.Tools(ctx)
	if b.opts.Search {
		tools = b.searchListing(tools, showsPages)
	}
	items := make([]namedTool, len(tools))
	for i, e := range tools {
		items[i] = namedTool{e.Name, e}
	}
	if showsPages {
		items = append(items, b.pageListing(ctx)...)
	}
	return listing[namedTool]{
		member: "tools",
		items:  items,
		key:    func(t namedTool) string { return t.name },
		encode: func(t namedTool) json.RawMessage { return b.definition(t, x.client.Version) },
	}.page(x)
}

func (x *exchange) listPrompts(ctx context.Context) (json.RawMessage, error) {
	return listing[toolcrib.Prompt]{
		member: "prompts",
		items:  x.server.crib().Prompts(ctx),
		key:    func(p toolcrib.Prompt) string { return p.Name },
		encode: mcpwire.PromptDefinition,
	}.page(x)
}

func (x *exchange) listResources(ctx context.Context) (json.RawMessage, error) {
	resources := slices.DeleteFunc(x.server.crib().Resources(ctx), toolcrib.Resource.IsTemplate)
	return resourceListing("resources", resources).page(x)
}

func (x *exchange) listTemplates(ctx context.Context) (json.RawMessage, error) {
	isPlain := func(r toolcrib.Resource) bool { return !r.IsTemplate() }
	templates := slices.DeleteFunc(x.server.crib().Resources(ctx), isPlain)
	return resourceListing("resourceTemplates", templates).page(x)
}

func resourceListing(member string, resources []toolcrib.Resource) listing[toolcrib.Resource] {
	return listing[toolcrib.Resource]{
		member: member,
		items:  resources,
		key:    func(r toolcrib.Resource) string { return r.URI },
		encode: mcpwire.ResourceDefinition,
	}
}

// page returns the items from the request's cursor on, in the order of their keys.
// A cursor holds a key, so it is good in any replica and across changes to the list.
func (l listing[T]) page(x *exchange) (json.RawMessage, error) {
	from, ok := l.decodeCursor(x.param("cursor").String())
	if !ok {
		return nil, rpcErrorf(mcpwire.CodeInvalidParams, "The cursor is not one that this list gave out.")
	}
	items := slices.DeleteFunc(l.items, func(item T) bool { return l.key(item) < from })
	slices.SortFunc(items, func(a, b T) int { return strings.Compare(l.key(a), l.key(b)) })

	var (
		definitions []json.RawMessage
		size        int
		nextCursor  string
	)
	for _, item := range items {
		if len(definitions) == pageItems || size > pageBytes {
			nextCursor = l.encodeCursor(l.key(item))
			break
		}
		definition := l.encode(item)
		definitions = append(definitions, definition)
		size += len(definition)
	}
	result := mcpwire.Cacheable(x.client.Version).Raw(l.member, rawArray(definitions)).Text("nextCursor", nextCursor)
	return x.withServerInfo(result), nil
}

func (l listing[T]) encodeCursor(key string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(l.member + ":" + key))
}

// decodeCursor returns the key of a page's first item. No cursor gives the empty key.
func (l listing[T]) decodeCursor(cursor string) (key string, ok bool) {
	if cursor == "" {
		return "", true
	}
	decoded, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil {
		return "", false
	}
	return strings.CutPrefix(string(decoded), l.member+":")
}

func rawArray(items []json.RawMessage) json.RawMessage {
	return mcpwire.Array(items, func(item json.RawMessage) json.RawMessage { return item })
}
