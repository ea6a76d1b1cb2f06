package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/policy"
	"github.com/toolcrib/toolcrib/store"
)

func init() {
	register("store", "what policy, audit and durable runs cost on SQLite", benchStore)
	registerHelper("store-writes", storeWrites)
}

func benchStore(ctx context.Context, r *report) error {
	return runParts(ctx, r, storeReads, storeSyncs, storeResume, storeQueries)
}

// runParts runs each part of a comparison, even after one has failed.
func runParts(ctx context.Context, r *report, parts ...func(context.Context, *report) error) error {
	var errs []error
	for _, part := range parts {
		errs = append(errs, part(ctx, r))
	}
	return errors.Join(errs...)
}

type storeOrder struct {
	OrderID string `json:"order_id"`
	Cents   int64  `json:"cents"`
}

const storeInput = `{"order_id":"ord_8a31","cents":1200}`

func storeCrib(ctx context.Context, opts *toolcrib.Options) (*toolcrib.Crib, error) {
	handle := func(_ context.Context, in storeOrder) (string, error) {
		return in.OrderID + " was shipped on Monday.", nil
	}
	return toolcrib.New(ctx, opts,
		toolcrib.Func("get_order", "Looks up one order.", handle).ReadOnly(),
		toolcrib.Func("refund", "Refunds an order.", handle),
	)
}

// withStoreCrib opens a store and a Crib under five rules, all of which each call is tested against.
func withStoreCrib(ctx context.Context, path string, use func(*toolcrib.Crib) error) error {
	rules, err := policy.New(policy.Set{Rules: []policy.Rule{
		{When: "input.cents > 5000", Then: toolcrib.Ask},
		{When: `input.order_id matches "^test_"`, Then: toolcrib.Deny},
		{When: `"suspended" in caller.groups`, Then: toolcrib.Deny},
		{When: `untrusted && effect != "read"`, Then: toolcrib.Ask},
		{Tools: []string{"get_*", "refund"}, Then: toolcrib.Allow},
	}})
	if err != nil {
		return err
	}
	db, err := store.Open(ctx, path)
	if err != nil {
		return err
	}
	defer db.Close()
	crib, err := storeCrib(ctx, &toolcrib.Options{Store: db, Policy: rules})
	if err != nil {
		return err
	}
	defer crib.Close()
	if err := use(crib); err != nil {
		return err
	}
	return crib.Flush(ctx)
}

func storeCalls(ctx context.Context, crib *toolcrib.Crib, tool string, n int) error {
	for range n {
		result, err := crib.Dispatch(ctx, toolcrib.Call{Tool: tool, Input: []byte(storeInput)})
		if err != nil {
			return err
		}
		if result.Err != nil || result.Pending != nil {
			return fmt.Errorf("%s did not run: %+v", tool, result)
		}
	}
	return nil
}

// forgetfulStore keeps no audit trail.
type forgetfulStore struct{ toolcrib.Store }

func (s forgetfulStore) Commit(ctx context.Context, batch *toolcrib.Batch) error {
	withoutAudit := *batch
	withoutAudit.Audit = nil
	return s.Store.Commit(ctx, &withoutAudit)
}

// readCost returns the mean cost of a read, with its share of writing the audit trail.
func readCost(ctx context.Context, crib *toolcrib.Crib) (cost, error) {
	const calls = 50_000
	all, err := measure(1, func() error {
		if err := storeCalls(ctx, crib, "get_order", calls); err != nil {
			return err
		}
		return crib.Flush(ctx)
	})
	return cost{cpu: all.cpu / calls, wall: all.wall / calls}, err
}

func storeReads(ctx context.Context, r *report) error {
	crib, err := storeCrib(ctx, &toolcrib.Options{Store: forgetfulStore{toolcrib.NewMemoryStore()}})
	if err != nil {
		return err
	}
	defer crib.Close()
	bare, err := readCost(ctx, crib)
	if err != nil {
		return err
	}
	var guarded cost
	err = withStoreCrib(ctx, filepath.Join(r.dir, "reads.db"), func(crib *toolcrib.Crib) (err error) {
		guarded, err = readCost(ctx, crib)
		return err
	})
	if err != nil {
		return err
	}
	r.table("ONE READ", "CPU", "WALL")
	r.row("no policy, records dropped", bare.cpu, bare.wall)
	r.row("five rules, records in SQLite", guarded.cpu, guarded.wall)
	r.atMost("CPU that policy and audit add to a read", guarded.cpu-bare.cpu, 40*time.Microsecond)
	return nil
}

// storeWrites takes a path, a number of callers and the calls of each, and prints the time taken.
func storeWrites(args []string) error {
	ctx := context.Background()
	callers, _ := strconv.Atoi(args[1])
	each, _ := strconv.Atoi(args[2])
	return withStoreCrib(ctx, args[0], func(crib *toolcrib.Crib) error {
		errs := make([]error, callers)
		start := time.Now()
		var wg sync.WaitGroup
		for i := range callers {
			ctx := toolcrib.WithCaller(ctx, toolcrib.Caller{ID: strconv.Itoa(i)})
			wg.Go(func() { errs[i] = storeCalls(ctx, crib, "refund", each) })
		}
		wg.Wait()
		fmt.Print(time.Since(start))
		return errors.Join(errs...)
	})
}

// storeSyncs counts system calls with strace, and times the same work without it.
func storeSyncs(ctx context.Context, r *report) error {
	if _, err := exec.LookPath("strace"); err != nil {
		r.check("syncs for each write", "not measured", "strace on PATH", false)
		return nil
	}
	const writes = 3200
	path := filepath.Join(r.dir, "writes.db")
	r.table("CONCURRENT WRITERS", "SYNCS A WRITE", "WRITES A SECOND")
	for _, callers := range []int{1, 8, 64} {
		argv := helperArgv("store-writes", path, strconv.Itoa(callers), strconv.Itoa(writes/callers))
		took, err := timeWrites(ctx, argv)
		if err != nil {
			return err
		}
		count, err := countSyncs(ctx, filepath.Join(r.dir, "trace"), argv)
		if err != nil {
			return err
		}
		syncs := float64(count) / writes
		r.row(callers, syncs, int(writes/took.Seconds()))
		switch callers {
		case 1:
			r.check("syncs for a lone write", syncs, "≤ 2, and 1% for checkpoints", syncs > 0 && syncs <= 2.02)
		case 64:
			r.check("syncs for each of 64 concurrent writes", syncs, "< 1", syncs > 0 && syncs < 1)
		}
	}
	return nil
}

// timeWrites runs the helper store-writes, and returns the time that it prints.
func timeWrites(ctx context.Context, argv []string) (time.Duration, error) {
	out, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("%w: %s", err, out)
	}
	return time.ParseDuration(string(out))
}

// countSyncs runs a command under strace, which writes to the file at trace.
func countSyncs(ctx context.Context, trace string, argv []string) (int, error) {
	args := append([]string{"-f", "--seccomp-bpf", "-o", trace, "-e", "trace=fsync,fdatasync"}, argv...)
	if out, err := exec.CommandContext(ctx, "strace", args...).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%w: %s", err, out)
	}
	calls, err := os.ReadFile(trace)
	return strings.Count(string(calls), "sync("), err
}
