package claude

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/ident"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const (
	lateToolsLimit = 10_000 // deferred, or defined mid-conversation
	lateBytesLimit = 4 << 20
)

func (c *checker) toolList(list *node) {
	if list.Is(jsontree.Null) {
		c.wrongType(list, jsontree.Array).remove()
		return
	}
	if list.Value == nil || !c.is(list, jsontree.Array) {
		return
	}
	tools := list.items()
	deferred := 0
	for _, tool := range tools {
		c.definition(tool)
		if tool.Get("defer_loading").True() {
			deferred++
		}
		name := tool.str("name")
		if first := c.tools[name]; first != nil {
			b := c.fail(tool.at("name"), "duplicate-tool", "%s has the same name", first.path(c.origins))
			if c.mending && first.Equal(tool.Value) {
				b.mend("removed the copy", tool.drop)
			}
		} else if name != "" {
			c.tools[name] = tool
		}
		c.lastSeen = tool
	}
	if deferred > 0 && deferred == len(tools) && !c.hasBeta("inline-tools") {
		c.fail(list, "all-deferred", "every tool is deferred; add a search tool, or load one tool")
	}
	if deferred > lateToolsLimit {
		c.fail(list, "too-many-tools", "%d tools are deferred, and the limit is %d", deferred, lateToolsLimit)
	}
	// How the API renders tools is not published; JSON is the nearest measure.
	if size := len(list.Bytes()); size > lateBytesLimit && deferred <= lateToolsLimit {
		c.warn(list, "too-many-tools",
			"the tools are %d bytes of JSON, and the API takes %d of their text", size, lateBytesLimit)
	}
	c.toolCombinations(tools)
}

// definition judges one tool, wherever it is defined.
func (c *checker) definition(tool *node) {
	if !c.is(tool, jsontree.Object) {
		return
	}
	tool.tool = cmp.Or(tool.str("name"), tool.Get("function").Get("name").Str(), tool.str("type"))
	if c.foreignShape(tool) {
		return
	}
	kind := undatedType(cmp.Or(tool.str("type"), "custom"))
	if fieldRules()[kind+" tool"] == nil {
		c.warn(tool.at("type"), "unknown-type",
			"the tool type %s is not known, so it is not checked", excerpt(tool.str("type")))
		return
	}
	uncacheable := ""
	if tool.Get("defer_loading").True() {
		uncacheable = "a deferred tool"
	}
	c.marker(tool, uncacheable)
	c.fields(tool, kind+" tool")
	if kind == "custom" {
		c.toolName(tool.at("name"))
		c.inputSchema(tool)
	} else {
		c.datedTool(tool, kind)
	}
	if c.kinds[kind] == nil {
		c.kinds[kind] = tool
	}
	c.impliesCode = c.impliesCode || callableFromCode(tool) || filtersWithCode(tool)
	if callableFromCode(tool) && c.model.ID != "" && !c.model.Programmatic {
		c.fail(tool.at("allowed_callers"), "tool-type", "%s cannot call tools from code", c.model.ID)
	}
}

// foreignShape reports a tool written for another API, whose other faults would
// all follow from that one.
func (c *checker) foreignShape(tool *node) bool {
	const shape = "Claude takes name, description and input_schema side by side"
	if wrapped := tool.at("function"); wrapped.Is(jsontree.Object) {
		c.fail(wrapped, "foreign-shape", `the "function" wrapper is OpenAI's; %s`, shape).
			mend("unwrapped it", func() { tool.put(wrapped.Value) })
		return true
	}
	for _, foreign := range [][2]string{{"parameters", "OpenAI"}, {"inputSchema", "MCP"}} {
		if s := tool.at(foreign[0]); s.Value != nil && tool.Get("input_schema") == nil {
			c.fail(s, "foreign-shape", "%q is %s's name for input_schema", foreign[0], foreign[1]).
				mend("renamed it", func() { tool.Set("input_schema", s.take()) })
			return true
		}
	}
	if tool.str("type") == "function" {
		c.fail(tool.at("type"), "foreign-shape", `the type "function" is OpenAI's; %s`, shape).remove()
		return true
	}
	return false
}

func (c *checker) toolName(name *node) {
	old := name.Str()
	if !name.Is(jsontree.String) || ident.Valid(old) && len(old) <= ident.MaxLen {
		return
	}
	b := c.fail(name, "tool-name", "a name must be 1 to %d letters, digits, '_' or '-'", ident.MaxLen)
	if old == "" {
		return
	}
	b.mend("renamed the tool", func() {
		valid := c.renamed[old]
		if valid == "" {
			valid = ident.Nearest(old)
			if len(valid) > ident.MaxLen || c.tools[valid] != nil {
				valid = fmt.Sprintf("%.*s_%08x", ident.MaxLen-9, valid, crc32.ChecksumIEEE([]byte(old)))
			}
			c.tools[valid] = name.parent
			c.renamed[old] = valid
		}
		b.did = "renamed the tool " + valid
		name.put(jsontree.NewString(valid))
	})
}

// undatedType turns "web_search_20250305" into "web_search".
func undatedType(toolType string) string {
	if cut := strings.LastIndex(toolType, "_20"); cut > 0 && len(toolType)-cut == len("_20250305") {
		return toolType[:cut]
	}
	return toolType
}

func callableFromCode(tool *node) bool {
	return slices.ContainsFunc(tool.Get("allowed_callers").Elems(), func(caller *jsontree.Value) bool {
		return strings.HasPrefix(caller.Str(), "code_execution")
	})
}

// references judges the names in tool references, once every tool is known.
func (c *checker) references() {
	for _, name := range c.refs {
		if c.tools[name.Str()] != nil || c.continuesThread() {
			continue
		}
		// A toolset's tools are not listed in the request.
		certain := c.kinds["mcp_toolset"] == nil && c.kinds["computer_toolset"] == nil && c.kinds["browser_toolset"] == nil
		name.tool = name.Str()
		b := c.report(certain, name, "tool-reference",
			"the reference names a tool that is not defined; keep the definition of every tool that the history refers to")
		holder := name.parent
		if holder.key == "tool" {
			holder = holder.parent
		}
		if certain {
			b.mend("removed the reference", holder.drop)
		}
	}
}

// toolChange judges a block that adds or removes a tool mid-conversation.
func (c *checker) toolChange(block *node) {
	switch tool := block.at("tool"); tool.str("type") {
	case "tool_definition":
		c.needBeta(block, "inline-tools-2026-09-15")
		definition := tool.at("definition")
		c.definition(definition)
		if name := definition.str("name"); name != "" {
			c.tools[name] = definition
		}
		within := c.inline.count <= lateToolsLimit && c.inline.bytes <= lateBytesLimit
		c.inline.count++
		c.inline.bytes += len(definition.Bytes())
		if within && (c.inline.count > lateToolsLimit || c.inline.bytes > lateBytesLimit) {
			c.fail(definition, "too-many-tools",
				"at most %d tools and %d bytes may be defined mid-conversation", lateToolsLimit, lateBytesLimit)
		}
	case "tool_reference":
		c.refs = append(c.refs, tool.at("name"))
		fallthrough
	default:
		c.needBeta(block, "inline-tools-2026-09-15", "mid-conversation-tool-changes-2026-07-01")
	}
}
