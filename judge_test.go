package toolcrib_test

import (
	"context"
	"errors"
	"testing"

	"github.com/toolcrib/toolcrib"
)

// An interruptedPolicy asks for approval. Like one that consults a server, it has
// no real answer if its context ends meanwhile.
type interruptedPolicy struct {
	fallback  toolcrib.Action // its answer then
	during    string          // the input at which the context ends
	interrupt func()
}

func (p *interruptedPolicy) Judge(ctx context.Context, req *toolcrib.Request) toolcrib.Decision {
	if string(req.Input) == p.during {
		p.interrupt()
	}
	if ctx.Err() != nil {
		return toolcrib.Decision{Action: p.fallback}
	}
	return toolcrib.Decision{Action: toolcrib.Ask}
}

func TestADecisionThatWasInterruptedDoesNotCount(t *testing.T) {
	const sent, edited = `{"cents":5}`, `{"cents":3}`
	for name, policy := range map[string]*interruptedPolicy{
		"it denies the call": {fallback: toolcrib.Deny, during: sent},
		"it allows the call": {fallback: toolcrib.Allow, during: sent},
		"it denies the edit": {fallback: toolcrib.Deny, during: edited},
		"it allows the edit": {fallback: toolcrib.Allow, during: edited},
	} {
		t.Run(name, func(t *testing.T) {
			var s spy
			policy.interrupt = func() {}
			crib := newCrib(t, &toolcrib.Options{Policy: policy}, s.tool("refund"))
			refund := call("refund", sent)
			refund.ID = "c1"
			id := pending(t, dispatch(t.Context(), t, crib, refund))
			verdict := toolcrib.Approve("lee")
			verdict.Input = []byte(edited)
			if err := crib.Decide(t.Context(), id, verdict); err != nil {
				t.Fatal(err)
			}

			ctx, cancel := context.WithCancel(t.Context())
			policy.interrupt = cancel
			if result, err := crib.Dispatch(ctx, refund); !errors.Is(err, context.Canceled) {
				t.Fatalf("got %q, %v; want a cancellation", result.Text(), err)
			}
			s.want(t)

			dispatch(t.Context(), t, crib, refund) // its approval still holds
			s.want(t, edited)
		})
	}
}
