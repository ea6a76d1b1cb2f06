package cli

import (
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
)

func TestApproverFlags(t *testing.T) {
	for approvers, want := range map[string]string{
		"":                      "",
		"token:lee group:ops":   "--group ops",
		"token:dana token:lee":  "--by token:lee",
		"token:lee token:robin": "--by YOUR_ID",
	} {
		approval := toolcrib.Approval{Caller: toolcrib.Caller{ID: "token:dana"}, Approvers: strings.Fields(approvers)}
		if got := strings.Join(approverFlags(approval), " "); got != want {
			t.Errorf("the approvers %q give %q, want %q", approvers, got, want)
		}
	}
}
