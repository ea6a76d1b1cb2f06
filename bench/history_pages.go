package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/internal/keys"
)

const (
	pageSize   = 100
	pagesInRow = 20
)

// A pager reads the page of a list at a cursor.
type pager func(cursor string) (items int, next string, err error)

// A listCase is one filter and order of a list.
type listCase struct {
	name  string
	pager pager
	empty bool // nothing passes the filter
}

// historyPages times pages among a million runs and a million approvals, on SQLite.
func historyPages(ctx context.Context, r *report) error {
	start := time.Now()
	sample, err := makeSample(ctx)
	if err != nil {
		return err
	}
	middle := start.Add(time.Since(start) / 2)

	runs := filepath.Join(r.dir, "runs.db")
	approvals := filepath.Join(r.dir, "approvals.db")
	var runsErr, approvalsErr error
	var fills sync.WaitGroup
	fills.Go(func() { runsErr = multiply(ctx, sample, keys.Run, runs) })
	fills.Go(func() { approvalsErr = multiply(ctx, sample, keys.Approval, approvals) })
	fills.Wait()
	if err := errors.Join(runsErr, approvalsErr); err != nil {
		return err
	}

	err = withStoreCrib(ctx, runs, func(crib *toolcrib.Crib) error {
		return timePages(r, "runs", runCases(ctx, crib, middle))
	})
	if err != nil {
		return err
	}
	return withStoreCrib(ctx, approvals, func(crib *toolcrib.Crib) error {
		return timePages(r, "approvals", approvalCases(ctx, crib, middle))
	})
}

func runCases(ctx context.Context, crib *toolcrib.Crib, middle time.Time) []listCase {
	type query = agent.RunQuery
	list := func(q query) pager {
		return func(cursor string) (int, string, error) {
			q.Cursor = cursor
			page, err := agent.ListRuns(ctx, crib, q)
			return len(page.Items), page.Next, err
		}
	}
	return []listCase{
		{name: "the newest", pager: list(query{})},
		{name: "the oldest", pager: list(query{Oldest: true})},
		{name: "from the middle", pager: list(query{Until: middle})},
		{name: "waiting", pager: list(query{Status: agent.Waiting})},
		{name: "of one caller", pager: list(query{Caller: "user3"})},
		{name: "done, of one caller, from the middle", pager: list(query{Status: agent.Done, Caller: "user3", Until: middle})},
		{name: "of a caller with none", pager: list(query{Caller: "nobody"}), empty: true},
	}
}

func approvalCases(ctx context.Context, crib *toolcrib.Crib, middle time.Time) []listCase {
	type query = toolcrib.ApprovalQuery
	list := func(q query) pager {
		return func(cursor string) (int, string, error) {
			q.Cursor = cursor
			page, err := crib.ListApprovals(ctx, q)
			return len(page.Items), page.Next, err
		}
	}
	return []listCase{
		{name: "the newest", pager: list(query{})},
		{name: "pending, the oldest", pager: list(query{Status: toolcrib.Pending, Oldest: true})},
		{name: "from the middle", pager: list(query{Until: middle})},
		{name: "of one caller", pager: list(query{Caller: "user3"})},
		{name: "denied, of one tool, from the middle", pager: list(query{Status: toolcrib.Denied, Tool: "tool2", Until: middle})},
		{name: "of one caller, and a tool never used", pager: list(query{Caller: "user3", Tool: "unused"}), empty: true},
	}
}

// timePages reads some pages in a row for each case, each page once, and checks the slowest of all.
func timePages(r *report, what string, cases []listCase) error {
	r.table("PAGES OF 100 AMONG A MILLION: "+what, "FIRST", "MEDIAN OF 20", "SLOWEST")
	var slowest time.Duration
	for _, c := range cases {
		times, err := followPages(c)
		if err != nil {
			return fmt.Errorf("%s, %s: %w", what, c.name, err)
		}
		r.row(c.name, times[0], percentile(times, 50), percentile(times, 100))
		slowest = max(slowest, percentile(times, 100))
	}
	r.atMost("the slowest page among a million "+what, slowest, 50*time.Millisecond)
	return nil
}

func followPages(c listCase) ([]time.Duration, error) {
	want := pageSize
	if c.empty {
		want = 0
	}
	var times []time.Duration
	cursor := ""
	for range pagesInRow {
		start := time.Now()
		items, next, err := c.pager(cursor)
		if err != nil {
			return nil, err
		}
		times = append(times, time.Since(start))
		if items != want {
			return nil, fmt.Errorf("page %d has %d items, not %d", len(times), items, want)
		}
		cursor = next
	}
	return times, nil
}
