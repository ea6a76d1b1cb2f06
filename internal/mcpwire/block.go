package mcpwire

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"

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
	text, data, whole                         []byte // as JSON
	resource                                  *fields
}

func (r *reader) fields(nested bool) (f fields) {
	start := r.at
	for key := range r.members {
		if key == "resource" && !nested {
			f.resource = new(r.fields(true))
			continue
		}
		switch value := r.value(); key {
		case "type":
			f.kind = unquote(value)
		case "text":
			f.text = value
		case "data", "blob":
			f.data = value
		case "uri":
			f.uri = unquote(value)
		case "name":
			f.name = unquote(value)
		case "title":
			f.title = unquote(value)
		case "description":
			f.description = unquote(value)
		case "mimeType":
			f.mime = unquote(value)
		}
	}
	f.whole = r.since(start)
	return f
}

// block returns a content block. One that is not understood is opaque.
func (f fields) block() toolcrib.Block {
	switch {
	case f.kind == "text" && isString(f.text):
		return toolcrib.Text(unquote(f.text))
	case f.kind == "image", f.kind == "audio":
		if data, err := base64.StdEncoding.DecodeString(unquote(f.data)); err == nil && len(data) > 0 {
			return toolcrib.Block{Type: toolcrib.BlockType(f.kind), Data: data, MIMEType: f.mime}
		}
	case f.kind == "resource_link":
		return toolcrib.Block{Type: toolcrib.LinkBlock, URI: f.uri, Title: cmp.Or(f.title, f.name), Text: f.description, MIMEType: f.mime}
	case f.kind == "resource" && f.resource != nil:
		if b := f.resource.contents(); b.Type != toolcrib.OpaqueBlock {
			return b
		}
	}
	return toolcrib.Block{Type: toolcrib.OpaqueBlock, Wire: Wire(f.whole)}
}

func (f fields) contents() toolcrib.Block {
	b := toolcrib.Block{Type: toolcrib.DocumentBlock, URI: f.uri, MIMEType: f.mime, Text: unquote(f.text)}
	if isString(f.text) {
		return b
	}
	var err error
	if b.Data, err = base64.StdEncoding.DecodeString(unquote(f.data)); err != nil || !isString(f.data) {
		return toolcrib.Block{Type: toolcrib.OpaqueBlock, Wire: Wire(f.whole)}
	}
	return b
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
		return o.String("type", string(b.Type)).base64("data", b.Data).String("mimeType", cmp.Or(b.MIMEType, "application/octet-stream")).Close()
	case b.Type == toolcrib.LinkBlock:
		return o.String("type", "resource_link").String("uri", b.URI).String("name", cmp.Or(b.Title, b.URI)).
			Text("description", b.Text).Text("mimeType", b.MIMEType).Close()
	case b.Type == toolcrib.DocumentBlock:
		return o.String("type", "resource").Raw("resource", encodeContents(b)).Close()
	}
	return o.String("type", "text").String("text", b.String()).Close()
}

func encodeContents(b toolcrib.Block) json.RawMessage {
	if raw := b.Wire.In(Protocol); raw != nil && b.Type == toolcrib.OpaqueBlock {
		return raw
	}
	o := Object{}.String("uri", cmp.Or(b.URI, "attachment:///"+url.PathEscape(cmp.Or(b.Title, "document")))).Text("mimeType", b.MIMEType)
	if len(b.Data) > 0 {
		return o.base64("blob", b.Data).Close()
	}
	return o.String("text", b.Text).Close()
}

func (o Object) base64(key string, data []byte) Object {
	return append(base64.StdEncoding.AppendEncode(append(o.Key(key), '"'), data), '"')
}
