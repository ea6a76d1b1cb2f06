package toolcrib

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// The entries under which a read of something that does not exist is audited.
var (
	unknownResource = sync.OnceValue(func() *Entry { return resourcesEntry("", nil) })
	unknownPrompt   = sync.OnceValue(func() *Entry { return promptsEntry("", nil) })
)

// ReadResource returns the content at the URI in fetch.Name. It takes the same path
// as a call (see [Content]), so the result may be Pending or a Question. A failure is
// an [*Error], unless the read could not be taken at all: see [Crib.Dispatch].
func (c *Crib) ReadResource(ctx context.Context, fetch Fetch) (Result, error) {
	offer := c.newContentOffer(ctx)
	found := offer.cat.resolve(fetch.Name)
	if found.Resource == nil {
		why := noResource(fetch.Name)
		if len(fetch.Name) > maxURI {
			why = failure(InvalidInput, "The URI has %d bytes; the limit is %d.", len(fetch.Name), maxURI)
		}
		in := offer.receive(unknownResource(), resourceInput(cut.Short(fetch.Name, maxURI)), fetch)
		in.refusal = why
		return c.fetch(ctx, in)
	}

	fetch.Args = found.args
	in := offer.receive(found.from.resources, resourceInput(found.uri), fetch)
	if !offer.goesWithTools(found.from, found.from.resources) {
		return c.refuseHidden(ctx, in, noResource(fetch.Name))
	}
	in.call.handler = fetchHandler(found.Read, fetch, found.Untrusted)
	result, err := c.fetch(ctx, in)
	result.Content = slices.Clone(result.Content)
	for i := range result.Content {
		b := &result.Content[i]
		if b.Type == TextBlock {
			b.Type = DocumentBlock
		}
		b.URI = cmp.Or(b.URI, fetch.Name)
		b.MIMEType = cmp.Or(b.MIMEType, found.MIMEType)
	}
	return result, err
}

// GetPrompt fills in the prompt that fetch names. It ends as [Crib.ReadResource] does.
func (c *Crib) GetPrompt(ctx context.Context, fetch Fetch) (Result, error) {
	offer := c.newContentOffer(ctx)
	input := promptInput(fetch.Name, fetch.Args)
	i := slices.IndexFunc(offer.cat.prompts, func(p Prompt) bool { return p.Name == fetch.Name })
	if i < 0 {
		in := offer.receive(unknownPrompt(), input, fetch)
		in.refusal = noPrompt(fetch.Name)
		return c.fetch(ctx, in)
	}

	prompt := offer.cat.prompts[i]
	in := offer.receive(prompt.from.prompts, input, fetch)
	if !offer.goesWithTools(prompt.from, prompt.from.prompts) {
		return c.refuseHidden(ctx, in, noPrompt(fetch.Name))
	}
	in.call.handler = fetchHandler(prompt.Get, fetch, prompt.Untrusted)
	in.refusal = prompt.checkArguments(fetch.Args)
	return c.fetch(ctx, in)
}

func noResource(uri string) *Error {
	return failure(NotFound, "There is no resource at %q.", uri)
}

func noPrompt(name string) *Error {
	return failure(NotFound, "There is no prompt named %q.", cut.Short(name, maxName))
}

// refuseHidden audits a read of hidden content as the denial that it is. The caller
// gets notFound, and so does not learn that the content exists.
func (c *Crib) refuseHidden(ctx context.Context, in incoming, notFound *Error) (Result, error) {
	in.hidden = true
	if _, err := c.dispatch(ctx, in); err != nil {
		return Result{}, err
	}
	return Result{}, c.clean(Result{Err: notFound}, in.call.host).Err
}

func (p *Prompt) checkArguments(args map[string]string) *Error {
	for _, argument := range p.Arguments {
		if _, given := args[argument.Name]; argument.Required && !given {
			return failure(InvalidInput, "Prompt %s needs the argument %q.", p.Name, argument.Name)
		}
	}
	return nil
}

// receive returns a read of content as a call.
func (o *contentOffer) receive(entry *Entry, input []byte, fetch Fetch) incoming {
	in := o.crib.receive(o.ctx, Call{Tool: entry.Name, Input: input, Door: o.call.Door, Peer: fetch.Peer})
	in.content = entry
	in.call.Content = entry.Content
	return in
}

func (c *Crib) fetch(ctx context.Context, in incoming) (Result, error) {
	end, err := c.dispatch(ctx, in)
	if end.result.Err != nil {
		return Result{}, end.result.Err
	}
	return end.result, err
}

func fetchHandler(read FetchFunc, fetch Fetch, untrusted bool) Handler {
	return func(ctx context.Context, call *Call) (Result, error) {
		result, err := read(ctx, &Fetch{Name: fetch.Name, Args: fetch.Args, Peer: call.Peer})
		result.Untrusted = result.Untrusted || untrusted
		return result, err
	}
}

func resourceInput(uri string) []byte {
	return jsontree.NewObject().Set("uri", jsontree.NewString(uri)).Bytes()
}

func promptInput(name string, args map[string]string) []byte {
	arguments := jsontree.NewObject()
	for _, key := range slices.Sorted(maps.Keys(args)) {
		arguments.Members = append(arguments.Members, jsontree.Member{Key: key, Value: jsontree.NewString(args[key])})
	}
	return jsontree.NewObject().Set("name", jsontree.NewString(name)).Set("arguments", arguments).Bytes()
}
