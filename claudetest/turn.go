package claudetest

import (
	"time"
)

// A Turn is the server's answer to one request: a reply, or a fault.
type Turn struct {
	Blocks       []Block
	Stop         string // stop_reason; by default "tool_use" if a block is a call, and else "end_turn"
	StopSequence string
	StopDetails  string // JSON
	Container    string // the container's id
	Usage        *Usage // by default worked out from the request, the reply and the cache

	// When makes [Play] choose this turn for any prompt that holds the text,
	// in whatever letter case, in place of choosing by position.
	When string

	// Status, if not zero, answers with that HTTP error in place of a reply.
	Status     int
	Message    string        // the error's text; there is a default
	Code       string        // error.details.error_code
	RetryAfter time.Duration // sent as retry-after and retry-after-ms

	// StreamError ends the stream with an error event of this type, such as
	// "overloaded_error", and Cut ends it with nothing. A request that does not
	// stream gets the matching HTTP error, or half a body.
	StreamError string
	Cut         bool
	After       int // how many events come before either; by default, all the content

	Delay time.Duration // before the response starts
	Pace  time.Duration // between events
	Chunk int           // bytes in a delta; 16 by default
}

// Usage is the token count of one reply.
type Usage struct {
	Input, Output int
	CacheRead     int
	CacheWrite    int // for five minutes
	CacheWrite1h  int
}

// A Block is one piece of a reply's content.
type Block struct {
	kind, id, name, text string
	quotesResults        bool
}

// Reply returns a turn with the given content.
func Reply(blocks ...Block) Turn { return Turn{Blocks: blocks} }

// Say returns a turn that answers in words.
func Say(text string) Turn { return Reply(Text(text)) }

// Call returns a turn that calls one tool; see [ToolUse].
func Call(name, inputJSON string) Turn { return Reply(ToolUse(name, inputJSON)) }

// Fail returns a turn that answers with an HTTP error, such as 529. It lets a
// client retry at once, so that tests stay quick.
func Fail(status int) Turn { return Turn{Status: status, RetryAfter: time.Millisecond} }

// Text returns a text block.
func Text(text string) Block { return Block{kind: "text", text: text} }

// Thinking returns a thinking block, which the server signs. It then refuses a
// request that has changed the block or, on models that check, what came before.
func Thinking(text string) Block { return Block{kind: "thinking", text: text} }

// ToolUse returns a call of a tool, with an id of its own. The input is streamed
// as given, so it may be invalid or cut off; a request that does not stream
// then gets an empty object.
func ToolUse(name, inputJSON string) Block {
	return Block{kind: "tool_use", name: name, text: inputJSON}
}

// RawBlock returns a block of any type, given as JSON: a server tool's call or
// result, say. It is streamed as the API streams that type.
func RawBlock(blockJSON string) Block { return Block{text: blockJSON} }

// WithID returns a call with the given id.
func (b Block) WithID(id string) Block {
	b.id = id
	return b
}
