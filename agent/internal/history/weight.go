package history

// This file keeps a conversation within the size of one request.

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/toolcrib/toolcrib/agent/internal/wire"
	"github.com/toolcrib/toolcrib/internal/claudewire"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/media"
)

// What one request may hold on every model and route.
const (
	maxPictures = 100                                // images and PDF pages
	maxBytes    = claudewire.MaxRequestBytes - 1<<20 // of the messages and the setup; the rest is for other fields
)

// longText is the size in bytes above which a text counts as an attachment.
const longText = 2 * claudewire.DefaultMaxText

// A Weight is what messages count against the limits of a request.
type Weight struct {
	Bytes    int  `json:"bytes"`
	Pictures int  `json:"pictures,omitempty"`
	Cited    bool `json:"cited,omitempty"` // a document has citations turned on
}

func (w *Weight) add(message []byte) {
	w.Bytes += len(message)
	// Inside a string these quotes would be escaped, so most messages need no parsing.
	if !bytes.Contains(message, []byte(`"source":`)) {
		return
	}
	wire.EditBlocks(wire.Tree(message), func(block *jsontree.Value) *jsontree.Value {
		w.Pictures += picturesIn(block)
		if block.Get("citations").Get("enabled").True() {
			w.Cited = true
		}
		return block
	})
}

func (w *Weight) within(limit Weight) bool {
	return w.Bytes <= limit.Bytes && w.Pictures <= limit.Pictures
}

// limitBeside returns the most that messages may weigh beside a setup of that size.
func limitBeside(setupBytes int) Weight {
	return Weight{Bytes: maxBytes - setupBytes, Pictures: maxPictures}
}

func picturesIn(block *jsontree.Value) int {
	if wire.Type(block) == "image" {
		return 1
	}
	source := block.Get("source")
	if source.Get("media_type").Str() != "application/pdf" {
		return 0
	}
	// A PDF that cannot be read counts as one page.
	data, _ := base64.StdEncoding.DecodeString(source.Get("data").Str())
	pages, _ := media.PDF(data)
	return max(pages, 1)
}

// CheckSize refuses new messages that no request could hold beside a setup of that size.
func CheckSize(messages [][]byte, setupBytes int) error {
	var weight Weight
	for _, m := range messages {
		weight.add(m)
	}
	limit := limitBeside(setupBytes)
	if weight.within(limit) {
		return nil
	}
	return fmt.Errorf("the message has %d bytes and %d images or PDF pages; a request holds at most %d and %d",
		weight.Bytes, weight.Pictures, limit.Bytes, limit.Pictures)
}

// FitRequest removes the oldest attachments and results, if the conversation has
// outgrown a request with a setup of that size. It fails if that is not enough.
func (h *History) FitRequest(setupBytes int) error {
	limit := limitBeside(setupBytes)
	if h.weight.within(limit) {
		return nil
	}
	var asked, needed Weight
	for i, m := range h.messages {
		if m.asked {
			asked.add(m.data)
		}
		if m.asked || i == len(h.messages)-1 {
			needed.add(m.data)
		}
	}
	// Going down to half of the limits makes this, and the loss of the prompt cache, rare.
	trim := trimmer{
		left: h.weight,
		goal: Weight{
			Bytes:    min(max(limit.Bytes/2, needed.Bytes), limit.Bytes),
			Pictures: min(max(limit.Pictures/2, needed.Pictures), limit.Pictures),
		},
	}
	// An imported message has not passed CheckSize, so it may be too large to keep whole.
	spareAsked := asked.within(limit)
	messages := slices.Clone(h.messages)
	for i, m := range messages {
		spared := m.asked && spareAsked
		if !spared && !trim.left.within(trim.goal) {
			messages[i] = m.edited(trim.block)
		}
	}
	h.rewrite("The oldest attachments and results were removed, to stay within the size of a request.", messages)
	if h.weight.Bytes > limit.Bytes {
		return fmt.Errorf("the conversation has grown to %d bytes, and a request holds at most %d", h.weight.Bytes, limit.Bytes)
	}
	return nil
}

// A trimmer replaces large blocks with notes until the weight that is left meets the goal.
type trimmer struct {
	left Weight
	goal Weight
}

// block trims an attachment, a long text or the texts of a result.
func (t *trimmer) block(block *jsontree.Value) *jsontree.Value {
	if wire.IsResult(block) {
		wire.EditBlocks(block, t.resultText)
	}
	pictures := picturesIn(block)
	size := len(block.Get("source").Get("data").Str())
	if text := block.Get("text").Str(); wire.Type(block) == "text" && len(text) > longText {
		size = len(text)
	}
	savesPictures := pictures > 0 && t.left.Pictures > t.goal.Pictures
	savesBytes := size > 0 && t.left.Bytes > t.goal.Bytes
	if !savesPictures && !savesBytes {
		return block
	}
	t.left.Pictures -= pictures
	t.left.Bytes -= size
	return removalNote(block)
}

func (t *trimmer) resultText(block *jsontree.Value) *jsontree.Value {
	size := len(block.Get("text").Str())
	if size <= smallResult || t.left.Bytes <= t.goal.Bytes {
		return block
	}
	t.left.Bytes -= size
	return removalNote(block)
}

func removalNote(block *jsontree.Value) *jsontree.Value {
	return wire.Text("[" + wire.Type(block) + " removed to save space]")
}
