package mcpserver_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/mcpserver"
)

func Example() {
	type Order struct {
		ID string `json:"id" desc:"Order id, e.g. ord_8a31."`
	}
	ctx := context.Background()
	crib, err := toolcrib.New(ctx, nil, toolcrib.Func("get_order", "Looks up one order.",
		func(_ context.Context, in Order) (string, error) { return in.ID + " has shipped", nil }).ReadOnly())
	if err != nil {
		log.Fatal(err)
	}
	defer crib.Close()

	// A program would pass os.Stdin.
	request := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_order","arguments":{"id":"ord_1"},` +
		`"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`
	if err := mcpserver.New(crib, nil).ServeStdio(ctx, strings.NewReader(request), os.Stdout); err != nil {
		fmt.Println(err)
	}
	// Output: {"jsonrpc":"2.0","id":1,"result":{"resultType":"complete","content":[{"type":"text","text":"ord_1 has shipped"}]}}
}

func ExampleServer_ServeHTTP() {
	crib, err := toolcrib.New(context.Background(), nil)
	if err != nil {
		log.Fatal(err)
	}
	defer crib.Close()

	mux := http.NewServeMux()
	mux.Handle("/mcp", mcpserver.New(crib, &mcpserver.Options{Token: os.Getenv("MCP_TOKEN")}))
	server := &http.Server{Addr: "127.0.0.1:8080", Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	log.Print(server.ListenAndServe())
}

func ExampleElicit() {
	type Slot struct {
		Day string `json:"day" desc:"When to deliver." enum:"monday,friday"`
	}
	book := toolcrib.Func("book_delivery", "Books a delivery on a day that the user picks.",
		func(ctx context.Context, _ struct{}) (*toolcrib.Result, error) {
			slot, question, err := mcpserver.Elicit[Slot](ctx, "Which day suits you?")
			if question != nil || err != nil {
				return question, err
			}
			return new(toolcrib.TextResult("Booked for " + slot.Day)), nil
		})
	fmt.Println(book.Name)
	// Output: book_delivery
}
