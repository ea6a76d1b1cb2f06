package claudetest

import (
	"cmp"
	"crypto/sha256"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// lookBack is how many blocks before a breakpoint the cache is searched.
const lookBack = 20

// A digest stands for a prefix of a conversation.
type digest [12]byte

func sum[T string | []byte](before digest, next T) digest {
	full := sha256.Sum256(append(before[:], next...))
	return digest(full[:])
}

// A prompt is a request's tools, system prompt and messages, block by block.
type prompt []segment

type segment struct {
	prefix digest // of everything up to and including the block
	tokens int    // likewise
	ttl    string // of its breakpoint, or ""
}

func (p prompt) tokens() int {
	if len(p) == 0 {
		return 0
	}
	return p[len(p)-1].tokens
}

// readPrompt takes the cache markers out of the body as it reads them.
func readPrompt(body *jsontree.Value) prompt {
	var p prompt
	prefix := sum(digest{}, body.Get("model").Str())
	add := func(role string, block *jsontree.Value) {
		ttl := ttlOf(block.Delete("cache_control"))
		data := block.Bytes()
		prefix = sum(sum(prefix, role), data)
		p = append(p, segment{prefix, p.tokens() + tokensIn(data) - mediaDiscount(block), ttl})
	}
	for _, tool := range body.Get("tools").Elems() {
		if !tool.Get("defer_loading").True() {
			add("tool", tool)
		}
	}
	for _, block := range blocksOf(body.Get("system")) {
		add("system", block)
	}
	effort := body.Get("output_config").Get("effort")
	for _, setting := range []*jsontree.Value{body.Get("tool_choice"), body.Get("thinking"), effort} {
		prefix = sum(prefix, setting.Bytes())
	}
	for _, m := range body.Get("messages").Elems() {
		for _, block := range blocksOf(m.Get("content")) {
			add(m.Get("role").Str(), block)
		}
	}
	if ttl := ttlOf(body.Get("cache_control")); ttl != "" && len(p) > 0 {
		p[len(p)-1].ttl = ttl
	}
	return p
}

// useCache reads and writes the prompt cache, and returns the input's usage.
// Entries do not expire.
func (s *Server) useCache(x *exchange) Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	var u Usage
	var marks []segment
	for i, mark := range x.prompt {
		if mark.ttl == "" || mark.tokens < cmp.Or(x.model.CacheMinimum, 1024) {
			continue
		}
		marks = append(marks, mark)
		for _, earlier := range x.prompt[max(0, i-lookBack) : i+1] {
			if s.cached[earlier.prefix] {
				u.CacheRead = max(u.CacheRead, earlier.tokens)
			}
		}
	}
	covered := u.CacheRead
	for _, mark := range marks {
		s.cached[mark.prefix] = true
		written := max(0, mark.tokens-covered)
		covered += written
		if mark.ttl == "1h" {
			u.CacheWrite1h += written
		} else {
			u.CacheWrite += written
		}
	}
	u.Input = x.prompt.tokens() - covered
	return u
}

func ttlOf(marker *jsontree.Value) string {
	if !marker.Is(jsontree.Object) {
		return ""
	}
	return cmp.Or(marker.Get("ttl").Str(), "5m")
}

// blocksOf returns content as blocks; a string is one text block.
func blocksOf(content *jsontree.Value) []*jsontree.Value {
	if content.Str() != "" {
		return []*jsontree.Value{typed("text").Set("text", content)}
	}
	return content.Elems()
}

func tokensIn(data []byte) int { return (len(data) + 3) / 4 }

// mediaDiscount is how much less a block's images and PDF files count than
// their base64 would as text.
func mediaDiscount(block *jsontree.Value) (tokens int) {
	const tokensPerImage = 1600
	if source := block.Get("source"); source.Get("type").Str() == "base64" {
		tokens = max(0, len(source.Get("data").Str())/4-tokensPerImage)
	}
	for _, inner := range block.Get("content").Elems() {
		tokens += mediaDiscount(inner)
	}
	return tokens
}
