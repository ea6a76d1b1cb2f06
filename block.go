package toolcrib

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

// A BlockType says which fields of a [Block] count.
type BlockType string

// The types of block.
const (
	TextBlock         BlockType = "text"           // Text
	ImageBlock        BlockType = "image"          // Data, MIMEType
	AudioBlock        BlockType = "audio"          // Data, MIMEType
	DocumentBlock     BlockType = "document"       // Text or Data, MIMEType, Title, URI
	LinkBlock         BlockType = "link"           // URI, Title, Text, MIMEType
	SearchResultBlock BlockType = "search_result"  // URI, Title, Text
	ToolBlock         BlockType = "tool_reference" // Text is the name of a tool to load
	OpaqueBlock       BlockType = "opaque"         // Wire; Text stands in for it elsewhere
)

// A Block is one piece of content, in no protocol's form.
type Block struct {
	Type     BlockType `json:"type"`
	Text     string    `json:"text,omitempty"`
	Data     []byte    `json:"data,omitempty"`
	MIMEType string    `json:"mime_type,omitempty"`
	Title    string    `json:"title,omitempty"`
	URI      string    `json:"uri,omitempty"`
	Wire     Wire      `json:"wire,omitzero"`
	// Assistant marks a block of a prompt as the assistant's words, not the user's.
	Assistant bool `json:"assistant,omitempty"`
}

// Text returns a block of text.
func Text(text string) Block { return Block{Type: TextBlock, Text: text} }

// Image returns a picture, whose type is read from its bytes.
func Image(data []byte) Block {
	return Block{Type: ImageBlock, Data: data, MIMEType: http.DetectContentType(data)}
}

// Document returns a PDF or a text file.
func Document(title string, data []byte) Block {
	mime, _, _ := strings.Cut(http.DetectContentType(data), ";")
	if strings.HasPrefix(mime, "text/") {
		return Block{Type: DocumentBlock, Title: title, MIMEType: mime, Text: string(data)}
	}
	return Block{Type: DocumentBlock, Title: title, MIMEType: mime, Data: data}
}

// SearchResult returns a passage that the model can cite by its source and title.
func SearchResult(source, title, text string) Block {
	return Block{Type: SearchResultBlock, URI: source, Title: title, Text: text}
}

// String returns the block's text, or says in words what the block is.
func (b Block) String() string {
	label := strings.Join(strings.Fields(b.Title+" "+b.URI), " ")
	switch {
	case b.Type == TextBlock, b.Type == OpaqueBlock && b.Text != "":
		return b.Text
	case b.Type == OpaqueBlock:
		return "[content in a form that cannot be shown here]"
	case b.Type == ToolBlock:
		return "[tool " + b.Text + "]"
	case len(b.Data) > 0:
		return fmt.Sprintf("[%s: %s, %d bytes]", strings.TrimSpace(string(b.Type)+" "+label), cmp.Or(b.MIMEType, "unknown type"), len(b.Data))
	default:
		return strings.TrimSuffix("["+strings.TrimSpace(string(b.Type)+" "+label)+"]\n"+b.Text, "\n")
	}
}
