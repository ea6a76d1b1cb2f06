package openapi

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const maxDescription = 4000

var methods = []string{"get", "put", "post", "delete", "options", "head", "patch"}

// An operation is one method of one path.
type operation struct {
	*api
	method, path string
	item, spec   *jsontree.Value // the path item, and the operation within it

	base     *url.URL
	params   []parameter
	body     *body
	accept   string
	security []scheme
}

func (a *api) operations() (all []*operation, problems []toolcrib.Problem) {
	for _, p := range a.doc.Get("paths").Fields() {
		if strings.HasPrefix(p.Key, "x-") {
			continue
		}
		item, err := a.deref(p.Value)
		if err != nil {
			problems = append(problems, toolcrib.Problem{Service: a.service, Message: fmt.Sprintf("%s is left out: %v", p.Key, err)})
		}
		if !a.step(1) {
			break
		}
		for _, m := range item.Fields() {
			if slices.Contains(methods, strings.ToLower(m.Key)) {
				all = append(all, &operation{api: a, method: strings.ToUpper(m.Key), path: p.Key, item: item, spec: m.Value})
				a.step(len(m.Value.Members) + len(m.Value.Get("tags").Elems()) + len(m.Value.Get("operationId").Str()))
			}
		}
	}
	return all, problems
}

func (op *operation) route() string { return op.method + " " + op.path }

func (op *operation) id() string {
	if id := strings.TrimSpace(op.spec.Get("operationId").Str()); id != "" {
		return id
	}
	return strings.Join(strings.FieldsFunc(strings.ToLower(op.method)+"/"+op.path, func(r rune) bool { return strings.ContainsRune("/{}", r) }), "_")
}

func (op *operation) tags() []string { return texts(op.spec.Get("tags")) }

func texts(list *jsontree.Value) (all []string) {
	for _, item := range list.Elems() {
		all = append(all, item.Text)
	}
	return all
}

func (op *operation) summary() string {
	return cut.Short(strings.TrimSpace(op.spec.Get("summary").Str()), maxDescription)
}

// description ends with the route, which is all that many documents say of an operation.
func (op *operation) description() string {
	summary, details := op.summary(), strings.TrimSpace(op.spec.Get("description").Str())
	if strings.HasPrefix(details, strings.TrimSuffix(summary, ".")) {
		summary = ""
	}
	parts := []string{summary, cut.Short(details, maxDescription), op.route()}
	if op.spec.Get("deprecated").True() {
		parts = slices.Insert(parts, 0, "Deprecated.")
	}
	return strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), "\n")
}

// choose applies the filters. One that matches nothing is a mistake: a misspelt
// exclusion would leave the operation on offer.
func (s *source) choose(all []*operation) ([]*operation, error) {
	chosen := map[*operation]bool{}
	mark := func(wanted bool, match func(*operation) bool) (matched bool) {
		for _, op := range all {
			if match(op) {
				chosen[op], matched = wanted, true
			}
		}
		return matched
	}
	if !mark(s.Tags == nil && s.Include == nil, func(*operation) bool { return true }) {
		return nil, errors.New("the document has no operations")
	}
	for _, tag := range s.Tags {
		if !mark(true, func(op *operation) bool {
			return slices.ContainsFunc(op.tags(), func(t string) bool { return strings.EqualFold(t, tag) })
		}) {
			return nil, fmt.Errorf("no operation has the tag %q; the tags are: %s", tag, tagsOf(all))
		}
	}
	for i, pattern := range slices.Concat(s.Include, s.Exclude) {
		re := regexp.MustCompile("(?i)^" + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "")), `\*`, ".*") + "$")
		if !mark(i < len(s.Include), func(op *operation) bool {
			return re.MatchString(op.id()) || re.MatchString(op.route()) || re.MatchString(s.prefixed(op.id()))
		}) {
			return nil, fmt.Errorf("no operation matches %q; give an id such as %q or a route such as %q", pattern, all[0].id(), all[0].route())
		}
	}
	return slices.DeleteFunc(all, func(op *operation) bool { return !chosen[op] }), nil
}

func tagsOf(operations []*operation) string {
	var all []string
	for _, op := range operations {
		all = append(all, op.tags()...)
	}
	slices.Sort(all)
	return cut.Short(strings.Join(slices.Compact(all), ", "), 500)
}

func (s *source) prefixed(id string) string {
	prefix := s.service
	if s.Prefix != nil {
		prefix = *s.Prefix
	}
	if prefix = strings.TrimSuffix(prefix, "_"); prefix == "" || strings.HasPrefix(id, prefix+"_") {
		return id
	}
	return prefix + "_" + id
}

// names gives each operation a name of its own, even where a document repeats an id.
func (s *source) names(operations []*operation) []string {
	names, taken := make([]string, len(operations)), claims{}
	for i, op := range operations {
		names[i] = taken.claim(s.prefixed(op.id()), strings.ToLower(op.method))
	}
	return names
}

// claims counts how often each name has been asked for.
type claims map[string]int

// claim takes name or, if that is taken, name with the qualifier and then a number.
func (c claims) claim(name, qualifier string) string {
	free := name
	for qualified := name + "_" + qualifier; c[free] > 0; {
		if free = qualified; c[qualified] > 0 {
			c[qualified]++
			free += "_" + strconv.Itoa(c[qualified])
		}
	}
	c[free] = 1
	return free
}
