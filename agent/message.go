package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/schema"
)

// A Message is what a user says, with how the model is to answer it.
type Message struct {
	// Content, such as images and documents, goes ahead of Text.
	Content []toolcrib.Block
	Text    string
	// Untrusted marks the run for policy, as a result from a server or the web does.
	Untrusted bool

	Choice Choice
	// Schema, if set, is the JSON Schema that the final answer must fit. See [Ask].
	Schema json.RawMessage
	// ID, if set, makes sending repeatable: while this is the run's latest
	// message, sending it again only resumes the run.
	ID string
}

// Attach adds a resource or a prompt that was read from a Crib.
func (m *Message) Attach(r toolcrib.Result) {
	m.Content = append(m.Content, r.Blocks()...)
	m.Untrusted = m.Untrusted || r.Untrusted
}

// encode returns the message as the API takes it: one user message, after any
// exchange that a prompt holds.
func (m *Message) encode() (messages [][]byte, err error) {
	blocks := append(m.Content[:len(m.Content):len(m.Content)], toolcrib.Text(m.Text))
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

func (c Choice) forces() bool { return c.Type == "any" || c.Type == "tool" }

// Ask is like [Agent.Send], and has the model answer with a T, a struct tagged as
// for [toolcrib.Func]. If the run pauses first, the error is [ErrNoAnswer]; call
// [Answer] on the run once it is resumed.
func Ask[T any](ctx context.Context, a *Agent, id, text string) (T, *Run, error) {
	var none T
	inferred, err := schema.Infer(reflect.TypeFor[T]())
	if err != nil {
		return none, nil, fmt.Errorf("the type of the answer: %w", err)
	}
	run, err := a.SendMessage(ctx, id, &Message{Text: text, Schema: inferred})
	if err != nil {
		return none, run, err
	}
	answer, err := Answer[T](run)
	return answer, run, err
}

// ErrNoAnswer reports that a run has not ended in an answer.
var ErrNoAnswer = errors.New("the run has no answer")

// Answer decodes the final answer to a message that had a Schema, after checking
// it against the whole schema, of which the API enforces only part.
func Answer[T any](run *Run) (answer T, err error) {
	if run.Status != Done {
		return answer, fmt.Errorf("%w: it is %s", ErrNoAnswer, run.Status)
	}
	s, err := schema.Compile(run.schema)
	if err != nil {
		return answer, err
	}
	value, err := s.Prepare([]byte(run.Text))
	if err != nil {
		return answer, fmt.Errorf("the answer does not fit its schema: %w", err)
	}
	err = json.Unmarshal(s.WithDefaults(value).Bytes(), &answer)
	return answer, err
}

// answerFormat returns the form of a schema that the API can enforce.
func answerFormat(raw json.RawMessage) (json.RawMessage, error) {
	if raw == nil {
		return nil, nil
	}
	s, err := schema.Compile(raw)
	if err == nil {
		raw, _, err = schema.Strict(s.Offered())
	}
	if err != nil {
		return nil, fmt.Errorf("the schema of the answer: %w", err)
	}
	return raw, nil
}
