package claude

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const (
	pointerMembers = "screenshot zoom left_click right_click middle_click double_click triple_click left_click_drag " +
		"mouse_move left_mouse_down left_mouse_up scroll type key hold_key wait "
	computerMembers = pointerMembers + "cursor_position"
	browserMembers  = pointerMembers + "navigate hover scroll_to form_input " +
		"read_page find get_page_text new_tab list_tabs switch_tab close_tab"
	browserOptIns = "file_upload javascript_exec read_console read_network"
)

// datedTool judges a tool that Anthropic defines.
func (c *checker) datedTool(tool *node, kind string) {
	dated := tool.str("type")
	name := kind
	switch kind {
	case "mcp_toolset":
		return
	case "computer_toolset":
		c.toolset(tool, computerMembers, "")
		return
	case "browser_toolset":
		c.toolset(tool, browserMembers, browserOptIns)
		return
	case "web_search", "web_fetch":
		c.webTool(tool)
	case "advisor":
		c.needBeta(tool, "advisor-tool-2026-03-01")
	case "computer":
		beta := "computer-use-2025-11-24"
		if dated < "computer_20251124" {
			beta = "computer-use-2025-01-24"
		}
		c.needBeta(tool, beta)
	case "text_editor":
		name = "str_replace_based_edit_tool"
		if dated < "text_editor_20250429" {
			name = "str_replace_editor"
		}
	case "tool_search_tool_regex", "tool_search_tool_bm25":
		if s := tool.at("defer_loading"); s.True() {
			c.fail(s, "all-deferred", "the search tool cannot itself be deferred").remove()
		}
	}
	if s := tool.at("name"); s.Is(jsontree.String) && s.Text != name {
		c.fail(s, "tool-name", "a tool of type %s must be named %s", excerpt(dated), name)
	}
	if c.model.ID != "" && (strings.HasSuffix(dated, "_20241022") || name == "str_replace_editor") {
		c.warn(tool.at("type"), "tool-type", "%s is for models older than %s", excerpt(dated), c.model.ID)
	}
}

func (c *checker) toolset(tool *node, onByDefault, offByDefault string) {
	if c.model.ID != "" && !c.model.Toolsets {
		c.fail(tool.at("type"), "tool-type", "%s has no toolsets; they need Opus 4.8 or a 5.x model", c.model.ID)
	}
	if c.kinds[undatedType(tool.str("type"))] != nil {
		c.fail(tool, "toolset", "the toolset is declared twice")
	}
	if callableFromCode(tool) {
		c.fail(tool.at("allowed_callers"), "toolset", "a toolset cannot be called from code")
	}
	if c.hasBeta("fine-grained-tool-streaming") {
		c.fail(tool, "toolset", "a toolset cannot be used with the beta fine-grained-tool-streaming-2025-05-14")
	}
	configs := tool.at("configs")
	on := strings.Fields(onByDefault)
	members := append(strings.Fields(offByDefault), on...)
	for _, m := range configs.Fields() {
		if !slices.Contains(members, m.Key) {
			c.fail(&node{parent: configs, key: m.Key}, "toolset", "the toolset has no member %s", excerpt(m.Key))
		}
	}
	deferrals := map[bool]bool{}
	for _, member := range members {
		config := configs.at(member)
		if enabled := config.at("enabled"); enabled.True() || !enabled.given() && slices.Contains(on, member) {
			deferrals[config.Get("defer_loading").True()] = true
		}
	}
	switch len(deferrals) {
	case 0:
		c.fail(configs, "toolset", "every member is disabled")
	case 2:
		c.fail(configs, "toolset", "the enabled members must all be deferred, or none")
	}
}

// filtersWithCode reports a web tool of a version that runs code of its own.
func filtersWithCode(tool *node) bool {
	dated := tool.str("type")
	kind := undatedType(dated)
	directOnly := tool.at("allowed_callers").given() && !callableFromCode(tool)
	return (kind == "web_search" || kind == "web_fetch") && dated >= kind+"_20260209" && !directOnly
}

func (c *checker) webTool(tool *node) {
	allowed := tool.at("allowed_domains")
	blocked := tool.at("blocked_domains")
	if allowed.given() && blocked.given() {
		c.fail(blocked, "web-tool", "give allowed_domains or blocked_domains, not both")
	}
	for _, entry := range append(allowed.items(), blocked.items()...) {
		if host, _, _ := strings.Cut(entry.Str(), "/"); strings.HasPrefix(entry.Str()[len(host):], "//") {
			c.fail(entry, "web-tool", "a domain is written without its scheme")
		} else if strings.Contains(host, "*") {
			c.fail(entry, "web-tool", "* may stand only in a path; a domain already covers its subdomains")
		}
	}
	if filtersWithCode(tool) && c.model.ID != "" && !c.model.Programmatic && !callableFromCode(tool) {
		c.fail(tool, "web-tool",
			`%s cannot call tools from code, so this version needs "allowed_callers": ["direct"]`, c.model.ID).
			mend("added that", func() { tool.Set("allowed_callers", jsontree.NewArray(jsontree.NewString("direct"))) })
	}
}

// toolCombinations judges what one Anthropic-defined tool asks of the others.
func (c *checker) toolCombinations(tools []*node) {
	for _, name := range []string{"computer", "browser"} {
		if rival := c.tools[name]; rival != nil && c.kinds[name+"_toolset"] != nil {
			c.fail(rival.at("name"), "toolset", "no tool may be named %s beside the %[1]s toolset", name)
		}
	}
	code := c.kinds["code_execution"]
	oldCode := code != nil && code.str("type") < "code_execution_20260120"
	if oldCode && slices.ContainsFunc(tools, filtersWithCode) {
		c.fail(code.at("type"), "web-tool",
			"beside a web tool from 20260209 on, code execution must be code_execution_20260120 or later")
	}
}
