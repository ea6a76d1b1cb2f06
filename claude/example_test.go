package claude_test

import (
	"context"
	"fmt"
	"log"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
)

// A loop of your own declares a Crib's tools with Render, and answers each call with Fit.
func Example() {
	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil, toolcrib.Func("today", "Tells the day of the week.",
		func(context.Context, struct{}) (string, error) { return "Monday", nil }).ReadOnly())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", claude.Render(crib.Tools(ctx), nil).JSON())

	_, blocks, err := claude.ParseMessage([]byte(`{"role":"assistant","content":[{"type":"tool_use","id":"toolu_1","name":"today","input":{}}]}`))
	if err != nil {
		log.Fatal(err)
	}
	result, err := crib.Dispatch(ctx, toolcrib.Call{Tool: blocks[0].Name, Input: blocks[0].Input})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", claude.Fit{}.ToolResult(&blocks[0], &result))
	// Output:
	// [{"name":"today","description":"Tells the day of the week.","input_schema":{"type":"object","properties":{},"additionalProperties":false}}]
	// {"type":"tool_result","tool_use_id":"toolu_1","content":[{"type":"text","text":"Monday"}]}
}
