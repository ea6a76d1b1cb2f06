// Package defs reads tool definitions as they are written, in the shape of MCP, the
// Messages API or OpenAI's APIs.
package defs

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/claudewire"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/reach"
	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/lint"
)

// MaxSize is the largest file of definitions.
const MaxSize = 64 * textfile.MiB

// A Shape is one way to write a definition.
type Shape string

// The shapes.
const (
	Claude Shape = "claude"
	MCP    Shape = "mcp"
	OpenAI Shape = "openai"
)

// A Def is one definition as written. It may be unsound in any way.
type Def struct {
	// Node is the definition, without OpenAI's wrapper. Its look-ups know their lines.
	textfile.Node
	Shape Shape
	// Schema is the input schema, under whichever key the shape has it.
	Schema textfile.Node
	// Request is the whole request body, if the definition came in one.
	Request textfile.Node
}

// IsConfiguration reports whether a file is toolcrib's or an MCP client's configuration.
// Its tools look like Claude's definitions, but say what a call does.
func IsConfiguration(root textfile.Node) bool {
	has := func(n textfile.Node, keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return n.Key(key).Set() })
	}
	tools := root.Key("tools")
	name := filepath.Base(root.File())
	switch {
	case name == "toolcrib.yaml", name == "toolcrib.yml", has(root, "mcpServers") && !tools.Set():
		return true
	case has(root, "messages", "result", "name", "paths"): // a request, a response, one tool, an OpenAPI document
		return false
	}
	for _, item := range tools.Items() {
		if has(item, "command", "http") && New(item).Shape == Claude {
			return true
		}
	}
	if !tools.Set() && has(root, "resources", "prompts") {
		return true
	}
	return len(tools.Value.Elems()) == 0 && has(root, configurationKeys...)
}

// configurationKeys are top-level keys that no file of definitions has.
var configurationKeys = []string{
	"mcpServers", "servers", "mcp", "openapi", "builtins", "skills", "policy", "store",
	"connectors", "server_tools", "hosted_skills",
}

// Find returns the definitions in a tools/list result (with or without its JSON-RPC
// envelope), a request body, a list of tools or a single tool.
func Find(root textfile.Node) ([]Def, error) {
	list := root
	for _, key := range []string{"result", "tools"} {
		if list.Value.Get(key) != nil {
			list = list.Key(key)
		}
	}
	if !list.Value.Is(jsontree.Array) {
		switch single := New(list); {
		case single.Name() != "" && (single.Schema.Set() || single.Key("description").Set()):
			return []Def{single}, nil
		case root.Key("error").Set():
			return nil, root.Key("error").Errorf("this is an error response, not a list of tools")
		}
		return nil, list.Errorf("there are no tool definitions here; expected a tools/list result, a tools array or a request body with tools")
	}
	found := make([]Def, len(list.Value.Items))
	for i, item := range list.Items() {
		if !item.Value.Is(jsontree.Object) {
			return nil, item.Expected("a tool definition")
		}
		found[i] = New(item)
		if root.Key("messages").Set() || root.Key("tool_choice").Set() {
			found[i].Request = root
		}
	}
	return found, nil
}

// New returns the definition that n holds.
func New(n textfile.Node) Def {
	function := n.Value.Get("type").Str() == "function"
	if n.Value.Get("function").Is(jsontree.Object) {
		n = n.Key("function")
		function = true
	}
	has := func(key string) bool { return n.Value.Get(key) != nil }
	switch {
	case has("input_schema"):
		return Def{Node: n, Shape: Claude, Schema: n.Key("input_schema")}
	case function || has("parameters"):
		return Def{Node: n, Shape: OpenAI, Schema: n.Key("parameters")}
	case slices.ContainsFunc([]string{"inputSchema", "outputSchema", "annotations"}, has):
		return Def{Node: n, Shape: MCP, Schema: n.Key("inputSchema")}
	}
	return Def{Node: n, Shape: Claude, Schema: n.Key("input_schema")}
}

// Name returns the name as written, or "".
func (d Def) Name() string { return d.Value.Get("name").Str() }

// Builtin reports whether the definition declares one of the API's own tools by its type.
func (d Def) Builtin() bool {
	kind := d.Value.Get("type").Str()
	return d.Shape == Claude && kind != "" && kind != "custom"
}

// Tool returns the definition as a Foreign tool, whose calls fail as it has no code.
func (d Def) Tool() toolcrib.Tool {
	v := d.Value
	tool := toolcrib.Tool{
		Name:        d.Name(),
		Description: v.Get("description").Str(),
		InputSchema: raw(d.Schema),
		Foreign:     true,
	}
	switch {
	case d.Shape == MCP:
		tool, _ = mcpwire.ParseTool(v.Bytes()) // the Crib reports a missing name
	case d.Builtin(): // a custom tool gets no Wire, or it would be sent unmended
		tool.Name = cmp.Or(tool.Name, v.Get("mcp_server_name").Str(), v.Get("type").Str())
		tool.Wire = claudewire.Declare(string(v.Bytes()))
	}
	tool.IsStrict = v.Get("strict").True()
	tool.Handler = refuse
	for _, example := range v.Get("input_examples").Elems() {
		tool.InputExamples = append(tool.InputExamples, example.Bytes())
	}
	tool.Keywords = texts(v.Get("keywords"))
	tool.Queries = texts(v.Get("queries"))
	tool.AllowedCallers, _ = reach.Parse(texts(v.Get("allowed_callers")))
	return tool
}

// ForLint returns the definition as it was written, with its lines.
func (d Def) ForLint() lint.Definition {
	written := d.Value
	wrapper := ""
	if strings.HasSuffix(d.Path(), "function") {
		written = jsontree.NewObject().Set("type", jsontree.NewString("function")).Set("function", d.Value)
		wrapper = "/function"
	}
	return lint.Definition{JSON: written.Bytes(), File: d.File(), Line: func(pointer string, inRequest bool) int {
		if inRequest {
			return d.Request.At(pointer).Pos().Line
		}
		return d.At(strings.TrimPrefix(pointer, wrapper)).Pos().Line
	}}
}

func texts(list *jsontree.Value) (items []string) {
	for _, item := range list.Elems() {
		items = append(items, item.Str())
	}
	return items
}

func raw(n textfile.Node) json.RawMessage {
	if !n.Set() {
		return nil
	}
	return n.Value.Bytes()
}

func refuse(_ context.Context, call *toolcrib.Call) (toolcrib.Result, error) {
	return toolcrib.Result{}, toolcrib.Errorf(toolcrib.NotFound, "%s is only a definition, and cannot be called", call.Tool)
}
