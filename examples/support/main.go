// Support answers a ticket, and holds any refund until a person approves it:
//
//	support send ticket-42 "My teapot, ord_1, arrived broken."
//	support approve ticket-42 APPROVAL    # hours later, in another process
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/store"
)

func main() {
	if len(os.Args) != 4 || (os.Args[1] != "send" && os.Args[1] != "approve") {
		log.Fatal("usage: support send TICKET MESSAGE | support approve TICKET APPROVAL")
	}
	run, err := support(context.Background(), anthropic.NewClient(), os.Args[1], os.Args[2], os.Args[3])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(run.Text)
	for _, p := range run.Pending {
		fmt.Printf("%s %q waits for: support approve %s %s\n", p.Tool, p.Input, run.ID, p.ID)
	}
}

func support(ctx context.Context, client anthropic.Client, verb, ticket, arg string) (*agent.Run, error) {
	db, err := store.Open(ctx, "support.db")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	crib, err := toolcrib.New(ctx, &toolcrib.Options{Store: db},
		toolcrib.Func("get_order", aboutGetOrder, getOrder).ReadOnly(),
		toolcrib.Func("refund", aboutRefund, refund).Ask(),
	)
	if err != nil {
		return nil, err
	}
	defer crib.Close()
	a := agent.New(client, crib, &agent.Options{System: "You answer support tickets."})
	if verb == "send" {
		return a.Send(ctx, ticket, arg)
	}
	if err := crib.Decide(ctx, arg, toolcrib.Approve("manager")); err != nil {
		return nil, err
	}
	return a.Resume(ctx, ticket)
}
