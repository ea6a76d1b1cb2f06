package main

import (
	"cmp"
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

func benchReplicas(ctx context.Context, r *report) (err error) {
	binary, err := r.binary(ctx)
	if err != nil {
		return err
	}
	db, err := pgtest.Start()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	address, err := db.NewDatabase()
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	var trips atomic.Int64
	go countRoundTrips(ctx, listener, db.Addr, &trips)

	echo, path := helperArgv("mcp-echo"), filepath.Join(r.dir, "replicas.json")
	config, _ := json.Marshal(map[string]any{
		"store":      strings.Replace(address, db.Addr, listener.Addr().String(), 1),
		"mcpServers": map[string]any{"echo": map[string]any{"command": echo[0], "args": echo[1:], "prefix": ""}},
		"policy":     []map[string]string{{"tool": "record", "then": "allow"}},
	})
	if err := os.WriteFile(path, config, 0o600); err != nil {
		return err
	}
	create := exec.CommandContext(ctx, binary, "tokens", "create", "bench", "-c", path)
	create.Env = r.env()
	token, err := create.Output()
	if err != nil {
		return fmt.Errorf("tokens create: %w", err)
	}

	var replicas []*gateway
	defer func() {
		for _, g := range replicas {
			g.Terminate(5 * time.Second)
		}
	}()
	r.table("REPLICAS", "CALL", "CALLS/S", "ROUND TRIPS/CALL", "CPU/CALL IN SERVE", "P99")
	for range 2 {
		spec := proc.Spec{Argv: []string{binary, "serve", "-c", path, "--http", "0"}, Dir: r.dir, Env: envMap(r.env())}
		p, session, err := startHTTP(ctx, spec, strings.TrimSpace(string(token)))
		if err != nil {
			return err
		}
		g := &gateway{Process: p, mcpSession: session}
		replicas = append(replicas, g)
		g.lastID.Store(int64(len(replicas)) << 40) // no call is like one of the other's
		if err := errors.Join(loadReplicas(ctx, r, replicas, "read", "echo", &trips), loadReplicas(ctx, r, replicas, "write", "record", &trips)); err != nil {
			return err
		}
	}
	return nil
}

// loadReplicas loads all replicas at once, after a second that warms them up.
func loadReplicas(ctx context.Context, r *report, replicas []*gateway, name, tool string, trips *atomic.Int64) error {
	cpu := func() (sum time.Duration) {
		for _, g := range replicas {
			sum += processCPU(g.Pid())
		}
		return sum
	}
	for _, length := range []time.Duration{time.Second, 3 * time.Second} {
		var all sync.WaitGroup
		each, errs := make([][]time.Duration, len(replicas)), make([]error, len(replicas))
		start, cpuBefore, tripsBefore := time.Now(), cpu(), trips.Load()
		for i, g := range replicas {
			all.Go(func() { each[i], errs[i] = g.load(ctx, tool, 1, length) })
		}
		if all.Wait(); cmp.Or(errs...) != nil {
			return cmp.Or(errs...)
		}
		if latencies := slices.Concat(each...); length > time.Second {
			n := float64(len(latencies))
			r.row(len(replicas), name, int(n/time.Since(start).Seconds()), float64(trips.Load()-tripsBefore)/n,
				(cpu()-cpuBefore)/time.Duration(n), percentile(latencies, 99))
		}
	}
	return nil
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
