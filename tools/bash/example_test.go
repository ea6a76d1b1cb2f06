package bash_test

import (
	"context"
	"fmt"
	"log"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/bash"
	"github.com/toolcrib/toolcrib/tools/editor"
)

func ExampleNew() {
	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil, bash.New("work", &bash.Options{Read: []string{"/usr/local/go"}}), editor.New("work", nil))
	if err != nil {
		log.Fatal(err) // as it is where no sandbox can be made
	}
	defer crib.Close()
}

func Example_programs() {
	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil, bash.New(".", &bash.Options{NoSandbox: true})) // nothing is run here
	if err != nil {
		log.Fatal(err)
	}
	defer crib.Close()

	// With no policy the call waits, and the approver sees what it would start.
	result, _ := crib.Dispatch(ctx, toolcrib.Call{Tool: "bash", Input: []byte(`{"command": "ls | xargs env rm"}`)})
	fmt.Println(result.Pending.Facts["programs"])
	// Output: [env ls rm xargs]
}
