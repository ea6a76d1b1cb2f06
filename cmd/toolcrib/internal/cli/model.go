package cli

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/internal/term"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

const maxScript = 16 * textfile.MiB

var errNoCredential = errors.New("there is no credential for the API, so nothing was sent\n" + keyAdvice)

const keyAdvice = "Set ANTHROPIC_API_KEY to a valid key, or go without a model: --script FILE"

// needCredential is middleware that refuses a request with no credential. The SDK has
// such a check, but skips it once there is any middleware, as with telemetry and eval.
func needCredential(req *http.Request, send option.MiddlewareNext) (*http.Response, error) {
	if req.Header.Get("X-Api-Key") == "" && req.Header.Get("Authorization") == "" {
		// With no response, the SDK would retry.
		return &http.Response{StatusCode: http.StatusUnauthorized, Body: http.NoBody}, errNoCredential
	}
	return send(req)
}

// credentialProbe returns a test for a credential, which sends no request to the model.
func credentialProbe(client anthropic.Client) func(context.Context) error {
	post := client.Post
	sendNothing := option.WithMiddleware(func(*http.Request, option.MiddlewareNext) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
	})
	return func(ctx context.Context) error { return explainAPI(post(ctx, "v1/messages", nil, nil, sendNothing)) }
}

// modelClient returns the client that the environment describes or, given a
// script, one for a stand-in that plays it. Call stop when done.
func (a *app) modelClient(ctx context.Context, script string) (client anthropic.Client, stop func(), err error) {
	var opts []option.RequestOption
	if a.telemetry().Exporting() {
		opts = append(opts, a.telemetry().ClientOption())
	}
	if script == "" {
		return anthropic.NewClient(slices.Insert(opts, 0, option.WithMiddleware(needCredential))...), func() {}, nil
	}
	node, err := textfile.Load(script, a.input(ctx), maxScript)
	if err != nil {
		return client, nil, err
	}
	turns, err := claudetest.ParseScript(node.Value.Bytes())
	if err != nil {
		return client, nil, usagef("%s: %w", textfile.Label(script), err)
	}
	server, err := claudetest.Play(turns)
	if err != nil {
		return client, nil, err
	}
	notice := "No model is answering: its part is played from " + term.Line(textfile.Label(script)) + "."
	a.stderr.printf("%s\n", a.stderr.color.Yellow(notice))
	return server.Client(opts...), server.Close, nil
}
