package policy

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/textfile"
	"github.com/toolcrib/toolcrib/policy/internal/condition"
)

// A Rule matches the calls that fit all of Tools, Effects and When. An unset one fits any call.
type Rule struct {
	Tools   []string // names, or globs with * ? and [a-z]
	Effects []toolcrib.Effect
	When    string // a condition, such as input.cents > 5000

	// Then may be unset in a rule that only sets a Rate.
	Then   toolcrib.Action
	Reason string // the model and the approver read it
	// Rate, such as 10/minute or 5/30s, limits each caller's matching calls.
	Rate string
	// Approvers, ids or group:NAME, are the only ones who may approve. Then must be Ask.
	Approvers []string

	// Name stands for the rule in messages and the audit trail. The default is "rule N".
	Name string
}

// A RuleError is a mistake in a rule.
type RuleError struct {
	Rule string // its name
	Err  error
}

func (e *RuleError) Error() string { return e.Rule + ": " + e.Err.Error() }

func (e *RuleError) Unwrap() error { return e.Err }

type rule struct {
	Rule
	set       int
	shared    bool
	when      *condition.Condition // nil if there is none
	usesFacts bool
	limit     *toolcrib.RateLimit
}

var (
	allEffects = []toolcrib.Effect{toolcrib.Read, toolcrib.Write, toolcrib.Destructive}
	// Of the rules that match, one with the strongest action decides.
	strength = map[toolcrib.Action]int{toolcrib.Allow: 1, toolcrib.Ask: 2, toolcrib.Deny: 3}
)

func (r *rule) errorf(format string, args ...any) *RuleError {
	return &RuleError{Rule: r.Name, Err: fmt.Errorf(format, args...)}
}

func (r *rule) compile() (err error) {
	for _, glob := range r.Tools {
		if _, err := path.Match(glob, ""); err != nil || glob == "" || strings.Trim(glob, patternSigns) != "" {
			return fmt.Errorf("tool %q is neither a name (letters, digits, _ and -) nor a glob such as files_*; give several as a list", glob)
		}
	}
	for _, effect := range r.Effects {
		if !slices.Contains(allEffects, effect) {
			return textfile.Unknown("effect", string(effect), []string{"read", "write", "destructive"})
		}
	}
	switch {
	case r.Then == "" && r.Rate == "":
		return errors.New("the rule needs then (allow, ask or deny) or rate")
	case r.Then != "" && strength[r.Then] == 0:
		return textfile.Unknown("action", string(r.Then), []string{"allow", "ask", "deny"})
	case r.Then == toolcrib.Deny && r.Rate != "":
		return errors.New("a rule that denies lets no call through for its rate to count; leave out then to deny only past the rate")
	case len(r.Approvers) > 0 && r.Then != toolcrib.Ask:
		return errors.New("approvers belong to a rule with then: ask")
	case slices.ContainsFunc(r.Approvers, func(who string) bool { return who == "" || who == "group:" || strings.Contains(who, ", ") }):
		return errors.New("an approver is an id or group:NAME; give several as a list")
	}
	if r.When != "" {
		if r.when, err = condition.Parse(r.When); err != nil {
			return fmt.Errorf("when: %w", err)
		}
		if faults := r.when.Check(variablesOf(nil)).Faults; len(faults) > 0 {
			return fmt.Errorf("when: %s", faults[firstKey(faults)])
		}
		r.usesFacts = r.when.Uses(factNames...) || r.when.Uses("facts")
	}
	if r.Rate != "" {
		r.limit, err = parseRate(r.Rate)
		if err == nil { // a count outlives an edit that only moves the rule
			r.limit.Key = fmt.Sprintf("%q %q %q %d", r.Tools, r.Effects, r.When, r.limit.Calls)
		}
	}
	return err
}

func parseRate(rate string) (*toolcrib.RateLimit, error) {
	count, span, _ := strings.Cut(rate, "/")
	per, ok := textfile.ParseDuration(span)
	if !ok && !strings.ContainsAny(span, "0123456789") { // a unit alone is one of it
		per, ok = textfile.ParseDuration("1" + span)
	}
	calls, err := strconv.Atoi(strings.TrimSpace(count))
	if err != nil || !ok || calls < 1 || per < time.Millisecond {
		return nil, fmt.Errorf("rate %q is not like 10/minute, 100/day or 5/30s", rate)
	}
	return &toolcrib.RateLimit{Calls: calls, Per: per}, nil
}

const (
	globSigns    = "*?["
	patternSigns = globSigns + "]^_-0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, globSigns) }

func globMatches(glob, name string) bool {
	ok, _ := path.Match(glob, name) // the glob was checked
	return ok
}

func (r *rule) matchesName(name string) bool {
	return len(r.Tools) == 0 || slices.ContainsFunc(r.Tools, func(glob string) bool { return globMatches(glob, name) })
}

func (r *rule) matchesEffect(effect toolcrib.Effect) bool {
	return len(r.Effects) == 0 || slices.Contains(r.Effects, effect)
}

// effectsOf returns the effects that a call to the tool can have.
func effectsOf(tool *toolcrib.Entry) []toolcrib.Effect {
	if tool.Inspect != nil {
		return allEffects
	}
	return []toolcrib.Effect{tool.Effect}
}
