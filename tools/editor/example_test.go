package editor_test

import (
	"context"
	"fmt"
	"log"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/editor"
)

func ExampleNew() {
	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil, editor.New(".", nil))
	if err != nil {
		log.Fatal(err)
	}
	defer crib.Close()

	// A view is a read, so it needs no approval.
	result, _ := crib.Dispatch(ctx, toolcrib.Call{
		Tool:  "str_replace_based_edit_tool",
		Input: []byte(`{"command": "view", "path": "example_test.go", "view_range": [1, 1]}`),
	})
	fmt.Println(result.Text())
	// Output:
	// Here's the content of example_test.go with line numbers:
	//      1	package editor_test
}
