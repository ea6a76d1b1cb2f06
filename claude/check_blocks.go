package claude

import (
	"slices"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A place is a set of the places where a block can stand.
type place uint8

const (
	inSystemPrompt place = 1 << iota
	inSystemMessage
	inUser
	inAssistant
	inResult
	besideOthers // not a place: the block is not alone in an assistant message
)

var blockPlaces = map[string]place{
	"text":              inSystemPrompt | inSystemMessage | inUser | inAssistant | inResult,
	"image":             inUser | inResult,
	"document":          inUser | inAssistant | inResult,
	"search_result":     inUser | inResult,
	"tool_result":       inUser | inAssistant,
	"container_upload":  inUser | inAssistant,
	"compaction":        inUser | inAssistant,
	"tool_reference":    inResult,
	"browser_state":     inResult,
	"tool_addition":     inSystemMessage,
	"tool_removal":      inSystemMessage,
	"thinking":          inAssistant,
	"redacted_thinking": inAssistant,
	"fallback":          inAssistant,
	"tool_use":          inAssistant,
	"server_tool_use":   inAssistant,
	"mcp_tool_use":      inAssistant,
	"mcp_tool_listing":  inAssistant,

	// MCP's and OpenAI's types stand nowhere.
	"audio": 0, "resource": 0, "resource_link": 0, "image_url": 0, "input_text": 0, "output_text": 0,
}

func (p place) String() string {
	return map[place]string{
		inSystemPrompt:  "the system prompt",
		inSystemMessage: "a system message",
		inUser:          "a user message",
		inAssistant:     "an assistant message",
		inResult:        "a tool result",
	}[p&^besideOthers]
}

// block judges one block by itself, and reports whether it belongs where it is.
func (c *checker) block(b *node, where place) bool {
	if !b.Is(jsontree.Object) {
		wrong := c.wrongType(b, jsontree.Object)
		if b.Is(jsontree.String) {
			wrong.mend("made it a text block", func() { b.put(textBlock(b.Text)) })
		} else if b.Is(jsontree.Null) {
			wrong.remove()
		}
		return false
	}
	kind := b.str("type")
	if !c.is(b.at("type"), jsontree.String) {
		return false
	}
	places, known := blockPlaces[kind]
	if isServerResult(kind) {
		places = inAssistant | inUser
		known = true
	}
	switch {
	case !known:
		c.warn(b.at("type"), "unknown-type", "the block type %s is not known, so it is not checked", excerpt(kind))
	case places&where == 0:
		c.misplaced(b, where)
		return false
	case kind == "document" && where&inAssistant != 0 && c.onStrictVersion():
		c.fail(b, "block-place", "API version %s takes no document in an assistant message", strictVersion)
	}
	if kind == "tool_use" || kind == "server_tool_use" || kind == "mcp_tool_use" {
		b.tool = b.str("name")
		c.callInput(b.at("input"))
	}
	uncacheable := ""
	if !c.fromMCP(b) && c.fields(b, kind+" block") {
		uncacheable = c.blockOfKind(b, kind, where)
	}
	if where == inResult && b.Get("cache_control").Is(jsontree.Object) {
		c.warn(b.at("cache_control"), "cache-place",
			"a marker inside a result may be refused; put it on the tool_result block")
	}
	c.marker(b, uncacheable)
	c.lastSeen = b
	return true
}

// blockOfKind applies the rules of one type. It returns what the block is, if
// that cannot carry a cache marker.
func (c *checker) blockOfKind(b *node, kind string, where place) (uncacheable string) {
	switch kind {
	case "text":
		if text := b.str("text"); text == "" || isBlank(text) && where&besideOthers == 0 {
			c.report(where != inResult, b, "empty-text", "a text block cannot be empty or only whitespace").remove()
			return "an empty text block"
		}
		if citations := b.at("citations"); len(citations.Elems()) > 0 && where == inUser && c.onStrictVersion() {
			c.fail(citations, "block-place", "API version %s takes no citations in a user message", strictVersion).remove()
		}
	case "thinking", "redacted_thinking":
		c.thinkingBlock(b)
		return "a thinking block"
	case "image":
		c.image(b)
	case "document":
		c.document(b)
	case "tool_result":
		c.resultContent(b)
	case "compaction":
		c.compactionBlock(b)
	case "browser_state":
		c.browserState(b)
	case "tool_reference":
		c.refs = append(c.refs, b.at("tool_name"))
	case "tool_search_tool_result":
		for _, ref := range b.at("content").at("tool_references").items() {
			c.refs = append(c.refs, ref.at("tool_name"))
		}
	case "tool_addition", "tool_removal":
		c.toolChange(b)
	}
	return ""
}

func (c *checker) thinkingBlock(b *node) {
	if b.str("signature") != "" || b.str("data") != "" {
		c.signed = true
		return
	}
	unsigned := c.fail(b, "thinking-signature",
		"the block has lost its signature; thinking must go back exactly as it came, or not at all").remove()
	if !c.signed {
		unsigned.keepsPrefix() // the API lets the oldest thinking be left out
	}
}

func (c *checker) misplaced(b *node, where place) {
	kind := b.str("type")
	violation := c.fail(b, "block-place", "a block of type %s cannot stand in %s", excerpt(kind), where)
	switch text := b.str("text") + b.Get("resource").Get("text").Str(); {
	case isThinking(kind):
		violation.remove()
	case text != "" && (where == inResult || kind != "resource"):
		violation.mend("made it a text block", func() { b.put(textBlock(text)) })
	case where == inResult && kind == "resource_link":
		violation.mend("made it a text block", func() { b.put(textBlock(string(b.Bytes()))) })
	case where == inResult:
		c.leaveOut(violation, b, kind+" content")
	}
}

// leaveOut mends a violation by telling the model what it cannot be shown.
func (c *checker) leaveOut(b *violation, block *node, what string) {
	b.mend("put a note in its place", func() { block.put(textBlock("[Left out: " + what + " that cannot be sent.]")) })
}

// fromMCP reports an image in MCP's shape.
func (c *checker) fromMCP(b *node) bool {
	if b.str("type") != "image" || b.Get("source") != nil || b.str("data") == "" {
		return false
	}
	source := stringsObject("type", "base64", "media_type", b.str("mimeType"), "data", b.str("data"))
	c.fail(b, "foreign-shape", "this is MCP's shape of an image; Claude takes the data under source").
		mend("moved it there", func() { b.put(stringsObject("type", "image").Set("source", source)) })
	return true
}

func (c *checker) callInput(input *node) {
	if input.Is(jsontree.Object) {
		return
	}
	c.fail(input, "call-input", "a call's input must be an object, not %s", input.Type()).
		mend("made it an object", func() { input.put(asObject(input)) })
}

// asObject returns the object that an input of another kind stands for.
func asObject(input *node) *jsontree.Value {
	if decoded, _ := jsontree.Parse([]byte(input.Str())); decoded.Is(jsontree.Object) {
		return decoded
	}
	if isEmpty(input) {
		return jsontree.NewObject()
	}
	return jsontree.NewObject().Set("INVALID_JSON", input.Clone())
}

func isBlankText(block *jsontree.Value) bool {
	return block.Get("type").Str() == "text" && isBlank(block.Get("text").Str())
}

func (c *checker) resultContent(result *node) {
	content := result.at("content")
	failed := result.Get("is_error").True()
	wrongKind := content.given() && !content.Is(jsontree.String) && !content.Is(jsontree.Array)
	untyped := slices.ContainsFunc(content.Elems(), func(v *jsontree.Value) bool { return v.Get("type").Str() == "" })
	if wrongKind || untyped {
		c.fail(content, "result-content", "a result's content must be a string or a list of blocks, each with a type").
			mend("made it JSON text", func() { content.put(jsontree.NewString(string(content.Bytes()))) })
		return
	}
	if failed && content.Str() == "" && len(content.Elems()) == 0 {
		c.fail(content, "error-result", "an error result needs content").mend(
			"added a line", content.putText("The tool failed and gave no message."))
	}
	var blocks []*node
	for _, b := range content.items() {
		belongs := c.block(b, inResult)
		if belongs && !isBlankText(b.Value) {
			blocks = append(blocks, b)
		}
	}
	c.resultMixture(result, blocks)
}

// resultMixture judges which of a result's blocks may stand together.
func (c *checker) resultMixture(result *node, blocks []*node) {
	failed := result.Get("is_error").True()
	alone := "" // the type of a block that shares a result with no other type
	for _, b := range blocks {
		if kind := b.str("type"); kind == "tool_reference" || kind == "search_result" && alone == "" {
			alone = kind
		}
	}
	for _, b := range blocks {
		var violation *violation
		switch kind := b.str("type"); {
		case failed && kind != "text":
			violation = c.fail(b, "error-result", "an error result may hold only text, not %s", excerpt(kind))
		case !failed && alone != "" && kind != alone:
			violation = c.fail(b, "result-content",
				"%s blocks cannot share a result with a block of type %s", alone, excerpt(kind))
		default:
			continue
		}
		violation.mend("moved it behind the results", func() {
			message := result.parent.Value
			message.Items = append(message.Items, outsideResult(b.take(), result)...)
		})
	}
}

// outsideResult returns a part of a result as blocks for a user message. Text
// becomes a labelled document, since a tool's words must not pass for the user's.
func outsideResult(block *jsontree.Value, result *node) []*jsontree.Value {
	kind := block.Get("type").Str()
	text := block.Get("text").Str()
	switch {
	case block == nil || isBlankText(block):
		return nil
	case kind == "image" || kind == "document" || kind == "search_result":
		return []*jsontree.Value{block}
	case kind != "text":
		text = string(block.Bytes())
	}
	title := "Output of a tool call"
	if result.Get("is_error").True() {
		title = "Output of a failed tool call"
	}
	return []*jsontree.Value{stringsObject("type", "document", "title", title).
		Set("source", stringsObject("type", "text", "media_type", "text/plain", "data", text))}
}
