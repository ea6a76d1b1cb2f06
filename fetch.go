package toolcrib

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib/internal/cut"
)

// maxURI is the length of the longest URI that is looked up.
const maxURI = 8 << 10

// Resources returns the listed resources and templates that the context's caller
// is offered: the user's own, and then the services' in the order of their sources.
// Where two list one URI, the later has it as SERVICE+URI.
//
// Resources and prompts follow the tools of their source. Under a [Hider] a caller
// gets them if none of those tools is hidden; or if only some that write are, and a
// read that no rule names would not be. The user's own, from a source without tools,
// go to every caller from whom not all tools are hidden. Where there are no tools
// to go by, such a read decides.
func (c *Crib) Resources(ctx context.Context) []Resource {
	cat := c.catalog.Load()
	offered := c.offers(ctx, cat)
	return slices.DeleteFunc(slices.Clone(cat.resources), func(r Resource) bool { return r.Unlisted || !offered(r.from) })
}

// Prompts is like [Crib.Resources] for prompts. Where two have one name, the later has it as SERVICE_NAME.
func (c *Crib) Prompts(ctx context.Context) []Prompt {
	cat := c.catalog.Load()
	offered := c.offers(ctx, cat)
	return slices.DeleteFunc(slices.Clone(cat.prompts), func(p Prompt) bool { return !offered(p.from) })
}

// Resource returns the resource that serves uri to the context's caller, with the
// values of its template's variables, or nil.
func (c *Crib) Resource(ctx context.Context, uri string) (*Resource, map[string]string) {
	if len(uri) > maxURI {
		return nil, nil
	}
	cat := c.catalog.Load()
	if r, args := cat.lookUp(uri); r != nil && c.offers(ctx, cat)(r.from) {
		return r, args
	}
	return nil, nil
}

// lookUp returns the resource that serves uri. That is the same for every caller, so that news of it can be too.
func (cat *catalog) lookUp(uri string) (*Resource, map[string]string) {
	if alias, rest, ok := strings.Cut(uri, "+"); ok && alias != "" {
		if r, args := cat.resource(rest, func(from *supply) bool { return from.alias == alias }); r != nil {
			return r.aliased(), args
		}
	}
	return cat.resource(uri, func(*supply) bool { return true })
}

// resource tries what is listed before what is not, the user's own before the services', and exact URIs before templates.
func (cat *catalog) resource(uri string, among func(*supply) bool) (*Resource, map[string]string) {
	for _, turn := range []struct{ unlisted, own bool }{{false, true}, {false, false}, {true, true}, {true, false}} {
		due := func(r *Resource) bool {
			return r.Unlisted == turn.unlisted && (r.Service == "") == turn.own && among(r.from)
		}
		for i := range cat.resources {
			if r := &cat.resources[i]; r.ownURI == uri && due(r) {
				return new(*r), nil
			}
		}
		for i := range cat.resources {
			r := &cat.resources[i]
			if r.template == nil || !due(r) {
				continue
			}
			if values := r.template.Match(uri); values != nil {
				args := make(map[string]string, len(values))
				for name, value := range values {
					args[name] = strings.Join(value.V, ",")
				}
				return new(*r), args
			}
		}
	}
	return nil, nil
}

// aliased returns the resource for URIs that start with its supply's alias, which its source never sees.
func (r Resource) aliased() *Resource {
	prefix, read, subscribe := r.from.alias+"+", r.Read, r.Subscribe
	r.Read = func(ctx context.Context, fetch *Fetch) (Result, error) {
		own := *fetch
		own.Name = strings.TrimPrefix(fetch.Name, prefix)
		result, err := read(ctx, &own)
		result.Content, result.Wire = slices.Clone(result.Content), Wire{}
		for i, b := range result.Content {
			if b.URI != "" {
				result.Content[i].URI = prefix + b.URI
			}
		}
		return result, err
	}
	if subscribe != nil {
		r.Subscribe = func(ctx context.Context, uri string) (func(), error) {
			return subscribe(ctx, strings.TrimPrefix(uri, prefix))
		}
	}
	return &r
}

// ReadResource returns the content at the URI in fetch.Name, masked and capped
// like that of a call. A failure is an [*Error], unless it is the store's.
func (c *Crib) ReadResource(ctx context.Context, fetch Fetch) (Result, error) {
	r, args := c.Resource(ctx, fetch.Name)
	if len(fetch.Name) > maxURI {
		return Result{}, Errorf(InvalidInput, "The URI has %d bytes; the limit is %d.", len(fetch.Name), maxURI)
	} else if r == nil {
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
		if b.MIMEType == "" {
			b.MIMEType = r.MIMEType
		}
		result.Content[i] = b
	}
	return result, err
}

// GetPrompt fills in the prompt that fetch names. It fails as [Crib.ReadResource] does.
func (c *Crib) GetPrompt(ctx context.Context, fetch Fetch) (Result, error) {
	prompts := c.Prompts(ctx)
	i := slices.IndexFunc(prompts, func(p Prompt) bool { return p.Name == fetch.Name })
	if i < 0 {
		return Result{}, Errorf(NotFound, "There is no prompt named %q.", cut.Short(fetch.Name, maxName))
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
	timed, cancel := context.WithTimeout(context.WithValue(ctx, doorKey{}, c.doorOf(ctx)), c.opts.Timeout)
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
