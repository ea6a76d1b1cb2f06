//go:build interop

package conformance

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/cmd/toolcrib/internal/console/consoletest"
)

const demoConfig = `store: state.db
workspace: ./work
builtins: {bash: {sandbox: off}, text_editor: {}}
policy:
  - {tool: refund_order, when: input.cents > 5000, then: ask, reason: Refunds over $50 need a second look.}
  - {tool: bash, then: ask}
  - {tool: str_replace_based_edit_tool, effect: write, then: ask, reason: Changes to the billing service need a review.}
  - {tool: delete_customer, then: deny, reason: Use the privacy desk.}
`

type demoRefund struct {
	OrderID string `json:"order_id" desc:"Order id, e.g. ord_8a31."`
	Cents   int64  `json:"cents" desc:"Amount in US cents." min:"1"`
	Reason  string `json:"reason" desc:"Why it is refunded." enum:"damaged,late,duplicate"`
}

func demoTool(service, name, description, property string, effect toolcrib.Effect, answer string) toolcrib.Tool {
	schema := fmt.Sprintf(`{"type":"object","properties":{%q:{"type":"string","description":"The exact %[1]s, as the customer gave it."}},"required":[%[1]q]}`, property)
	tool := toolcrib.Raw(name, description, schema, func(context.Context, *toolcrib.Call) (toolcrib.Result, error) {
		return toolcrib.TextResult(answer), nil
	})
	tool.Service, tool.Effect = service, effect
	return tool
}

// newDemo returns a made-up support desk with a day of calls, two runs and a full inbox.
func newDemo(t *testing.T) (s *consoletest.Site, approvals []string) {
	s = consoletest.New(t, demoConfig,
		toolcrib.Func("refund_order", "Refunds part or all of an order to the original payment method. Use when the customer is owed money back.",
			func(_ context.Context, in demoRefund) (string, error) {
				return fmt.Sprintf("Refunded %d cents on %s.", in.Cents, in.OrderID), nil
			}),
		demoTool("", "get_order", "Looks up one order by id. Use when the customer names an order. Returns its status and total.", "order_id", toolcrib.Read,
			`{"id":"ord_8a31","status":"delivered","total_cents":12900,"items":["Walnut desk lamp"]}`),
		demoTool("", "delete_customer", "Erases a customer.", "email", toolcrib.Destructive, "Erased."),
		demoTool("kb", "kb_search", "Searches the help centre. Use for questions about shipping, returns and warranties.", "query", toolcrib.Read,
			"Damaged items are refunded in full within 30 days of delivery."),
		demoTool("tracker", "tracker_create_issue", "Opens an issue for the engineers. Use when a customer reports a bug.", "title", toolcrib.Write, "Opened SHOP-912."),
		demoTool("tracker", "tracker_get_issue", "Reads an issue and its comments. Use to tell a customer where a fix stands.", "key", toolcrib.Read, "In progress."),
		toolcrib.Listing{Problems: []toolcrib.Problem{{Service: "warehouse", Message: "the server did not start: connection refused"}}},
	)
	consoletest.Must(t, s.Crib.Store().Commit(t.Context(), &toolcrib.Batch{Audit: demoTrail()}))
	s.Run("support-bot", "ticket-4790", "How long is the warranty on the desk lamp?",
		claudetest.Call("kb_search", `{"query":"desk lamp warranty"}`), claudetest.Say("The lamp has a two-year warranty."))
	edit := s.Run("ci-agent", "fix-rounding", "Refunds are sometimes a cent short. Find out why and fix it.", claudetest.Call("str_replace_based_edit_tool",
		`{"command":"str_replace","path":"billing/refund.go",
		"old_str":"func share(total, part, whole int64) int64 {\n\tratio := float64(part) / float64(whole)\n\treturn int64(float64(total) * ratio)\n}",
		"new_str":"func share(total, part, whole int64) int64 {\n\t// Round half up, in integers, so that no cent is lost.\n\treturn (total*part + whole/2) / whole\n}"}`))
	refund := s.Run("support-bot", "ticket-4821", "My lamp from order ord_8a31 arrived with a cracked base. Can I get my money back?",
		claudetest.Reply(claudetest.Text("I will look up the order and the returns policy."),
			claudetest.ToolUse("get_order", `{"order_id":"ord_8a31"}`), claudetest.ToolUse("kb_search", `{"query":"damaged on arrival"}`)),
		claudetest.Reply(claudetest.Text("The order qualifies for a full refund."),
			claudetest.ToolUse("refund_order", `{"order_id":"ord_8a31","cents":12900,"reason":"damaged"}`)))
	return s, []string{
		"approvals/" + edit.Pending[0].ID, "approvals/" + refund.Pending[0].ID,
		s.Ask("ci-agent", "bash", `{"command":"go test ./billing/... | tee test.log && git commit -am 'Round refunds half up'"}`),
		s.Ask("returns-desk", "refund_order", `{"order_id":"ord_77c2","cents":8450,"reason":"duplicate"}`),
	}
}

func demoTrail() (records []toolcrib.AuditRecord) {
	random := rand.New(rand.NewPCG(1, 2))
	kinds := []struct {
		tool, input string
		ms          float64
	}{
		{"get_order", `{"order_id":"ord_51f0"}`, 22}, {"kb_search", `{"query":"late delivery"}`, 70}, {"tracker_get_issue", `{"key":"SHOP-870"}`, 110},
		{"refund_order", `{"order_id":"ord_2be4","cents":1900,"reason":"late"}`, 180}, {"tracker_create_issue", `{"title":"Coupon is applied twice"}`, 240},
	}
	for at := time.Now().Add(-24 * time.Hour); time.Since(at) > time.Minute; {
		kind := kinds[min(int(random.ExpFloat64()*1.5), len(kinds)-1)]
		r := toolcrib.AuditRecord{
			Time: at, Call: fmt.Sprint("call_", len(records)), Caller: []string{"support-bot", "support-bot", "returns-desk"}[random.IntN(3)], Door: "mcp",
			Tool: kind.tool, Input: []byte(kind.input), Decision: toolcrib.Allow, Rule: "default", Outcome: toolcrib.OutcomeOK,
			Duration: time.Duration(kind.ms * 1e6 * (0.5 + random.ExpFloat64()/2)),
		}
		if outage := time.Since(at) > 7*time.Hour && time.Since(at) < 8*time.Hour; random.IntN(70) == 0 || outage && random.IntN(6) == 0 {
			r.Outcome, r.Error = string(toolcrib.TransientFailure), "The service did not answer in time."
		}
		records = append(records, r)
		at = at.Add(time.Duration(random.ExpFloat64() * float64(9*time.Second) / (1.1 + 0.8*math.Cos(2*math.Pi*(time.Since(at).Hours()-5)/24))))
	}
	return records
}
