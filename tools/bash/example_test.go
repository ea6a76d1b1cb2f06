package bash_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/bash"
	"github.com/toolcrib/toolcrib/tools/editor"
)

func ExampleNew() {
	workspace, _ := os.MkdirTemp("", "work")
	defer os.RemoveAll(workspace)

	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil, bash.New(workspace, nil), editor.New(workspace, nil))
	if err != nil {
		log.Fatal(err)
	}
	defer crib.Close()

	// With no policy the call waits, and the approver sees what it would start.
	result, _ := crib.Dispatch(ctx, toolcrib.Call{Tool: "bash", Input: []byte(`{"command": "ls | xargs env rm"}`)})
	fmt.Println(result.Pending.Facts["programs"])
	// Output: [env ls rm xargs]
}
