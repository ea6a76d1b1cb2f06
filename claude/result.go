package claude

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/claudewire"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const (
	fitAttachments = 20 // images and PDFs in one result
	blockOverhead  = 24 // what a block costs besides its text, so that many small ones are bounded too
)

// Fit turns results into blocks that the API accepts. The zero value is ready.
type Fit struct {
	// MaxText is the most text of one result that the model reads at once, in
	// bytes. The default is 50,000.
	MaxText int
	// Keep, if set, is given the text that is cut from a result, and returns a
	// sentence that tells the model how to get it.
	Keep func(rest string) string
	// Declared, if set, says which tools a result may refer to. Otherwise none.
	Declared func(name string) bool
}

// ToolResult returns the tool_result block that answers a call. What the API
// cannot take in that place is described in words, as is an empty result. Text
// past the limit is cut between characters, with a note.
func (f Fit) ToolResult(call *Block, result *toolcrib.Result) []byte {
	blocks := slices.Clone(result.Blocks())
	for i := range blocks {
		blocks[i] = asText(blocks[i])
	}
	blocks = slices.DeleteFunc(blocks, func(b toolcrib.Block) bool {
		return b.Type == toolcrib.TextBlock && isBlank(b.Text)
	})
	content := f.content(f.allowed(call, result, blocks))
	if len(content) == 0 {
		content = append(content, textBlock("The tool succeeded and returned no content."))
	}
	v := stringsObject("type", "tool_result", "tool_use_id", call.ID)
	if call.Group != "" {
		v.Set("toolset_name", jsontree.NewString(call.Group))
	}
	if result.Err != nil {
		v.Set("is_error", jsontree.NewBool(true))
	}
	return v.Set("content", jsontree.NewArray(content...)).Bytes()
}

// allowed turns into text each block that may not stand beside the others in this result.
func (f Fit) allowed(call *Block, result *toolcrib.Result, blocks []toolcrib.Block) []toolcrib.Block {
	onlyTools := true
	onlyPassages := true
	size := 0
	for _, b := range blocks {
		onlyTools = onlyTools && b.Type == toolcrib.ToolBlock && f.Declared != nil && f.Declared(b.Text)
		onlyPassages = onlyPassages && b.Type == toolcrib.SearchResultBlock && !isBlank(b.Text)
		size += len(b.Text) + len(b.Title) + len(b.URI) + blockOverhead
	}
	// Passages that are cut would need a note, and no text may stand beside them.
	onlyPassages = onlyPassages && size <= f.limit()
	textOnly := result.Err != nil || call.Caller != ""
	inToolset := call.Group != ""
	for i, b := range blocks {
		var fits bool
		switch b.Type {
		case toolcrib.ImageBlock:
			fits = true
		case toolcrib.ToolBlock:
			fits = !inToolset && onlyTools
		case toolcrib.SearchResultBlock:
			fits = !inToolset && onlyPassages
		case toolcrib.OpaqueBlock:
			wire := b.Wire.In(Protocol)
			fits = wire != nil && (inToolset || gjson.GetBytes(wire, "type").Str != "browser_state")
		case toolcrib.DocumentBlock, toolcrib.AudioBlock:
			fits = !inToolset
		}
		if textOnly || !fits {
			blocks[i] = toolcrib.Text(b.String())
		}
	}
	return blocks
}

func (f Fit) limit() int { return cmp.Or(f.MaxText, claudewire.DefaultMaxText) }

// content encodes the blocks within the limits on text and attachments.
func (f Fit) content(blocks []toolcrib.Block) (content []*jsontree.Value) {
	var rest []string
	room := f.limit()
	attachments := 0
	for _, b := range blocks {
		if len(b.Data) > 0 {
			attachments++
		}
		if !hasOnlyText(b) {
			v, err := encodeAttachment(b, attachments)
			if err == nil {
				content = append(content, v)
				continue
			}
			if !errors.Is(err, errBlank) {
				b = toolcrib.Text(fmt.Sprintf("%s could not be shown: %v", b, err))
			}
		}
		head := cut.Head(b.Text, room)
		room -= len(head) + blockOverhead
		if len(head) < len(b.Text) {
			rest = append(rest, b.Text[len(head):])
			room = 0
		}
		b.Text = head
		if head != "" || room > 0 {
			if v, err := encodeBlock(b); err == nil { // only text is left, whose one error is errBlank
				content = append(content, v)
			}
		}
	}
	if len(rest) > 0 {
		text := strings.Join(rest, "\n")
		how := "Ask for less to see it."
		if f.Keep != nil {
			how = f.Keep(text)
		}
		content = append(content,
			textBlock(fmt.Sprintf("[The result is cut here: %d more bytes follow. %s]", len(text), how)))
	}
	return content
}

// hasOnlyText reports whether a block can be cut to the limit on text.
func hasOnlyText(b toolcrib.Block) bool {
	switch b.Type {
	case toolcrib.ImageBlock, toolcrib.OpaqueBlock, toolcrib.ToolBlock:
		return false
	default:
		return len(b.Data) == 0
	}
}

// encodeAttachment encodes a block of a result that has so many with data up to here.
func encodeAttachment(b toolcrib.Block, attachments int) (*jsontree.Value, error) {
	if len(b.Data) > 0 && attachments > fitAttachments {
		return nil, fmt.Errorf("a result holds at most %d images and files", fitAttachments)
	}
	return encodeBlock(b)
}
