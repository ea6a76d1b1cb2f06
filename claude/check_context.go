package claude

import (
	"slices"

	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const (
	compactTriggerMinimum = 50_000
	skillsLimit           = 20
)

// contextFields judges compaction, context editing and threads.
func (c *checker) contextFields() {
	r := c.root
	for i, edit := range r.at("context_management").at("edits").items() {
		kind := undatedType(edit.str("type"))
		trigger := edit.at("trigger").at("value")
		switch {
		case kind == "clear_thinking" && i > 0:
			c.fail(edit, "context-edit", "the edit that clears thinking must come first")
		case kind == "compact" && trigger.number() < compactTriggerMinimum:
			c.fail(trigger, "context-edit", "compaction cannot start below %d tokens", compactTriggerMinimum)
		}
	}
	if r.at("compaction").given() {
		c.summaryRequest()
	}
	for _, s := range []*node{r.at("system"), r.at("tools")} {
		if c.continuesThread() && s.given() {
			c.fail(s, "thread", "a request that continues a thread has no %s: the thread keeps that", s.key)
		}
	}
}

// summaryRequest judges a request for a summary, which takes nothing that shapes a reply.
func (c *checker) summaryRequest() {
	r := c.root
	excluded := []*node{r.at("context_management"), r.at("output_config").at("format"), r.at("output_format")}
	if stops := r.at("stop_sequences"); len(stops.Elems()) > 0 {
		excluded = append(excluded, stops)
	}
	if choice := r.at("tool_choice"); choice.str("type") == "any" || choice.str("type") == "tool" {
		excluded = append(excluded, choice)
	}
	for _, s := range excluded {
		if s.given() {
			c.fail(s, "compaction",
				"a request for a summary takes no context_management, stop sequences, output format or forced tool choice")
		}
	}
}

// compactionBlock judges a summary. Only one that was asked for is signed.
func (c *checker) compactionBlock(b *node) {
	if content := b.at("content"); content.Is(jsontree.String) && content.Text == "" {
		c.fail(content, "compaction", "a summary cannot be empty; that of a failed compaction is null")
	}
	if b.str("signature") != "" && slices.ContainsFunc(b.position(), func(i int) bool { return i > 0 }) {
		c.report(c.root.Get("context_management") == nil, b, "compaction",
			"a signed summary comes first, in place of the messages that it summarizes")
	}
}

func (c *checker) skills() {
	skills := c.root.at("container").at("skills")
	if n := len(skills.Elems()); n > skillsLimit {
		c.fail(skills, "skills", "a request has at most %d skills, not %d", skillsLimit, n)
	} else if n > 0 && c.kinds["code_execution"] == nil && !c.continuesThread() {
		c.report(!c.impliesCode, skills, "skills", "skills need the code execution tool in tools")
	}
	for _, skill := range skills.items() {
		if c.is(skill, jsontree.Object) && c.fields(skill, "skill") {
			c.oneOf(skill.at("type"), "anthropic", "custom")
		}
	}
}
