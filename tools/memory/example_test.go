package memory_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/memory"
)

func ExampleNew() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "notes")
	crib, err := toolcrib.New(ctx, nil, memory.New(dir, nil))
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	defer crib.Close()

	result, _ := crib.Dispatch(ctx, toolcrib.Call{
		Tool:  "memory",
		Input: []byte(`{"command": "create", "path": "/memories/plan.md", "file_text": "Ship it."}`),
	})
	fmt.Println(result.Text())
	// Output: File created successfully at: /memories/plan.md
}
