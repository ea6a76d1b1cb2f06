package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/tools/bash"
)

func init() {
	register(
		"builtins",
		"a command in the sandboxed shell, and a view of a 1 GB file",
		func(ctx context.Context, r *report) error {
			if err := benchShell(ctx, r); err != nil {
				return err
			}
			return benchView(ctx, r)
		},
	)
}

// benchShell times whole calls: validation, the scan for programs, policy, the claim and the audit record.
func benchShell(ctx context.Context, r *report) error {
	allow := toolcrib.PolicyFunc(func(context.Context, *toolcrib.Request) toolcrib.Decision {
		return toolcrib.Decision{Action: toolcrib.Allow}
	})
	crib, err := toolcrib.New(
		ctx,
		&toolcrib.Options{Policy: allow},
		bash.New(r.dir, &bash.Options{Hidden: []string{filepath.Join(r.dir, "state.db")}}),
	)
	if err != nil {
		return err
	}
	defer crib.Close()

	r.table("SANDBOXED CALL", "MEDIAN", "P95")
	for _, c := range []struct {
		name, input string
		n           int
	}{
		{"a new shell", `{"restart":true}`, 20},
		{"true", `{"command":"true"}`, 1000},
		{"/bin/true", `{"command":"/bin/true"}`, 300},
		{"100 MB of output", `{"command":"yes | head -c 100000000"}`, 3},
	} {
		samples := make([]time.Duration, c.n)
		for i := range samples {
			start := time.Now()
			result, err := crib.Dispatch(ctx, toolcrib.Call{Tool: "bash", Input: []byte(c.input)})
			samples[i] = time.Since(start)
			if err != nil {
				return err
			} else if result.Err != nil {
				return result.Err
			}
		}
		r.row(c.name, percentile(samples, 50), percentile(samples, 95))
		if c.name == "true" {
			r.atMost("true in a warm shell", percentile(samples, 50), 5*time.Millisecond)
		}
	}
	return nil
}

// benchView measures the peak memory of the whole binary.
func benchView(ctx context.Context, r *report) error {
	const lines, blockLines = 10_000_000, 10_000
	file, err := os.Create(filepath.Join(r.dir, "big.log"))
	if err != nil {
		return err
	}
	defer file.Close()
	block := bytes.Repeat([]byte(strings.Repeat("x", 99)+"\n"), blockLines)
	for range lines / blockLines {
		if _, err := file.Write(block); err != nil {
			return err
		}
	}
	config := []byte("workspace: .\nbuiltins: {text_editor: {}}\n")
	if err := os.WriteFile(filepath.Join(r.dir, "toolcrib.yaml"), config, 0o600); err != nil {
		return err
	}
	binary, err := r.binary(ctx)
	if err != nil {
		return err
	}

	r.table("toolcrib call: 50 LINES OF 1 GB", "TIME", "OWN MB", "WITH THE EXECUTABLE'S PAGES")
	var worst float64
	for _, first := range []int{1, lines - 49} {
		input := fmt.Sprintf(`{"command":"view","path":"big.log","view_range":[%d,%d]}`, first, first+49)
		cmd := exec.CommandContext(ctx, binary, "call", "str_replace_based_edit_tool", input)
		cmd.Dir = r.dir
		cmd.Env = r.env()
		cmd.Stderr = os.Stderr
		start := time.Now()
		out, peak, err := outputAndPeak(cmd)
		if err != nil {
			return err
		}
		if !bytes.Contains(out, []byte(strconv.Itoa(first+49)+"\txxx")) {
			return fmt.Errorf("the view lacks its last line: %.200s", out)
		}
		r.row(fmt.Sprint("from line ", first), time.Since(start), peak["RssAnon"], peak["VmHWM"])
		worst = max(worst, peak["VmHWM"])
	}
	r.check("resident MB of a view", worst, "< 50", worst > 0 && worst < 50)
	return nil
}

// outputAndPeak runs a command, and returns its output and the peaks, in MB, of its own
// memory and of all that is resident. The latter is mostly the executable, of which the
// kernel maps more or less as its cache allows. The figure that wait reports includes ours.
func outputAndPeak(cmd *exec.Cmd) (out []byte, peak map[string]float64, err error) {
	peak = map[string]float64{}
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case err := <-done:
			return stdout.Bytes(), peak, err
		case <-time.After(500 * time.Microsecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			for _, field := range []string{"RssAnon", "VmHWM"} {
				_, value, _ := strings.Cut(string(status), field+":")
				var kib float64
				_, _ = fmt.Sscan(value, &kib)
				peak[field] = max(peak[field], kib*1024/1e6)
			}
		}
	}
}
