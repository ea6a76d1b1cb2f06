package eval

import (
	"cmp"
	"encoding/base64"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/media"
)

// The spending cap holds only if no request counts more tokens than were set aside
// for it. So these are bounds and not estimates: a token is at least one byte.
const (
	preambleTokens = 10_000 // what the API itself says about tools, its own above all
	imageTokens    = 5000   // a larger image is scaled down
	pageTokens     = 10_000 // a PDF's page, as text and as an image
)

func (s *toolset) deferredSize() (size int) {
	for _, n := range s.deferredBytes {
		size += n
	}
	return size
}

// maxInputTokens returns the most input that a request with these messages can count.
func (b *batch) maxInputTokens(messages *jsontree.Value) int {
	tokens := int(b.shared.Load()) + len(messages.Bytes()) + b.extraTokens(messages)
	if b.tools.searcher == "" { // a search at the API may load any deferred tool
		tokens += b.tools.deferredSize() / 2
	}
	return tokens
}

// extraTokens returns what v brings into the prompt that is not written in it.
func (b *batch) extraTokens(v *jsontree.Value) (tokens int) {
	switch source := v.Get("source"); v.Get("type").Str() {
	case "tool_reference":
		return b.tools.deferredBytes[v.Get("tool_name").Str()]
	case "image":
		return imageTokens - len(source.Get("data").Str())
	case "document":
		if kind := source.Get("type").Str(); kind != "text" && kind != "content" {
			data, _ := base64.StdEncoding.DecodeString(source.Get("data").Str())
			pages, _ := media.PDF(data)
			return cmp.Or(pages*pageTokens, b.budget.model.ContextWindow) - len(source.Get("data").Str())
		}
	}
	for _, item := range v.Elems() {
		tokens += b.extraTokens(item)
	}
	for _, key := range []string{"content", "source", "tool_references"} {
		if inner := v.Get(key); inner != nil {
			tokens += b.extraTokens(inner)
		}
	}
	return tokens
}

// lowerSharedBound lowers the bound on the tokens that all requests share, which cannot be
// more than the API counted for one whole request.
func (b *batch) lowerSharedBound(u Usage) {
	if n := int64(u.InputTokens + u.CacheReadTokens + u.CacheWriteTokens); n > 0 && n < b.shared.Load() {
		b.shared.Store(n) // whichever of two answers wins, it is a bound
	}
}
