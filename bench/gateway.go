package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/internal/proc"
)

func init() {
	register("gateway", "HTTP in front of one stdio echo server, 32 calls in flight, beside supergateway and a plain go-sdk relay", benchGateway)
}

const (
	gatewayRounds = 5
	gatewayToken  = "a-token-for-the-benchmark"
)

// loopbackOnly is loaded into supergateway, which has no option for its address.
const loopbackOnly = `const net = require("net"), listen = net.Server.prototype.listen;
net.Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.error("http://127.0.0.1:" + this.address().port + "/mcp"));
};`

// A gateway is one contender, with a session open.
type gateway struct {
	name string
	*proc.Process
	*mcpSession
}

func benchGateway(ctx context.Context, r *report) error {
	if runtime.GOOS != "linux" {
		return errors.New("it reads memory and CPU time from /proc, so it needs Linux")
	}
	binary, err := r.binary(ctx)
	if err != nil {
		return err
	}
	gateways, err := startGateways(ctx, r, binary)
	stop := func() {
		for _, g := range gateways {
			g.Terminate(5 * time.Second)
		}
	}
	defer stop()
	if err != nil {
		return err
	}
	r.table("RESULT", "GATEWAY", "CALLS/S", "CPU/CALL", "P99")
	for _, c := range []struct {
		name   string
		repeat int
		target float64
	}{{"200 B", 1, 3}, {"100 KB", 500, 1.5}} {
		rates, err := raceGateways(ctx, r, gateways, c.name, "echo", c.repeat)
		if err != nil {
			return err
		}
		r.atLeast("calls a second over supergateway's, "+c.name, rates[0]/rates[1], c.target)
	}
	var peaks []float64
	for _, g := range gateways {
		peaks = append(peaks, peakMemory(g.Pid()))
	}
	// The others keep no record, so nothing compares with a write's durable claim.
	if _, err := raceGateways(ctx, r, gateways[:1], "200 B, a write", "record", 1); err != nil {
		return err
	}
	r.table("GATEWAY", "PEAK MEMORY, MiB")
	for i, g := range gateways {
		r.row(g.name, peaks[i])
	}
	r.atLeast("supergateway's peak memory over ours", peaks[1]/peaks[0], 5)
	stop()
	return benchLockedStart(ctx, r, binary)
}

// startGateways returns ours, supergateway and the relay, or those that started before an error.
func startGateways(ctx context.Context, r *report, binary string) (gateways []*gateway, err error) {
	supergateway, err := exec.LookPath("supergateway")
	if err != nil {
		return nil, errors.New(`supergateway is not on PATH; set TOOLCRIB_CI_CACHE to a folder and source .ci/install.d/mcp.sh`)
	}
	echo := helperArgv("mcp-echo")
	// The store, the audit trail and authentication are the defaults.
	config, _ := json.Marshal(map[string]any{
		"mcpServers": map[string]any{"echo": map[string]any{"command": echo[0], "args": echo[1:], "prefix": ""}},
		"policy": []map[string]string{
			{"tool": "echo", "when": "input.repeat > 1000", "then": "deny"},
			{"tool": "record", "then": "allow"},
		},
		"serve": map[string]string{"token": gatewayToken},
	})
	configPath, preload := filepath.Join(r.dir, "gateway.json"), filepath.Join(r.dir, "loopback.cjs")
	if err := errors.Join(os.WriteFile(configPath, config, 0o600), os.WriteFile(preload, []byte(loopbackOnly), 0o600)); err != nil {
		return nil, err
	}
	for _, c := range []struct {
		name string
		argv []string
	}{
		{"toolcrib", []string{binary, "serve", "-c", configPath, "--http", "127.0.0.1:0"}},
		// Without --stateful it starts a server for every call.
		{"supergateway", []string{
			"node", "--require", preload, supergateway, "--stdio", "'" + strings.Join(echo, "' '") + "'",
			"--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none",
		}},
		{"go-sdk relay", helperArgv("mcp-relay", echo...)},
	} {
		p, session, err := startHTTP(ctx, proc.Spec{Argv: c.argv, Dir: r.dir, Env: envMap(r.env())}, gatewayToken)
		if err != nil {
			return gateways, fmt.Errorf("%s: %w", c.name, err)
		}
		gateways = append(gateways, &gateway{c.name, p, session})
	}
	return gateways, nil
}

// startHTTP starts a server that prints its URL, and opens a session with it.
func startHTTP(ctx context.Context, spec proc.Spec, token string) (p *proc.Process, session *mcpSession, err error) {
	if p, err = proc.Start(spec); err != nil {
		return nil, nil, err
	}
	url, err := awaitURL(ctx, p)
	if err == nil {
		session, err = openSession(ctx, url, token)
	}
	if err != nil {
		p.Terminate(time.Second)
		return nil, nil, fmt.Errorf("%w\n%s", err, p.StderrTail())
	}
	return p, session, nil
}

func envMap(env []string) map[string]string {
	m := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		m[name] = value
	}
	return m
}

func awaitURL(ctx context.Context, p *proc.Process) (string, error) {
	endpoint := regexp.MustCompile(`http://127\.0\.0\.1:\d+/mcp`)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if url := endpoint.FindString(p.StderrTail()); url != "" {
			return url, nil
		}
		select {
		case <-p.Done():
			return "", errors.New("it exited")
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
	return "", errors.New("it printed no URL")
}

// raceGateways loads the gateways in turn, so that noise meets them alike, and
// returns the median rate of each. The first round only warms them up.
func raceGateways(ctx context.Context, r *report, gateways []*gateway, name, tool string, repeat int) (rates []float64, err error) {
	type sample struct {
		rate     float64
		cpu, p99 time.Duration
	}
	samples := make([][]sample, len(gateways))
	for range 1 + gatewayRounds {
		for i, g := range gateways {
			cpu, start := processCPU(g.Pid()), time.Now()
			latencies, err := g.load(ctx, tool, repeat, time.Second)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", g.name, err)
			}
			n := len(latencies)
			samples[i] = append(samples[i], sample{float64(n) / time.Since(start).Seconds(), (processCPU(g.Pid()) - cpu) / time.Duration(n), percentile(latencies, 99)})
		}
	}
	for i, g := range gateways {
		median := slices.SortedFunc(slices.Values(samples[i][1:]), func(a, b sample) int { return cmp.Compare(a.rate, b.rate) })[gatewayRounds/2]
		r.row(name, g.name, int(median.rate), median.cpu, median.p99)
		rates = append(rates, median.rate)
	}
	return rates, nil
}

// procField returns a number from a file of /proc: the nth word after the last marker.
func procField(pid int, file, marker string, n int) float64 {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)) // a process that has gone fails its calls
	text := string(data)
	if i := strings.LastIndex(text, marker); i >= 0 {
		value, _ := strconv.ParseFloat(strings.Fields(text[i+len(marker):])[n], 64)
		return value
	}
	return 0
}

func peakMemory(pid int) (mib float64) { return procField(pid, "status", "VmHWM:", 0) / 1024 }

// processCPU returns the user and system time of a process, without its children's.
func processCPU(pid int) time.Duration {
	return time.Duration(procField(pid, "stat", ")", 11)+procField(pid, "stat", ")", 12)) * 10 * time.Millisecond
}
