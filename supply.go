package toolcrib

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/yosida95/uritemplate/v3"
)

// A supply is where resources and prompts come from: one service of one source.
type supply struct {
	shelf   *shelf
	service string
	tools   []*Entry
	// alias and a plus sign go before a URI to say that it is this supply's. The user's own has none.
	alias string
	// anyRead is a tool that no rule names, so policy hides it only where it keeps to a list.
	anyRead *Entry
	// absent stand for the tools that are left out for now, as a lock does with one that has changed.
	absent []*Entry
}

// A stockist adds the shelves' resources and prompts to a catalog. A fault in one
// that belongs to a service is a problem; in the user's own it is an error.
type stockist struct {
	*catalog
	named     map[[2]string]*Entry // by service and original name
	owners    map[string]*supply   // by listed URI
	templates []Resource           // those that are listed
	taken     map[string]bool      // the names of prompts
	errs      []error
}

func (cat *catalog) addContent(shelves []*shelf) error {
	s := &stockist{catalog: cat, owners: map[string]*supply{}, taken: map[string]bool{}}
	for _, own := range []bool{true, false} { // no service takes the place of the user's own
		for _, shelf := range shelves {
			for _, r := range shelf.listing.Resources {
				if (r.Service == "") == own {
					s.report(r.Service, "resource", r.URI, s.addResource(shelf, r))
				}
			}
			for _, p := range shelf.listing.Prompts {
				if (p.Service == "") == own {
					s.report(p.Service, "prompt", p.Name, s.addPrompt(shelf, p))
				}
			}
		}
	}
	return errors.Join(s.errs...)
}

var (
	errNoFunction  = errors.New("it has no function")
	errListedTwice = errors.New("it is listed twice")
)

func (s *stockist) addResource(shelf *shelf, r Resource) (err error) {
	if r.Read == nil {
		return errNoFunction
	}
	if strings.Contains(r.URI, "{") {
		if r.template, err = uritemplate.New(r.URI); err != nil {
			return err
		}
	}
	r.from, r.ownURI = s.supplyOf(shelf, r.Service), r.URI
	if !r.Unlisted {
		if r.Service != "" && s.leadsElsewhere(r) {
			r.URI = r.from.alias + "+" + r.URI
		}
		if s.owners[r.URI] != nil {
			return errListedTwice
		}
		if s.owners[r.URI] = r.from; r.template != nil {
			s.templates = append(s.templates, r)
		}
	}
	s.resources = append(s.resources, r)
	return nil
}

// leadsElsewhere reports whether a service's URI, or what its template gives, would be read from an earlier supply.
func (s *stockist) leadsElsewhere(r Resource) bool {
	if first := s.owners[r.URI]; first != nil {
		return first != r.from
	}
	sample := r.URI
	if r.template != nil {
		values := uritemplate.Values{}
		for _, name := range r.template.Varnames() {
			values.Set(name, uritemplate.String("0"))
		}
		sample, _ = r.template.Expand(values) // strings always expand
	}
	return len(sample) <= maxURI && slices.ContainsFunc(s.templates, func(t Resource) bool {
		return t.from != r.from && (t.Service == "" || r.template != nil) && t.template.Match(sample) != nil
	})
}

func (s *stockist) addPrompt(shelf *shelf, p Prompt) error {
	if p.Get == nil {
		return errNoFunction
	}
	p.from = s.supplyOf(shelf, p.Service)
	if s.taken[p.Name] && p.Service != "" && !slices.ContainsFunc(s.prompts, func(o Prompt) bool { return o.Name == p.Name && o.from == p.from }) {
		p.Name = p.Service + "_" + p.Name
	}
	if s.taken[p.Name] {
		return errListedTwice
	}
	s.taken[p.Name], s.prompts = true, append(s.prompts, p)
	return nil
}

func (s *stockist) report(service, kind, name string, err error) {
	if err != nil && service == "" {
		s.errs = append(s.errs, fmt.Errorf("%s %q: %w", kind, name, err))
	} else if err != nil {
		s.problems = append(s.problems, Problem{Service: service, Message: fmt.Sprintf("%s %q is left out: %v", kind, name, err)})
	}
}

func (s *stockist) supplyOf(shelf *shelf, service string) *supply {
	for _, known := range slices.Backward(s.supplies) {
		if known.shelf == shelf && known.service == service {
			return known
		}
	}
	if s.named == nil {
		s.named = map[[2]string]*Entry{}
		for _, e := range s.entries {
			s.named[[2]string{e.Service, e.OriginalName}] = e
		}
	}
	from := &supply{shelf: shelf, service: service, alias: s.freeAlias(service), anyRead: standIn(service, "resources")}
	for _, p := range shelf.listing.Problems {
		if p.Service == service && p.Tool != "" {
			if e := standIn(service, p.Tool); s.byName[e.Name] == nil {
				from.absent = append(from.absent, e)
			}
		}
	}
	for _, e := range shelf.entries {
		if offered := s.named[[2]string{service, e.OriginalName}]; e.Service == service && offered != nil {
			from.tools = append(from.tools, offered)
		}
	}
	s.supplies = append(s.supplies, from)
	return from
}

// standIn returns a read of a service, which is there only to be put to a [Hider].
func standIn(service, name string) *Entry {
	name = validName(service+"_"+strings.TrimPrefix(name, service+"_"), maxName)
	tool := Raw(name, "", "", func(context.Context, *Call) (Result, error) { return Result{}, nil }).ReadOnly()
	tool.Service, tool.Foreign = service, true
	e, _ := newEntry(tool, maxName) // nothing in it can be wrong
	return e
}

// freeAlias spells a service's name as the start of a URI's scheme.
func (s *stockist) freeAlias(service string) string {
	if service == "" {
		return ""
	}
	stem := strings.ToLower(strings.ReplaceAll(validName(service, maxName), "_", "-"))
	if stem[0] < 'a' {
		stem = "s" + stem
	}
	alias := stem
	for n := 2; slices.ContainsFunc(s.supplies, func(other *supply) bool { return other.alias == alias }); n++ {
		alias = stem + strconv.Itoa(n)
	}
	return alias
}

// withOwnLinks gives a service's alias to each link in a result that would
// otherwise be read from another source.
func (c *core) withOwnLinks(s *shelf, service string, handler Handler) Handler {
	own := func(from *supply) bool { return from.shelf == s && from.service == service }
	return func(ctx context.Context, call *Call) (Result, error) {
		result, err := handler(ctx, call)
		cat, copied := c.catalog.Load(), false
		for i, b := range result.Content {
			if b.Type != LinkBlock || len(b.URI) > maxURI {
				continue
			}
			if first, _ := cat.lookUp(b.URI); first == nil || own(first.from) {
				continue
			}
			if meant, _ := cat.resource(b.URI, own); meant != nil {
				if !copied {
					result.Content, result.Wire, copied = slices.Clone(result.Content), Wire{}, true
				}
				result.Content[i].URI, result.Content[i].Wire = meant.from.alias+"+"+b.URI, Wire{}
			}
		}
		return result, err
	}
}

// newsOf returns the URIs under which a shelf's resource is read. News of any other would tell of a source that its subscriber may be kept from.
func (cat *catalog) newsOf(s *shelf, uri string) (uris []string) {
	if len(uri) > maxURI {
		return nil
	}
	if r, _ := cat.lookUp(uri); r == nil || r.from.shelf == s {
		uris = append(uris, uri)
	}
	if r, _ := cat.resource(uri, func(from *supply) bool { return from.shelf == s && from.alias != "" }); r != nil {
		uris = append(uris, r.from.alias+"+"+uri)
	}
	return uris
}

// doorKey holds the door of a fetch, which counts too for what a prompt reads in turn.
type doorKey struct{}

func (c *Crib) doorOf(ctx context.Context) string {
	outer, _ := ctx.Value(doorKey{}).(string)
	return cmp.Or(c.door, outer)
}

// offers returns what reports whether the context's caller gets a supply's content.
// That often holds what the supply's tools return, so it must be no way around policy.
func (c *Crib) offers(ctx context.Context, cat *catalog) func(*supply) bool {
	hider, ok := c.opts.Policy.(Hider)
	if !ok {
		return func(*supply) bool { return true }
	}
	caller, door, known := CallerFrom(ctx), c.doorOf(ctx), map[*supply]bool{}
	shown := func(e *Entry) bool { return !hider.Hides(caller, door, e) }
	judge := func(from *supply) bool {
		hidden := slices.DeleteFunc(slices.Clone(from.tools), shown)
		switch {
		case slices.ContainsFunc(from.absent, func(e *Entry) bool { return !shown(e) }) && shown(from.anyRead):
			return false
		case len(from.tools) == 0 && from.service == "" && len(cat.entries) > 0:
			return slices.ContainsFunc(cat.entries, shown)
		case len(from.tools) == 0:
		case len(hidden) == 0:
			return true
		case len(hidden) == len(from.tools), slices.ContainsFunc(hidden, func(e *Entry) bool { return e.Effect == Read }):
			return false
		}
		return shown(from.anyRead)
	}
	return func(from *supply) bool {
		if _, judged := known[from]; !judged {
			known[from] = judge(from)
		}
		return known[from]
	}
}
