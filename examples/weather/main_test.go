package main

import (
	"testing"

	"github.com/toolcrib/toolcrib/claudetest"
)

func TestTheToolAnswersClaude(t *testing.T) {
	api := claudetest.New(t, claudetest.Call("get_weather", `{"name": "Oslo"}`), claudetest.Say("Yes."))
	t.Setenv("HOME", t.TempDir())
	t.Setenv("ANTHROPIC_BASE_URL", api.URL)
	t.Setenv("ANTHROPIC_API_KEY", "dummy")
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "")
	main()
	if got := api.Requests()[1].Results()[0].Text; got != "Snow in Oslo" {
		t.Errorf("Claude was told %q", got)
	}
}
