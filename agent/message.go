package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
)

// A Message is what a user says, with how the model is to answer it.
type Message struct {
	// Content, such as images and documents, goes ahead of Text.
	Content []toolcrib.Block
	Text    string
	// Untrusted marks the run for policy, as a result from a server or the web does.
	Untrusted bool

	ToolChoice Choice
	// AnswerSchema, if set, is the JSON Schema that the final answer must fit. See [Ask].
	AnswerSchema json.RawMessage
	// ID, if set, makes sending repeatable: while this is the run's latest
	// message, sending it again only resumes the run.
	ID string
}

// Attach adds a resource or a prompt that was read from a Crib.
func (m *Message) Attach(r toolcrib.Result) {
	m.Content = append(m.Content, r.Blocks()...)
	m.Untrusted = m.Untrusted || r.Untrusted
}

// opening returns the words that a run started by the message is known by.
func (m *Message) opening() string {
	if m.Text != "" || len(m.Content) == 0 {
		return m.Text
	}
	return cmp.Or(m.Content[0].Title, m.Content[0].Text)
}

// encode returns the message as the API takes it: one user message, after any
// exchange that a prompt holds.
func (m *Message) encode() (messages [][]byte, err error) {
	blocks := append(m.Content[:len(m.Content):len(m.Content)], toolcrib.Text(m.Text))
	if last := len(m.Content) - 1; last >= 0 && m.Content[last].Assistant && strings.TrimSpace(m.Text) == "" {
		return nil, errors.New("the prompt ends with the assistant's words, which the model cannot continue; add a text of your own")
	}
	for start, end := 0, 1; start < len(blocks); end++ {
		if end < len(blocks) && blocks[end].Assistant == blocks[start].Assistant {
			continue
		}
		role, part := "user", blocks[start:end]
		if part[0].Assistant {
			role, part = "assistant", []toolcrib.Block{toolcrib.Text((&toolcrib.Result{Content: part}).Text())}
		}
		content, err := claude.Content(part)
		if err != nil {
			return nil, err
		}
		messages, start = append(messages, fmt.Appendf(nil, `{"role":%q,"content":%s}`, role, content)), end
	}
	return messages, nil
}

// A Choice says whether the model must call a tool. One that forces a call
// covers only the first request for its message, or the loop could never end.
type Choice struct {
	Type string `json:"type"`           // "auto", "any", "tool" or "none"; unset means "auto"
	Tool string `json:"name,omitempty"` // for "tool"
}

// AnyTool makes the model call some tool.
func AnyTool() Choice { return Choice{Type: "any"} }

// Tool makes the model call the named tool.
func Tool(name string) Choice { return Choice{Type: "tool", Tool: name} }

// NoTools makes the model answer without calling any.
func NoTools() Choice { return Choice{Type: "none"} }

// ParseChoice reads "auto", "any" or "none", and any other word as a tool's name.
func ParseChoice(word string) Choice {
	switch word {
	case "", "auto", "any", "none":
		return Choice{Type: word}
	default:
		return Tool(word)
	}
}

func (c Choice) forces() bool { return c.Type == "any" || c.Type == "tool" }
