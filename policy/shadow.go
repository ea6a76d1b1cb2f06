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
func (p *Policy) checkShadow(r *rule, bindings []binding, bound *boundRules) *RuleError {
	if r.shared {
		return nil // it may decide elsewhere
	}
	check := &shadowCheck{policy: p, rule: r, covers: map[string][]string{}}
	winner := ""
	for _, b := range bindings {
		for _, effect := range effectsOf(b.tool) {
			if !r.matchesEffect(effect) || r.when.Implies(nil, knownValues(b.tool, effect)) {
				continue
			}
			winner = check.winner(bound.byEntry[b.tool], b.tool, effect)
			if winner == "" {
				return nil
			}
		}
	}
	if winner == "" {
		return r.errorf("when: the condition holds for no call")
	}
	return r.errorf("the rule is shadowed by %s, and decides no call", winner)
}

func knownValues(tool *toolcrib.Entry, effect toolcrib.Effect) map[string]string {
	return map[string]string{"tool": tool.Name, "effect": string(effect)}
}

// A shadowCheck looks for what wins over one rule.
type shadowCheck struct {
	policy *Policy
	rule   *rule
	covers map[string][]string // answers of covering, since most tools have the same rivals
}

// winner names what wins over the rule for all its calls with that tool and effect, if anything does.
func (c *shadowCheck) winner(rivals []binding, tool *toolcrib.Entry, effect toolcrib.Effect) string {
	r := c.rule
	var conditional []binding
	listed := false
	earlier := true
	for _, rival := range rivals {
		earlier = earlier && rival.rule != r
		if !rival.matchesEffect(effect) || rival.inherited {
			continue
		}
		listed = listed || c.policy.lists(rival.rule)
		if rival.namesContent() || !c.losesTo(rival.rule, earlier) || !rival.overrides(tool, effect) {
			continue
		}
		if rival.when == nil || r.when != nil && rival.when.String() == r.when.String() {
			return rival.Name
		}
		if len(conditional) < maxRivals {
			conditional = append(conditional, rival)
		}
	}
	if names := c.coveredBy(conditional, tool, effect); names != nil {
		return strings.Join(names, " and ")
	}
	switch {
	case !listed && r.Then != toolcrib.Deny && tool.Content == nil:
		return `"` + unmatchedRule + `"`
	case r.limit == nil && !c.policy.hasAllowlist() && !r.overrides(tool, effect):
		return "the default of " + tool.Name + ", which only its exact name lifts"
	}
	return ""
}

// losesTo reports whether the rule changes nothing about a call that rival matches too.
func (c *shadowCheck) losesTo(rival *rule, rivalIsEarlier bool) bool {
	r := c.rule
	// A project may well repeat what its user's file says.
	repeatsRival := rivalIsEarlier && rival.Then == r.Then && r.Then != toolcrib.Allow && !rival.shared
	if strength[rival.Then] <= strength[r.Then] && !repeatsRival {
		return false
	}
	// A rate, approvers and a place on the allowlist count as long as the call is not denied.
	addsToRival := r.limit != nil || len(r.Approvers) > 0 || c.policy.lists(r) && !c.policy.lists(rival)
	return rival.Then == toolcrib.Deny || !addsToRival
}

func (c *shadowCheck) coveredBy(rivals []binding, tool *toolcrib.Entry, effect toolcrib.Effect) []string {
	var names []string
	var conditions []*condition.Condition
	usesTool := c.rule.when != nil && c.rule.when.Uses("tool")
	for _, rival := range rivals {
		names = append(names, rival.Name)
		conditions = append(conditions, rival.when)
		usesTool = usesTool || rival.when.Uses("tool")
	}
	key := fmt.Sprint(effect, conditions)
	if usesTool {
		key += tool.Name
	}
	if _, known := c.covers[key]; !known {
		c.covers[key] = covering(c.rule.when, conditions, names, knownValues(tool, effect))
	}
	return c.covers[key]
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
			rivals = rest
			names = slices.Delete(names, i, i+1)
		}
	}
	return names
}
