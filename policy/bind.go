package policy

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/nearest"
	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/policy/internal/condition"
)

// slipEdits is how near a tool's name a rule's must be to count as a slip of the hand.
const slipEdits = 2

// A binding is a rule that can match calls to one tool.
type binding struct {
	*rule
	*condition.Report
	tool *toolcrib.Entry
}

// faultless is the report for a rule that does not depend on a tool's schema. It never changes.
var faultless condition.Report

func (b *binding) holds(env condition.Env) (bool, error) {
	if b.when == nil {
		return true, nil
	}
	return b.when.Eval(env, b.Report)
}

func (p *Policy) bindings(tool *toolcrib.Entry) []binding {
	if bound := p.bound.Load(); bound != nil {
		if bindings, ok := (*bound)[tool]; ok {
			return bindings
		}
	}
	return p.bind(tool)
}

func (p *Policy) bind(tool *toolcrib.Entry) (bindings []binding) {
	var variables map[string]condition.Type
	for _, r := range p.rules {
		if !r.matchesName(tool.Name) || !slices.ContainsFunc(effectsOf(tool), r.matchesEffect) {
			continue
		}
		b := binding{rule: r, tool: tool, Report: &faultless}
		if r.when != nil && r.when.Uses("input") {
			if variables == nil {
				variables = variablesOf(tool)
			}
			b.Report = new(r.when.Check(variables))
		}
		if r.usesFacts && tool.Inspect == nil {
			report := *b.Report
			report.Faults, b.Report = map[int]string{0: "it reads facts, and the tool gives none"}, &report
		}
		bindings = append(bindings, b)
	}
	return bindings
}

// ExpectServices names the servers whose tools the rules may mean. While one of
// them offers no tools, what its absence could explain is a problem and no error.
// Call it before the policy is given to a Crib.
func (p *Policy) ExpectServices(names ...string) { p.services = append(p.services, names...) }

// Bind implements [toolcrib.Binder]. It is an error if a condition fits none of
// its rule's tools, or if a rule that restricts misses a tool's name by a slip.
// Any other rule that can have no effect is a problem.
func (p *Policy) Bind(tools []*toolcrib.Entry) (problems []toolcrib.Problem, err error) {
	bound := make(map[*toolcrib.Entry][]binding, len(tools))
	byRule := map[*rule][]binding{}
	up := map[string]bool{}
	var names []string
	for _, tool := range tools {
		bound[tool], up[tool.Service], names = p.bind(tool), true, append(names, tool.Name)
		for _, b := range bound[tool] {
			byRule[b.rule] = append(byRule[b.rule], b)
		}
	}
	p.bound.Store(&bound)
	down := slices.DeleteFunc(slices.Clone(p.services), func(service string) bool { return up[service] })

	var errs []error
	report := func(fault *RuleError, certain bool) {
		if certain {
			errs = append(errs, fault)
		} else if fault != nil {
			problems = append(problems, toolcrib.Problem{Message: fault.Error()})
		}
	}
	for _, r := range p.rules {
		complete := len(down) == 0 && !r.shared // all the tools that the rule means are here
		for _, pattern := range r.Tools {
			if fault, slip := p.checkPattern(r, pattern, tools, down); fault != nil && (slip || !r.shared) {
				report(fault, slip && complete && (r.Then != toolcrib.Allow || r.limit != nil))
			}
		}
		report(checkWords(r, names), false)
		if bindings := byRule[r]; len(bindings) > 0 {
			exact := len(r.Tools) > 0 && !slices.ContainsFunc(r.Tools, func(name string) bool { return isGlob(name) || !slices.Contains(names, name) })
			fault, everywhere := checkCondition(r, bindings)
			report(fault, everywhere && (exact || complete))
			report(p.checkShadow(r, bindings, bound), false)
		} else if i := slices.IndexFunc(tools, func(t *toolcrib.Entry) bool { return r.matchesName(t.Name) }); i >= 0 && len(r.Tools) > 0 && !r.shared {
			report(r.errorf("the rule matches no tool: the effect of %s is %s", tools[i].Name, tools[i].Effect), false)
		}
	}
	return problems, errors.Join(errs...)
}

func (p *Policy) checkPattern(r *rule, pattern string, tools []*toolcrib.Entry, down []string) (fault *RuleError, slip bool) {
	if slices.ContainsFunc(tools, func(t *toolcrib.Entry) bool { return globMatches(pattern, t.Name) }) ||
		slices.ContainsFunc(p.remote, func(remote string) bool { return overlap(pattern, remote) }) {
		return nil, false
	}
	// A glob that ends in a star is compared with the starts of names.
	stem, open := strings.CutSuffix(pattern, "*")
	var candidates []string
	for _, t := range tools {
		for i := range len(t.Name) {
			if open && t.Name[i] == '_' || i == len(t.Name)-1 {
				candidates = append(candidates, t.Name[:i+1])
			}
		}
	}
	unprefixed := func(t *toolcrib.Entry) bool {
		return t.Service != "" && globMatches(pattern, strings.TrimPrefix(t.Name, t.Service+"_"))
	}
	hint := ""
	if i := slices.IndexFunc(tools, unprefixed); i >= 0 {
		hint, slip = "; rules use the full name, such as "+tools[i].Name, true
	} else if guess := nearest.Name(stem, candidates); guess != "" {
		edits := levenshtein.ComputeDistance(strings.ToLower(stem), strings.ToLower(guess))
		hint, slip = `; did you mean "`+guess+pattern[len(stem):]+`"?`, edits <= min(slipEdits, len(stem)/3)
	}
	if len(down) > 0 {
		hint += " (no tools came from " + strings.Join(down, ", ") + ")"
	}
	return r.errorf("%q matches no tool%s", pattern, hint), slip
}

// checkCondition returns a fault of the rule's condition, and whether it has it for every tool.
func checkCondition(r *rule, bindings []binding) (fault *RuleError, everywhere bool) {
	common := maps.Clone(bindings[0].Faults)
	for _, b := range bindings {
		maps.DeleteFunc(common, func(place int, _ string) bool { return b.Faults[place] == "" })
	}
	if len(common) > 0 {
		return r.errorf("when, for %s: %s", bindings[0].tool.Name, common[firstKey(common)]), true
	}
	for _, b := range bindings {
		if len(b.Faults) > 0 && !r.when.Guarded() {
			return r.errorf("when, for %s: %s (a call on which the condition cannot be evaluated is denied)", b.tool.Name, b.Faults[firstKey(b.Faults)]), false
		}
	}
	for _, b := range bindings {
		if len(b.Optional) > 0 {
			return r.errorf("when, for %s: %s is optional, and a call without it is denied; test has(%[2]s), give a default with ??, or make it required", b.tool.Name, b.Optional[0]), false
		}
	}
	return nil, false
}

// checkWords reports a condition that compares the tool or the door with a name that none has.
func checkWords(r *rule, tools []string) *RuleError {
	if r.when == nil {
		return nil
	}
	for _, name := range r.when.Compared("tool") {
		if !r.shared && !slices.Contains(tools, name) {
			return r.errorf("when: %w", textfile.Unknown("tool", name, tools))
		}
	}
	for _, name := range r.when.Compared("door") {
		if name != "" && !slices.Contains(toolcrib.DoorNames(), name) {
			return r.errorf("when: %w", textfile.Unknown("door", name, toolcrib.DoorNames()))
		}
	}
	return nil
}
