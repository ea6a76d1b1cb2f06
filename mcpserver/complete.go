package mcpserver

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

const (
	maxCompletions  = 100 // the protocol's limit
	completeTimeout = 30 * time.Second
)

// complete suggests values for an argument of a prompt, or a variable of a resource template.
func (x *exchange) complete(ctx context.Context) (json.RawMessage, error) {
	argument := x.param("argument.name").Str
	if argument == "" {
		return nil, rpcErrorf(mcpwire.CodeInvalidParams, "The params of %s lack argument.name.", x.method)
	}
	filled, err := promptArguments(x.param("context.arguments"))
	if err != nil {
		return nil, err
	}
	crib := x.server.crib()
	suggest, err := completerOf(ctx, crib, x.param("ref"))
	if err != nil {
		return nil, err
	}
	if suggest == nil {
		return x.completionResult(crib, nil), nil
	}
	ctx, cancel := context.WithTimeout(ctx, completeTimeout)
	defer cancel()
	values, err := suggest(ctx, argument, x.param("argument.value").Str, filled)
	if err != nil {
		return nil, x.sourceError(err)
	}
	return x.completionResult(crib, values), nil
}

// completerOf returns the Complete field of the prompt or template that ref names.
func completerOf(ctx context.Context, crib toolcrib.Door, ref gjson.Result) (toolcrib.CompleteFunc, error) {
	switch ref.Get("type").Str {
	case "ref/prompt":
		name := ref.Get("name").Str
		prompts := crib.Prompts(ctx)
		i := slices.IndexFunc(prompts, func(p toolcrib.Prompt) bool { return p.Name == name })
		if i < 0 {
			return nil, rpcErrorf(mcpwire.CodeInvalidParams, "There is no prompt named %.200q.", name)
		}
		return prompts[i].Complete, nil
	case "ref/resource":
		uri := ref.Get("uri").Str
		resource, _ := crib.Resource(ctx, uri)
		if resource == nil {
			return nil, rpcErrorf(mcpwire.CodeInvalidParams, "There is no resource template %.200q.", uri)
		}
		return resource.Complete, nil
	}
	return nil, rpcErrorf(mcpwire.CodeInvalidParams, `ref.type must be "ref/prompt" or "ref/resource".`)
}

func (x *exchange) completionResult(crib toolcrib.Door, values []string) json.RawMessage {
	var shown []string
	for _, value := range values[:min(len(values), maxCompletions)] {
		shown = append(shown, crib.Mask(value))
	}
	completion := mcpwire.Object{}.
		Raw("values", stringArray(shown)).
		Literal("total", strconv.Itoa(len(values))).
		Literal("hasMore", strconv.FormatBool(len(values) > len(shown)))
	return x.withServerInfo(mcpwire.Complete(x.client.Version).Raw("completion", completion.Close()))
}
