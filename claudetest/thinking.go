package claudetest

import (
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A chain follows what a thinking block is bound to. A signature holds that
// state itself, so a server in another process can check it.
type chain struct {
	start    digest // the system prompt and the tools
	prefix   digest // those and every block so far, thinking aside
	previous digest // the last thinking block, so that a gap among them shows
	deferred map[string]*jsontree.Value
}

func newChain(body *jsontree.Value) *chain {
	c := &chain{deferred: map[string]*jsontree.Value{}}
	for _, tool := range body.Get("tools").Elems() {
		if tool.Get("defer_loading").True() {
			c.deferred[tool.Get("name").Str()] = tool
		} else {
			c.add("tool", tool)
		}
	}
	for _, block := range blocksOf(body.Get("system")) {
		c.add("system", block)
	}
	c.start = c.prefix
	return c
}

func (c *chain) add(role string, block *jsontree.Value) {
	if block.Get("type").Str() == "compaction" {
		c.prefix = c.start
		c.previous = digest{}
	}
	c.prefix = sum(sum(c.prefix, role), block.Canonical())
	// A deferred tool joins the prefix where something first refers to it.
	content := block.Get("content")
	refs := slices.Concat(content.Elems(), content.Get("tool_references").Elems())
	for _, ref := range append(refs, block.Get("tool")) {
		if ref.Get("type").Str() == "tool_reference" {
			c.prefix = sum(c.prefix, c.deferred[ref.Get("tool_name").Str()+ref.Get("name").Str()].Canonical())
		}
	}
}

func (c *chain) sign(text string) string {
	signature := signatureOf(c.prefix, c.previous, text)
	c.previous = sum(digest{}, signature)
	return signature
}

func signatureOf(prefix, previous digest, text string) string {
	seal := sum(sum(prefix, previous[:]), text)
	return base64.StdEncoding.EncodeToString(slices.Concat(prefix[:], previous[:], seal[:]))
}

// unseal returns what a block was bound to, unless it or its signature is altered.
func unseal(block *jsontree.Value) (prefix, previous digest, ok bool) {
	signature := block.Get("signature").Str()
	raw, err := base64.StdEncoding.DecodeString(signature)
	if err != nil || len(raw) != 3*len(prefix) {
		return prefix, previous, false
	}
	prefix = digest(raw)
	previous = digest(raw[len(prefix):])
	return prefix, previous, signature == signatureOf(prefix, previous, block.Get("thinking").Str())
}

// verifyThinking checks the replayed thinking blocks, and leaves x.chain ready
// to sign new ones.
func (s *Server) verifyThinking(x *exchange) error {
	c := newChain(x.body)
	x.chain = c
	drops := x.body.Get("thinking").Get("block_binding").Get("prefix_mismatch_behavior").Str() == "drop_block"
	// A paused turn is several responses, so one may have begun at any of its blocks.
	starts := map[digest]bool{}
	for i, m := range x.body.Get("messages").Elems() {
		role := m.Get("role").Str()
		if role != "assistant" {
			starts = map[digest]bool{}
		}
		for j, block := range blocksOf(m.Get("content")) {
			if role == "assistant" {
				starts[c.prefix] = true
			}
			if kind := block.Get("type").Str(); kind != "thinking" {
				if kind != "redacted_thinking" {
					c.add(role, block)
				}
				continue
			}
			path := fmt.Sprintf("messages.%d.content.%d", i, j)
			prefix, previous, ours := unseal(block)
			if !ours && !s.isScripted(block.Get("signature").Str()) {
				return fmt.Errorf("%s: Invalid `signature` in `thinking` block", path)
			}
			bound := starts[prefix] && (c.previous == digest{} || c.previous == previous)
			switch {
			case bound || !ours || !x.model.PrefixCheck:
				c.previous = sum(digest{}, block.Get("signature").Str())
			case drops:
				x.dropped = append(x.dropped, path)
			default:
				return fmt.Errorf(
					"%s: The block is bound to a different conversation: "+
						"the system prompt, the tools or an earlier message changed after it was produced", path)
			}
		}
	}
	return nil
}

func (s *Server) isScripted(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.scripted[text]
}
