package toolcrib

import (
	"context"
	"slices"
)

// Resources returns the listed resources and templates that the context's caller
// is offered: the user's own, and then the services' in the order of their sources.
// Where two list one URI, the later has it as SERVICE+URI, or as ui://SERVICE+REST.
//
// A resource or prompt is not offered if policy would deny reading it. Under a
// [Hider] they also follow the tools of their source. A caller gets them if none of
// those tools is hidden; or if only some that write are, and their [Content] entry is
// not. The user's own, from a source without tools, go to every caller from whom not
// all tools are hidden. Where there are no tools to go by, that entry decides.
//
// Complete suggests only values with which the caller may read without an approval.
func (c *Crib) Resources(ctx context.Context) []Resource {
	c.meetCaller(ctx)
	offer := c.newContentOffer(ctx)
	var offered []Resource
	for _, r := range offer.cat.resources {
		if !r.Unlisted && !offer.call.Caller.isLeftOutOf(r.OnlyFor) && offer.hasResource(&r, r.ownURI) {
			offered = append(offered, offer.guardedResource(r))
		}
	}
	return offered
}

// Prompts is like [Crib.Resources] for prompts. Where two have one name, the later has it as SERVICE_NAME.
func (c *Crib) Prompts(ctx context.Context) []Prompt {
	c.meetCaller(ctx)
	offer := c.newContentOffer(ctx)
	var offered []Prompt
	for _, p := range offer.cat.prompts {
		if !offer.call.Caller.isLeftOutOf(p.OnlyFor) && offer.hasPrompt(&p) {
			offered = append(offered, offer.guardedPrompt(p))
		}
	}
	return offered
}

// Resource returns the resource that serves uri to the context's caller, with the
// values of its template's variables, or nil.
func (c *Crib) Resource(ctx context.Context, uri string) (*Resource, map[string]string) {
	offer := c.newContentOffer(ctx)
	found := offer.cat.resolve(uri)
	if found.Resource == nil || !offer.hasResource(found.Resource, found.uri) {
		return nil, nil
	}
	return new(offer.guardedResource(*found.Resource)), found.args
}

// A contentOffer says which resources and prompts one caller gets at one door.
type contentOffer struct {
	crib *Crib
	ctx  context.Context
	cat  *catalog
	call Call // stands for any read by that caller

	followsTools map[*Entry]bool // answers so far, by content entry
}

func (c *Crib) newContentOffer(ctx context.Context) *contentOffer {
	call := Call{Caller: CallerFrom(ctx), Door: c.door}
	// What a prompt reads in turn has come through the prompt's door.
	if outer := CallFrom(ctx); outer != nil && call.Door == "" {
		call.Door = outer.Door
	}
	return &contentOffer{crib: c, ctx: ctx, cat: c.catalog.Load(), call: call, followsTools: map[*Entry]bool{}}
}

func (o *contentOffer) hasResource(r *Resource, uri string) bool {
	return o.goesWithTools(r.from, r.from.resources) && !o.denies(r.from.resources, resourceInput(uri))
}

func (o *contentOffer) hasPrompt(p *Prompt) bool {
	return o.goesWithTools(p.from, p.from.prompts) && !o.denies(p.from.prompts, promptInput(p.Name, nil))
}

func (o *contentOffer) denies(entry *Entry, input []byte) bool {
	return o.actionOn(o.ctx, entry, input) == Deny
}

// actionOn returns what policy says of a read, or "" if it leaves that to the default.
func (o *contentOffer) actionOn(ctx context.Context, entry *Entry, input []byte) Action {
	j := &judgment{incoming: incoming{call: o.call}, entry: entry, inspection: Inspection{Effect: Read}}
	j.call.Input = input
	return o.crib.askPolicy(ctx, j).Action
}

// goesWithTools reports whether the caller sees enough of an origin's tools to be
// offered the content that entry stands for.
func (o *contentOffer) goesWithTools(from *origin, entry *Entry) bool {
	hider, ok := o.crib.opts.Policy.(Hider)
	if !ok {
		return true
	}
	answer, known := o.followsTools[entry]
	if !known {
		hidden := func(e *Entry) bool { return hider.Hides(o.call.Caller, o.call.Door, e) }
		answer = from.isShown(entry, o.cat.entries, hidden)
		o.followsTools[entry] = answer
	}
	return answer
}

func (from *origin) isShown(entry *Entry, allTools []*Entry, hidden func(*Entry) bool) bool {
	// Under an allowlist every withheld tool is hidden, which says nothing about this caller.
	if slices.ContainsFunc(from.withheld, hidden) && !hidden(entry) {
		return false
	}
	if len(from.tools) == 0 {
		if from.service == "" && len(allTools) > 0 {
			return slices.ContainsFunc(allTools, func(e *Entry) bool { return !hidden(e) })
		}
		return !hidden(entry)
	}
	hiddenTools := 0
	for _, tool := range from.tools {
		if !hidden(tool) {
			continue
		}
		if tool.Effect == Read {
			return false
		}
		hiddenTools++
	}
	return hiddenTools == 0 || hiddenTools < len(from.tools) && !hidden(entry)
}
