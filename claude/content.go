package claude

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/media"
)

// Sizes that every route accepts, however many images a request holds.
const (
	fitSide     = 2000
	fitImage    = 5_000_000 * 3 / 4
	fitPDF      = 16 << 20
	fitPDFPages = 100
)

// Content returns the blocks of a user's message as a JSON array. Images are
// scaled down to what every route accepts. Blank text is left out, and anything
// else that the API would refuse is an error.
func Content(blocks []toolcrib.Block) ([]byte, error) {
	content := jsontree.NewArray()
	for i, b := range blocks {
		v, err := encodeBlock(asText(b))
		if errors.Is(err, errBlank) {
			continue
		}
		if err == nil && b.Type == toolcrib.ToolBlock {
			err = errors.New("only a tool's result can refer to a tool")
		}
		if line := invalidLine(b.Text); line > 0 {
			err = fmt.Errorf("line %d is not UTF-8; save or convert the text as that", line)
		}
		if err != nil {
			return nil, fmt.Errorf("%s %s cannot be sent: %w", b.Type, cmp.Or(b.Title, b.URI, fmt.Sprint(i+1)), err)
		}
		content.Items = append(content.Items, v)
	}
	if len(content.Items) == 0 {
		return nil, errors.New("the message is empty")
	}
	return content.Bytes(), nil
}

// invalidLine returns the number of the first line that is not UTF-8, or 0.
func invalidLine(text string) int {
	n := 0
	for line := range strings.Lines(text) {
		n++
		if !utf8.ValidString(line) {
			return n
		}
	}
	return 0
}

// asText moves the data of a document that is text in all but name to its Text.
func asText(b toolcrib.Block) toolcrib.Block {
	if b.Type != toolcrib.DocumentBlock || len(b.Data) == 0 || isImage(b) {
		return b
	}
	binary := bytes.HasPrefix(b.Data, []byte("%PDF-")) || !utf8.Valid(b.Data) || slices.Contains(b.Data, 0)
	if !binary {
		b.Text = string(b.Data)
		b.Data = nil
	}
	return b
}

// isImage reports whether a block is an image, or a document that holds one.
func isImage(b toolcrib.Block) bool {
	imageFile := b.Type == toolcrib.DocumentBlock && len(b.Data) > 0 && strings.HasPrefix(b.MIMEType, "image/")
	return b.Type == toolcrib.ImageBlock || imageFile
}

// errBlank is the error of a block with nothing in it, which the API would refuse.
var errBlank = errors.New("the block is blank")

// encodeBlock returns one block in the API's form.
func encodeBlock(b toolcrib.Block) (*jsontree.Value, error) {
	if wire := b.Wire.In(Protocol); wire != nil {
		return jsontree.Parse(wire)
	}
	switch {
	case isImage(b):
		_, w, h, _ := media.Image(b.Data) // Shrink reports the same error
		data, mime, err := media.Shrink(b.Data, min(fitSide, unscaledSide(w, h)), fitImage)
		return stringsObject("type", "image").Set("source", base64Source(mime, data)), err
	case b.Type == toolcrib.AudioBlock:
		return nil, errors.New("the API takes no audio")
	case b.Type == toolcrib.ToolBlock:
		return stringsObject("type", "tool_reference", "tool_name", b.Text), nil
	case b.Type == toolcrib.DocumentBlock && len(b.Data) > 0:
		pages, err := media.PDF(b.Data)
		if errors.Is(err, media.ErrNotPDF) {
			err = errors.New("it is not an image, a PDF file or UTF-8 text")
		}
		if err == nil && (pages > fitPDFPages || len(b.Data) > fitPDF) {
			err = fmt.Errorf("a PDF has at most %d pages and %d bytes", fitPDFPages, fitPDF)
		}
		return document(b, base64Source("application/pdf", b.Data)), err
	case b.Type == toolcrib.DocumentBlock && !isBlank(b.Text):
		return document(b, stringsObject("type", "text", "media_type", "text/plain", "data", b.Text)), nil
	case b.Type == toolcrib.SearchResultBlock && !isBlank(b.Text):
		source := cmp.Or(b.URI, b.Title, "unknown")
		title := cmp.Or(b.Title, b.URI, "untitled")
		return stringsObject("type", "search_result", "source", source, "title", title).
			Set("content", jsontree.NewArray(textBlock(b.Text))).
			Set("citations", jsontree.NewObject().Set("enabled", jsontree.NewBool(true))), nil
	case isBlank(b.String()):
		return nil, errBlank
	default:
		return textBlock(b.String()), nil
	}
}

func base64Source(mime string, data []byte) *jsontree.Value {
	return stringsObject("type", "base64", "media_type", mime, "data", base64.StdEncoding.EncodeToString(data))
}

func document(b toolcrib.Block, source *jsontree.Value) *jsontree.Value {
	doc := stringsObject("type", "document").Set("source", source)
	if title := cmp.Or(b.Title, b.URI); !isBlank(title) {
		doc.Set("title", jsontree.NewString(cut.Short(title, 400)))
	}
	if b.Title != "" && b.URI != "" {
		doc.Set("context", jsontree.NewString("From "+b.URI))
	}
	return doc
}
