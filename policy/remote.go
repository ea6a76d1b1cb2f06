package policy

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/glob"
)

// ExpectRemote names tools that run at the model's provider, such as "web_search"
// or "github_*", so that rules about them are not reported as matching no tool.
// Call it before the policy is given to a Crib.
func (p *Policy) ExpectRemote(globs ...string) { p.remote = append(p.remote, globs...) }

// Remote judges a tool that runs at the model's provider, where it can only be
// on or off: the answer is Allow or Deny. A rule that would have to judge single
// calls is a [*RuleError].
func (p *Policy) Remote(name string) (toolcrib.Action, error) {
	return p.judgeRemote(name, func(r *rule) bool { return r.matchesName(name) })
}

// RemoteService is [Policy.Remote] for the tools named service_TOOL, when those
// cannot be listed. The tools in exclude are off and, unless include is nil, so are
// all that are not in it. A glob that would decide only some of them is a [*RuleError].
func (p *Policy) RemoteService(service string) (include, exclude []string, err error) {
	prefix := service + "_"
	covers := func(pattern string) bool { return strings.HasSuffix(pattern, "*") && glob.Match(pattern, prefix) }
	whole := func(r *rule) bool { return len(r.Tools) == 0 || slices.ContainsFunc(r.Tools, covers) }
	rest, err := p.judgeRemote(prefix+"*", whole)
	if err != nil {
		return nil, nil, err
	}
	if rest == toolcrib.Deny {
		include = []string{}
	}
	for _, r := range p.rules {
		for _, pattern := range r.Tools {
			if r.namesContent() || covers(pattern) || !overlap(pattern, prefix+"*") {
				continue
			}
			action, err := p.judgeRemote(pattern, func(other *rule) bool {
				return other == r || whole(other) || !isGlob(pattern) && other.matchesName(pattern)
			})
			if err != nil {
				return nil, nil, err
			}
			name := strings.TrimPrefix(pattern, prefix)
			if action == rest || slices.Contains(include, name) || slices.Contains(exclude, name) {
				continue
			}
			switch {
			case isGlob(pattern):
				return nil, nil, r.errorf("%q may match tools of %s, which run at the provider and are not known here; list the connector's tools with include", pattern, service)
			case action == toolcrib.Deny:
				exclude = append(exclude, name)
			default:
				include = append(include, name)
			}
		}
	}
	return include, exclude, nil
}

func (p *Policy) judgeRemote(name string, matches func(*rule) bool) (toolcrib.Action, error) {
	effects := allEffects
	if name == "web_search" || name == "web_fetch" {
		effects = []toolcrib.Effect{toolcrib.Read}
	}
	var fault error
	listed := !p.hasAllowlist()
	for _, r := range p.rules {
		if r.namesContent() || !matches(r) || !slices.ContainsFunc(effects, r.matchesEffect) {
			continue
		}
		always := r.when == nil && !slices.ContainsFunc(effects, func(e toolcrib.Effect) bool { return !r.matchesEffect(e) })
		if always && r.Then == toolcrib.Deny {
			return toolcrib.Deny, nil
		}
		listed = listed || p.lists(r)
		changesNothing := r.Then == toolcrib.Allow && r.when == nil && !p.hasAllowlist()
		judgesSingleCalls := !always && !changesNothing || r.Then == toolcrib.Ask || r.limit != nil
		if fault == nil && judgesSingleCalls {
			fault = r.errorf("the rule matches %s, which runs at the provider, where no single call can be asked about, counted or tested; deny it outright, or narrow the rule's tools", name)
		}
	}
	switch {
	case !listed:
		return toolcrib.Deny, nil
	case fault != nil:
		return toolcrib.Deny, fault
	}
	return toolcrib.Allow, nil
}

// overlap reports whether some name may match both patterns.
func overlap(a, b string) bool {
	if !isGlob(a) {
		return glob.Match(b, a)
	}
	if !isGlob(b) {
		return glob.Match(a, b)
	}
	a = a[:strings.IndexAny(a, globSigns)]
	b = b[:strings.IndexAny(b, globSigns)]
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}
