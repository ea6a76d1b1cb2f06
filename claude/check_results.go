package claude

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/ident"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

func calledFromCode(call *spot) bool {
	return strings.HasPrefix(call.Get("caller").Get("type").Str(), "code_execution")
}

// answered judges a result by what its call was.
func (l *ledger) answered(call, result *spot, last bool) {
	result.tool = call.tool
	l.async(call, result)
	toolset := call.str("toolset_name")
	blocks := result.at("content").each()
	if name := result.at("toolset_name"); toolset != "" && name.Str() != toolset {
		l.fail(name, "toolset-result", "the result must repeat the call's toolset_name, %s", excerpt(toolset)).mend(
			"set it", name.putText(toolset))
	}
	states := 0
	for _, b := range blocks {
		switch kind := b.str("type"); {
		case kind == "text":
		case last && calledFromCode(call):
			l.leaveOut(l.fail(b, "programmatic-reply", "a result for code may hold only text"), b, kind+" content")
		case kind == "browser_state":
			states++
			if toolset != "browser" || states > 1 {
				l.fail(b, "toolset-result", "only a browser toolset's result holds a browser_state, and only one")
			}
		case toolset != "" && kind != "image":
			l.fail(b, "toolset-result", "a toolset's result may hold only text and images, not %s", excerpt(kind))
		}
	}
}

// browserState judges the tabs and changes that a browser's result reports.
func (c *checker) browserState(b *spot) {
	const maxTabs, maxChanges, maxString = 100, 200, 4096
	tabs := b.at("tabs")
	changes := b.at("state_changes")
	active := slices.DeleteFunc(tabs.each(), func(tab *spot) bool { return !tab.Get("active").True() })
	if n := len(tabs.Elems()); n > maxTabs || n > 0 && len(active) != 1 {
		c.fail(tabs, "toolset-result", "a browser_state has at most %d tabs, of which exactly one is active", maxTabs)
	}
	if n := len(changes.Elems()); changes.given() && (n == 0 || n > maxChanges) {
		c.fail(changes, "toolset-result", "state_changes has 1 to %d entries, or is left out", maxChanges)
	}
	for _, entry := range append(tabs.each(), changes.each()...) {
		for _, m := range entry.Fields() {
			if text := m.Value.Str(); utf8.RuneCountInString(text) > maxString || strings.ContainsFunc(text,
				unicode.IsControl) {
				c.fail(&spot{up: entry, key: m.Key}, "toolset-result",
					"a string in a browser_state has at most %d characters, and no control characters", maxString)
			}
		}
	}
}

func (l *ledger) async(call, result *spot) {
	id := call.str("id")
	status := result.at("status")
	late := l.running[id]
	l.running[id] = status.Str() == "running"
	if failed := result.at("is_error"); status.given() && l.oneOf(status, "running", "completed", "failed") && failed.given() {
		l.fail(failed, "async-result", "a result has status or is_error, never both").mend("kept the status", func() {
			if failed.True() {
				status.put(jsontree.NewString("failed"))
			}
			failed.drop()
		})
	}
	if !late && !l.running[id] {
		return
	}
	tool := l.tools[call.tool]
	if l.kinds["wait"] == nil && !l.continuesThread() {
		l.fail(result, "async-result",
			`a running or late result needs the wait tool in tools: {"type":"wait_20261101","name":"wait"}`)
	}
	if calledFromCode(call) || call.str("toolset_name") != "" || tool != nil && tool.Get("input_schema") == nil {
		l.fail(result, "async-result", "only a custom tool that was called directly can have a running or late result")
	}
}

// replyToCode needs no rule for other blocks in the turn: the code's own call is pending.
func (l *ledger) replyToCode() {
	if container := l.root.at("container"); container.Str()+container.str("id") == "" {
		l.fail(container, "programmatic-reply", "a reply to calls from code needs the id of the container that made them")
	}
}

// serverCalls pairs the calls that run at the API, whose results may come a turn later.
func (l *ledger) serverCalls(asked, answer *stretch) {
	for _, b := range slices.Concat(asked.blocks, answer.blocks) {
		switch kind := b.str("type"); {
		case kind == "server_tool_use" || kind == "mcp_tool_use":
			id := b.str("id")
			rest, prefixed := strings.CutPrefix(id, "srvtoolu_")
			if kind == "server_tool_use" && (!prefixed || !ident.Valid(rest) || strings.Contains(rest, "-")) {
				// It was made by another provider, whose result the API could not read either.
				l.fail(b.at("id"), "call-id",
					"a server call's id must be srvtoolu_ and then letters, digits or '_', not %s", excerpt(id)).mend(
					"removed the call", b.drop)
			}
			l.server[id] = b
			l.waiting = append(l.waiting, b)
		case isServerResult(kind):
			id := b.str("tool_use_id")
			if l.server[id] == nil && !l.continuesThread() {
				l.fail(b, "orphan-result", "no server call %s is waiting for this result", excerpt(id)).remove()
			}
			delete(l.server, id)
		}
	}
	if !slices.ContainsFunc(answer.blocks, func(b *spot) bool { return b.str("type") != "tool_result" }) {
		return
	}
	for _, call := range l.pending() {
		l.abandon(l.fail(call, "server-call-pending",
			"the server call %s has no result, and until it has, a user message may hold only tool results", excerpt(call.str("id"))))
	}
}

// pending takes the server calls that still have no result.
func (l *ledger) pending() []*spot {
	calls := slices.DeleteFunc(l.waiting, func(call *spot) bool { return l.server[call.str("id")] != call })
	l.waiting = nil
	return calls
}

// abandon mends a breach by removing a server call. Calls that its code made
// then stand as direct ones.
func (l *ledger) abandon(b *breach) {
	b.mend("removed the call", func() {
		b.where.drop()
		for _, caller := range l.callers[b.where.str("id")] {
			caller.drop()
		}
	})
}

// stillPending judges the server calls that the next response must finish.
func (l *ledger) stillPending() {
	for _, call := range l.pending() {
		name := call.tool
		if strings.HasSuffix(name, "code_execution") {
			name = "code_execution"
		}
		// Code execution comes unasked with tools that code may call, and with the newer web tools.
		implied := name == "code_execution" && l.impliesCode
		if call.str("type") == "server_tool_use" && l.tools[name] == nil && !implied && !l.continuesThread() {
			l.abandon(l.fail(call, "server-call-pending",
				"the server call %s has no result yet, so its tool must stay declared", excerpt(call.str("id"))))
		}
	}
}
