package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/policy/internal/condition"
)

// maxRivals is how many conditions of other rules one rule's is compared with.
const maxRivals = 32

// checkShadow reports a rule that decides no call, because others always win over
// it or its condition never holds.
func (p *Policy) checkShadow(r *rule, bindings []binding, bound map[*toolcrib.Entry][]binding) *RuleError {
	if r.shared {
		return nil // it may decide elsewhere
	}
	winner, memo := "", map[string][]string{}
	for _, b := range bindings {
		for _, effect := range effectsOf(b.tool) {
			known := map[string]string{"tool": b.tool.Name, "effect": string(effect)}
			if !r.matchesEffect(effect) || r.when.Implies(nil, known) {
				continue
			}
			if winner = p.beats(r, bound[b.tool], b.tool, effect, known, memo); winner == "" {
				return nil
			}
		}
	}
	if winner == "" {
		return r.errorf("when: the condition holds for no call")
	}
	return r.errorf("the rule is shadowed by %s, and decides no call", winner)
}

// beats names what wins over r for all its calls with that tool and effect, if anything does.
func (p *Policy) beats(r *rule, rivals []binding, tool *toolcrib.Entry, effect toolcrib.Effect, known map[string]string, memo map[string][]string) string {
	var names []string
	var conditions []*condition.Condition
	listed, earlier := false, true
	for _, rival := range rivals {
		earlier = earlier && rival.rule != r
		if !rival.matchesEffect(effect) {
			continue
		}
		listed = listed || p.lists(rival.rule)
		// A project may well repeat what its user's file says.
		wins := strength[rival.Then] > strength[r.Then] || earlier && rival.Then == r.Then && r.Then != toolcrib.Allow && !rival.shared
		// A rate and approvers count as long as the call is not denied.
		idle := rival.Then == toolcrib.Deny || r.limit == nil && len(r.Approvers) == 0 && (!p.lists(r) || p.lists(rival.rule))
		switch {
		case !wins || !idle || !rival.overrides(tool, effect):
		case rival.when == nil, r.when != nil && rival.when.String() == r.when.String():
			return rival.Name
		case len(conditions) < maxRivals:
			names, conditions = append(names, rival.Name), append(conditions, rival.when)
		}
	}
	key := fmt.Sprint(effect, conditions) // most tools have the same rivals
	if slices.ContainsFunc(append(conditions, r.when), func(c *condition.Condition) bool { return c != nil && c.Uses("tool") }) {
		key += tool.Name
	}
	needed, ok := memo[key]
	if !ok {
		needed = covering(r.when, conditions, names, known)
		memo[key] = needed
	}
	if needed != nil {
		return strings.Join(needed, " and ")
	}
	switch {
	case !listed && r.Then != toolcrib.Deny:
		return `"` + unmatchedRule + `"`
	case r.limit == nil && p.closed < 0 && !r.overrides(tool, effect):
		return "the default of " + tool.Name + ", which only its exact name lifts"
	}
	return ""
}

// covering returns the names of the few rivals of which one always holds when own does, or nil.
func covering(own *condition.Condition, rivals []*condition.Condition, names []string, known map[string]string) []string {
	for i := range rivals {
		if own.Implies(rivals[i:i+1], known) {
			return names[i : i+1]
		}
	}
	if len(rivals) < 2 || !own.Implies(rivals, known) {
		return nil
	}
	for i := len(rivals) - 1; i >= 0; i-- {
		if rest := slices.Delete(slices.Clone(rivals), i, i+1); own.Implies(rest, known) {
			rivals, names = rest, slices.Delete(names, i, i+1)
		}
	}
	return names
}
