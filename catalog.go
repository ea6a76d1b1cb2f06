package toolcrib

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/toolcrib/toolcrib/internal/punctual"
)

// A sourceState is one source with what it last listed.
type sourceState struct {
	source  Source
	listing Listing
	entries []*Entry
	stale   atomic.Bool // it has changed, and nobody has begun to list it again
	listMu  sync.Mutex  // held while it is listed
}

// A catalog is all that a Crib offers at one moment. It never changes.
type catalog struct {
	entries   []*Entry
	byName    map[string]*Entry
	resources []Resource
	prompts   []Prompt
	origins   []*origin
	problems  []Problem
	meeters   []meeter

	instructions []Instructions
}

// addSources lists all sources at once and makes the first catalog.
func (c *core) addSources(ctx context.Context, sources []Source) error {
	c.listing.Lock()
	defer c.listing.Unlock()
	if i := slices.Index(sources, nil); i >= 0 {
		return fmt.Errorf("toolcrib: source %d is nil", i)
	}
	errs := make([]error, len(sources))
	var wg sync.WaitGroup
	for i, source := range sources {
		s := &sourceState{source: source}
		c.sources = append(c.sources, s)
		s.listMu.Lock()
		if watcher, ok := source.(Watcher); ok {
			watcher.Watch(func(change Change) { c.changed(s, change) })
		}
		wg.Go(func() {
			defer s.listMu.Unlock()
			s.listing, s.entries, errs[i] = c.list(ctx, s)
		})
	}
	wg.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	cat, err := c.assemble()
	if err == nil {
		c.publish(cat)
	}
	return err
}

// list asks one source what it offers, and checks that.
func (c *core) list(ctx context.Context, s *sourceState) (Listing, []*Entry, error) {
	listing, err := s.source.List(ctx)
	c.masker.Add(listing.Secrets...)
	errs := []error{err}
	listing.Problems = slices.Clip(listing.Problems)
	var entries []*Entry
	for _, t := range listing.Tools {
		isPunctual := punctual.Is(t.Handler) // withOwnLinks waits for nothing
		if t.Service != "" && t.Handler != nil && len(listing.Resources) > 0 {
			t.Handler = c.withOwnLinks(s, t.Service, t.Handler)
		}
		e, err := newEntry(t, c.opts.MaxNameLength)
		switch {
		case err == nil:
			e.punctual = isPunctual
			entries = append(entries, e)
		case t.Foreign:
			listing.Problems = append(listing.Problems, Problem{t.Service, t.Name, "left out: " + errors.Unwrap(err).Error()})
		default:
			errs = append(errs, err)
		}
	}
	return listing, entries, errors.Join(errs...)
}

// assemble makes a catalog of what the sources have listed. It returns one even with an error.
func (c *core) assemble() (*catalog, error) {
	cat := &catalog{}
	var entries []*Entry
	for _, s := range c.sources {
		entries = append(entries, s.entries...)
		cat.problems = append(cat.problems, s.listing.Problems...)
		if s.listing.Meet != nil {
			cat.meeters = append(cat.meeters, meeter{s, s.listing.Meet})
		}
		cat.instructions = append(cat.instructions, s.listing.Instructions...)
	}
	byName, problems, err := assignNames(entries, c.opts.MaxNameLength)
	cat.byName = byName
	cat.problems = append(cat.problems, problems...)
	cat.entries = slices.SortedFunc(maps.Values(byName), func(a, b *Entry) int { return strings.Compare(a.Name, b.Name) })
	errs := []error{err, cat.addContent(c.sources)}
	if binder, ok := c.opts.Policy.(Binder); ok {
		problems, err := binder.Bind(slices.Concat(cat.entries, cat.contentEntries()))
		cat.problems = append(cat.problems, problems...)
		errs = append(errs, err)
	}
	return cat, errors.Join(errs...)
}

// publish makes cat the catalog, logs its new problems, and tells watchers what differs.
func (c *core) publish(cat *catalog) {
	for i, p := range cat.problems {
		cat.problems[i].Message = c.masker.String(p.Message)
	}
	old := c.catalog.Swap(cat)
	for _, p := range cat.problems {
		if old == nil || !slices.Contains(old.problems, p) {
			c.log.Warn(p.String())
		}
	}
	if old == nil {
		return
	}
	change := Change{
		Tools: !slices.EqualFunc(old.entries, cat.entries, func(a, b *Entry) bool {
			return a == b || a.offersSameAs(b)
		}),
		Resources: !slices.EqualFunc(old.resources, cat.resources, Resource.same),
		Prompts:   !slices.EqualFunc(old.prompts, cat.prompts, Prompt.same),
	}
	if change != (Change{}) {
		c.notifyWatchers(change)
	}
}

// changed handles a change that a Watcher reports. A burst of changes costs at most two listings.
func (c *core) changed(s *sourceState, change Change) {
	if change.URI != "" {
		cat := cmp.Or(c.catalog.Load(), &catalog{}) // there is none until the first listing ends
		for _, uri := range cat.urisOf(s, change.URI) {
			c.notifyWatchers(Change{URI: uri, Caller: change.Caller})
		}
		return
	}
	alreadyStale := s.stale.Swap(true)
	if alreadyStale {
		return
	}
	if c.enter() {
		go c.relist(s)
	}
}

// relist lists a source again, and publishes the catalog that results.
func (c *core) relist(s *sourceState) {
	defer c.busy.Done()
	s.listMu.Lock()
	defer s.listMu.Unlock()
	s.stale.Store(false)
	ctx, cancel := context.WithTimeout(context.Background(), c.opts.Timeout)
	defer cancel()
	listing, entries, err := c.list(ctx, s)
	if err != nil {
		c.log.Error("a source keeps its earlier listing", "error", err)
		return
	}
	c.listing.Lock()
	defer c.listing.Unlock()
	s.listing = listing
	s.entries = entries
	cat, err := c.assemble()
	if err != nil {
		cat.problems = append(cat.problems, Problem{Message: err.Error()})
	}
	c.publish(cat)
}

// Watch calls notify, which must not block, after each change, until stop is called.
func (c *Crib) Watch(notify func(Change)) (stop func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watchers[&notify] = true
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.watchers, &notify)
	}
}

func (c *core) notifyWatchers(change Change) {
	c.mu.Lock()
	watchers := slices.Collect(maps.Keys(c.watchers))
	c.mu.Unlock()
	for _, notify := range watchers {
		(*notify)(change)
	}
}
