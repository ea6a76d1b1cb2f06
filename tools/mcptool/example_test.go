package mcptool_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/testkit/mcptest"
	"github.com/toolcrib/toolcrib/tools/mcptool"
)

func ExampleURL() {
	remote := httptest.NewServer(&mcptest.HTTP{})
	defer remote.Close()

	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil, mcptool.URL("notes", remote.URL+"/mcp"))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer crib.Close()
	for _, tool := range crib.Tools(ctx) {
		fmt.Println(tool.Name, tool.DefaultFor(tool.Effect))
	}
	// Output:
	// notes_read allow
	// notes_write ask
}

func ExampleNew() {
	files := mcptool.New("files", &mcptool.Options{
		Command:   []string{"mcp-server-filesystem", "./docs"},
		Include:   []string{"read_*", "list_*"},
		Overrides: map[string]mcptool.Override{"read_text_file": {Name: "read_doc"}},
	})
	crib, err := toolcrib.New(context.Background(), nil, files)
	if err != nil {
		log.Fatal(err)
	}
	defer crib.Close()
	for _, problem := range crib.Problems() {
		fmt.Println(problem) // such as a server that did not start
	}
}
