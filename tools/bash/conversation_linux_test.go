package bash_test

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/internal/testkit/cribtest"
	"github.com/toolcrib/toolcrib/tools/bash"
	"github.com/toolcrib/toolcrib/tools/editor"
)

func TestConversationFixesAFailingTest(t *testing.T) {
	dir := t.TempDir()
	open(t, dir, nil) // skips if there is no sandbox
	cribtest.Write(t, dir, map[string]string{
		"calc/add.sh":  "add() {\n\techo $(($1 - $2))\n}\n",
		"calc/test.sh": ". ./add.sh\n[ \"$(add 2 3)\" = 5 ] || { echo \"FAIL: add 2 3 gave $(add 2 3)\"; exit 1; }\necho PASS\n",
	})
	allow := toolcrib.PolicyFunc(func(context.Context, *toolcrib.Request) toolcrib.Decision {
		return toolcrib.Decision{Action: toolcrib.Allow}
	})
	crib, err := toolcrib.New(t.Context(), &toolcrib.Options{Policy: allow}, bash.New(dir, nil), editor.New(dir, nil))
	if err != nil {
		t.Fatal(err)
	}
	defer crib.Close()

	const edit = "str_replace_based_edit_tool"
	api := claudetest.New(t,
		claudetest.Call("bash", `{"command": "cd calc && sh test.sh"}`),
		claudetest.Call(edit, `{"command": "view", "path": "calc/add.sh"}`),
		// One turn: the test must run after the edit, and still in calc.
		claudetest.Reply(
			claudetest.ToolUse(edit, `{"command": "str_replace", "path": "calc/add.sh", "old_str": "$1 - $2", "new_str": "$1 + $2"}`),
			claudetest.ToolUse("bash", `{"command": "sh test.sh"}`)),
		claudetest.Say("Fixed."))
	run, err := agent.New(api.Client(), crib, nil).Send(t.Context(), "fix", "Make the test pass.")
	if err != nil || run.Status != agent.Done {
		t.Fatalf("run: %+v, %v", run, err)
	}

	requests := api.Requests()
	if tools := requests[0].Get("tools"); !strings.Contains(tools, "bash_20250124") || !strings.Contains(tools, "text_editor_20250728") {
		t.Errorf("declared as %s", tools)
	}
	if before := requests[1].Results()[0]; !before.IsError || !strings.Contains(before.Text, "gave -1") {
		t.Errorf("before the edit: %+v", before)
	}
	if after := requests[3].Results()[1]; after.IsError || after.Text != "PASS\n" {
		t.Errorf("after the edit: %+v", after)
	}
	check := exec.Command("sh", "test.sh")
	check.Dir = dir + "/calc"
	if out, err := check.CombinedOutput(); err != nil {
		t.Errorf("the test still fails outside the sandbox: %s", out)
	}
}
