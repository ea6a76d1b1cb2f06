package console_test

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/toolcrib/toolcrib"
)

const deskConfig = `store: state.db
policy:
  - {tool: refund, when: input.cents > 100000, then: deny, reason: That is too much.}
  - {tool: payout, then: ask, approvers: ["group:finance"]}
`

// A desk has tools that note each call that runs.
type desk struct {
	mu    sync.Mutex
	calls []string
}

func (d *desk) tool(name, description, schema string) toolcrib.Tool {
	return toolcrib.Raw(name, description, schema, func(_ context.Context, call *toolcrib.Call) (toolcrib.Result, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.calls = append(d.calls, call.Caller.ID+" "+string(call.Input))
		return toolcrib.TextResult("did " + string(call.Input)), nil
	})
}

func (d *desk) tools() []toolcrib.Source {
	const payment = `{"type":"object","required":["order","cents"],"properties":{
		"order":{"type":"string"},"cents":{"type":"integer"},"note":{"type":"string"},"pin":{"type":"string","writeOnly":true},
		"speed":{"enum":["slow","fast"]},"notify":{"anyOf":[{"type":"boolean"},{"type":"null"}]},"tags":{"type":"array"}}}`
	return []toolcrib.Source{
		d.tool("refund", "Gives money back to a customer.", payment).Ask(),
		d.tool("payout", "Pays a supplier.", payment),
		d.tool("note", "Writes a remark on an order.", payment),
		d.tool("anything", "Takes any input.", `{"type":"object"}`).Ask(),
	}
}

// ran checks the callers and inputs of all calls so far.
func (d *desk) ran(t *testing.T, want ...string) {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	if !slices.Equal(d.calls, want) {
		t.Errorf("ran %q, want %q", d.calls, want)
	}
}
