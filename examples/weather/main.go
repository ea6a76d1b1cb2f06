// Weather is the smallest agent: one tool and one question. It needs ANTHROPIC_API_KEY.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
)

type City struct {
	Name string `json:"name" desc:"A city, e.g. Oslo."`
}

func weather(_ context.Context, in City) (string, error) { return "Snow in " + in.Name, nil }

func main() {
	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil,
		toolcrib.Func("get_weather", "Tells today's weather in a city.", weather).ReadOnly())
	if err != nil {
		log.Fatal(err)
	}
	run, err := agent.New(anthropic.NewClient(), crib, nil).Send(ctx, "", "Do I need boots in Oslo?")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(run.Text)
}
