package temporal_test

import (
	"context"
	"log"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/store"
	"github.com/toolcrib/toolcrib/temporal"
)

func Example() {
	ctx := context.Background()
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	db, err := store.Open(ctx, "postgres://localhost/toolcrib")
	check(err)
	crib, err := toolcrib.New(ctx, &toolcrib.Options{Store: db})
	check(err)
	a := agent.New(anthropic.NewClient(), crib, nil)
	c, err := client.Dial(client.Options{})
	check(err)

	w := worker.New(c, "support", worker.Options{})
	temporal.Register(w, a, crib)
	check(w.Start())
	defer w.Stop()

	handle, err := temporal.Send(ctx, c, "support", a, "ticket-42", &agent.Message{ID: "m1", Text: "Refund ord_1."})
	check(err)
	check(handle.Get(ctx, nil)) // waits through any approval
	run, err := agent.Load(ctx, crib, "ticket-42")
	check(err)
	log.Println(run.Text)
}
