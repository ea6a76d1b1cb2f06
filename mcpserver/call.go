package mcpserver

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

const maxPromptArguments = 1000

// A step takes a call, a read or a prompt along the Crib's path once.
type step func(context.Context, toolcrib.Peer) (toolcrib.Result, error)

func (x *exchange) callTool(ctx context.Context) (json.RawMessage, error) {
	name, err := x.routeFromPage(ctx)
	if err != nil {
		return nil, err
	}
	x.name = name
	if created, err := x.callAsTask(ctx); created != nil || err != nil {
		return created, err
	}
	result, err := x.run(ctx, x.dispatch)
	if err != nil {
		return nil, err
	}
	if result.Err != nil {
		if failure := x.protocolError(result.Err); failure != nil {
			return nil, failure
		}
	}
	return x.noteCall(mcpwire.CallResult(&result, x.client.Version)), nil
}

// dispatch is the step of a call.
func (x *exchange) dispatch(ctx context.Context, peer toolcrib.Peer) (toolcrib.Result, error) {
	call := toolcrib.Call{
		Tool:             x.name,
		Input:            x.arguments,
		Untrusted:        true,
		ConfirmsDelivery: true,
		Peer:             peer,
	}
	result, err := x.onCurrent(x.cancel, func(b *backend) (toolcrib.Result, error) {
		if target, unwrapped := b.unwrap(ctx, call); unwrapped {
			return b.callThrough(ctx, call.Tool, target)
		}
		return b.view.Dispatch(ctx, call)
	})
	x.outcome = result
	return result, err
}

// onCurrent takes a step on the current Crib. cancel belongs to the context that take uses.
// It is called at shutdown: a step that still waits does not start, and one that has started finishes.
func (x *exchange) onCurrent(cancel context.CancelCauseFunc, take func(*backend) (toolcrib.Result, error)) (toolcrib.Result, error) {
	stop := context.AfterFunc(x.stopping, func() { cancel(toolcrib.ErrDraining) })
	defer stop()
	result, err := x.server.onCurrent(take)
	if errors.Is(err, context.Canceled) && x.stopping.Err() != nil {
		return toolcrib.Result{}, errShuttingDown
	}
	return result, err
}

func (x *exchange) readResource(ctx context.Context) (json.RawMessage, error) {
	result, err := x.fetch(ctx, toolcrib.Door.ReadResource, nil)
	if err != nil {
		return nil, err
	}
	result = x.noteRead(ctx, result)
	return mcpwire.ReadResult(&result, x.client.Version), nil
}

func (x *exchange) getPrompt(ctx context.Context) (json.RawMessage, error) {
	args, err := promptArguments(gjson.ParseBytes(x.arguments))
	if err != nil {
		return nil, err
	}
	result, err := x.fetch(ctx, toolcrib.Door.GetPrompt, args)
	if err != nil {
		return nil, err
	}
	return mcpwire.PromptResult(&result, x.client.Version), nil
}

// A fetchMethod is ReadResource or GetPrompt.
type fetchMethod func(toolcrib.Door, context.Context, toolcrib.Fetch) (toolcrib.Result, error)

// fetch gets a resource or a prompt. Their results have no place for a failure, so
// every failure is an error.
func (x *exchange) fetch(ctx context.Context, get fetchMethod, args map[string]string) (toolcrib.Result, error) {
	result, err := x.run(ctx, func(ctx context.Context, peer toolcrib.Peer) (toolcrib.Result, error) {
		return x.onCurrent(x.cancel, func(b *backend) (toolcrib.Result, error) {
			return get(b.crib, ctx, toolcrib.Fetch{Name: x.name, Args: args, Peer: peer})
		})
	})
	if err == nil && result.Err != nil {
		return toolcrib.Result{}, result.Err
	}
	return result, err
}

// promptArguments takes a value that is not a string as its JSON, and null as absent.
func promptArguments(object gjson.Result) (map[string]string, error) {
	if !isObjectOrNull(object) {
		return nil, rpcErrorf(mcpwire.CodeInvalidParams, "A prompt's arguments must be an object of strings.")
	}
	args := map[string]string{}
	for name, value := range object.ForEach {
		switch {
		case len(args) == maxPromptArguments:
			return nil, rpcErrorf(mcpwire.CodeInvalidParams, "A prompt takes at most %d arguments.", maxPromptArguments)
		case value.Type == gjson.String:
			args[name.Str] = value.Str
		case value.Type != gjson.Null:
			args[name.Str] = value.Raw
		}
	}
	return args, nil
}

// run repeats a step through its approval and its questions, and relays its progress
// and logs. The result is final, or has a question for a modern client. It is never pending.
func (x *exchange) run(ctx context.Context, attempt step) (toolcrib.Result, error) {
	if err := x.checkParams(); err != nil {
		return toolcrib.Result{}, err
	}
	peer := toolcrib.Peer{
		Wire:    x.client.Wire(),
		State:   x.state.Str,
		Answers: mcpwire.Wire(rawObject(x.answers)),
	}
	if x.out != nil {
		n := &notifier{out: x.out, progressToken: x.meta.progressToken, client: x.client}
		n.attach(&peer)
		defer n.close()
	}
	return x.runWithQuestions(ctx, peer, x.withVisits(attempt))
}

// checkParams checks the params that calls, reads and prompts share.
func (x *exchange) checkParams() error {
	switch {
	case x.name == "":
		return rpcErrorf(mcpwire.CodeInvalidParams, "The params of %s lack the name or uri.", x.method)
	case x.state.Type != gjson.String && x.state.Type != gjson.Null:
		return rpcErrorf(mcpwire.CodeInvalidParams, "requestState must be a string.")
	case !areAnswers(x.answers):
		return rpcErrorf(mcpwire.CodeInvalidParams, "inputResponses must be an object of results.")
	}
	return nil
}

// areAnswers reports whether value is an object of objects, or absent.
func areAnswers(value gjson.Result) bool {
	if !value.IsObject() {
		return value.Type == gjson.Null
	}
	for _, answer := range value.ForEach {
		if !answer.IsObject() {
			return false
		}
	}
	return true
}
