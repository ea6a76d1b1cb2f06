package mcpwire

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/schema"
)

const headerMark = "x-mcp-header"

// A HeaderParam is an argument that modern HTTP clients mirror into a header.
type HeaderParam struct {
	Header string   // Mcp-Param-…
	Path   []string // of property names
}

// HeaderParams returns the arguments that an input schema marks with
// x-mcp-header. An error means that HTTP clients must drop the tool.
func HeaderParams(inputSchema *jsontree.Value) ([]HeaderParam, error) {
	var params []HeaderParam
	var err error
	// reachable has the path of each subschema that is reached through properties alone.
	reachable := map[*jsontree.Value][]string{inputSchema: nil}
	schema.Walk(inputSchema, func(pointer string, s *jsontree.Value) {
		path, ok := reachable[s]
		if ok {
			for _, property := range s.Get("properties").Fields() {
				reachable[property.Value] = append(slices.Clip(path), property.Key)
			}
		}
		mark := s.Get(headerMark)
		if mark == nil {
			return
		}
		header := "Mcp-Param-" + mark.Str()
		switch {
		case len(path) == 0:
			err = fmt.Errorf("%s at %s is not reached through properties alone", headerMark, pointer)
		case !httpguts.ValidHeaderFieldName(mark.Str()):
			err = fmt.Errorf("%s at %s is not a header name", headerMark, pointer)
		case !slices.Contains([]string{"string", "integer", "boolean"}, s.Get("type").Str()):
			err = fmt.Errorf("%s at %s is not on a string, integer or boolean", headerMark, pointer)
		case slices.ContainsFunc(params, func(p HeaderParam) bool { return strings.EqualFold(p.Header, header) }):
			err = fmt.Errorf("%s at %s repeats the name %s", headerMark, pointer, mark.Str())
		}
		params = append(params, HeaderParam{Header: header, Path: path})
	})
	if err != nil {
		return nil, err
	}
	return params, nil
}

// Value returns the argument as the header spells it before [EncodeHeader]. An
// absent or null argument has no header.
func (p HeaderParam) Value(arguments []byte) (value string, ok bool) {
	v := gjson.ParseBytes(arguments)
	for _, name := range p.Path {
		v = v.Get(gjson.Escape(name))
	}
	return v.String(), v.Type != gjson.Null
}

const (
	encodedPrefix = "=?base64?"
	encodedSuffix = "?="
)

// EncodeHeader returns value in a form that a header carries unchanged.
func EncodeHeader(value string) string {
	_, looksEncoded := cutEncoded(value)
	padded := strings.TrimSpace(value) != value
	unprintable := strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
	if looksEncoded || padded || unprintable {
		return encodedPrefix + base64.StdEncoding.EncodeToString([]byte(value)) + encodedSuffix
	}
	return value
}

// DecodeHeader undoes [EncodeHeader].
func DecodeHeader(header string) (value string, ok bool) {
	encoded, ok := cutEncoded(header)
	if !ok {
		return header, true
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	return string(data), err == nil
}

func cutEncoded(header string) (string, bool) {
	rest, starts := strings.CutPrefix(header, encodedPrefix)
	rest, ends := strings.CutSuffix(rest, encodedSuffix)
	return rest, starts && ends
}
