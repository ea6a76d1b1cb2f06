package openapi

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/tools/internal/httpcall"
)

// request makes the request for one valid input. An error is the input's fault.
func (op *operation) request(raw []byte) (*httpcall.Request, error) {
	input, err := jsontree.Parse(raw)
	if err != nil {
		return nil, err
	}
	path, _, _ := strings.Cut(op.path, "#") // documents add a fragment to list one path twice
	path, query, _ := strings.Cut(path, "?")
	req := &httpcall.Request{
		Method: op.method,
		Origin: op.base,
		Query:  rawQuery(op.base.RawQuery + "&" + query),
		Header: op.header.Clone(),
	}
	req.Header.Set("Accept", cmp.Or(req.Header.Get("Accept"), op.accept))
	fixed := slices.Clone(req.Query)
	inPath := map[string]string{}
	for _, p := range op.params {
		v := cmp.Or(input.Delete(p.key), p.fallback)
		if v == nil || v.Is(jsontree.Null) {
			continue
		}
		switch p.in {
		case "path":
			inPath[p.name] = p.inPath(v)
		case "header":
			text := p.joined(v, ",", func(s string) string { return s })
			err = httpcall.CheckHeader(p.name, text)
			req.Header.Set(p.name, text)
		case "cookie":
			err = op.checkPairs(&p, p.pairs(v), nil)
			addCookies(req, p.pairs(v)...)
		default:
			err = op.checkPairs(&p, p.pairs(v), fixed)
			req.Query = append(req.Query, p.pairs(v)...)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.key, err)
		}
	}
	path, err = fillPath(path, inPath)
	if err != nil {
		return nil, err
	}
	req.Path = strings.TrimSuffix(op.base.EscapedPath(), "/") + path
	return req, op.body.encode(input, req)
}

func addCookies(req *httpcall.Request, pairs ...string) {
	pairs = append(req.Header.Values("Cookie"), pairs...)
	if len(pairs) > 0 {
		req.Header.Set("Cookie", strings.Join(pairs, "; "))
	}
}

// checkPairs keeps the keys of an exploded object from posing as another parameter.
func (op *operation) checkPairs(p *parameter, pairs, fixed []string) error {
	for _, pair := range pairs {
		escaped, _, _ := strings.Cut(pair, "=")
		name, _ := url.QueryUnescape(escaped) // we escaped it
		if name == p.name {
			continue
		}
		isFixed := slices.ContainsFunc(fixed, func(f string) bool { return strings.HasPrefix(f, escaped+"=") })
		isDeclared := slices.ContainsFunc(op.params, func(q parameter) bool { return q.is(p.in, name) })
		if isFixed || isDeclared || op.supplies(&parameter{in: p.in, name: name}) {
			return fmt.Errorf("it cannot have the key %q, which is another parameter", name)
		}
	}
	return nil
}

func fillPath(path string, values map[string]string) (string, error) {
	var filled strings.Builder
	for segment := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		pieces := strings.Split(segment, "{")
		text := httpcall.EscapeLiteral(pieces[0])
		name := "" // of the segment's last parameter
		for _, piece := range pieces[1:] {
			var after string
			name, after, _ = strings.Cut(piece, "}")
			if values[name] == "" {
				return "", fmt.Errorf("%s: %w", name, httpcall.CheckSegment(""))
			}
			text += values[name] + httpcall.EscapeLiteral(after)
		}
		if err := httpcall.CheckSegment(text); err != nil && name != "" {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		filled.WriteString("/" + text)
	}
	return filled.String(), nil
}
