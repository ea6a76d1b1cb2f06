package policy_test

import (
	"context"
	"fmt"
	"log"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/policy"
)

func Example() {
	type Refund struct {
		Cents int64 `json:"cents"`
	}
	refund := toolcrib.Func("refund", "Refunds an order.", func(context.Context, Refund) (string, error) { return "done", nil })

	rules, err := policy.New(policy.Set{Rules: []policy.Rule{
		{Tools: []string{"refund"}, When: "input.cents > 5000", Then: toolcrib.Ask},
	}})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	crib, err := toolcrib.New(ctx, &toolcrib.Options{Policy: rules}, refund)
	if err != nil {
		log.Fatal(err)
	}
	defer crib.Close()

	for _, input := range []string{`{"cents": 900}`, `{"cents": 9000}`} {
		decision, _, _ := crib.Explain(ctx, toolcrib.Call{Tool: "refund", Input: []byte(input)})
		fmt.Println(decision.Action, "by", decision.Rule)
	}
	// Output:
	// allow by default
	// ask by rule 1
}
