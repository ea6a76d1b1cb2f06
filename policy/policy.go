// Package policy decides by rules whether a call is allowed, put to a person or denied.
//
// Among the rules that match a call, deny beats ask and ask beats allow, whatever
// their order. With none, the tool's default applies. A rule that cannot be
// evaluated denies. docs/reference/policy.md describes conditions.
package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/policy/internal/condition"
)

// A Set is the rules of one author.
type Set struct {
	Rules []Rule
	// DenyUnmatched denies each call that no rule of this set, or of an earlier
	// one, allows or asks about. A later set cannot lift that.
	DenyUnmatched bool
	// Shared says that the rules also serve other Cribs, so that one which fits no
	// tool of this Crib is no mistake.
	Shared bool
}

// A Policy is a [toolcrib.Policy] for one Crib.
type Policy struct {
	rules []*rule
	// closed is the first set with DenyUnmatched, or -1.
	closed   int
	remote   []string
	services []string
	bound    atomic.Pointer[map[*toolcrib.Entry][]binding]
}

var (
	_ toolcrib.Binder = (*Policy)(nil)
	_ toolcrib.Hider  = (*Policy)(nil)
)

const unmatchedRule = "unmatched: deny"

// maxRules bounds start-up, where each rule is tried on each tool.
const maxRules = 5000

// New checks the rules, as far as it can without the tools. The most trusted set
// comes first. Each mistake is a [*RuleError]; several are joined.
func New(sets ...Set) (*Policy, error) {
	p := &Policy{closed: slices.IndexFunc(sets, func(s Set) bool { return s.DenyUnmatched })}
	var errs []error
	for i, set := range sets {
		for _, written := range set.Rules {
			r := &rule{Rule: written, set: i, shared: set.Shared}
			r.Name = cmp.Or(r.Name, fmt.Sprint("rule ", len(p.rules)+1))
			if len(p.rules) == maxRules {
				return nil, r.errorf("there are more than the limit of %d rules; one rule can list many tools, or test caller.id in a list", maxRules)
			}
			if err := r.compile(); err != nil {
				errs = append(errs, &RuleError{Rule: r.Name, Err: err})
			}
			p.rules = append(p.rules, r)
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return p, nil
}

// lists reports whether r puts the calls that it matches on the allowlist, if there is one.
func (p *Policy) lists(r *rule) bool {
	return p.closed < 0 || r.set <= p.closed && (r.Then == toolcrib.Allow || r.Then == toolcrib.Ask)
}

// Judge implements [toolcrib.Policy].
func (p *Policy) Judge(_ context.Context, req *toolcrib.Request) toolcrib.Decision {
	var decision toolcrib.Decision
	var approving string // the first rule that named approvers
	listed := p.closed < 0
	call := &scope{req: req}
	for _, b := range p.bindings(req.Tool) {
		if !b.matchesEffect(req.Effect) || b.Then == toolcrib.Allow && b.usesFacts && req.Partial {
			continue
		}
		holds, err := b.holds(call.lookup)
		reason := b.Reason
		switch {
		case errors.Is(err, condition.ErrUnknown): // facts that may be incomplete count against the call
			reason = strings.TrimSpace(reason + " What this call does could not be worked out in full; a plainer one may pass.")
		case err != nil:
			return denial(b.Name, "a policy rule could not be evaluated: "+err.Error()+".")
		case !holds:
			continue
		}
		if b.Then == toolcrib.Deny {
			return denial(b.Name, reason)
		}
		listed = listed || p.lists(b.rule)
		if b.limit != nil && !slices.Contains(decision.Limits, *b.limit) {
			decision.Limits = append(decision.Limits, *b.limit)
		}
		if strength[b.Then] > strength[decision.Action] && b.overrides(req.Tool, req.Effect) {
			decision.Action, decision.Reason, decision.Rule = b.Then, reason, b.Name
		}
		if len(b.Approvers) > 0 && approving == "" {
			approving, decision.Approvers = b.Name, slices.Clone(b.Approvers)
		} else if len(b.Approvers) > 0 {
			decision.Approvers = slices.DeleteFunc(decision.Approvers, func(name string) bool { return !slices.Contains(b.Approvers, name) })
			if len(decision.Approvers) == 0 {
				return denial(b.Name, fmt.Sprintf("nobody can approve it: the rules at %s and %s have no approver in common.", approving, b.Name))
			}
		}
	}
	if !listed {
		return denial(unmatchedRule, "no policy rule allows this call.")
	}
	return decision
}

func denial(rule, reason string) toolcrib.Decision {
	return toolcrib.Decision{Action: toolcrib.Deny, Rule: rule, Reason: reason}
}

// overrides reports whether the rule's action replaces the tool's default. What
// the user has marked as needing care is lifted only by its exact name.
func (r *rule) overrides(tool *toolcrib.Entry, effect toolcrib.Effect) bool {
	fallback := tool.DefaultFor(effect)
	marked := !tool.Foreign || fallback == toolcrib.Deny
	return !marked || strength[r.Then] >= strength[fallback] || slices.Contains(r.Tools, tool.Name)
}

// Hides implements [toolcrib.Hider].
func (p *Policy) Hides(caller toolcrib.Caller, door string, tool *toolcrib.Entry) bool {
	bindings := p.bindings(tool)
	return !slices.ContainsFunc(effectsOf(tool), func(effect toolcrib.Effect) bool {
		anyCall := &scope{req: &toolcrib.Request{Tool: tool, Caller: caller, Door: door}, open: true}
		anyCall.req.Effect = effect
		listed, lifted := p.closed < 0, tool.DefaultFor(effect) != toolcrib.Deny
		for _, b := range bindings {
			if !b.matchesEffect(effect) {
				continue
			}
			always, err := b.holds(anyCall.lookup)
			if b.Then == toolcrib.Deny && always {
				return false
			}
			if b.Then != toolcrib.Deny && (always || err != nil) {
				listed, lifted = listed || p.lists(b.rule), lifted || b.Then != "" && b.overrides(tool, effect)
			}
		}
		return listed && lifted
	})
}

// Rules returns the rules that can match a call to the tool, each with its Name set.
func (p *Policy) Rules(tool *toolcrib.Entry) (rules []Rule) {
	for _, b := range p.bindings(tool) {
		rules = append(rules, b.Rule)
	}
	return rules
}
