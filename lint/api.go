package lint

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/claudewire"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// NotLoadedRule names the rule for what never became a definition.
const NotLoadedRule = "not-loaded"

var loadRule = Rule{
	Name:     NotLoadedRule,
	Severity: Error,
	Summary:  "The configuration, each of its tools and each server can be loaded.",
	Doc:      "What is not loaded is not offered, and the other rules cannot judge it.",
	Fix:      "Correct what the message names.",
}

// NotLoaded returns the finding for a configuration, tool or server that could
// not be loaded. The caller may fill in the file and line.
func NotLoaded(problem toolcrib.Problem) Finding {
	tool := problem.Tool
	problem.Tool = ""
	return Finding{
		Rule:     NotLoadedRule,
		Severity: Error,
		Tool:     tool,
		Message:  problem.String(),
		Fix:      loadRule.Fix,
		Related:  []string{},
	}
}

// apiRules are those of [claude.Check] that concern tools.
func apiRules() []Rule {
	fixes := map[string]string{
		"tool-name":      "Rename the tool, with underscores in place of dots, slashes and spaces.",
		"duplicate-tool": "Remove the copy, or rename one of the two.",
		"foreign-shape":  "Write the tool as {name, description, input_schema}.",
		"unknown-field":  "Remove the field, or move it to where it belongs: strict goes on the tool, not in tool_choice.",
		"input-schema":   "Correct the schema as the message says. `toolcrib tools --format claude` prints a form that the API takes.",
		"schema-keyword": `Remove the keyword. For nullable, add "null" to the type.`,
		"input-example":  "Correct the example, or the schema.",
		"strict-schema":  "Set additionalProperties to false and move other limits into descriptions, or turn strict off.",
		"strict-limit":   "Keep strict for the tools that need it most.",
	}
	rules := []Rule{loadRule}
	for _, r := range claudewire.Rules() {
		if r.Tools {
			rules = append(rules, Rule{
				Name:     r.Name,
				Severity: Error,
				Summary:  r.Summary,
				Doc:      "The Messages API refuses a request that breaks this. Where that is not confirmed, the finding is a warning.",
				Fix:      cmp.Or(fixes[r.Name], "Correct or remove the value at that path."),
			})
		}
	}
	return rules
}

// checkAPI reports what the API would refuse, taking each service as one request.
func (p *pass) checkAPI(model string) {
	var lists [][]*tool
	index := map[string]int{}
	rules := map[string]Rule{}
	for _, rule := range apiRules() {
		rules[rule.Name] = rule
	}
	for _, t := range p.all {
		if t.unreadable != nil {
			p.rule = rules["invalid-json"]
			p.report(t, "", "%v", t.unreadable)
			continue
		}
		if _, ok := index[t.Service]; !ok {
			index[t.Service] = len(lists)
			lists = append(lists, nil)
		}
		lists[index[t.Service]] = append(lists[index[t.Service]], t)
	}
	for _, tools := range lists {
		request, _ := jsontree.Parse(tools[0].Request)
		verbatim := meantForClaude(tools, request)
		if !verbatim && slices.ContainsFunc(tools, (*tool).isOpenAIs) {
			tools = slices.DeleteFunc(tools, func(t *tool) bool { return t.builtIn }) // OpenAI's own, which have no translation
		}
		findings := checkList(tools, verbatim, model)
		for _, f := range findings {
			rule, ok := rules[f.Rule]
			if part, _, _ := strings.Cut(f.Path, "."); ok && (part == "tools" || part == "tool_choice" || part == "") {
				p.rule = rule
				p.reportAPI(f, tools, request, verbatim)
			}
		}
	}
}

func (t *tool) isOpenAIs() bool {
	return !t.builtIn && (t.root.Get("type").Str() == "function" || t.base != "")
}

func meantForClaude(tools []*tool, request *jsontree.Value) bool {
	model := request.Get("model").Str()
	return request != nil && (model == "" || strings.Contains(model, "claude")) ||
		slices.ContainsFunc(tools, func(t *tool) bool { return t.root.Get("input_schema") != nil })
}

// checkList checks tools as they stand, or else as any client would translate them.
func checkList(tools []*tool, verbatim bool, model string) claude.Findings {
	if verbatim && tools[0].Request != nil {
		// The tools of a request that is too large to check are still checked by themselves.
		findings := claude.Check(tools[0].Request, nil)
		if len(findings) != 1 || findings[0].Rule != "request-too-large" {
			return findings
		}
	}
	list := jsontree.NewArray()
	for _, t := range tools {
		if verbatim || t.builtIn || !t.root.Is(jsontree.Object) {
			list.Items = append(list.Items, t.root)
		} else {
			list.Items = append(list.Items, t.translated())
		}
	}
	return claude.CheckTools(list.Bytes(), model)
}

func (t *tool) translated() *jsontree.Value {
	v := jsontree.NewObject()
	for _, key := range []string{"name", "description", "strict", "input_examples"} {
		if value := t.body.Get(key); value != nil && !value.Is(jsontree.Null) {
			v.Set(key, value)
		}
	}
	if t.schema != nil {
		v.Set("input_schema", t.schema)
	} else if t.isOpenAIs() { // OpenAI's way to take no arguments
		v.Set("input_schema", jsontree.NewObject().Set("type", jsontree.NewString("object")))
	}
	return v
}

// reportAPI moves a finding from its path in a request to where the author wrote it.
func (p *pass) reportAPI(f claude.Finding, tools []*tool, request *jsontree.Value, verbatim bool) {
	number, rest, _ := strings.Cut(strings.TrimPrefix(f.Path, "tools."), ".")
	i, err := strconv.Atoi(number)
	if err != nil || i >= len(tools) {
		found := p.report(tools[0], "", "%s", f.Message)
		found.Severity = Severity(f.Severity)
		found.Tool = ""
		found.Path = f.Path
		if line := tools[0].Line; line != nil && request != nil {
			found.Line = line(p.pointerTo(request, f.Path), true)
		}
		return
	}
	t := tools[i]
	below, inSchema := strings.CutPrefix(rest, "input_schema")
	pointer := p.pointerTo(t.root, rest)
	if !verbatim && inSchema {
		pointer = t.schemaPath + p.pointerTo(t.schema, strings.TrimPrefix(below, "."))
	} else if !verbatim {
		pointer = t.base + p.pointerTo(t.body, rest)
	}
	t.refused = t.refused || inSchema && f.Severity == claude.SeverityError
	p.report(t, pointer, "%s", f.Message).Severity = Severity(f.Severity)
}

// pointerTo turns a dotted path into a JSON pointer. A key may hold dots itself,
// so only the value shows where a step ends.
func (p *pass) pointerTo(v *jsontree.Value, path string) string {
	const maxDots = 32 // in one key
	var pointer string
	for steps := strings.Split(path, "."); path != "" && len(steps) > 0; {
		n := min(len(steps), maxDots+1)
		for n > 1 && p.child(v, strings.Join(steps[:n], ".")) == nil {
			n--
		}
		step := strings.Join(steps[:n], ".")
		pointer = jsontree.Extend(pointer, step)
		v = p.child(v, step)
		steps = steps[n:]
	}
	return pointer
}

// child indexes only a wide object, where a fault in each member would else take quadratic time.
func (p *pass) child(v *jsontree.Value, step string) *jsontree.Value {
	if v.Is(jsontree.Array) || len(v.Fields()) > 64 {
		return p.finder.Child(v, step)
	}
	return v.Get(step)
}
