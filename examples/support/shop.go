package main

import (
	"context"
	"fmt"
	"os"

	"github.com/toolcrib/toolcrib"
)

// OrderQuery is the input of get_order.
type OrderQuery struct {
	OrderID string `json:"order_id" desc:"Order id, e.g. ord_1." pattern:"^ord_"`
}

// Refund is the input of refund.
type Refund struct {
	OrderID string `json:"order_id" desc:"Order id, e.g. ord_1." pattern:"^ord_"`
	Cents   int64  `json:"cents" desc:"Amount in US cents, e.g. 2500." min:"1"`
	Reason  string `json:"reason" desc:"Why it is refunded." enum:"damaged,late"`
}

// Order is what get_order returns.
type Order struct {
	Item   string `json:"item"`
	Cents  int64  `json:"cents"`
	Status string `json:"status"`
}

var orders = map[string]Order{
	"ord_1": {Item: "Teapot", Cents: 7900, Status: "delivered"},
	"ord_2": {Item: "Kettle", Cents: 3400, Status: "shipped"},
}

const (
	aboutGetOrder = "Looks up one order by its id. Use it before a refund, or when asked where an order is. " +
		"It does not search by customer. Returns the item, the price in cents and the status."
	aboutRefund = "Pays money back for an order. Use it when an item arrived damaged or late, " +
		"after get_order has shown its price. Do not use it to cancel an order. " +
		"It cannot be undone, and returns a confirmation."
)

func getOrder(_ context.Context, in OrderQuery) (Order, error) {
	order, ok := orders[in.OrderID]
	if !ok {
		return order, toolcrib.Errorf(toolcrib.NotFound, "There is no order %s.", in.OrderID)
	}
	return order, nil
}

// refund stands in for a payment provider by adding a line to refunds.txt.
func refund(ctx context.Context, in Refund) (string, error) {
	order, err := getOrder(ctx, OrderQuery{OrderID: in.OrderID})
	if err != nil {
		return "", err
	}
	if in.Cents > order.Cents {
		return "", toolcrib.Errorf(toolcrib.InvalidInput, "The order cost only %d cents.", order.Cents)
	}
	ledger, err := os.OpenFile("refunds.txt", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return "", err
	}
	defer ledger.Close()
	// A real provider would take the call's id as its idempotency key.
	_, err = fmt.Fprintln(ledger, toolcrib.CallFrom(ctx).ID, in.OrderID, in.Cents, in.Reason)
	return fmt.Sprintf("Refunded %d cents.", in.Cents), err
}
