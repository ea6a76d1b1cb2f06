package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib/claudetest"
)

// TestMain lets the test binary be the program, so that each step is a process of its own.
func TestMain(m *testing.M) {
	if os.Getenv("SUPPORT_AS_MAIN") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestARefundWaitsForApprovalAndHappensOnce(t *testing.T) {
	api := claudetest.New(t,
		claudetest.Call("get_order", `{"order_id":"ord_1"}`),
		claudetest.Call("refund", `{"order_id":"ord_1","cents":7900,"reason":"damaged"}`),
		claudetest.Say("Your refund is on its way."),
	)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	support := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), self, args...)
		cmd.Env = []string{"SUPPORT_AS_MAIN=1", "ANTHROPIC_API_KEY=dummy", "ANTHROPIC_BASE_URL=" + api.URL}
		out, _ := cmd.CombinedOutput()
		return strings.TrimSpace(string(out))
	}
	refunds := func() int {
		ledger, _ := os.ReadFile("refunds.txt")
		return strings.Count(string(ledger), "ord_1 7900 damaged")
	}

	out := support("send", "ticket-42", "My teapot, ord_1, arrived broken.")
	_, approve, waits := strings.Cut(out, "waits for: support ")
	if !waits || refunds() != 0 || !strings.Contains(api.Requests()[1].Results()[0].Text, "Teapot") {
		t.Fatalf("after %d refunds: %s", refunds(), out)
	}
	if out := support(strings.Fields(approve)...); out != "Your refund is on its way." {
		t.Errorf("after approval: %s", out)
	}
	if out := support(strings.Fields(approve)...); !strings.Contains(out, "is spent") || refunds() != 1 {
		t.Errorf("after %d refunds: %s", refunds(), out)
	}
}
