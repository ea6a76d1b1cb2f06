package agent_test

import (
	"context"
	"encoding/base64"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/toolrunner"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	ct "github.com/toolcrib/toolcrib/claudetest"
)

func TestMovingInFromTheOfficialRunner(t *testing.T) {
	type place struct {
		Unit string `json:"unit" jsonschema:"required,enum=c,enum=f"`
	}
	weather := func(_ context.Context, in place) (block anthropic.BetaToolResultBlockParamContentUnion, err error) {
		if in.Unit == "f" {
			return block, errors.New("the station is metric")
		}
		block.OfText = &anthropic.BetaTextBlockParam{Text: "3 degrees"}
		return block, nil
	}
	r := newRig(t, nil, ct.Reply(ct.Thinking("x"), ct.ToolUse("weather", `{"unit":"c"}`)), ct.Say("Cold."))
	tool, err := toolrunner.NewBetaToolFromJSONSchema("weather", "Tells the weather.", weather)
	r.must(err)
	client := r.api.Client()
	runner := client.Beta.Messages.NewToolRunner([]anthropic.BetaTool{tool}, anthropic.BetaToolRunnerParams{
		DisableThread: true,
		BetaMessageNewParams: anthropic.BetaMessageNewParams{
			Model:     "claude-opus-5-6",
			MaxTokens: 1000,
			Messages:  []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock("How is it?"))},
		},
	})
	_, err = runner.RunToCompletion(t.Context())
	r.must(err)

	var log strings.Builder
	crib, err := toolcrib.New(t.Context(), &toolcrib.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}, agent.BetaTools(tool))
	r.must(err)
	defer crib.Close()
	r.Agent = agent.New(client, crib, nil)
	r.expect(agent.Done)(r.ImportBeta(t.Context(), "run", runner.Messages()))
	r.has(log.String(), "loses its thinking")

	call := func(unit string) ct.Block { return ct.ToolUse("weather", `{"unit":"`+unit+`"}`) }
	r.api.Add(ct.Reply(call("c"), call("f"), call("k")), ct.Say("ok"))
	r.send(agent.Done)
	r.has(r.request(2).Get("messages"), "How is it?", "3 degrees", "Cold.")
	results := r.request(3).Results()
	r.equal(results[0].Text+"; "+results[1].Text, "3 degrees; Error: the station is metric")
	r.has(results[2].Text, "invalid_input")
}

func TestARunnersDocumentIsSentAsItIsUnlessItHoldsASecret(t *testing.T) {
	const secret = "s3cret-of-the-crib"
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte("%PDF-1.4\n%" + text)) }
	fetch := func(_ context.Context, in keyInput) (anthropic.BetaToolResultBlockParamContentUnion, error) {
		document := &anthropic.BetaRequestDocumentBlockParam{Context: anthropic.String("From the archive.")}
		document.Source.OfBase64 = &anthropic.BetaBase64PDFSourceParam{Data: encoded(map[string]string{"own": secret}[in.Key])}
		return anthropic.BetaToolResultBlockParamContentUnion{OfDocument: document}, nil
	}
	tool, err := toolrunner.NewBetaToolFromJSONSchema("fetch", "Fetches a document.", fetch)
	r := newRig(t, nil, ct.Reply(use("fetch", "other"), use("fetch", "own")), ct.Say("ok"))
	r.must(err)
	r.with(nil, nil, agent.BetaTools(tool), toolcrib.Listing{Secrets: []string{secret}})
	r.send(agent.Done)

	sent := string(r.request(1).Body)
	r.has(sent, encoded(""), "From the archive.", "cannot be shown")
	if strings.Contains(sent, encoded(secret)) {
		t.Errorf("the secret is in %s", sent)
	}
}
