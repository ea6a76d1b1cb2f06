package policy

import (
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
)

// ExpectRemote names tools that run at the model's provider, such as "web_search"
// or "github_*", so that rules about them are not reported as matching no tool.
// Call it before the policy is given to a Crib.
func (p *Policy) ExpectRemote(globs ...string) { p.remote = append(p.remote, globs...) }

// Remote judges a tool that runs at the model's provider, where it can only be
// on or off: the answer is Allow or Deny. effects are those that its calls can
// have; by default any. A rule that would have to judge single calls is a [*RuleError].
func (p *Policy) Remote(name string, effects ...toolcrib.Effect) (toolcrib.Action, error) {
	return p.judgeRemote(name, effects, func(r *rule) bool { return r.matchesName(name) })
}

// A Server says which tools of a server at the model's provider are on.
type Server struct {
	Default toolcrib.Action            // Allow or Deny, for the tools that no rule names
	Tools   map[string]toolcrib.Action // by name, without the prefix
}

// RemoteServer is [Policy.Remote] for all tools whose names start with prefix,
// when those cannot be listed. A glob that would decide only some of them is a [*RuleError].
func (p *Policy) RemoteServer(prefix string) (server Server, err error) {
	all := prefix + "*"
	covers := func(glob string) bool { return strings.HasSuffix(glob, "*") && globMatches(glob, prefix) }
	whole := func(r *rule) bool { return len(r.Tools) == 0 || slices.ContainsFunc(r.Tools, covers) }
	if server.Default, err = p.judgeRemote(all, nil, whole); err != nil {
		return Server{}, err
	}
	server.Tools = map[string]toolcrib.Action{}
	for _, r := range p.rules {
		for _, pattern := range r.Tools {
			if covers(pattern) || !overlap(pattern, all) {
				continue
			}
			action, err := p.judgeRemote(pattern, nil, func(other *rule) bool {
				return other == r || whole(other) || !isGlob(pattern) && other.matchesName(pattern)
			})
			switch {
			case err != nil:
				return Server{}, err
			case !isGlob(pattern):
				server.Tools[pattern[len(prefix):]] = action
			case action != server.Default:
				return Server{}, r.errorf("%q may match tools of %s, which run at the provider and cannot be listed here; name them one by one", pattern, all)
			}
		}
	}
	return server, nil
}

func (p *Policy) judgeRemote(name string, effects []toolcrib.Effect, matches func(*rule) bool) (toolcrib.Action, error) {
	if len(effects) == 0 {
		effects = allEffects
	}
	var fault error
	listed := p.closed < 0
	for _, r := range p.rules {
		if !matches(r) || !slices.ContainsFunc(effects, r.matchesEffect) {
			continue
		}
		always := r.when == nil && !slices.ContainsFunc(effects, func(e toolcrib.Effect) bool { return !r.matchesEffect(e) })
		if always && r.Then == toolcrib.Deny {
			return toolcrib.Deny, nil
		}
		listed = listed || p.lists(r)
		changesNothing := r.Then == toolcrib.Allow && r.when == nil && p.closed < 0
		if fault == nil && (!always && !changesNothing || r.Then == toolcrib.Ask || r.limit != nil) {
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
		return globMatches(b, a)
	} else if !isGlob(b) {
		return globMatches(a, b)
	}
	a, b = a[:strings.IndexAny(a, globSigns)], b[:strings.IndexAny(b, globSigns)]
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}
