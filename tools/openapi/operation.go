package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/credentials"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/glob"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

const maxDescription = 4000

var (
	methods      = []string{"get", "put", "post", "delete", "options", "head", "patch"}
	otherMethods = []string{"trace", "query", "additionaloperations"}
)

// An operation is one method of one path.
type operation struct {
	*api
	method, path string
	item, spec   *jsontree.Value // the path item, and the operation within it
	referred     bool            // it lies in another file than the document

	base         *url.URL
	params       []parameter
	mediaHeaders []parameter // Accept and Content-Type, which are not the model's to set
	body         *body
	accept       string
	security     []placedCredential
	scopes       []string // that its security requirement names

	provider *credentials.Provider // nil unless the API has one
}

func (a *api) operations() (all []*operation, problems []toolcrib.Problem) {
	leaveOut := func(what string, err error) {
		problems = append(problems, toolcrib.Problem{Service: a.service, Message: fmt.Sprintf("%s is left out: %v", what, err)})
	}
	paths, err := a.expand(a.doc.Get("paths"))
	if err != nil {
		leaveOut("paths", err)
	}
	for _, p := range paths.Fields() {
		if strings.HasPrefix(p.Key, "x-") {
			continue
		}
		item, err := a.expand(p.Value)
		if err != nil {
			leaveOut(p.Key, err)
		}
		a.spend(1)
		if a.exhausted() {
			break
		}
		for _, m := range item.Fields() {
			op := &operation{api: a, method: strings.ToUpper(m.Key), path: p.Key, item: item}
			if slices.Contains(otherMethods, strings.ToLower(m.Key)) {
				leaveOut(op.route(), errors.New("its method is not supported"))
			}
			if !slices.Contains(methods, strings.ToLower(m.Key)) {
				continue
			}
			op.spec, err = a.expand(m.Value)
			if err == nil && !op.spec.Is(jsontree.Object) && !op.spec.Is(jsontree.Null) {
				err = errors.New("it is not an object")
			}
			if err != nil {
				leaveOut(op.route(), err)
				continue
			}
			op.referred = slices.ContainsFunc([]*jsontree.Value{a.doc.Get("paths"), p.Value, m.Value}, a.leavesDocument)
			all = append(all, op)
			a.spend(len(op.spec.Members) + len(op.spec.Get("tags").Elems()) + len(op.spec.Get("operationId").Str()))
		}
	}
	return all, problems
}

func (op *operation) route() string { return op.method + " " + op.path }

func (op *operation) writtenID() string { return strings.TrimSpace(op.spec.Get("operationId").Str()) }

// digestLike matches the ids that generators make up: a hash or a UUID.
var digestLike = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-fA-F-]{32,}$`) })

// givesName reports whether an id still says something as the name of a tool, which has only ASCII letters.
func givesName(id string) bool {
	kept := 0
	lost := 0
	for _, r := range id {
		switch {
		case !unicode.IsLetter(r):
		case r <= unicode.MaxASCII:
			kept++
		default:
			lost++
		}
	}
	return kept > lost && !digestLike().MatchString(id)
}

// id returns the operation's own id, or else one that is made of its route.
func (op *operation) id() string {
	if id := op.writtenID(); givesName(id) {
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

// spellings returns what a user may call the operation: its id, its route or its tool's name.
func (op *operation) spellings() []string {
	return []string{op.id(), op.route(), op.prefixed(op.id()), cmp.Or(op.writtenID(), op.route())}
}

func (op *operation) isCalled(name string) bool {
	return slices.ContainsFunc(op.spellings(), func(own string) bool { return strings.EqualFold(own, name) })
}

// matches reports whether a pattern fits the operation. An id or a route may itself hold
// brackets, so its exact spelling always fits.
func (op *operation) matches(pattern string) bool {
	fits := func(own string) bool {
		return strings.EqualFold(pattern, own) || glob.Match(strings.ToLower(pattern), strings.ToLower(own))
	}
	return slices.ContainsFunc(op.spellings(), fits)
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
		names[i] = taken.claim(cmp.Or(op.override().Name, s.prefixed(op.id())), strings.ToLower(op.method))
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
