package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolcrib/toolcrib/internal/proc"
	"github.com/toolcrib/toolcrib/internal/testkit/pgtest"
)

func init() {
	register("replicas", "one replica and two over PostgreSQL, with a named token and 32 calls in flight on each", benchReplicas)
}

func benchReplicas(ctx context.Context, r *report) error {
	binary, err := r.binary(ctx)
	if err != nil {
		return err
	}
	db, err := pgtest.Start()
	if err != nil {
		return err
	}
	defer db.Close()
	address, err := db.NewDatabase()
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	var c cluster
	go countRoundTrips(ctx, listener, db.Addr, &c.trips)

	path := filepath.Join(r.dir, "replicas.json")
	if err := writeReplicaConfig(path, strings.Replace(address, db.Addr, listener.Addr().String(), 1)); err != nil {
		return err
	}
	create := exec.CommandContext(ctx, binary, "tokens", "create", "bench", "-c", path)
	create.Env = r.env()
	token, err := create.Output()
	if err != nil {
		return fmt.Errorf("tokens create: %w", err)
	}

	r.table("REPLICAS", "CALL", "CALLS/S", "ROUND TRIPS/CALL", "CPU/CALL IN SERVE", "P99")
	for range 2 {
		spec := proc.Spec{Argv: []string{binary, "serve", "-c", path, "--http", "0"}, Dir: r.dir, Env: envMap(r.env())}
		p, session, err := startHTTP(ctx, spec, strings.TrimSpace(string(token)))
		if err != nil {
			return err
		}
		g := &gateway{Process: p, mcpSession: session}
		defer g.Terminate(5 * time.Second)
		c.replicas = append(c.replicas, g)
		g.lastID.Store(int64(len(c.replicas)) << 40) // so that no two replicas get identical calls
		if err := c.measure(ctx, r, "read", "echo"); err != nil {
			return err
		}
		if err := c.measure(ctx, r, "write", "record"); err != nil {
			return err
		}
	}
	return nil
}

func writeReplicaConfig(path, store string) error {
	echo := helperArgv("mcp-echo")
	config, err := json.Marshal(map[string]any{
		"store":      store,
		"mcpServers": map[string]any{"echo": map[string]any{"command": echo[0], "args": echo[1:], "prefix": "", "stateless": true}},
		"policy":     []map[string]string{{"tool": "record", "then": "allow"}},
	})
	if err != nil {
		return err
	}
	return os.WriteFile(path, config, 0o600)
}

// A cluster is replicas that share one database.
type cluster struct {
	replicas []*gateway
	trips    atomic.Int64 // to the database and back
}

// measure adds a row for calls to one tool, after a second that warms the replicas up.
func (c *cluster) measure(ctx context.Context, r *report, name, tool string) error {
	if _, err := c.load(ctx, tool, time.Second); err != nil {
		return err
	}
	start := time.Now()
	cpuBefore := c.cpu()
	tripsBefore := c.trips.Load()
	latencies, err := c.load(ctx, tool, 3*time.Second)
	if err != nil {
		return err
	}
	calls := float64(len(latencies))
	rate := int(calls / time.Since(start).Seconds())
	trips := float64(c.trips.Load()-tripsBefore) / calls
	cpu := (c.cpu() - cpuBefore) / time.Duration(calls)
	r.row(len(c.replicas), name, rate, trips, cpu, percentile(latencies, 99))
	return nil
}

// load calls a tool on all replicas at once, and returns how long each call took.
func (c *cluster) load(ctx context.Context, tool string, length time.Duration) ([]time.Duration, error) {
	latencies := make([][]time.Duration, len(c.replicas))
	errs := make([]error, len(c.replicas))
	var all sync.WaitGroup
	for i, g := range c.replicas {
		all.Go(func() { latencies[i], errs[i] = g.load(ctx, tool, 1, length) })
	}
	all.Wait()
	return slices.Concat(latencies...), errors.Join(errs...)
}

func (c *cluster) cpu() time.Duration {
	var sum time.Duration
	for _, g := range c.replicas {
		sum += processCPU(g.Pid())
	}
	return sum
}

// countRoundTrips relays connections to the database, and counts each time that it
// answers after having been sent something.
func countRoundTrips(ctx context.Context, listener net.Listener, database string, trips *atomic.Int64) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			server, err := new(net.Dialer).DialContext(ctx, "tcp", database)
			if err != nil {
				return
			}
			var asked atomic.Bool
			go func() {
				defer server.Close()
				_, _ = io.Copy(server, io.TeeReader(client, onWrite(func() { asked.Store(true) })))
			}()
			_, _ = io.Copy(client, io.TeeReader(server, onWrite(func() {
				if asked.Swap(false) {
					trips.Add(1)
				}
			})))
		}()
	}
}

type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}
