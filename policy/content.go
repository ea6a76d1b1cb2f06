package policy

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/glob"
	"github.com/toolcrib/toolcrib/policy/internal/condition"
)

// namesContent reports whether the rule is about particular resources or prompts.
func (r *rule) namesContent() bool { return len(r.Resources)+len(r.Prompts) > 0 }

func (r *rule) contentPatterns(content *toolcrib.Content) []string {
	if content.Prompts {
		return r.Prompts
	}
	return r.Resources
}

// matchesContent reports whether the rule names the resource or prompt that is being read.
func (r *rule) matchesContent(call *scope) (bool, error) {
	if call.anyCall {
		return false, condition.ErrUnknown
	}
	input, err := call.parsedInput()
	if err != nil {
		return false, err
	}
	if call.req.Tool.Content.Prompts {
		return matchesAny(r.Prompts, input.Get("name").Str()), nil
	}

	// A server may take another spelling of a URI for the same resource. So a rule
	// that restricts matches every spelling, and one that allows only the plain one.
	uri := input.Get("uri").Str()
	bare := withoutQuery(uri)
	if r.Then == toolcrib.Allow {
		return matchesAny(r.Resources, uri) && !hasDotSegment(uri) && !hasDotSegment(bare), nil
	}
	spellings := []string{plainURI(uri), plainURI(bare)}
	return slices.ContainsFunc(r.Resources, func(pattern string) bool {
		plain := plainURI(pattern)
		return glob.Match(pattern, uri) || glob.Match(plain, spellings[0]) || glob.Match(plain, spellings[1])
	}), nil
}

func withoutQuery(uri string) string {
	if end := strings.IndexAny(uri, "?#"); end >= 0 {
		return uri[:end]
	}
	return uri
}

func hasDotSegment(uri string) bool {
	return slices.Contains(strings.Split(unescapeURI(uri), "/"), "..")
}

var (
	escape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
	// Browsers' parsers, which many servers use, drop tabs and line ends and take a backslash for a slash.
	leniencies = strings.NewReplacer("\t", "", "\r", "", "\n", "", `\`, "/")
)

// unescapeURI decodes each valid escape, so that a malformed one cannot hide the others.
func unescapeURI(uri string) string {
	uri = escape.ReplaceAllStringFunc(leniencies.Replace(strings.TrimSpace(uri)), func(code string) string {
		character, _ := url.PathUnescape(code) // the pattern admits only valid ones
		return character
	})
	return leniencies.Replace(uri)
}

// plainURI returns a URI in lower case and without escapes, dot segments or repeated slashes.
func plainURI(uri string) string {
	scheme, rest, hasScheme := strings.Cut(strings.ToLower(unescapeURI(uri)), ":")
	if !hasScheme {
		return scheme // a pattern such as *.env
	}
	if scheme == "file" {
		rest = strings.TrimPrefix(rest, "//localhost/")
	}
	return scheme + ":" + path.Clean("/"+rest)
}

// inheritedAsks returns the rules by which reading a source's content asks because
// its tools do: those on any of its reads or, if all of its tools have one, on any.
// A rule that looks at a call's input says nothing about the content.
func (p *Policy) inheritedAsks(entry *toolcrib.Entry) []binding {
	var onReads, onAny []*rule
	allToolsAsk := true
	for _, tool := range entry.Content.Tools {
		asks := p.blanketAsks(tool)
		allToolsAsk = allToolsAsk && len(asks) > 0
		onAny = append(onAny, asks...)
		if tool.Effect == toolcrib.Read {
			onReads = append(onReads, asks...)
		}
	}
	rules := onReads
	if allToolsAsk && len(onReads) == 0 {
		rules = onAny
	}
	var bindings []binding
	seen := map[*rule]bool{}
	for _, r := range rules {
		if !seen[r] && (r == askByDefault || !r.isAbout(entry)) {
			bindings = append(bindings, binding{rule: r, tool: entry, Report: &faultless, inherited: true})
		}
		seen[r] = true
	}
	return bindings
}

// askByDefault stands for the default of a read that its user has marked with ask.
var askByDefault = &rule{Rule: Rule{Name: "default", Then: toolcrib.Ask}}

// blanketAsks returns the rules that make calls to a tool ask, whatever their input.
func (p *Policy) blanketAsks(tool *toolcrib.Entry) []*rule {
	var asks []*rule
	lifted := false
	for _, r := range p.rules {
		if r.usesInput || r.usesFacts || !r.isAbout(tool) {
			continue
		}
		if r.Then == toolcrib.Ask {
			asks = append(asks, r)
		}
		lifted = lifted || r.Then == toolcrib.Allow && r.when == nil && r.overrides(tool, tool.Effect)
	}
	if tool.Default == toolcrib.Ask && !lifted {
		asks = append(asks, askByDefault)
	}
	return asks
}

// dropOverriddenInheritance lets a rule that allows a resource or prompt by name lift
// what the content inherits from rules of the same author or a less trusted one.
func dropOverriddenInheritance(matches []match) []match {
	i := slices.IndexFunc(matches, func(m match) bool { return m.namesContent() && m.Then == toolcrib.Allow })
	if i < 0 {
		return matches
	}
	set := matches[i].set
	return slices.DeleteFunc(matches, func(m match) bool {
		return m.inherited && (m.set >= set || m.rule == askByDefault)
	})
}

// followsListedTools reports whether content gets past the allowlist because the
// tools of its source do. The Crib has already hidden it from those who see too few.
func (p *Policy) followsListedTools(req *toolcrib.Request) bool {
	content := req.Tool.Content
	if content == nil {
		return false
	}
	if len(content.Tools) == 0 {
		bound := p.bound.Load()
		return req.Tool.Service == "" && bound != nil && bound.hasTools
	}
	return !slices.ContainsFunc(content.Tools, func(tool *toolcrib.Entry) bool { return p.Hides(req.Caller, req.Door, tool) })
}
