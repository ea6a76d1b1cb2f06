package searchtool

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
)

func entries(tools ...toolcrib.Tool) (all []*toolcrib.Entry) {
	for _, tool := range tools {
		all = append(all, &toolcrib.Entry{Tool: tool})
	}
	return all
}

func TestDescribe(t *testing.T) {
	tools := entries(
		toolcrib.Tool{Name: "jira_get_issue", Service: "jira"},
		toolcrib.Tool{Name: "jira_search_issues", Service: "jira"},
		toolcrib.Tool{Name: "git_log", Service: "git"},
		toolcrib.Tool{Name: "refund_order"},
	)
	const want = "Tools to be found: 4. Services: git (log), jira (issue, search). Topics: order, refund."
	for range 2 {
		if got := Describe(tools); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		slices.Reverse(tools)
	}
	for _, services := range []int{1, 4, 29, 59, 5000} {
		tools = nil
		for i := range 5000 {
			tools = append(tools, entries(
				toolcrib.Tool{Name: fmt.Sprintf("w%019d", i), Service: fmt.Sprint(i%services, strings.Repeat("é", 99))},
				toolcrib.Tool{Name: fmt.Sprintf("w%019d", i)})...)
		}
		if got := Describe(tools); len(got) >= 4000 {
			t.Errorf("%d services take %d bytes", services, len(got))
		}
	}
}
