package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/store"
)

// storeResume times a resume from the closed file to the moment that its request is ready.
func storeResume(ctx context.Context, r *report) error {
	const turns = 1000
	server, err := claudetest.Start()
	if err != nil {
		return err
	}
	defer server.Close()
	server.Respond(func(claudetest.Request) claudetest.Turn { return claudetest.Call("get_order", storeInput) })
	path := filepath.Join(r.dir, "run.db")
	err = withStoreCrib(ctx, path, func(crib *toolcrib.Crib) error {
		run, err := agent.New(server.Client(), crib, &agent.Options{MaxTurns: turns}).Send(ctx, "long", "Check every order.")
		if err == nil && run.Turns != turns {
			err = fmt.Errorf("the run stopped after %d turns: %s", run.Turns, run.Reason)
		}
		return err
	})
	if err != nil {
		return err
	}
	var samples []time.Duration
	for len(samples) < 9 {
		start := time.Now()
		noteRequest := func(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
			samples = append(samples, time.Since(start))
			return next(req)
		}
		client := server.Client(option.WithMiddleware(noteRequest))
		err := withStoreCrib(ctx, path, func(crib *toolcrib.Crib) error {
			_, err := agent.New(client, crib, &agent.Options{MaxTurns: 1}).Resume(ctx, "long")
			return err
		})
		if err != nil {
			return err
		}
	}
	r.atMost("open the store and resume a 1,000-turn run", percentile(samples, 50), 100*time.Millisecond)
	return nil
}

// fillTrail writes thirty days of calls by 200 callers to 60 tools, in runs of twenty.
func fillTrail(ctx context.Context, db *store.DB, records int, end time.Time) error {
	const batchSize = 5000
	random := rand.New(rand.NewPCG(1, 1))
	step := 30 * 24 * time.Hour / time.Duration(records)
	for first := 0; first < records; first += batchSize {
		batch := toolcrib.Batch{Lazy: true}
		for i := first; i < min(first+batchSize, records); i++ {
			jitter := time.Duration(random.Int64N(int64(step)))
			batch.Audit = append(batch.Audit, randomCall(random, i, end.Add(jitter-time.Duration(records-i)*step)))
		}
		if err := db.Commit(ctx, &batch); err != nil {
			return err
		}
	}
	return nil
}

func randomCall(random *rand.Rand, serial int, at time.Time) toolcrib.AuditRecord {
	record := toolcrib.AuditRecord{
		Time:     at,
		Call:     fmt.Sprint("call_", serial),
		Caller:   fmt.Sprint("user", random.IntN(200)),
		Run:      fmt.Sprintf("run_%016x", serial/20+random.IntN(8)),
		Tool:     fmt.Sprint("tool", random.IntN(60)),
		Door:     "mcp",
		Input:    []byte(storeInput),
		Decision: toolcrib.Allow,
		Outcome:  toolcrib.OutcomeOK,
		Duration: time.Duration(random.ExpFloat64() * 5e7),
	}
	if random.IntN(50) == 0 {
		record.Outcome = string(toolcrib.TransientFailure)
	}
	if record.Tool == "tool0" {
		record.Facts = toolcrib.Facts{"programs": {"git", fmt.Sprint("program", random.IntN(100))}}
	}
	return record
}

func storeQueries(ctx context.Context, r *report) error {
	db, err := store.Open(ctx, filepath.Join(r.dir, "trail.db"))
	if err != nil {
		return err
	}
	defer db.Close()
	now := time.Now()
	if err := fillTrail(ctx, db, 1_000_000, now); err != nil {
		return err
	}
	type query = toolcrib.AuditQuery
	daysAgo := func(n int) time.Time { return now.Add(-time.Duration(n) * 24 * time.Hour) }
	list := func(q query) func() (int, error) { return func() (int, error) { return rowsOf(db.Audit(ctx, q)) } }
	r.table("A MILLION AUDIT RECORDS", "ROWS", "MEDIAN", "CPU")
	var slowest time.Duration
	for _, c := range []struct {
		name string
		run  func() (int, error)
	}{
		{"the newest 100", list(query{Limit: 100})},
		{"the newest 100 of one tool", list(query{Tool: "tool7", Limit: 100})},
		{"one run", list(query{Run: fmt.Sprintf("run_%016x", 1234)})},
		{"one caller and one tool", list(query{Caller: "user3", Tool: "tool9"})},
		{"the failures of one day", list(query{Outcome: "transient_failure", Since: daysAgo(20), Until: daysAgo(19)})},
		{"four filters that nothing passes", list(query{Tool: "tool1", Door: "mcp", Outcome: "ok", Caller: "nobody"})},
		{"summary by tool", func() (int, error) { return rowsOf(db.Summary(ctx, query{})) }},
		{"chart of 30 days", func() (int, error) {
			periods, _, err := db.Timeline(ctx, query{Since: daysAgo(30), Until: now}, 6*time.Hour)
			return len(periods), err
		}},
		{"ranking of programs", func() (int, error) { return rowsOf(db.Programs(ctx, query{})) }},
	} {
		rows, took, err := medianQuery(c.run)
		if err != nil {
			return err
		}
		r.row(c.name, rows, took.wall, took.cpu)
		slowest = max(slowest, took.wall)
	}
	r.atMost("the slowest query on a million records", slowest, 100*time.Millisecond)
	return nil
}

// medianQuery runs a query five times, and returns its number of rows and its median cost.
func medianQuery(query func() (int, error)) (rows int, median cost, err error) {
	var walls, cpus []time.Duration
	for range 5 {
		took, err := measure(1, func() (err error) {
			rows, err = query()
			return err
		})
		if err != nil {
			return 0, cost{}, err
		}
		walls = append(walls, took.wall)
		cpus = append(cpus, took.cpu)
	}
	return rows, cost{cpu: percentile(cpus, 50), wall: percentile(walls, 50)}, nil
}

func rowsOf[T any](rows []T, err error) (int, error) { return len(rows), err }
