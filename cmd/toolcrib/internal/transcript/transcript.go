// Package transcript turns a run's messages into steps for people to read.
package transcript

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// A Step is one block of a conversation. Its fields are untrusted text.
type Step struct {
	Kind  string // "user", "assistant", "system", "thinking", "call" or "result"
	Tool  string // of a call or a result
	Text  string // a call's input as JSON, or the text of anything else
	Error bool
}

// Label returns a heading for the step.
func (s Step) Label() string {
	if s.Error {
		return "error " + s.Tool
	}
	return strings.TrimSpace(s.Kind + " " + s.Tool)
}

// Of returns the steps of messages. Thinking with no text is left out.
func Of(messages []json.RawMessage) (steps []Step) {
	tools := map[string]string{}
	for _, message := range messages {
		m := gjson.ParseBytes(message)
		for _, block := range m.Get("content").Array() {
			step := Step{Kind: m.Get("role").Str, Text: text(block)}
			switch kind := block.Get("type").Str; {
			case strings.HasSuffix(kind, "thinking"):
				step = Step{Kind: "thinking", Text: block.Get("thinking").Str}
			case strings.HasSuffix(kind, "tool_use"):
				step = Step{Kind: "call", Tool: block.Get("name").Str, Text: block.Get("input").Raw}
				tools[block.Get("id").Str] = step.Tool
			case strings.HasSuffix(kind, "tool_result"):
				step = Step{
					Kind:  "result",
					Tool:  tools[block.Get("tool_use_id").Str],
					Text:  text(block.Get("content")),
					Error: block.Get("is_error").Bool(),
				}
			}
			if step.Text != "" || step.Kind == "result" {
				steps = append(steps, step)
			}
		}
	}
	return steps
}

// text returns the text of content. A block with none, such as an image, is named in brackets.
func text(content gjson.Result) string {
	if !content.IsObject() {
		var parts []string
		for _, part := range content.Array() {
			if part.IsObject() {
				parts = append(parts, text(part))
			} else {
				parts = append(parts, part.String())
			}
		}
		return strings.Join(parts, "\n")
	}
	label := cmp.Or(content.Get("title").Str, content.Get("tool_name").Str, content.Get("error_code").Str)
	placeholder := "[" + strings.TrimSpace(content.Get("type").Str+" "+label) + "]"
	return cmp.Or(content.Get("text").Str, content.Get("stdout").Str, placeholder)
}
