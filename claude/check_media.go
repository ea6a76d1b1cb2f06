package claude

import (
	"encoding/base64"
	"errors"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/media"
)

const (
	imageSideLimit      = 8000
	manyImages          = 20 // with more in a request, the next limit applies
	manyImagesSideLimit = 2000
	imageBase64Limit    = 10 << 20 // half that on Bedrock and Vertex
)

// unscaledSide returns the longest side at which the models from 4.7 on read an
// image of that shape without scaling it. They read it in patches, a token each.
func unscaledSide(w, h int) int {
	const maxSide, patch, maxPatches = 2576, 28, 4784
	long := max(w, h, 1)
	short := min(w, h)
	side := min(long, maxSide)
	for ((side+patch-1)/patch)*((short*side/long+patch-1)/patch) > maxPatches {
		side--
	}
	return side
}

// An imageBlock is an image block. Its size is known only if its data is in the request.
type imageBlock struct {
	block *node
	data  []byte
	w, h  int
}

// sourceData decodes a base64 source, or reports why it cannot.
func (c *checker) sourceData(block *node, rule string) ([]byte, bool) {
	encoded := block.at("source").at("data")
	data, err := base64.StdEncoding.DecodeString(encoded.Str())
	if err == nil {
		return data, true
	}
	b := c.fail(encoded, rule, "the data is not base64")
	if _, bare, isURL := strings.Cut(encoded.Str(), ";base64,"); isURL {
		b.mend("removed the start of the data URL", encoded.putText(bare))
	} else {
		c.leaveOut(b, block, withArticle(block.str("type")))
	}
	return nil, false
}

func (c *checker) image(block *node) {
	source := block.at("source")
	if source.str("type") != "base64" {
		c.images = append(c.images, imageBlock{block: block})
		return
	}
	data, ok := c.sourceData(block, "image-format")
	if !ok {
		return
	}
	mime, w, h, err := media.Image(data)
	label := source.at("media_type")
	switch {
	case errors.Is(err, media.ErrFormat):
		c.leaveOut(c.fail(label, "image-format", "the data, labelled %s, is %v", excerpt(label.Str()), err), block,
			"an image"+labelled(label))
		return
	case err != nil:
		c.leaveOut(c.fail(source.at("data"), "image-format", "%v", err), block, "an image"+labelled(label))
		return
	case label.Str() != mime:
		c.fail(label, "image-format", "the image is labelled %s but is %s", excerpt(label.Str()), mime).mend(
			"changed the label", label.putText(mime))
	}
	c.images = append(c.images, imageBlock{block, data, w, h})
}

func (c *checker) document(block *node) {
	source := block.at("source")
	label := source.at("media_type")
	switch source.str("type") {
	case "text":
		if label.Str() != "text/plain" {
			c.fail(label, "document-format", "a text document must be labelled text/plain").mend(
				"changed the label", label.putText("text/plain"))
		}
	case "content":
		for _, inner := range source.at("content").items() {
			if inner.str("type") == "image" && inner.Get("source").Is(jsontree.Object) {
				c.image(inner)
			}
		}
	case "base64":
		data, ok := c.sourceData(block, "document-format")
		if !ok {
			return
		}
		pages, err := media.PDF(data)
		c.pages += pages
		switch {
		case err != nil && strings.HasPrefix(label.Str(), "text/"):
			c.fail(source, "document-format",
				"a base64 document must be a PDF file; text is sent as a source of type text").mend("made it one", func() {
				source.put(stringsObject("type", "text", "media_type", "text/plain", "data", string(data)))
			})
		case err != nil:
			c.leaveOut(c.fail(source, "document-format", "a base64 document must be an unencrypted PDF file: %v", err),
				block, "a document"+labelled(label))
		case label.Str() != "application/pdf":
			c.fail(label, "document-format", "a PDF file must be labelled application/pdf").mend(
				"changed the label", label.putText("application/pdf"))
		}
	}
}

// onCloud reports whether the request is for Bedrock or Vertex.
func (c *checker) onCloud() bool {
	model := c.root.str("model")
	return c.root.Get("anthropic_version") != nil || strings.Contains(model, "anthropic.") || strings.Contains(model, "@")
}

func (c *checker) mediaLimits() {
	count := 600
	side := imageSideLimit
	size := imageBase64Limit
	if c.model.ContextWindow == 200_000 {
		count = 100
	}
	if len(c.images) > manyImages {
		side = manyImagesSideLimit
	}
	if c.onCloud() {
		size /= 2
	}
	if n := len(c.images) + c.pages; n > count {
		c.report(len(c.images) > count || c.pages > count, c.root.at("messages"), "media-count",
			"the request has %d images and PDF pages, and may have %d", n, count)
	}
	for _, p := range c.images {
		source := p.block.at("source")
		var b *violation
		long := max(p.w, p.h)
		fits := side
		if p.block.parent.parent.str("toolset_name") != "" && c.model.Toolsets {
			fits = min(side, unscaledSide(p.w, p.h))
		}
		switch encoded := base64.StdEncoding.EncodedLen(len(p.data)); {
		case long > side:
			b = c.fail(source, "image-size",
				"the image is %d pixels on a side; the limit is %d, or %d with over %d images in a request",
				long, imageSideLimit, manyImagesSideLimit, manyImages)
		case long > fits:
			b = c.fail(source, "image-size",
				"the API does not scale a toolset's image, and %s reads %d×%d pixels at no more than %d on the long side",
				c.model.ID, p.w, p.h, fits)
		case encoded > size:
			b = c.fail(source, "image-size", "the image is %d bytes of base64, and the limit is %d MB", encoded, size>>20)
		default:
			continue
		}
		b.mend("scaled it down", func() {
			small, mime, err := media.Shrink(p.data, fits, base64.StdEncoding.DecodedLen(size))
			if err != nil {
				c.leaveOut(b, p.block, "an image")
				b.fix()
				return
			}
			source.put(stringsObject("type", "base64", "media_type", mime, "data",
				base64.StdEncoding.EncodeToString(small)))
		})
	}
}

// labelled says in a note what type a block claimed to be.
func labelled(label *node) string {
	if label.Str() == "" {
		return ""
	}
	return " of type " + excerpt(label.Str())
}
