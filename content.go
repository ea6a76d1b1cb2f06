package toolcrib

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/yosida95/uritemplate/v3"
)

// An origin is where resources and prompts come from: one service of one source.
type origin struct {
	source  *sourceState
	service string
	// alias marks a URI as this origin's: see withAlias. The user's own has none.
	alias string

	tools []*Entry
	// withheld stand for tools that are left out for now, as a lock file does with one that has changed.
	withheld []*Entry
	// resources and prompts are the entries under which its content is read.
	resources *Entry
	prompts   *Entry
}

// contentEntries returns the entries that stand for resources and prompts.
func (cat *catalog) contentEntries() []*Entry {
	var entries []*Entry
	for _, from := range cat.origins {
		entries = append(entries, from.resources, from.prompts)
	}
	return entries
}

// ContentTools returns the entries under which resources and prompts are read, which no list of tools has.
func (d Door) ContentTools() []*Entry { return d.catalog.Load().contentEntries() }

// contentEntry returns the entry of that name which stands for resources or prompts, and their origin, or nils.
func (cat *catalog) contentEntry(name string) (*origin, *Entry) {
	for _, from := range cat.origins {
		for _, entry := range []*Entry{from.resources, from.prompts} {
			if entry.Name == name {
				return from, entry
			}
		}
	}
	return nil, nil
}

// A contentBuilder adds the sources' resources and prompts to a catalog. A fault in
// one that belongs to a service is a problem; in the user's own it is an error.
type contentBuilder struct {
	cat       *catalog
	owners    map[string]*origin // by listed URI
	templates []Resource         // those that are listed
	errs      []error

	promptOwners map[string]*origin // by name
}

func (cat *catalog) addContent(sources []*sourceState) error {
	b := &contentBuilder{cat: cat, owners: map[string]*origin{}, promptOwners: map[string]*origin{}}
	// The user's own come first, so that no service takes their place.
	b.addAll(sources, func(service string) bool { return service == "" })
	b.addAll(sources, func(service string) bool { return service != "" })
	return errors.Join(b.errs...)
}

func (b *contentBuilder) addAll(sources []*sourceState, wanted func(service string) bool) {
	for _, source := range sources {
		for _, r := range source.listing.Resources {
			if wanted(r.Service) {
				b.report(r.Service, "resource", r.URI, b.addResource(source, r))
			}
		}
		for _, p := range source.listing.Prompts {
			if wanted(p.Service) {
				b.report(p.Service, "prompt", p.Name, b.addPrompt(source, p))
			}
		}
	}
}

var (
	errNoFunction  = errors.New("it has no function")
	errListedTwice = errors.New("it is listed twice")
)

func (b *contentBuilder) addResource(source *sourceState, r Resource) error {
	if r.Read == nil {
		return errNoFunction
	}
	if strings.Contains(r.URI, "{") {
		template, err := uritemplate.New(r.URI)
		if err != nil {
			return err
		}
		r.template = template
	}
	r.from = b.originOf(source, r.Service)
	r.ownURI = r.URI
	if !r.Unlisted {
		if r.Service != "" && b.isTaken(r) {
			r.URI = withAlias(r.from.alias, r.URI)
		}
		if b.owners[r.URI] != nil {
			return errListedTwice
		}
		b.owners[r.URI] = r.from
		if r.template != nil {
			b.templates = append(b.templates, r)
		}
	}
	b.cat.resources = append(b.cat.resources, r)
	return nil
}

// isTaken reports whether a service's URI, or one that its template gives, would be
// read from an earlier origin.
func (b *contentBuilder) isTaken(r Resource) bool {
	if first := b.owners[r.URI]; first != nil {
		return first != r.from
	}
	zeros := map[string]string{}
	if r.template != nil {
		for _, name := range r.template.Varnames() {
			zeros[name] = "0"
		}
	}
	sample := r.uriWith(zeros)
	if len(sample) > maxURI {
		return false
	}
	return slices.ContainsFunc(b.templates, func(earlier Resource) bool {
		// Among services, an exact URI is tried before every template.
		triedFirst := earlier.Service == "" || r.template != nil
		return earlier.from != r.from && triedFirst && earlier.template.Match(sample) != nil
	})
}

func (b *contentBuilder) addPrompt(source *sourceState, p Prompt) error {
	if p.Get == nil {
		return errNoFunction
	}
	p.from = b.originOf(source, p.Service)
	if first := b.promptOwners[p.Name]; first != nil && first != p.from && p.Service != "" {
		p.Name = p.Service + "_" + p.Name
	}
	if b.promptOwners[p.Name] != nil {
		return errListedTwice
	}
	b.promptOwners[p.Name] = p.from
	b.cat.prompts = append(b.cat.prompts, p)
	return nil
}

func (b *contentBuilder) report(service, kind, name string, err error) {
	if err == nil {
		return
	}
	if service == "" {
		b.errs = append(b.errs, fmt.Errorf("%s %q: %w", kind, name, err))
		return
	}
	message := fmt.Sprintf("%s %q is left out: %v", kind, name, err)
	b.cat.problems = append(b.cat.problems, Problem{Service: service, Message: message})
}

func (b *contentBuilder) originOf(source *sourceState, service string) *origin {
	for _, known := range slices.Backward(b.cat.origins) {
		if known.source == source && known.service == service {
			return known
		}
	}
	from := &origin{source: source, service: service, alias: b.freeAlias(service)}

	listed := map[string]bool{}
	for _, e := range source.entries {
		listed[e.OriginalName] = listed[e.OriginalName] || e.Service == service
	}
	for _, e := range b.cat.entries {
		if e.Service == service && listed[e.OriginalName] {
			from.tools = append(from.tools, e)
		}
	}
	for _, problem := range source.listing.Problems {
		if problem.Service != service || problem.Tool == "" {
			continue
		}
		if e := standIn(service, problem.Tool, ""); b.cat.byName[e.Name] == nil {
			from.withheld = append(from.withheld, e)
		}
	}
	from.resources = resourcesEntry(service, from.tools)
	from.prompts = promptsEntry(service, from.tools)
	b.cat.origins = append(b.cat.origins, from)
	return from
}

const (
	resourceSchema = `{"type": "object", "required": ["uri"], "properties": {"uri": {"type": "string"}}}`
	promptSchema   = `{"type": "object", "required": ["name", "arguments"], "properties": {
		"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": {"type": "string"}}}}`
)

func resourcesEntry(service string, tools []*Entry) *Entry {
	entry := standIn(service, "resources", resourceSchema)
	entry.Content = &Content{Tools: tools}
	return entry
}

func promptsEntry(service string, tools []*Entry) *Entry {
	entry := standIn(service, "prompts", promptSchema)
	entry.Content = &Content{Prompts: true, Tools: tools}
	return entry
}

// standIn returns a read of a service that is there to be judged, and has no code of its own.
func standIn(service, name, inputSchema string) *Entry {
	if service != "" {
		name = service + "_" + strings.TrimPrefix(name, service+"_")
	}
	noCode := func(context.Context, *Call) (Result, error) { return Result{}, errNoFunction }
	tool := Raw(validName(name, maxName), "", inputSchema, noCode).ReadOnly()
	tool.Service = service
	tool.Foreign = true
	entry, _ := newEntry(tool, maxName) // nothing in it can be wrong
	return entry
}

// freeAlias spells a service's name as the start of a URI's scheme.
func (b *contentBuilder) freeAlias(service string) string {
	if service == "" {
		return ""
	}
	stem := strings.ToLower(strings.ReplaceAll(validName(service, maxName), "_", "-"))
	if stem[0] < 'a' {
		stem = "s" + stem // a scheme starts with a letter
	}
	alias := stem
	for n := 2; slices.ContainsFunc(b.cat.origins, func(other *origin) bool { return other.alias == alias }); n++ {
		alias = stem + strconv.Itoa(n)
	}
	return alias
}
