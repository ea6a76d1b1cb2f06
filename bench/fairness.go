package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/internal/retry"
)

func init() {
	register("fairness", "one caller's calls while another floods a hung API", benchFairness)
}

const (
	floodClients = 400
	// Idle and flooded phases alternate, so that a noisy moment of the machine falls on both.
	fairnessRounds = 3
	// A phase outlasts the time-out of the hung calls, so the flood renews itself in it.
	fairnessPhase = 5 * time.Second
)

// fairnessConfig takes the URL of the API. All limits but the time-out are the defaults.
const fairnessConfig = `limits: {timeout: 4s}
tools:
  - {name: hung, description: Never answers., effect: read, http: "%[1]s/hung"}
  - {name: read, description: Answers at once., effect: read, http: "%[1]s/healthy"}
  - {name: write, description: Answers at once., effect: write, http: {method: POST, url: "%[1]s/healthy"}}
policy:
  - {tool: write, then: allow}
`

const healthyAnswer = "all is well"

// latencies holds how long calls took, by tool.
type latencies map[string][]time.Duration

var healthyTools = []string{"read", "write"}

func benchFairness(ctx context.Context, r *report) error {
	var hungRequests atomic.Int64
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/hung" {
			hungRequests.Add(1)
			<-req.Context().Done()
			return
		}
		fmt.Fprint(w, healthyAnswer)
	}))
	defer api.Close()
	server, err := startFairnessServer(ctx, r, api.URL)
	if err != nil {
		return err
	}
	defer server.Terminate(5 * time.Second)

	idle := latencies{}
	flooded := latencies{}
	for range fairnessRounds {
		if err := idle.measure(ctx, server.bystander); err != nil {
			return err
		}
		stopFlood := flood(ctx, server.flooder)
		err := flooded.measure(ctx, server.bystander)
		stopFlood()
		if err != nil {
			return err
		}
	}

	r.table("THE OTHER CALLER", "CALLS", "P50", "P99", "LONGEST")
	row := func(name string, times []time.Duration) {
		r.row(name, len(times), percentile(times, 50), percentile(times, 99), slices.Max(times))
	}
	for _, tool := range healthyTools {
		row(tool+", idle", idle[tool])
		row(tool+", in the flood", flooded[tool])
		r.atMost("p99 of a "+tool+" in the flood", percentile(flooded[tool], 99), 2*percentile(idle[tool], 99))
	}
	r.check("calls that hung in the API", hungRequests.Load(), "some", hungRequests.Load() > 0)
	return nil
}

// A fairnessServer is the binary, with a session for each of two callers.
type fairnessServer struct {
	*proc.Process
	flooder, bystander *mcpSession
}

func startFairnessServer(ctx context.Context, r *report, apiURL string) (*fairnessServer, error) {
	binary, err := r.binary(ctx)
	if err != nil {
		return nil, err
	}
	config := filepath.Join(r.dir, "fairness.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, fairnessConfig, apiURL), 0o600); err != nil {
		return nil, err
	}
	tokens := map[string]string{}
	for _, name := range []string{"flooder", "bystander"} {
		create := exec.CommandContext(ctx, binary, "tokens", "create", name, "-c", config)
		create.Env = r.env()
		out, err := create.CombinedOutput()
		if err != nil {
			return nil, fmt.Errorf("tokens create: %w\n%s", err, out)
		}
		tokens[name], _, _ = strings.Cut(string(out), "\n")
	}

	argv := []string{binary, "serve", "-c", config, "--http", "127.0.0.1:0"}
	p, flooder, err := startHTTP(ctx, proc.Spec{Argv: argv, Dir: r.dir, Env: envMap(r.env())}, tokens["flooder"])
	if err != nil {
		return nil, err
	}
	bystander, err := openSession(ctx, flooder.url, tokens["bystander"])
	if err != nil {
		p.Terminate(time.Second)
		return nil, err
	}
	return &fairnessServer{Process: p, flooder: flooder, bystander: bystander}, nil
}

// flood keeps floodClients calls to the hung API open, until stop is called.
func flood(ctx context.Context, s *mcpSession) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var clients sync.WaitGroup
	for range floodClients {
		clients.Go(func() {
			var body bytes.Buffer
			for ctx.Err() == nil {
				_ = s.callWithoutInput(ctx, "hung", &body) // every one of them fails
			}
		})
	}
	return func() {
		cancel()
		clients.Wait()
	}
}

// measure calls the healthy tools in turn for one phase, and adds how long each call took.
func (l latencies) measure(ctx context.Context, s *mcpSession) error {
	var body bytes.Buffer
	for end := time.Now().Add(fairnessPhase); time.Now().Before(end); {
		for _, tool := range healthyTools {
			start := time.Now()
			if err := s.callWithoutInput(ctx, tool, &body); err != nil {
				return err
			}
			l[tool] = append(l[tool], time.Since(start))
			if !bytes.Contains(body.Bytes(), []byte(healthyAnswer)) {
				return fmt.Errorf("a wrong result: %.300s", &body)
			}
		}
		if err := retry.Sleep(ctx, time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func (s *mcpSession) callWithoutInput(ctx context.Context, tool string, body *bytes.Buffer) error {
	const call = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q}}`
	_, err := s.post(ctx, fmt.Sprintf(call, s.lastID.Add(1), tool), body)
	return err
}
