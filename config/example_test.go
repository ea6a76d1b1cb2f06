package config_test

import (
	"context"
	"fmt"
	"log"

	"github.com/toolcrib/toolcrib/config"
)

func Example() {
	ctx := context.Background()
	cfg, err := config.Load([]string{"../examples/repo/toolcrib.yaml"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	crib, err := cfg.Open(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer crib.Close()

	for _, tool := range crib.Tools(ctx) {
		fmt.Println(tool.Name, tool.Effect)
	}
	// Output:
	// create_branch write
	// list_commits read
	// read_file read
	// search_files read
	// show_commit read
}
