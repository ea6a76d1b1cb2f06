package policy

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/facts"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/namedtoken"
	"github.com/toolcrib/toolcrib/policy/internal/condition"
)

// factNames are the facts of the built-in tools, which need no "facts." before them.
var factNames = []string{facts.Programs, facts.Writes, facts.Folder, facts.Paths, facts.Hosts, facts.Credentials}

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
	ctx context.Context
	req *toolcrib.Request
	// anyCall says that the scope stands for every call by the caller with that tool
	// and effect, and that door if it is set.
	anyCall bool
	input   *jsontree.Value
	made    map[string]*jsontree.Value
	// gaps holds the values in made that are incomplete, with the reason if there is one.
	gaps     map[*jsontree.Value]string
	env      *condition.Env
	disk     *disk
	spelling spelling

	// These belong to the rule that is being evaluated.
	rule *rule
	why  string // the first thing that was not known
}

// holds evaluates a rule's condition. A tool may take several spellings of a path for one
// file. So a rule that allows must hold for each of them, and any other for one.
func (s *scope) holds(b *binding) (bool, error) {
	if s.env == nil {
		s.env = &condition.Env{Lookup: s.lookup, Default: s.absentFact, Incomplete: s.isIncomplete, Within: s.within}
		s.spelling.asWritten = s.asWritten
	}
	s.rule = b.rule
	s.why = ""
	s.env.Respell = nil
	if !b.usesInput && !b.usesFacts || s.anyCall {
		return b.when.Eval(s.env, b.Report)
	}

	s.spelling.metPath = false
	s.env.Respell = s.spelling.asWritten
	holds, err := b.when.Eval(s.env, b.Report)
	if !s.spelling.metPath {
		return holds, err
	}
	settled := b.Then != toolcrib.Allow
	for _, respell := range s.respellings() {
		if err == nil && holds == settled || err != nil && !errors.Is(err, condition.ErrUnknown) {
			break
		}
		s.env.Respell = respell
		if otherHolds, otherErr := b.when.Eval(s.env, b.Report); otherErr != nil || otherHolds == settled {
			holds = otherHolds
			err = otherErr
		}
	}
	return holds, err
}

// absentFact gives a fact that the call does not have. It has nothing for a rule to
// forbid, but "all of nothing" must be no ground for allowing it.
func (s *scope) absentFact(string) (*jsontree.Value, error) {
	if s.rule.Then == toolcrib.Allow {
		return nil, condition.ErrUnknown
	}
	return jsontree.NewArray(), nil
}

func (s *scope) isIncomplete(v *jsontree.Value) bool {
	why, incomplete := s.gaps[v]
	s.why = cmp.Or(s.why, why)
	return incomplete
}

// whyUnknown says why the last rule could not be told to hold or not.
func (s *scope) whyUnknown() string { return notWorkedOut(s.why) }

// partialNote explains why a rule that reads facts did not allow the call, if that is why.
func (s *scope) partialNote() string {
	if !s.req.Partial {
		return ""
	}
	return " " + notWorkedOut(s.req.Gaps[facts.Programs])
}

func notWorkedOut(why string) string {
	if why != "" {
		why = ": " + why
	}
	return "What this call does could not be worked out in full" + why + ". A plainer one may pass."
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
	case name == "facts":
		return s.once(name, s.facts), nil
	}
	return s.once("facts", s.facts).Get(name), nil
}

func (s *scope) parsedInput() (input *jsontree.Value, err error) {
	if s.input == nil {
		s.input, err = jsontree.ParseHeld(s.req, s.req.Input)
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
	all := jsontree.NewObject().Set(facts.Credentials, jsontree.NewArray())
	for name, values := range s.req.Facts {
		all.Set(name, texts(values))
	}
	if !s.req.Partial && len(s.req.Gaps) == 0 {
		return all
	}
	s.gaps = map[*jsontree.Value]string{}
	incomplete := slices.Collect(maps.Keys(s.req.Gaps))
	if s.req.Partial {
		s.gaps[all] = ""
		incomplete = slices.Concat(incomplete, factNames, slices.Collect(maps.Keys(s.req.Facts)))
	}
	for _, name := range incomplete {
		if all.Get(name) == nil {
			all.Set(name, jsontree.NewArray())
		}
		s.gaps[all.Get(name)] = cmp.Or(s.req.Gaps[name], s.req.Gaps[facts.Programs])
	}
	delete(s.gaps, all.Get(facts.Credentials)) // they are read off the input
	return all
}

func texts(values []string) *jsontree.Value {
	list := jsontree.NewArray()
	for _, value := range values {
		list.Items = append(list.Items, jsontree.NewString(value))
	}
	return list
}

func firstKey(faults map[int]string) int { return slices.Min(slices.Collect(maps.Keys(faults))) }
