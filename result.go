package toolcrib

import (
	"encoding/json"
	"slices"
	"strings"
)

// A Result is the outcome of a call. The call is done, well or with Err, unless
// Pending, Deferred or Question is set.
type Result struct {
	Content []Block `json:"content,omitempty"`
	// Structured is the result as JSON. The model reads it when Content has no text.
	Structured json.RawMessage `json:"structured,omitempty"`
	Err        *Error          `json:"error,omitempty"`
	// Wire is the whole result as its source sent it. Dispatch drops it if the
	// other fields have changed since: see [Result.WithWire].
	Wire Wire `json:"wire,omitzero"`

	// Pending is the approval that the call waits for, or waits behind.
	Pending *Approval `json:"pending,omitempty"`
	// Deferred is the external call that this call has become, or waits behind.
	// Dispatch the call again once that has ended.
	Deferred *ExternalCall `json:"deferred,omitempty"`
	// Question is what the tool needs from the client before it can go on.
	Question *Question `json:"question,omitempty"`
	// Untrusted says that the content comes from a server or the web.
	Untrusted bool `json:"untrusted,omitempty"`

	delivery *delivery // set if the door is to confirm it
}

// A Question suspends a call. The client repeats the call with State and its
// answers in [Peer], within 15 minutes and at most once. Dispatch keeps the
// handler's own State from the client, and hands it back to the handler.
type Question struct {
	Requests Wire   `json:"requests,omitzero"`
	State    string `json:"state,omitempty"`
}

// TextResult returns a result of one text.
func TextResult(text string) Result { return Result{Content: []Block{Text(text)}} }

// Done reports whether the call has ended.
func (r Result) Done() bool { return r.Pending == nil && r.Deferred == nil && r.Question == nil }

// Blocks returns all that a model should read: the error, the content, and the
// structured result unless the content already has text.
func (r Result) Blocks() []Block {
	blocks := slices.Clip(r.Content)
	hasText := slices.ContainsFunc(blocks, func(b Block) bool { return b.Type == TextBlock && strings.TrimSpace(b.Text) != "" })
	if len(r.Structured) > 0 && !hasText {
		blocks = append(blocks, Text(string(r.Structured)))
	}
	if r.Err != nil {
		blocks = append([]Block{Text(r.Err.Text())}, blocks...)
	}
	return blocks
}

// Text returns [Result.Blocks] as text.
func (r Result) Text() string {
	var parts []string
	for _, b := range r.Blocks() {
		parts = append(parts, b.String())
	}
	return strings.Join(parts, "\n")
}

func (r Result) failedWith(kind Kind) bool { return r.Err != nil && r.Err.Kind == kind }

// withNote puts a remark ahead of the result, which it must not hide.
func (r Result) withNote(note string) Result {
	blocks := Result{Content: r.Content, Structured: r.Structured}.Blocks()
	r.Content = append([]Block{Text(note)}, blocks...)
	r.Wire = Wire{}
	return r
}

func (r Result) withEditNote(maskedInput []byte) Result {
	return r.withNote("A person edited the input before approving this call. It ran with: " + string(maskedInput))
}
