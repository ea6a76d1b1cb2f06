// Package trim cuts the JSON results of any source down to the fields that the
// model needs.
package trim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"slices"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/glob"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// Select returns source with trimmed results. Each key of fields is a tool's name,
// or a pattern of names with *; a tool keeps the fields of all keys that match it.
//
// A field is a path such as "items.owner.login". It passes through lists, and *
// stands for every key of an object. Errors, and content that is not a JSON
// object or list, stay as they are.
func Select(source toolcrib.Source, fields map[string][]string) toolcrib.Source {
	return &trimmed{source, fields}
}

// Check reports the mistakes in fields that [Select] would, without a source.
func Check(fields map[string][]string) error {
	var errs []error
	for _, pattern := range slices.Sorted(maps.Keys(fields)) {
		_, err := parseEntry(pattern, fields[pattern])
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

type trimmed struct {
	source toolcrib.Source
	fields map[string][]string
}

func (t *trimmed) List(ctx context.Context) (toolcrib.Listing, error) {
	listing, err := t.source.List(ctx)
	if err != nil {
		return listing, err
	}
	// The source may keep its slices.
	listing.Tools = slices.Clone(listing.Tools)
	listing.Problems = slices.Clip(listing.Problems)
	kept := make([][]field, len(listing.Tools))
	for _, pattern := range slices.Sorted(maps.Keys(t.fields)) {
		fields, err := parseEntry(pattern, t.fields[pattern])
		if err != nil {
			return listing, err
		}
		matched := false
		for i, tool := range listing.Tools {
			if matches(pattern, &tool) {
				kept[i] = append(kept[i], fields...)
				matched = true
			}
		}
		if !matched && len(listing.Tools) > 0 {
			listing.Problems = append(listing.Problems, toolcrib.Problem{
				Service: listing.Tools[0].Service,
				Message: fmt.Sprintf("select: no tool is named %s", pattern),
			})
		}
	}
	for i, fields := range kept {
		if fields != nil && listing.Tools[i].Handler != nil {
			wrap(&listing.Tools[i], fields)
		}
	}
	return listing, nil
}

// matches accepts a name with or without its service's prefix.
func matches(pattern string, tool *toolcrib.Tool) bool {
	bare := strings.TrimPrefix(tool.Name, tool.Service+"_")
	return glob.Match(pattern, tool.Name) || glob.Match(pattern, bare)
}

func wrap(tool *toolcrib.Tool, fields []field) {
	// A client would refuse a trimmed result that lacks what the output schema requires.
	tool.OutputSchema = nil
	if definition, err := jsontree.Parse(tool.Wire.JSON); err == nil && definition.Get("outputSchema") != nil {
		definition.Delete("outputSchema")
		tool.Wire.JSON = definition.Bytes()
	}
	handler := tool.Handler
	tool.Handler = func(ctx context.Context, call *toolcrib.Call) (toolcrib.Result, error) {
		result, err := handler(ctx, call)
		if err != nil || result.Err != nil || !result.Done() {
			return result, err
		}
		return trimResult(result, fields), nil
	}
}

func trimResult(r toolcrib.Result, fields []field) toolcrib.Result {
	structured, remark := trimJSON(r.Structured, fields)
	if structured != nil {
		r.Structured = structured
		r.Wire = toolcrib.Wire{}
	}
	inStructured := structured != nil && remark == ""
	inText := false
	r.Content = slices.Clone(r.Content)
	for i := range r.Content {
		b := &r.Content[i]
		if b.Type != toolcrib.TextBlock && b.Type != toolcrib.DocumentBlock {
			continue
		}
		if data, note := trimJSON([]byte(b.Text), fields); data != nil {
			b.Text = string(data)
			b.Wire = toolcrib.Wire{}
			r.Wire = toolcrib.Wire{}
			inText = inText || note == ""
			remark = cmp.Or(note, remark)
		}
	}
	if remark == "" {
		return r
	}
	// Servers often wrap the structured form, as in {"result": …}, so fields may fit
	// only one form. A client that reads the other must not get an empty object.
	switch {
	case inText && !inStructured:
		r.Structured = nil
	case inStructured && !inText:
		r.Content = append(r.Content, toolcrib.Text(string(structured)))
	case !inText:
		r.Content = append(r.Blocks(), toolcrib.Text(remark))
	}
	return r
}

// Watch, CloseScope and Close pass on to the source whichever of them it has.

func (t *trimmed) Watch(notify func(toolcrib.Change)) {
	if w, ok := t.source.(toolcrib.Watcher); ok {
		w.Watch(notify)
	}
}

func (t *trimmed) CloseScope(scope toolcrib.Scope) {
	if c, ok := t.source.(toolcrib.ScopeCloser); ok {
		c.CloseScope(scope)
	}
}

func (t *trimmed) Close() error {
	if c, ok := t.source.(io.Closer); ok {
		return c.Close()
	}
	return nil
}
