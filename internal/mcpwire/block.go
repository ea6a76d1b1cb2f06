package mcpwire

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
)

// The revisions that added types of content.
const (
	sinceAudio = "2025-03-26"
	sinceLinks = "2025-06-18"
)

// fields are the members of a content block or of a resource's contents.
type fields struct {
	kind, uri, name, title, description, mime string
	text, data, resource                      gjson.Result
}

func fieldsOf(block gjson.Result) (f fields) {
	for key, value := range block.ForEach {
		switch key.Str {
		case "type":
			f.kind = value.Str
		case "text":
			f.text = value
		case "data", "blob":
			f.data = value
		case "resource":
			f.resource = value
		case "uri":
			f.uri = value.Str
		case "name":
			f.name = value.Str
		case "title":
			f.title = value.Str
		case "description":
			f.description = value.Str
		case "mimeType":
			f.mime = value.Str
		}
	}
	return f
}

// parseBlock reads a content block. One that it does not understand is opaque.
func parseBlock(block gjson.Result) toolcrib.Block {
	switch f := fieldsOf(block); f.kind {
	case "text":
		if f.text.Type == gjson.String {
			return toolcrib.Text(f.text.Str)
		}
	case "image", "audio":
		if data, err := base64.StdEncoding.DecodeString(f.data.Str); err == nil && len(data) > 0 {
			return toolcrib.Block{Type: toolcrib.BlockType(f.kind), Data: data, MIME: f.mime}
		}
	case "resource_link":
		return toolcrib.Block{Type: toolcrib.LinkBlock, URI: f.uri, Title: cmp.Or(f.title, f.name), Text: f.description, MIME: f.mime}
	case "resource":
		if b := parseContents(f.resource); b.Type != toolcrib.OpaqueBlock {
			return b
		}
	}
	return opaque(block)
}

func parseContents(contents gjson.Result) toolcrib.Block {
	f := fieldsOf(contents)
	b := toolcrib.Block{Type: toolcrib.DocumentBlock, URI: f.uri, MIME: f.mime, Text: f.text.Str}
	if f.text.Type == gjson.String {
		return b
	}
	var err error
	if b.Data, err = base64.StdEncoding.DecodeString(f.data.Str); err != nil || f.data.Type != gjson.String {
		return opaque(contents)
	}
	return b
}

func opaque(block gjson.Result) toolcrib.Block {
	return toolcrib.Block{Type: toolcrib.OpaqueBlock, Wire: Wire([]byte(block.Raw))}
}

// knows reports whether a client of that revision can read the block as it is.
func knows(version string, b toolcrib.Block) bool {
	return (b.Type != toolcrib.AudioBlock || version >= sinceAudio) && (b.Type != toolcrib.LinkBlock || version >= sinceLinks)
}

func encodeBlock(b toolcrib.Block, version string) json.RawMessage {
	var o Object
	switch raw := b.Wire.In(Protocol); {
	case !knows(version, b):
	case raw != nil:
		return raw
	case b.Type == toolcrib.ImageBlock, b.Type == toolcrib.AudioBlock:
		return o.String("type", string(b.Type)).base64("data", b.Data).String("mimeType", cmp.Or(b.MIME, "application/octet-stream")).Close()
	case b.Type == toolcrib.LinkBlock:
		return o.String("type", "resource_link").String("uri", b.URI).String("name", cmp.Or(b.Title, b.URI)).
			Text("description", b.Text).Text("mimeType", b.MIME).Close()
	case b.Type == toolcrib.DocumentBlock:
		return o.String("type", "resource").Raw("resource", encodeContents(b)).Close()
	}
	return o.String("type", "text").String("text", b.String()).Close()
}

func encodeContents(b toolcrib.Block) json.RawMessage {
	if raw := b.Wire.In(Protocol); raw != nil && b.Type == toolcrib.OpaqueBlock {
		return raw
	}
	o := Object{}.String("uri", cmp.Or(b.URI, "attachment:///"+url.PathEscape(cmp.Or(b.Title, "document")))).Text("mimeType", b.MIME)
	if len(b.Data) > 0 {
		return o.base64("blob", b.Data).Close()
	}
	return o.String("text", b.Text).Close()
}

func (o Object) base64(key string, data []byte) Object {
	return append(base64.StdEncoding.AppendEncode(append(o.Key(key), '"'), data), '"')
}
