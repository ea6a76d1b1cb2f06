package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/toolcrib/toolcrib/internal/testkit/searchdata"
)

func init() { register("lint", "toolcrib lint on real servers' tools, overlap included", compareLint) }

func compareLint(ctx context.Context, r *report) error {
	binary, err := r.binary(ctx)
	if err != nil {
		return err
	}
	r.table("TOOLS", "FILE", "FINDINGS", "OVERLAPS", "CPU", "WALL")
	for _, size := range []struct {
		tools int
		limit time.Duration
	}{{800, 500 * time.Millisecond}, {10_000, 5 * time.Second}} {
		file := filepath.Join(r.dir, "tools.json")
		written, err := writeLintInput(file, size.tools)
		if err != nil {
			return err
		}
		best := cost{time.Hour, time.Hour}
		var out []byte
		for range 3 {
			cmd := exec.CommandContext(ctx, binary, "lint", file, "--format", "json", "--fail-on", "never")
			cmd.Env = r.env()
			cmd.Stderr = os.Stderr
			start := time.Now()
			out, err = cmd.Output()
			if err != nil {
				return err
			}
			best.wall = min(best.wall, time.Since(start))
			best.cpu = min(best.cpu, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
		}
		var result struct{ Findings []struct{ Rule string } }
		if err := json.Unmarshal(out, &result); err != nil {
			return err
		}
		overlaps := 0
		for _, f := range result.Findings {
			if f.Rule == "overlap" {
				overlaps++
			}
		}
		megabytes := fmt.Sprintf("%.1f MB", float64(written)/1e6)
		r.row(size.tools, megabytes, len(result.Findings), overlaps, best.cpu, best.wall)
		r.atMost(fmt.Sprint(size.tools, " tools"), best.wall, size.limit)
	}
	return nil
}

// writeLintInput writes a tools/list result of n tools. Past the real ones they
// repeat under new prefixes, so that each overlaps with its copies.
func writeLintInput(file string, n int) (size int, err error) {
	tools, err := searchdata.Servers()
	if err != nil {
		return 0, err
	}
	list := make([]map[string]any, n)
	for i := range list {
		tool := tools[i%len(tools)]
		prefix := ""
		if i >= len(tools) {
			prefix = fmt.Sprintf("team%d_", i/len(tools))
		}
		list[i] = map[string]any{
			"name":        prefix + tool.Name,
			"description": tool.Description,
			"inputSchema": tool.InputSchema,
		}
	}
	data, err := json.MarshalIndent(map[string]any{"tools": list}, "", "  ")
	if err != nil {
		return 0, err
	}
	return len(data), os.WriteFile(file, data, 0o600)
}
