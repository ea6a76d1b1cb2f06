package config

import (
	"context"
	"errors"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/template"
	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/tools/httptool"
)

type httpSection struct {
	HTTP httpEntry `json:"http" desc:"The HTTP request that a call sends, or just its URL."`
}

type httpEntry struct {
	Method  string             `json:"method" desc:"Default GET, or POST if there is a body."`
	URL     text               `json:"url" required:"true" short:"true" desc:"Placeholders such as {order_id} may stand in its path and query."`
	Query   textfile.Map[text] `json:"query" desc:"Query parameters. One whose placeholders are absent is left out."`
	Headers textfile.Map[text] `json:"headers" desc:"Headers. One whose placeholders are absent is left out."`
	Body    textfile.Node      `json:"body" desc:"A structure or a text with placeholders. By default, the input that no placeholder uses."`
}

// httpTool completes a tool that has its definition.
func httpTool(b *build, e *toolEntry, tool toolcrib.Tool) (toolcrib.Tool, error) {
	h, req := &e.HTTP, httptool.Request{Method: e.HTTP.Method}
	var errs [4]error
	req.URL, errs[0] = b.expandURL(h.URL.template())
	req.Headers, errs[1] = b.expandMap(h.Headers, true)
	if e.At.Key("http").Key("query").Set() {
		req.Query, errs[2] = b.expandMap(h.Query, true)
	}
	if h.Body.Set() {
		var body *jsontree.Value
		if body, errs[3] = b.expandBody("", h.Body); body != nil {
			req.Body = template.Text(body)
		}
	}
	if err := errors.Join(errs[:]...); err != nil {
		return tool, err
	}
	bound, err := b.soleTool(httptool.New(tool, req))
	if mistake, ok := errors.AsType[*httptool.RequestError](err); ok {
		return tool, e.At.Key("http").Key(mistake.Part).Wrap(mistake.Err)
	}
	return bound, err
}

// soleTool returns the tool of a source that has just one, and needs no closing.
func (b *build) soleTool(source toolcrib.Source) (toolcrib.Tool, error) {
	listing, err := source.List(context.Background())
	if err != nil {
		return toolcrib.Tool{}, b.locate(err)
	}
	b.secret(listing.Secrets...)
	return listing.Tools[0], nil
}

// expandBody expands the variables in each string of n, which stands under the key name.
func (b *build) expandBody(name string, n textfile.Node) (*jsontree.Value, error) {
	if m := n.Value.Fields(); len(m) == 1 && m[0].Value.Is(jsontree.Null) && template.Parse("{"+m[0].Key+"}").Sole() != "" {
		// YAML reads a bare {id} as {id: null}.
		return nil, n.Errorf(`write "{%s}" in quotes for a placeholder; to send a lone null, write the whole body as a text of JSON`, m[0].Key)
	}
	out := &jsontree.Value{Kind: n.Value.Kind, Text: n.Value.Text}
	var err error
	if out.Is(jsontree.String) {
		out.Text, err = b.expandNamed(name, text{raw: out.Text, at: n}.template())
	}
	for _, item := range n.Items() {
		v, failed := b.expandBody(name, item)
		out.Items, err = append(out.Items, v), errors.Join(err, failed)
	}
	for key, member := range n.Members() {
		v, failed := b.expandBody(key, member)
		out.Members, err = append(out.Members, jsontree.Member{Key: key, Value: v}), errors.Join(err, failed)
	}
	return out, err
}
