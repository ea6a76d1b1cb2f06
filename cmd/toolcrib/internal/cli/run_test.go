package cli

import (
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/toolcrib/toolcrib/claudetest"
)

// modelapi starts a stand-in that plays the JSON script in a file, and points the
// environment at it. Past the script, it answers each request with its own body.
func init() {
	testCommands["modelapi"] = func(ts *testscript.TestScript, _ bool, args []string) {
		turns, err := claudetest.ParseScript([]byte(ts.ReadFile(args[0])))
		ts.Check(err)
		api, err := claudetest.Start(turns...)
		ts.Check(err)
		ts.Defer(api.Close)
		ts.Setenv("ANTHROPIC_BASE_URL", api.URL)
		api.Respond(func(r claudetest.Request) claudetest.Turn { return claudetest.Say(string(r.Body)) })
	}
}
