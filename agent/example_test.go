package agent_test

import (
	"context"
	"fmt"
	"log"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
)

func ExampleAgent_Stream() {
	type City struct {
		Name string `json:"name" desc:"A city, e.g. Oslo."`
	}
	weather := func(_ context.Context, in City) (string, error) { return "Snow in " + in.Name, nil }

	// The stand-in plays the model; a real program passes anthropic.NewClient().
	api, err := claudetest.Start(claudetest.Call("weather", `{"name":"Oslo"}`), claudetest.Say("Wear boots."))
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil, toolcrib.Func("weather", "Tells today's weather in a city.", weather).ReadOnly())
	if err != nil {
		log.Fatal(err)
	}
	defer api.Close()

	for event, err := range agent.New(api.Client(), crib, nil).Stream(ctx, "", &agent.Message{Text: "What should I wear?"}) {
		switch {
		case err != nil:
			fmt.Println(err)
		case event.Type == agent.EventResult:
			fmt.Println(event.Call.Tool, "->", event.Result.Text())
		case event.Type == agent.EventText:
			fmt.Print(event.Text)
		}
	}
	// Output:
	// weather -> Snow in Oslo
	// Wear boots.
}

func ExampleAsk() {
	type Rating struct {
		Stars int `json:"stars" desc:"How pleased the customer is." min:"1" max:"5"`
	}
	api, err := claudetest.Start(claudetest.Say(`{"stars":4}`))
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer api.Close()

	rating, _, err := agent.Ask[Rating](ctx, agent.New(api.Client(), crib, nil), "", "Rate this review: Good, if late.")
	fmt.Println(rating.Stars, err)
	// Output: 4 <nil>
}
