package browser_test

import (
	"context"
	"fmt"
	"log"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/browser"
)

func Example() {
	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil, browser.New(&browser.Options{Allow: []string{"example.com", "localhost:3000"}}))
	if err != nil {
		log.Fatal(err)
	}
	defer crib.Close()

	result, _ := crib.Dispatch(ctx, toolcrib.Call{Tool: "browser_navigate", Input: []byte(`{"url": "https://example.org"}`)})
	fmt.Println(len(crib.Tools(ctx)), "tools.", result.Err.Message)
	// Output: 27 tools. The page was refused: example.org:443 is not on the allowlist.
}
