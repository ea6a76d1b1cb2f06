package toolcrib

// A suggestion for an argument tells of content, and cannot wait for an approval.
// So a caller gets only those that lead to what they may read without one.

import (
	"context"
	"maps"
	"slices"

	"github.com/yosida95/uritemplate/v3"
)

// guardedResource returns a resource whose Complete follows policy.
func (o *contentOffer) guardedResource(r Resource) Resource {
	r.Complete = o.guardCompletion(r.Complete, r.from.resources, func(variables map[string]string) []byte {
		return resourceInput(r.uriWith(variables))
	})
	return r
}

// guardedPrompt is like guardedResource.
func (o *contentOffer) guardedPrompt(p Prompt) Prompt {
	p.Complete = o.guardCompletion(p.Complete, p.from.prompts, func(args map[string]string) []byte {
		return promptInput(p.Name, args)
	})
	return p
}

// guardCompletion wraps complete, which may be nil. inputWith returns the input
// of a read with some arguments, or of any read for nil.
func (o *contentOffer) guardCompletion(complete CompleteFunc, entry *Entry, inputWith func(map[string]string) []byte) CompleteFunc {
	if complete == nil {
		return nil
	}
	return func(ctx context.Context, argument, typed string, filled map[string]string) ([]string, error) {
		allows := func(args map[string]string) bool {
			action := o.actionOn(ctx, entry, inputWith(args))
			return action == Allow || action == ""
		}
		if !allows(nil) {
			return nil, nil // what was typed does not reach the source either
		}
		values, err := complete(ctx, argument, typed, filled)
		args := map[string]string{}
		maps.Copy(args, filled)
		return slices.DeleteFunc(slices.Clone(values), func(value string) bool {
			args[argument] = value
			return !allows(args)
		}), err
	}
}

// uriWith fills in a template as its source lists it. For nil, it returns the template itself.
func (r *Resource) uriWith(variables map[string]string) string {
	if r.template == nil || variables == nil {
		return r.ownURI
	}
	values := uritemplate.Values{}
	for name, value := range variables {
		values.Set(name, uritemplate.String(value))
	}
	uri, _ := r.template.Expand(values) // strings always expand
	return uri
}
