package claudetest

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A Request is one request that the server received.
type Request struct {
	Path   string // "/v1/messages" or "/v1/messages/count_tokens"
	Header http.Header
	Body   []byte
	Status int    // of the answer; zero while it is being chosen
	Error  string // the answer's message, if Status is not 200
	Usage  Usage  // what the reply reported
}

// A Result is one tool_result block.
type Result struct {
	ID      string // of the call
	Tool    string // the name that was called
	Text    string // its text blocks, a line each
	Content string // its content as JSON
	IsError bool
}

// Get returns the value at a path such as "messages.0.content": the text of a
// string, the JSON of anything else, or "" if there is none. "messages.#" is
// the number of messages.
func (r Request) Get(path string) string { return gjson.GetBytes(r.Body, path).String() }

// Betas returns the betas that the headers name.
func (r Request) Betas() []string {
	return strings.FieldsFunc(strings.Join(r.Header.Values("anthropic-beta"), ","), func(c rune) bool {
		return c == ',' || c == ' '
	})
}

// Tools returns the names of the declared tools.
func (r Request) Tools() []string {
	var names []string
	for _, name := range gjson.GetBytes(r.Body, "tools.#.name").Array() {
		names = append(names, name.Str)
	}
	return names
}

// Prompt returns the text of the last user message that has any.
func (r Request) Prompt() string {
	for _, m := range slices.Backward(r.messages()) {
		if text := textOf(m.Get("content")); text != "" && m.Get("role").Str == "user" {
			return text
		}
	}
	return ""
}

// Results returns the tool results that follow the last assistant message.
func (r Request) Results() []Result {
	var results []Result
	names := map[string]string{}
	for _, m := range r.messages() {
		if m.Get("role").Str == "assistant" {
			results = nil
		}
		for _, b := range m.Get("content").Array() {
			switch b.Get("type").Str {
			case "tool_use":
				names[b.Get("id").Str] = b.Get("name").Str
			case "tool_result":
				id := b.Get("tool_use_id").Str
				content := b.Get("content")
				results = append(results, Result{id, names[id], textOf(content), content.Raw, b.Get("is_error").Bool()})
			}
		}
	}
	return results
}

// Turns returns the number of assistant messages.
func (r Request) Turns() int {
	return len(gjson.GetBytes(r.Body, `messages.#(role=="assistant")#.role`).Array())
}

func (r Request) messages() []gjson.Result { return gjson.GetBytes(r.Body, "messages").Array() }

func textOf(content gjson.Result) string {
	if content.Type == gjson.String {
		return content.Str
	}
	var lines []string
	for _, text := range content.Get(`#(type=="text")#.text`).Array() {
		lines = append(lines, text.Str)
	}
	return strings.Join(lines, "\n")
}
