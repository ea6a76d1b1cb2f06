// Package history keeps the conversation of a run, and makes it smaller when it
// no longer fits.
//
// A conversation is stored as a log that only grows. To change earlier messages,
// the package writes a checkpoint, followed by the whole conversation as it is
// from then on. A run is loaded from its last checkpoint.
//
// No way of shrinking may drop the message that the model is answering. Each
// message carries that mark itself, so the mark moves with it through every change.
package history

import (
	"maps"
	"slices"
	"strconv"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent/internal/wire"
)

// A message is one element of a request's messages.
type message struct {
	data []byte
	// asked marks the message being answered. A prompt that holds an exchange
	// marks several, and a summary takes the mark of what it replaces.
	asked bool
}

// A History is a run's log since its last checkpoint. Changes stay in memory
// until the owner stores [History.Unsaved] together with [History.Summary].
// It is not safe for concurrent use.
type History struct {
	// OnCheckpoint, if set, is told the reason each time that earlier messages change.
	OnCheckpoint func(why string)

	prefix    string // of the keys of the log
	entries   int    // in the whole log, saved or not
	positions Positions
	unsaved   []toolcrib.Record

	setup     []byte
	messages  []message
	encoded   [][]byte // the data of each message, which every request needs
	weight    Weight
	results   map[int][]byte    // of the last message's calls, by their index
	connector [][]byte          // the blocks of connectors since the last message
	added     map[string]string // the digests of the tools that were added during the run
}

// New returns an empty history, whose entries will have keys under prefix.
func New(prefix string) *History {
	return &History{prefix: prefix}
}

// Setup returns the tools and system prompt, as last given to [History.SetSetup].
func (h *History) Setup() []byte {
	return h.setup
}

// SetSetup stores the tools and system prompt.
func (h *History) SetSetup(setup []byte) {
	h.write(entrySetup, setup)
}

// Messages returns the conversation. The caller changes neither the list nor the bytes.
func (h *History) Messages() [][]byte {
	return slices.Clip(h.encoded)
}

// Last returns the last message, or nil.
func (h *History) Last() []byte {
	if len(h.messages) == 0 {
		return nil
	}
	return h.messages[len(h.messages)-1].data
}

// EndsWithUser reports whether it is the model's turn to speak.
func (h *History) EndsWithUser() bool {
	return wire.IsUser(h.Last())
}

// Append adds a message that the model or the loop wrote.
func (h *History) Append(data []byte) {
	h.append(entryMessage, message{data: data})
}

// AppendReply adds a reply of the model, under the id that its events have.
func (h *History) AppendReply(id string, data []byte) {
	h.append(entryNamed+id, message{data: data})
}

// Ask adds a user's messages, which become the ones being answered. The last gets the id.
func (h *History) Ask(id string, messages [][]byte) {
	for i := range h.messages {
		h.messages[i].asked = false
	}
	h.AskToo(id, messages)
}

// AskToo is like [History.Ask], and what was being answered still is.
func (h *History) AskToo(id string, messages [][]byte) {
	for i, data := range messages {
		kind := entryMessage
		if i == len(messages)-1 {
			kind = entryNamed + id
		}
		h.append(kind, message{data: data, asked: true})
	}
}

func (h *History) append(kind string, m message) {
	h.write(kind, m.data)
	h.messages[len(h.messages)-1].asked = m.asked
	h.weight.add(m.data)
}

// checkpoint replaces the conversation. Every change to earlier messages ends here.
func (h *History) checkpoint(why string, messages []message) {
	h.restart(why, entryKept, messages)
}

// restart writes a checkpoint, and then the messages as entries of a kind.
func (h *History) restart(why, kind string, messages []message) {
	h.write(entryCheckpoint, []byte(why))
	h.weight = Weight{}
	for _, m := range messages {
		h.append(kind, m)
	}
	if h.OnCheckpoint != nil {
		h.OnCheckpoint(why)
	}
}

// Result returns the stored result of the last message's call with that index, or nil.
func (h *History) Result(call int) []byte {
	return h.results[call]
}

// AddResult keeps the result of one call while others of the same message have
// none. The next message supersedes it.
func (h *History) AddResult(call int, result []byte) {
	h.write(entryResult+strconv.Itoa(call), result)
}

// ConnectorBlocks returns what was given to [History.AddConnectorBlock] since the last message.
func (h *History) ConnectorBlocks() [][]byte {
	return h.connector
}

// AddConnectorBlock keeps a connector's call or result from a reply that is
// still streaming. The next message supersedes it.
func (h *History) AddConnectorBlock(block []byte) {
	h.write(entryConnector, block)
}

// AddedTool returns the digest with which a tool was added during the run, or "".
// Shrinking forgets all of them whenever it may have dropped a message that
// announced one, since announcing a tool again does no harm.
func (h *History) AddedTool(name string) string {
	return h.added[name]
}

// AddTools notes that the model was told of tools, given as digests by name.
func (h *History) AddTools(digests map[string]string) {
	if h.added == nil {
		h.added = map[string]string{}
	}
	maps.Copy(h.added, digests)
}
