package openapi

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/glob"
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
	security []placedCredential
}

func (a *api) operations() (all []*operation, problems []toolcrib.Problem) {
	for _, p := range a.doc.Get("paths").Fields() {
		if strings.HasPrefix(p.Key, "x-") {
			continue
		}
		item, err := a.deref(p.Value)
		if err != nil {
			message := fmt.Sprintf("%s is left out: %v", p.Key, err)
			problems = append(problems, toolcrib.Problem{Service: a.service, Message: message})
		}
		a.spend(1)
		if a.exhausted() {
			break
		}
		for _, m := range item.Fields() {
			if slices.Contains(methods, strings.ToLower(m.Key)) {
				all = append(all, &operation{api: a, method: strings.ToUpper(m.Key), path: p.Key, item: item, spec: m.Value})
				a.spend(len(m.Value.Members) + len(m.Value.Get("tags").Elems()) + len(m.Value.Get("operationId").Str()))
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
	isSeparator := func(r rune) bool { return strings.ContainsRune("/{}", r) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(op.method)+"/"+op.path, isSeparator), "_")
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
	summary := op.summary()
	details := strings.TrimSpace(op.spec.Get("description").Str())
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
	if len(all) == 0 {
		return nil, errors.New("the document has no operations")
	}
	for _, tag := range s.Tags {
		if !slices.ContainsFunc(all, func(op *operation) bool { return op.hasTag(tag) }) {
			return nil, fmt.Errorf("no operation has the tag %q; the tags are: %s", tag, tagsOf(all))
		}
	}
	for _, pattern := range slices.Concat(s.Include, s.Exclude, slices.Sorted(maps.Keys(s.Overrides))) {
		if !slices.ContainsFunc(all, func(op *operation) bool { return op.matches(pattern) }) {
			return nil, fmt.Errorf("no operation matches %q; give an id such as %q or a route such as %q",
				pattern, all[0].id(), all[0].route())
		}
	}
	unfiltered := s.Tags == nil && s.Include == nil
	return slices.DeleteFunc(all, func(op *operation) bool {
		included := unfiltered || slices.ContainsFunc(s.Tags, op.hasTag) || slices.ContainsFunc(s.Include, op.matches)
		return !included || slices.ContainsFunc(s.Exclude, op.matches)
	}), nil
}

func (op *operation) hasTag(tag string) bool {
	return slices.ContainsFunc(op.tags(), func(own string) bool { return strings.EqualFold(own, tag) })
}

// matches reports whether a pattern fits the operation's id, its route or its tool's name.
func (op *operation) matches(pattern string) bool {
	for _, name := range []string{op.id(), op.route(), op.prefixed(op.id())} {
		// An id or a route may itself hold brackets, so its exact spelling always fits.
		if strings.EqualFold(pattern, name) || glob.Match(strings.ToLower(pattern), strings.ToLower(name)) {
			return true
		}
	}
	return false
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
	prefix = strings.TrimSuffix(prefix, "_")
	if prefix == "" || strings.HasPrefix(id, prefix+"_") {
		return id
	}
	return prefix + "_" + id
}

// names gives each operation a name of its own, even where a document repeats an id.
func (s *source) names(operations []*operation) []string {
	names := make([]string, len(operations))
	taken := nameSet{}
	for i, op := range operations {
		names[i] = taken.claim(s.prefixed(op.id()), strings.ToLower(op.method))
	}
	return names
}

// A nameSet hands out unique names. It counts how often each name has been asked for.
type nameSet map[string]int

// claim takes name or, if that is taken, name with the qualifier and then a number.
func (c nameSet) claim(name, qualifier string) string {
	free := name
	qualified := name + "_" + qualifier
	for c[free] > 0 {
		free = qualified
		if c[qualified] > 0 {
			c[qualified]++
			free += "_" + strconv.Itoa(c[qualified])
		}
	}
	c[free] = 1
	return free
}
