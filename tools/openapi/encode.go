package openapi

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/template"
	"github.com/toolcrib/toolcrib/tools/internal/httpcall"
)

// encode sets the body of req from an input whose parameters have been taken out.
func (b *body) encode(input *jsontree.Value, req *httpcall.Request) error {
	if b.media == "" {
		return nil
	}
	v, err := b.gather(input)
	if v == nil {
		return err
	}
	req.Header.Set("Content-Type", b.media)
	switch media := httpcall.MediaType(b.media); {
	case httpcall.IsJSON(media):
		req.Body = v.Bytes()
	case media != httpcall.Form && media != multiPart:
		req.Body, err = b.content("", v)
	case !v.Is(jsontree.Object):
		err = errors.New("body: must be an object, since it is sent as a form")
	case media == httpcall.Form:
		req.Body, err = b.form(v)
	default:
		err = b.multipart(v, req)
	}
	return err
}

// gather returns the body as one value, or nil if none is to be sent.
func (b *body) gather(input *jsontree.Value) (*jsontree.Value, error) {
	if !b.flat {
		return input.Get(b.fields[0].key), nil
	}
	object := jsontree.NewObject()
	given := len(input.Members) > 0
	for _, f := range b.fields {
		v := input.Delete(f.key)
		if v != nil {
			object.Members = append(object.Members, jsontree.Member{Key: f.name, Value: v})
		} else if f.required && given {
			return nil, fmt.Errorf("%s: is required when any part of the request body is given", f.key)
		}
	}
	if !given && !b.required && slices.ContainsFunc(b.fields, func(f parameter) bool { return f.required }) {
		return nil, nil //nolint:nilnil // nil is the tree's missing value
	}
	object.Members = append(object.Members, input.Members...)
	return object, nil
}

// content returns the bytes of a property: a file's are given in base64.
func (b *body) content(name string, v *jsontree.Value) ([]byte, error) {
	if !b.files[name] {
		return []byte(template.Text(v)), nil
	}
	data, err := base64.StdEncoding.DecodeString(v.Str())
	if err != nil {
		return nil, fmt.Errorf("%s: must be base64: %w", cmp.Or(name, inBody), err)
	}
	return data, nil
}

func (b *body) form(object *jsontree.Value) ([]byte, error) {
	var pairs []string
	for _, m := range object.Members {
		p := parameter{name: m.Key, in: inBody}
		encoding := b.encoding.Get(m.Key)
		if err := p.readStyle(encoding); err != nil {
			return nil, err
		}
		styled := encoding.Get("style") != nil || encoding.Get("explode") != nil
		p.asJSON = !styled && (m.Value.Is(jsontree.Object) || httpcall.IsJSON(encoding.Get("contentType").Str()))
		if !m.Value.Is(jsontree.Null) {
			pairs = append(pairs, p.pairs(m.Value)...)
		}
	}
	return []byte(strings.Join(pairs, "&")), nil
}

func (b *body) multipart(object *jsontree.Value, req *httpcall.Request) error {
	var buf bytes.Buffer
	w := multipart.NewWriter(&buf)
	for _, m := range object.Members {
		values := m.Value.Items
		if !m.Value.Is(jsontree.Array) || httpcall.IsJSON(b.partType(m.Key)) && !b.files[m.Key] {
			values = []*jsontree.Value{m.Value}
		}
		for _, v := range values {
			if err := b.writePart(w, m.Key, v); err != nil {
				return err
			}
		}
	}
	err := w.Close()
	req.Body = buf.Bytes()
	req.Header.Set("Content-Type", w.FormDataContentType())
	return err
}

func (b *body) writePart(w *multipart.Writer, name string, v *jsontree.Value) error {
	data, err := b.content(name, v)
	if err != nil || v.Is(jsontree.Null) {
		return err
	}
	if err := httpcall.CheckHeader("Content-Disposition", name); err != nil {
		return err
	}
	header := textproto.MIMEHeader{}
	disposition := `form-data; name="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(name) + `"`
	media := b.partType(name)
	if b.files[name] {
		media = cmp.Or(media, httpcall.MediaType(http.DetectContentType(data)))
		disposition = multipart.FileContentDisposition(name, "file"+extension(media))
	} else if v.Is(jsontree.Object) || v.Is(jsontree.Array) {
		media = cmp.Or(media, httpcall.JSON)
	}
	if media != "" {
		header.Set("Content-Type", media)
	}
	header.Set("Content-Disposition", disposition)
	part, err := w.CreatePart(header)
	if err == nil {
		_, err = part.Write(data)
	}
	return err
}

// partType returns the media type that the document gives a part, or "" if it leaves a choice.
func (b *body) partType(name string) string {
	media, _, err := mime.ParseMediaType(b.encoding.Get(name).Get("contentType").Str())
	if err != nil || strings.Contains(media, "*") {
		return ""
	}
	return media
}

// extension returns the ending by which many servers judge an upload.
func extension(media string) string {
	if media == "text/plain" {
		return ".txt"
	}
	_, subtype, _ := strings.Cut(media, "/")
	if mime.TypeByExtension("."+subtype) == "" {
		return ""
	}
	return "." + subtype
}
