package agent

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/media"
)

// What one request may hold on every model and route.
const (
	maxPictures = 100                            // images and PDF pages
	maxHistory  = claude.MaxRequestBytes - 1<<20 // with the setup; the rest is for the other fields
)

// A weight is what a history counts against those limits.
type weight struct {
	Bytes    int  `json:"bytes"`
	Pictures int  `json:"pictures,omitempty"`
	Cited    bool `json:"cited,omitempty"` // citations and a typed answer exclude each other
}

func (w *weight) add(message []byte) {
	w.Bytes += len(message)
	// Inside a string these quotes would be escaped, so most messages need no parsing.
	if bytes.Contains(message, []byte(`"source":`)) {
		eachBlock(tree(message), func(block *jsontree.Value) *jsontree.Value {
			w.Pictures += pictures(block)
			w.Cited = w.Cited || block.Get("citations").Get("enabled").True()
			return block
		})
	}
}

func pictures(block *jsontree.Value) int {
	switch source := block.Get("source"); {
	case block.Get("type").Str() == "image":
		return 1
	case source.Get("media_type").Str() == "application/pdf":
		data, _ := base64.StdEncoding.DecodeString(source.Get("data").Str())
		pages, _ := media.PDF(data)
		return max(pages, 1)
	}
	return 0
}

// eachBlock replaces each block of a message, and of its tool results, with what
// edit returns for it. Nil removes it.
func eachBlock(parent *jsontree.Value, edit func(block *jsontree.Value) *jsontree.Value) {
	content := parent.Get("content")
	if !content.Is(jsontree.Array) {
		return
	}
	for i, block := range content.Items {
		if isResult(block) {
			eachBlock(block, edit)
		}
		content.Items[i] = edit(block)
	}
	content.Items = slices.DeleteFunc(content.Items, func(b *jsontree.Value) bool { return b == nil })
}

// fits refuses new messages that no request could hold.
func (s *session) fits(messages [][]byte) error {
	var w weight
	for _, m := range messages {
		w.add(m)
	}
	if room := maxHistory - len(s.setup.Tools) - len(s.setup.System); w.Bytes > room || w.Pictures > maxPictures {
		return fmt.Errorf("the message has %d bytes and %d images or PDF pages; a request holds at most %d and %d", w.Bytes, w.Pictures, room, maxPictures)
	}
	return nil
}

// tidy rewrites a history that the API would no longer take.
func (s *session) tidy() error {
	h := &s.head
	if h.containerGone() && len(h.Open) > 0 {
		s.interrupt("The container expired while a server tool's call was open, and that call was removed.")
	}
	if h.Weight.Cited && h.Ask.Format != nil {
		s.rewrite("Citations were turned off, since a typed answer excludes them.", func(block *jsontree.Value) *jsontree.Value {
			if block.Get("citations").Is(jsontree.Object) {
				block.Delete("citations")
			}
			return block
		})
		h.Weight.Cited = false // a fetched page's own block cannot be edited
	}
	room := maxHistory - len(s.setup.Tools) - len(s.setup.System)
	if h.Weight.Pictures <= maxPictures && h.Weight.Bytes <= room {
		return nil
	}
	// Going well below the limits makes this, and the loss of the cache, rare.
	left, needed := h.Weight, weight{}
	for i, m := range s.messages {
		if s.asks(i) || i == len(s.messages)-1 {
			needed.add(m)
		}
	}
	keepPictures, keepBytes := min(max(maxPictures/2, needed.Pictures), maxPictures), min(max(room/2, needed.Bytes), room)
	removed := func(block *jsontree.Value) *jsontree.Value {
		return textBlock("[" + block.Get("type").Str() + " removed to save space]")
	}
	var asked weight // an imported message has not been checked, and may by itself pass the limits
	for _, i := range h.Asked {
		asked.add(s.messages[i])
	}
	spared := func(i int) bool { return s.asks(i) && asked.Pictures <= maxPictures && asked.Bytes <= room }
	s.rewriteExcept(spared, "The oldest attachments and results were removed, to stay within the size of a request.", func(block *jsontree.Value) *jsontree.Value {
		if isResult(block) {
			eachBlock(block, func(part *jsontree.Value) *jsontree.Value {
				if size := len(part.Get("text").Str()); size > 1000 && left.Bytes > keepBytes {
					left.Bytes -= size
					return removed(part)
				}
				return part
			})
		}
		n, size := pictures(block), len(block.Get("source").Get("data").Str())
		if block.Get("type").Str() == "text" && len(block.Get("text").Str()) > 2*claude.DefaultMaxText {
			size = len(block.Get("text").Str())
		}
		if (n == 0 || left.Pictures <= keepPictures) && (size == 0 || left.Bytes <= keepBytes) {
			return block
		}
		left.Pictures, left.Bytes = left.Pictures-n, left.Bytes-size
		return removed(block)
	})
	if h.Weight.Bytes > room {
		return fmt.Errorf("run %q has grown to %d bytes, and a request holds at most %d; start a new run", h.ID, h.Weight.Bytes, room)
	}
	return nil
}

// interrupt ends a turn that cannot be continued, so that the model starts another.
func (s *session) interrupt(why string) {
	s.dropOpenCalls(why)
	if len(s.messages) == 0 || !markable(s.messages[len(s.messages)-1]) {
		s.add(entryMessage, userSays(noteInterrupted))
	}
}

func userSays(text string) []byte {
	return message("user", 1, func(int) []byte { return textBlock(text).Bytes() })
}

// dropOpenCalls removes the server's calls that will never get their results.
func (s *session) dropOpenCalls(why string) {
	if len(s.head.Open) == 0 {
		return
	}
	s.rewrite(why, func(block *jsontree.Value) *jsontree.Value {
		if s.head.Open[block.Get("caller").Get("tool_id").Str()] != nil {
			block.Delete("caller")
		}
		if s.head.Open[block.Get("id").Str()] != nil {
			return nil
		}
		return block
	})
	s.head.Open, s.head.Resumption = nil, ""
}

// rewrite starts the history anew with edited blocks. Thinking is bound to the
// history that it was written after, so all of it goes.
func (s *session) rewrite(why string, edit func(block *jsontree.Value) *jsontree.Value) {
	s.rewriteExcept(func(int) bool { return false }, why, edit)
}

// rewriteExcept is like rewrite, but does not edit the spared messages.
func (s *session) rewriteExcept(spared func(i int) bool, why string, edit func(block *jsontree.Value) *jsontree.Value) {
	var messages [][]byte
	var asked []int
	for i, data := range s.messages {
		m := tree(data)
		eachBlock(m, func(block *jsontree.Value) *jsontree.Value {
			if (&claude.Block{Type: block.Get("type").Str()}).IsThinking() {
				return nil
			} else if spared(i) {
				return block
			}
			return edit(block)
		})
		if slices.ContainsFunc(m.Get("content").Elems(), func(b *jsontree.Value) bool {
			return b.Get("type").Str() != "text" || strings.TrimSpace(b.Get("text").Str()) != ""
		}) {
			if s.asks(i) {
				asked = append(asked, len(messages))
			}
			messages = append(messages, m.Bytes())
		} else if last := len(messages) - 1; last >= 0 && bytes.HasPrefix(messages[last], []byte(`{"role":"system"`)) {
			messages, s.head.Added = messages[:last], nil // it cannot stand without the reply to it
		}
	}
	s.checkpoint(why, messages, asked)
}
