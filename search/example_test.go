package search_test

import (
	"context"
	"fmt"
	"log"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/search"
)

func Example() {
	ctx := context.Background()
	done := func(context.Context, struct{}) (string, error) { return "done", nil }
	refund := toolcrib.Func("refund", "Refunds an order.", done)
	refund.Queries = []string{"I want my money back"}

	crib, err := toolcrib.New(ctx, nil, refund, toolcrib.Func("track_parcel", "Says where a parcel is.", done))
	if err != nil {
		log.Fatal(err)
	}
	defer crib.Close()

	found, _ := search.New().Rank(ctx, "give the money back", crib.Tools(ctx), 5)
	for _, tool := range found {
		fmt.Println(tool.Name)
	}
	// Output: refund
}
