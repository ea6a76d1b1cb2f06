package cli

import (
	"context"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/internal/term"
	"github.com/toolcrib/toolcrib/internal/textfile"
)

const maxScript = 16 * textfile.MiB

// modelClient returns the client that the environment describes or, given a
// script, one for a stand-in that plays it. Call stop when done.
func (a *app) modelClient(ctx context.Context, script string) (client anthropic.Client, stop func(), err error) {
	var opts []option.RequestOption
	if a.telemetry().Exporting() { // any middleware turns off the SDK's check for a missing credential
		opts = append(opts, a.telemetry().ClientOption())
	}
	if script == "" {
		return anthropic.NewClient(opts...), func() {}, nil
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
	a.stderr.printf("%s\n", a.stderr.color.Yellow("No model is answering: its part is played from "+term.Line(textfile.Label(script))+"."))
	return server.Client(opts...), server.Close, nil
}
