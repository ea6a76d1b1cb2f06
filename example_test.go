package toolcrib_test

import (
	"context"
	"fmt"
	"log"

	"github.com/toolcrib/toolcrib"
)

type Refund struct {
	OrderID string `json:"order_id" desc:"Order id, e.g. ord_8a31."`
	Cents   int64  `json:"cents" desc:"Amount in US cents." min:"1"`
}

func refund(_ context.Context, in Refund) (string, error) {
	return fmt.Sprintf("Refunded %d cents on %s.", in.Cents, in.OrderID), nil
}

func ExampleFunc() {
	tool := toolcrib.Func("refund", "Refunds an order.", refund)
	fmt.Println(string(tool.InputSchema))
	// Output:
	// {"type":"object","properties":{"order_id":{"type":"string","description":"Order id, e.g. ord_8a31."},"cents":{"type":"integer","description":"Amount in US cents.","minimum":1}},"required":["order_id","cents"],"additionalProperties":false}
}

func ExampleCrib_Decide() {
	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil, toolcrib.Func("refund", "Refunds an order.", refund).Ask())
	if err != nil {
		log.Fatal(err)
	}
	call := toolcrib.Call{Tool: "refund", Input: []byte(`{"order_id": "ord_1", "cents": "500"}`)}

	result, _ := crib.Dispatch(ctx, call)
	fmt.Println(result.Pending.Status, string(result.Pending.Input))

	if err := crib.Decide(ctx, result.Pending.ID, toolcrib.Approve("manager")); err != nil {
		log.Fatal(err)
	}
	result, _ = crib.Dispatch(ctx, call)
	fmt.Println(result.Text())
	// Output:
	// pending {"order_id":"ord_1","cents":500}
	// Refunded 500 cents on ord_1.
}

func ExamplePolicyFunc() {
	ctx := context.Background()
	readOnly := toolcrib.PolicyFunc(func(_ context.Context, r *toolcrib.Request) toolcrib.Decision {
		if r.Effect != toolcrib.Read {
			return toolcrib.Decision{Action: toolcrib.Deny, Reason: "this desk only reads."}
		}
		return toolcrib.Decision{}
	})
	crib, err := toolcrib.New(ctx, &toolcrib.Options{Policy: readOnly}, toolcrib.Func("refund", "Refunds an order.", refund))
	if err != nil {
		log.Fatal(err)
	}
	result, _ := crib.Dispatch(ctx, toolcrib.Call{Tool: "refund", Input: []byte(`{"order_id": "ord_1", "cents": 500}`)})
	fmt.Println(result.Err)
	// Output: permission_denied: refund was not run: this desk only reads.
}
