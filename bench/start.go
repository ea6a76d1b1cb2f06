package main

import (
	"context"
	"os"
	"strings"
	"time"
)

func init() { register("start", "the binary from its start to its exit", benchStart) }

func benchStart(ctx context.Context, r *report) error {
	binary, err := r.binary(ctx)
	if err != nil {
		return err
	}
	p := &project{binary: binary, dir: r.dir, env: r.env()}
	tool := func(effect string) object {
		return object{"name": effect, "description": "Does nothing.", "effect": effect, "command": []string{"true"}}
	}
	if err := p.write(&trial{config: object{"tools": []object{tool("read"), tool("write")}}}); err != nil {
		return err
	}
	for _, args := range [][]string{{"--version"}, {"call", "read"}, {"call", "write"}} {
		took, err := median(func() error { return p.command(ctx, args...).Run() })
		if err != nil {
			return err
		}
		r.atMost("toolcrib "+strings.Join(args, " "), took, 40*time.Millisecond)
	}
	info, err := os.Stat(binary)
	if err == nil {
		r.table("BINARY", "MB")
		r.row("as go build makes it", float64(info.Size())/1e6)
	}
	return err
}
