package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/toolcrib/toolcrib/claude"
)

// Request returns the body and the betas of the request that a new run of the
// caller in ctx would send for message. It stores and sends nothing. The body
// holds the tokens of any connectors.
func (a *Agent) Request(ctx context.Context, message *Message) (body []byte, betas []string, err error) {
	s := &session{Agent: a, ctx: ctx}
	messages, err := s.take(message)
	if err != nil {
		return nil, nil, err
	}
	if _, err := s.vet(messages); err != nil {
		return nil, nil, err
	}
	return s.encode(request{messages: messages, maxTokens: s.maxTokens()})
}

// Tools returns the tools array that a new run of the caller in ctx starts with.
func (a *Agent) Tools(ctx context.Context) (json.RawMessage, error) {
	r, err := a.render(ctx, cmp.Or(a.opts.Model, claude.DefaultModel), "")
	if err != nil || len(r.setup.Tools) == 0 {
		return json.RawMessage("[]"), err
	}
	return slices.Clone(r.setup.Tools), nil
}
