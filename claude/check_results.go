package claude

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/ident"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

func calledFromCode(call *node) bool {
	return strings.HasPrefix(call.Get("caller").Get("type").Str(), "code_execution")
}

// judgeResult judges a result by what its call was.
func (cm *callMatcher) judgeResult(call, result *node, last bool) {
	result.tool = call.tool
	cm.async(call, result)
	toolset := call.str("toolset_name")
	blocks := result.at("content").items()
	if name := result.at("toolset_name"); toolset != "" && name.Str() != toolset {
		cm.fail(name, "toolset-result", "the result must repeat the call's toolset_name, %s", excerpt(toolset)).mend(
			"set it", name.putText(toolset))
	}
	states := 0
	for _, b := range blocks {
		switch kind := b.str("type"); {
		case kind == "text":
			continue
		case last && calledFromCode(call):
			cm.leaveOut(cm.fail(b, "programmatic-reply", "a result for code may hold only text"), b, kind+" content")
		case kind == "browser_state":
			states++
			if toolset != "browser" || states > 1 {
				cm.fail(b, "toolset-result", "only a browser toolset's result holds a browser_state, and only one")
			}
		case toolset != "" && kind != "image":
			cm.fail(b, "toolset-result", "a toolset's result may hold only text and images, not %s", excerpt(kind))
		}
	}
}

// browserState judges the tabs and changes that a browser's result reports.
func (c *checker) browserState(b *node) {
	const maxTabs, maxChanges, maxString = 100, 200, 4096
	tabs := b.at("tabs")
	changes := b.at("state_changes")
	active := slices.DeleteFunc(tabs.items(), func(tab *node) bool { return !tab.Get("active").True() })
	if n := len(tabs.Elems()); n > maxTabs || n > 0 && len(active) != 1 {
		c.fail(tabs, "toolset-result", "a browser_state has at most %d tabs, of which exactly one is active", maxTabs)
	}
	if n := len(changes.Elems()); changes.given() && (n == 0 || n > maxChanges) {
		c.fail(changes, "toolset-result", "state_changes has 1 to %d entries, or is left out", maxChanges)
	}
	for _, entry := range append(tabs.items(), changes.items()...) {
		for _, m := range entry.Fields() {
			text := m.Value.Str()
			if utf8.RuneCountInString(text) > maxString || strings.ContainsFunc(text, unicode.IsControl) {
				c.fail(&node{parent: entry, key: m.Key}, "toolset-result",
					"a string in a browser_state has at most %d characters, and no control characters", maxString)
			}
		}
	}
}

// async judges a result that says that its call is still running, or that comes after such a one.
func (cm *callMatcher) async(call, result *node) {
	id := call.str("id")
	status := result.at("status")
	late := cm.running[id]
	cm.running[id] = status.Str() == "running"
	failed := result.at("is_error")
	validStatus := status.given() && cm.oneOf(status, "running", "completed", "failed")
	if validStatus && failed.given() {
		cm.fail(failed, "async-result", "a result has status or is_error, never both").mend("kept the status", func() {
			if failed.True() {
				status.put(jsontree.NewString("failed"))
			}
			failed.drop()
		})
	}
	if !late && !cm.running[id] {
		return
	}
	tool := cm.tools[call.tool]
	if cm.kinds["wait"] == nil && !cm.continuesThread() {
		cm.fail(result, "async-result",
			`a running or late result needs the wait tool in tools: {"type":"wait_20261101","name":"wait"}`)
	}
	if calledFromCode(call) || call.str("toolset_name") != "" || tool != nil && tool.Get("input_schema") == nil {
		cm.fail(result, "async-result", "only a custom tool that was called directly can have a running or late result")
	}
}

// replyToCode judges a request that answers calls from code. Other blocks in its turn
// need no rule here: serverCalls refuses them, since the code's own call is pending.
func (cm *callMatcher) replyToCode() {
	if container := cm.root.at("container"); container.Str()+container.str("id") == "" {
		cm.fail(container, "programmatic-reply", "a reply to calls from code needs the id of the container that made them")
	}
}

// serverCalls pairs the calls that run at the API, whose results may come a turn later.
func (cm *callMatcher) serverCalls(asked, answer *mergedTurn) {
	for _, b := range slices.Concat(asked.blocks, answer.blocks) {
		switch kind := b.str("type"); {
		case kind == "server_tool_use" || kind == "mcp_tool_use":
			id := b.str("id")
			rest, prefixed := strings.CutPrefix(id, "srvtoolu_")
			if kind == "server_tool_use" && (!prefixed || !ident.Valid(rest) || strings.Contains(rest, "-")) {
				// It was made by another provider, whose result the API could not read either.
				cm.fail(b.at("id"), "call-id",
					"a server call's id must be srvtoolu_ and then letters, digits or '_', not %s", excerpt(id)).mend(
					"removed the call", b.drop)
			}
			cm.server[id] = b
			cm.waiting = append(cm.waiting, b)
		case isServerResult(kind):
			id := b.str("tool_use_id")
			if cm.server[id] == nil && !cm.continuesThread() {
				cm.fail(b, "orphan-result", "no server call %s is waiting for this result", excerpt(id)).remove()
			}
			delete(cm.server, id)
		}
	}
	if !slices.ContainsFunc(answer.blocks, func(b *node) bool { return b.str("type") != "tool_result" }) {
		return
	}
	for _, call := range cm.pending() {
		cm.removeServerCall(cm.fail(call, "server-call-pending",
			"the server call %s has no result, and until it has, a user message may hold only tool results",
			excerpt(call.str("id"))))
	}
}

// pending takes the server calls that still have no result.
func (cm *callMatcher) pending() []*node {
	calls := slices.DeleteFunc(cm.waiting, func(call *node) bool { return cm.server[call.str("id")] != call })
	cm.waiting = nil
	return calls
}

// removeServerCall mends a violation by removing a server call. Calls that its code made
// then stand as direct ones.
func (cm *callMatcher) removeServerCall(b *violation) {
	b.mend("removed the call", func() {
		b.where.drop()
		for _, caller := range cm.callers[b.where.str("id")] {
			caller.drop()
		}
	})
}

// stillPending judges the server calls that the next response must finish.
func (cm *callMatcher) stillPending() {
	for _, call := range cm.pending() {
		name := call.tool
		if strings.HasSuffix(name, "code_execution") {
			name = "code_execution"
		}
		// Code execution comes unasked with tools that code may call, and with the newer web tools.
		implied := name == "code_execution" && cm.impliesCode
		if call.str("type") == "server_tool_use" && cm.tools[name] == nil && !implied && !cm.continuesThread() {
			cm.removeServerCall(cm.fail(call, "server-call-pending",
				"the server call %s has no result yet, so its tool must stay declared", excerpt(call.str("id"))))
		}
	}
}
