package toolcrib

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yosida95/uritemplate/v3"
)

// addContent adds the shelves' resources and prompts. A fault in one that
// belongs to a service is a problem; in the user's own it is an error.
func (cat *catalog) addContent(shelves []*shelf) error {
	var errs []error
	seen := map[string]bool{}
	sound := func(service, what string, unique, hasFunc bool, err error) bool {
		switch {
		case !hasFunc:
			err = errors.New("it has no function")
		case unique && seen[what]:
			err = errors.New("it is listed twice")
		}
		switch {
		case err == nil:
			seen[what] = seen[what] || unique
		case service == "":
			errs = append(errs, fmt.Errorf("%s: %w", what, err))
		default:
			cat.problems = append(cat.problems, Problem{Service: service, Message: fmt.Sprintf("%s is left out: %v", what, err)})
		}
		return err == nil
	}
	for _, s := range shelves {
		for _, r := range s.listing.Resources {
			var err error
			if strings.Contains(r.URI, "{") {
				r.template, err = uritemplate.New(r.URI)
			}
			if sound(r.Service, fmt.Sprintf("resource %q", r.URI), !r.Unlisted, r.Read != nil, err) {
				cat.resources = append(cat.resources, r)
			}
		}
		for _, p := range s.listing.Prompts {
			if sound(p.Service, fmt.Sprintf("prompt %q", p.Name), true, p.Get != nil, nil) {
				cat.prompts = append(cat.prompts, p)
			}
		}
	}
	return errors.Join(errs...)
}

// Resources returns the listed resources and templates, in the order of their sources.
func (c *Crib) Resources() []Resource {
	return slices.DeleteFunc(slices.Clone(c.catalog.Load().resources), func(r Resource) bool { return r.Unlisted })
}

// Prompts returns the prompts, in the order of their sources.
func (c *Crib) Prompts() []Prompt { return slices.Clone(c.catalog.Load().prompts) }

// Resource returns the resource that serves uri, with the values of its
// template's variables, or nil.
func (c *Crib) Resource(uri string) (*Resource, map[string]string) {
	resources := c.catalog.Load().resources
	for _, unlisted := range []bool{false, true} {
		if i := slices.IndexFunc(resources, func(r Resource) bool { return r.Unlisted == unlisted && r.URI == uri }); i >= 0 {
			return new(resources[i]), nil
		}
		for _, r := range resources {
			if r.Unlisted != unlisted || r.template == nil {
				continue
			}
			if values := r.template.Match(uri); values != nil {
				args := make(map[string]string, len(values))
				for name, value := range values {
					args[name] = strings.Join(value.V, ",")
				}
				return &r, args
			}
		}
	}
	return nil, nil
}

// ReadResource returns the content at the URI in fetch.Name, masked and capped
// like that of a call. A failure is an [*Error], unless it is the store's.
func (c *Crib) ReadResource(ctx context.Context, fetch Fetch) (Result, error) {
	r, args := c.Resource(fetch.Name)
	if r == nil {
		return Result{}, Errorf(NotFound, "There is no resource at %q.", fetch.Name)
	}
	fetch.Args = args
	result, err := c.fetch(ctx, "resource", &fetch, r.Read, r.Untrusted)
	for i, b := range result.Content {
		if b.Type == TextBlock {
			b.Type = DocumentBlock
		}
		if b.URI == "" {
			b.URI = fetch.Name
		}
		if b.MIME == "" {
			b.MIME = r.MIME
		}
		result.Content[i] = b
	}
	return result, err
}

// GetPrompt fills in the prompt that fetch names. It fails as [Crib.ReadResource] does.
func (c *Crib) GetPrompt(ctx context.Context, fetch Fetch) (Result, error) {
	prompts := c.catalog.Load().prompts
	i := slices.IndexFunc(prompts, func(p Prompt) bool { return p.Name == fetch.Name })
	if i < 0 {
		return Result{}, Errorf(NotFound, "There is no prompt named %q.", fetch.Name)
	}
	p := prompts[i]
	for _, arg := range p.Arguments {
		if _, ok := fetch.Args[arg.Name]; arg.Required && !ok {
			return Result{}, Errorf(InvalidInput, "Prompt %s needs the argument %q.", p.Name, arg.Name)
		}
	}
	return c.fetch(ctx, "prompt", &fetch, p.Get, p.Untrusted)
}

func (c *Crib) fetch(ctx context.Context, kind string, fetch *Fetch, fn FetchFunc, untrusted bool) (Result, error) {
	if !c.enter() {
		return Result{}, ErrClosed
	}
	defer c.busy.Done()
	held := suspension{Fingerprint: digestOf(kind, fetch.Name, fmt.Sprintf("%q", fetch.Args))}
	caller := CallerFrom(ctx).ID
	if fetch.State != "" {
		var batch Batch
		earlier, err := c.resume(ctx, caller, fetch.State, held.Fingerprint, &batch)
		if err == nil {
			err = c.store.Commit(ctx, &batch)
		}
		if errors.Is(err, ErrConflict) {
			err = badState()
		}
		if err != nil {
			return Result{}, err
		}
		fetch.State = earlier.State
	}
	fetch.Peer = c.masked(fetch.Peer)
	timed, cancel := context.WithTimeout(ctx, c.opts.Timeout)
	defer cancel()
	result := c.clean(c.outcome(timed, startTask(func() (Result, error) { return fn(timed, fetch) }), fetch.Name, true))
	result.Content = slices.Clone(result.Content)
	result.Untrusted = result.Untrusted || untrusted
	switch {
	case result.Err != nil:
		return Result{}, result.Err
	case result.Question != nil:
		batch := Batch{Lazy: true}
		result.Question = held.suspend(caller, result.Question, &batch)
		return result, c.store.Commit(ctx, &batch)
	}
	return result, nil
}
