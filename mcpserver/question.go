package mcpserver

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
)

const (
	maxRounds    = 32               // of questions to a legacy client in one request
	answerWithin = 15 * time.Minute // as long as Dispatch keeps a suspended call
	pollPause    = 100 * time.Millisecond
)

// converse runs step until it is done or a modern client has a question to answer.
// A legacy client is sent each question as requests, and step runs again.
func (x *exchange) converse(ctx context.Context, step func(context.Context) (toolcrib.Result, error)) (toolcrib.Result, error) {
	for round := 1; ; round++ {
		result, err := step(ctx)
		if err != nil || result.Question == nil {
			return result, err
		}
		requests := gjson.ParseBytes(result.Question.Requests.In(mcpwire.Protocol))
		if missing := missingCapabilities(x.client, requests); missing != nil {
			message := fmt.Sprintf("%s needs a client with the capabilities %s.", x.name, missing)
			if x.modern {
				data := mcpwire.Object{}.Raw("requiredCapabilities", missing).Close()
				return toolcrib.Result{}, &mcpwire.RPCError{Code: mcpwire.CodeMissingCapability, Message: message, Data: data}
			}
			return x.giveUp(message)
		}
		if x.modern {
			return result, nil
		}
		if round > maxRounds {
			return x.giveUp(fmt.Sprintf("%s still had questions after %d rounds.", x.name, maxRounds))
		}
		answers, err := x.interview(ctx, requests)
		if err != nil {
			return x.giveUp(fmt.Sprintf("%s stopped at a question: %v.", x.name, err))
		}
		x.peer.State, x.peer.Answers = result.Question.State, mcpwire.Wire(answers)
	}
}

// giveUp ends a request whose question cannot be answered.
func (x *exchange) giveUp(message string) (toolcrib.Result, error) {
	err := &toolcrib.Error{Kind: toolcrib.Internal, Message: message}
	if x.method != methodCall {
		return toolcrib.Result{}, err
	}
	return toolcrib.Result{Err: err}, nil
}

// interview puts a question's requests to a legacy client, and returns the inputResponses.
func (x *exchange) interview(ctx context.Context, requests gjson.Result) ([]byte, error) {
	ctx, cancel := x.patience(ctx, answerWithin)
	defer cancel()
	var answers mcpwire.Object
	for key, request := range requests.ForEach {
		method, params := request.Get("method").Str, request.Get("params")
		raw := []byte(params.Raw)
		if params.Get("mode").Str == "url" && !params.Get("elicitationId").Exists() {
			raw = mcpwire.Object(raw[:len(raw)-1]).String("elicitationId", rand.Text()).Close() // only the legacy form has one
		}
		answer, err := x.session.ask(ctx, x.line, method, raw)
		if err != nil {
			return nil, err
		}
		answers = answers.Literal(key.Str, answer.Raw)
	}
	if answers == nil { // the tool only wants to be called again
		select {
		case <-time.After(pollPause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return answers.Close(), nil
}

// patience bounds a wait for a person, which also ends when the server or the client stops.
func (x *exchange) patience(ctx context.Context, limit time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	ctx, stop := until(ctx, x.draining, x.leaving)
	return ctx, func() { stop(); cancel() }
}

// until returns a context that also ends with any of ends that is not nil.
func until(ctx context.Context, ends ...context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	var stops []func() bool
	for _, end := range ends {
		if end != nil {
			stops = append(stops, context.AfterFunc(end, cancel))
		}
	}
	return ctx, func() {
		for _, stop := range stops {
			stop()
		}
		cancel()
	}
}

// missingCapabilities returns the capabilities that the requests need and the
// client lacks, or nil.
func missingCapabilities(client mcpwire.Client, requests gjson.Result) []byte {
	var missing mcpwire.Object
	seen := map[string]bool{}
	for _, request := range requests.ForEach {
		var name string
		want, has := "{}", false
		switch method := request.Get("method").Str; {
		case method == methodElicit && request.Get("params.mode").Str == "url":
			name, want, has = "elicitation", `{"url":{}}`, client.Can("elicitation.url")
		case method == methodElicit:
			name, has = "elicitation", takesForms(client)
		case method == "sampling/createMessage" && request.Get("params.tools").Exists():
			name, want, has = "sampling", `{"tools":{}}`, client.Can("sampling.tools")
		case method == "sampling/createMessage":
			name, has = "sampling", client.Can("sampling")
		case method == "roots/list":
			name, has = "roots", client.Can("roots")
		default:
			name = method
		}
		if !has && !seen[name] {
			seen[name], missing = true, missing.Literal(name, want)
		}
	}
	if missing == nil {
		return nil
	}
	return missing.Close()
}

// takesForms reports whether the client can elicit by a form, which one that names no mode can.
func takesForms(client mcpwire.Client) bool {
	return client.Can("elicitation.form") || client.Can("elicitation") && !client.Can("elicitation.url")
}

// form returns the params of an elicitation.
func form(message string, schema []byte) []byte {
	return mcpwire.Object{}.String("message", message).Raw("requestedSchema", schema).Close()
}

// elicitation returns a question of one form, whose answer comes back under key.
func elicitation(key string, params []byte, state string) toolcrib.Result {
	request := mcpwire.Object{}.String("method", methodElicit).Raw("params", params).Close()
	return toolcrib.Result{Question: &toolcrib.Question{Requests: mcpwire.Wire(mcpwire.Object{}.Raw(key, request).Close()), State: state}}
}
