package store_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/store"
)

func ExampleOpen() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)

	db, err := store.Open(ctx, filepath.Join(dir, "state.db"))
	if err != nil {
		log.Panic(err)
	}
	defer db.Close()

	ping := toolcrib.Func("ping", "Answers pong.", func(context.Context, struct{}) (string, error) { return "pong", nil })
	crib, err := toolcrib.New(ctx, &toolcrib.Options{Store: db}, ping)
	if err != nil {
		log.Panic(err)
	}
	defer crib.Close()
	if _, err := crib.Dispatch(ctx, toolcrib.Call{Tool: "ping"}); err != nil {
		log.Panic(err)
	}

	tools, _ := db.Summary(ctx, toolcrib.AuditQuery{})
	fmt.Println(tools[0].Tool, tools[0].Calls)
	// Output: ping 1
}
