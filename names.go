package toolcrib

import (
	"errors"

	"github.com/toolcrib/toolcrib/internal/ident"
)

const maxName = ident.MaxLen

// validName returns the name nearest to name that every model accepts.
func validName(name string, limit int) string {
	valid := ident.Nearest(name)
	if len(valid) > limit {
		return tagged(valid, limit, name)
	}
	return valid
}

// tagged ends a valid name with a digest of what sets it apart, within the limit.
func tagged(valid string, limit int, identity ...string) string {
	tag := "_" + digestOf(identity...)[:8]
	return valid[:min(len(valid), limit-len(tag))] + tag
}

// assignNames gives each entry a valid name of its own, whatever their order.
// The user's own tools keep theirs, and so does a Foreign one whose name is
// valid and has no such rival. Repeats within a service are dropped.
func assignNames(entries []*Entry, limit int) (map[string]*Entry, []Problem, error) {
	type origin struct{ service, name string }
	var (
		problems []Problem
		errs     []error
		foreign  []*Entry
		byName   = make(map[string]*Entry, len(entries))
		seen     = map[origin]bool{}
		exact    = map[string]int{} // Foreign tools by their own name
		wanted   = map[string]int{} // and by the valid form of it
	)
	for _, e := range entries {
		from := origin{e.Service, e.Name}
		switch {
		case !e.Foreign && byName[e.Name] != nil:
			errs = append(errs, &DefinitionError{Tool: e.Name, Err: errors.New("two tools have this name")})
		case !e.Foreign:
			byName[e.Name] = e
		case seen[from]:
			problems = append(problems, Problem{e.Service, e.Name, "listed more than once; only the first is offered"})
		default:
			seen[from] = true
			exact[e.Name]++
			wanted[validName(e.Name, limit)]++
			foreign = append(foreign, e)
		}
	}
	var clashing []*Entry
	for _, e := range foreign {
		name := validName(e.Name, limit)
		noRival := wanted[name] == 1
		onlyOneWithThatName := name == e.Name && exact[name] == 1
		if byName[name] == nil && (noRival || onlyOneWithThatName) {
			byName[name] = e.named(name)
		} else {
			clashing = append(clashing, e)
		}
	}
	for _, e := range clashing {
		name := tagged(validName(e.Name, limit), limit, e.Service, e.Name)
		for byName[name] != nil {
			name = tagged(name, limit, name)
		}
		byName[name] = e.named(name)
		problems = append(problems, Problem{e.Service, e.Name, "another tool has this name, so it is offered as " + name})
	}
	return byName, problems, errors.Join(errs...)
}

func (e *Entry) named(name string) *Entry {
	if name == e.Name {
		return e
	}
	renamed := *e
	renamed.Name = name
	return &renamed
}
