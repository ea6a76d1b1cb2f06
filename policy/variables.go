package policy

import (
	"maps"
	"slices"
	"sync"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/namedtoken"
	"github.com/toolcrib/toolcrib/policy/internal/condition"
)

// factNames are the facts of the built-in tools, which need no "facts." before them.
var factNames = []string{"programs", "writes", "folder", "paths", "hosts"}

func typeOf(schema string) condition.Type {
	tree, _ := jsontree.Parse([]byte(schema)) // it is ours, or was checked
	return condition.TypeOf(tree)
}

var variableTypes = sync.OnceValue(func() map[string]condition.Type {
	const text = `{"type": "string"}`
	const texts = `{"type": "array", "items": {"type": "string"}}`
	types := map[string]condition.Type{
		"input":     typeOf(`{"type": "object"}`),
		"caller":    typeOf(`{"type": "object", "properties": {"id": ` + text + `, "client": ` + text + `, "groups": ` + texts + `}, "required": ["id", "client", "groups"]}`),
		"untrusted": typeOf(`{"type": "boolean"}`),
		"effect":    typeOf(`{"type": "string", "enum": ["read", "write", "destructive"]}`),
		"door":      typeOf(text),
		"tool":      typeOf(text),
		"facts":     typeOf(`{"type": "object", "additionalProperties": ` + texts + `}`),
	}
	for _, name := range factNames {
		types[name] = typeOf(texts)
	}
	return types
})

// variablesOf returns the types that a condition sees for a tool, or with nil for any tool.
func variablesOf(tool *toolcrib.Entry) map[string]condition.Type {
	if tool == nil {
		return variableTypes()
	}
	types := maps.Clone(variableTypes())
	types["input"] = typeOf(string(tool.NormalSchema()))
	return types
}

// A scope gives conditions the values of one call, and makes each only on demand.
type scope struct {
	req *toolcrib.Request
	// anyCall says that the scope stands for every call by the caller with that tool
	// and effect, and that door if it is set.
	anyCall bool
	input   *jsontree.Value
	made    map[string]*jsontree.Value
}

func (s *scope) lookup(name string) (*jsontree.Value, error) {
	switch {
	case name == "tool":
		return jsontree.NewString(s.req.Tool.Name), nil
	case name == "effect":
		return jsontree.NewString(string(s.req.Effect)), nil
	case name == "caller":
		return s.once(name, s.caller), nil
	case name == "door" && (s.req.Door != "" || !s.anyCall):
		return jsontree.NewString(s.req.Door), nil
	case name == "untrusted" && s.anyCall && s.req.Door == "mcp": // every call over MCP is untrusted
		return jsontree.NewBool(true), nil
	case s.anyCall:
		return nil, condition.ErrUnknown
	case name == "untrusted":
		return jsontree.NewBool(s.req.Untrusted), nil
	case name == "input":
		return s.parsedInput()
	case s.req.Partial:
		return nil, condition.ErrUnknown
	case name == "facts":
		return s.once(name, s.facts), nil
	}
	return s.once("facts", s.facts).Get(name), nil
}

func (s *scope) parsedInput() (input *jsontree.Value, err error) {
	if s.input == nil {
		s.input, err = jsontree.Parse(s.req.Input)
	}
	return s.input, err
}

func (s *scope) once(name string, build func() *jsontree.Value) *jsontree.Value {
	if s.made == nil {
		s.made = map[string]*jsontree.Value{}
	}
	if s.made[name] == nil {
		s.made[name] = build()
	}
	return s.made[name]
}

func (s *scope) caller() *jsontree.Value {
	c := s.req.Caller
	return jsontree.NewObject().
		Set("id", jsontree.NewString(namedtoken.InRules(c.ID))).
		Set("client", jsontree.NewString(c.Client)).
		Set("groups", texts(c.Groups))
}

func (s *scope) facts() *jsontree.Value {
	facts := jsontree.NewObject()
	for name, values := range s.req.Facts {
		facts.Set(name, texts(values))
	}
	return facts
}

func texts(values []string) *jsontree.Value {
	list := jsontree.NewArray()
	for _, value := range values {
		list.Items = append(list.Items, jsontree.NewString(value))
	}
	return list
}

func firstKey(faults map[int]string) int { return slices.Min(slices.Collect(maps.Keys(faults))) }
