package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"
)

// A cost is what one repetition took. CPU time covers all of this process, the
// garbage collector included, and none of its children.
type cost struct{ cpu, wall time.Duration }

// measure returns the mean cost of n calls of work.
func measure(n int, work func() error) (cost, error) {
	runtime.GC()
	cpu := cpuTime()
	start := time.Now()
	for range n {
		if err := work(); err != nil {
			return cost{}, err
		}
	}
	return cost{(cpuTime() - cpu) / time.Duration(n), time.Since(start) / time.Duration(n)}, nil
}

// percentile returns the sample below which p percent of them lie.
func percentile(samples []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(samples))[min(len(samples)*p/100, len(samples)-1)]
}

// binary builds the real toolcrib, once, and returns its path.
func (r *report) binary(ctx context.Context) (string, error) {
	path := filepath.Join(r.scratch, "toolcrib")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	build := exec.CommandContext(ctx, "go", "-C", "..", "build", "-o", path, "./cmd/toolcrib")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building toolcrib: %w\n%s", err, out)
	}
	return path, nil
}

// env returns an environment in which the binary sees none of the user's files or keys.
func (r *report) env() []string {
	env := []string{"PATH=" + os.Getenv("PATH"), "SystemRoot=" + os.Getenv("SystemRoot")}
	for _, name := range []string{"HOME", "USERPROFILE", "AppData", "XDG_CONFIG_HOME", "XDG_STATE_HOME"} {
		env = append(env, name+"="+filepath.Join(r.dir, "home"))
	}
	return env
}
