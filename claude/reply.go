package claude

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/internal/ident"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A Reply is one whole response of the model.
type Reply struct {
	ID, Model    string
	Blocks       []Block
	StopReason   string
	StopSequence string
	StopDetails  json.RawMessage
	Usage        Usage
	// Container is the id of the code execution container, which lasts until ContainerExpires.
	Container        string
	ContainerExpires time.Time
}

// A Block is one piece of a reply. JSON is the whole of it, ready to be sent
// back; the other fields are read from that.
type Block struct {
	Type string
	JSON json.RawMessage
	Text string // of text or thinking

	// ID is that of a call, or of the call that a server's result answers.
	ID, Name string
	// Group is the toolset or the connector that a called tool belongs to.
	Group string
	Input json.RawMessage
	// BadInput is the text of an input that is not one whole JSON object. Such a
	// call must not run. Its Input is {}, so that the block can be sent back.
	BadInput string
	// Caller is the id of the code execution that makes the call, if one does.
	Caller string

	Result *ServerResult
}

// IsCall reports whether the block calls a tool that the client runs.
func (b *Block) IsCall() bool { return b.Type == "tool_use" }

// IsServerCall reports whether the block calls a tool that runs at Anthropic.
func (b *Block) IsServerCall() bool { return strings.HasSuffix(b.Type, "_tool_use") }

// IsThinking reports whether the block is bound to all that came before it.
func (b *Block) IsThinking() bool { return isThinking(b.Type) }

// Text returns the reply's text.
func (r *Reply) Text() string {
	var text strings.Builder
	for _, b := range r.Blocks {
		if b.Type == "text" {
			text.WriteString(b.Text)
		}
	}
	return text.String()
}

// ParseMessage returns the role and the blocks of a message, whose content may be a string.
func ParseMessage(message []byte) (role string, blocks []Block, err error) {
	m, err := jsontree.Parse(message)
	if err != nil {
		return "", nil, err
	}
	if content := m.Get("content"); content.Is(jsontree.String) {
		blocks = append(blocks, blockOf(textBlock(content.Text)))
	}
	for _, block := range m.Get("content").Elems() {
		blocks = append(blocks, blockOf(block))
	}
	return m.Get("role").Str(), blocks, nil
}

func blockOf(v *jsontree.Value) Block {
	b := Block{Type: v.Get("type").Str(), JSON: v.Bytes(), ID: v.Get("tool_use_id").Str()}
	switch {
	case b.Type == "text" || b.Type == "thinking":
		b.Text = v.Get(b.Type).Str()
	case b.IsCall() || b.IsServerCall():
		b.ID = v.Get("id").Str()
		b.Name = v.Get("name").Str()
		b.Input = v.Get("input").Bytes()
		b.Group = v.Get("toolset_name").Str() + v.Get("server_name").Str()
		b.Caller = v.Get("caller").Get("tool_id").Str()
	case isServerResult(b.Type):
		b.Result = serverResultOf(v)
	}
	return b
}

// Replayable returns the blocks that can be sent back as the assistant's turn.
// It drops empty text, thinking that was cut off before its signature, a repeat
// of a call, and what a fallback to another model has voided. Calls that share an
// id, or have one that the API refuses, get new ones. All else is untouched.
func (r *Reply) Replayable() []Block {
	lastFallback := 0
	answered := map[string]bool{}
	for i, b := range r.Blocks {
		if b.Type == "fallback" {
			lastFallback = i
		}
		if b.Result != nil {
			answered[b.ID] = true
		}
	}
	var kept []Block
	calls := map[string]string{} // the content of each kept call, by id
	hasContent := false
	for i, b := range r.Blocks {
		unfinished := b.IsCall() || b.IsServerCall() && !answered[b.ID]
		voided := i < lastFallback && (b.IsThinking() || unfinished)
		empty := b.Type == "text" && b.Text == ""
		unsigned := b.Type == "thinking" && gjson.GetBytes(b.JSON, "signature").Str == ""
		if voided || empty || unsigned {
			continue
		}
		if b.IsCall() {
			content := string(b.JSON) + b.BadInput
			if calls[b.ID] == content {
				continue
			}
			id := cmp.Or(ident.Nearest(b.ID), "call")
			for calls[id] != "" {
				id += "_" + strconv.Itoa(i)
			}
			calls[id] = content
			b.setID(id)
		}
		hasContent = hasContent || b.Type != "text" || !isBlank(b.Text)
		kept = append(kept, b)
	}
	if !hasContent {
		return nil
	}
	return kept
}

func (b *Block) setID(id string) {
	if id == b.ID {
		return
	}
	v, _ := jsontree.Parse(b.JSON) // it was encoded from a tree
	b.ID = id
	b.JSON = v.Set("id", jsontree.NewString(id)).Bytes()
}
