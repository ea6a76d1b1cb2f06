package store_test

import (
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/store"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func at(second int) time.Time { return epoch.Add(time.Duration(second) * time.Second) }

func TestSummaries(t *testing.T) { checkSummaries(t, open(t, newPath(t))) }

// checkSummaries uses 3,000 calls, one a second: two blocks, and records that are in none.
func checkSummaries(t *testing.T, db *store.DB) {
	ctx := t.Context()
	for from := 0; from < 3000; from += 500 {
		batch := toolcrib.Batch{Lazy: true}
		for i := from; i < from+500; i++ {
			r := toolcrib.AuditRecord{Time: at(i), Tool: "get", Outcome: "ok", Duration: time.Duration(i+1) * time.Millisecond}
			if i%3 == 0 {
				r.Tool, r.Facts = "bash", toolcrib.Facts{"programs": {"git", []string{"git", "make"}[i%2]}}
			}
			if i%30 == 0 {
				r.Outcome = "internal"
			}
			batch.Audit = append(batch.Audit, r)
		}
		if err := db.Commit(ctx, &batch); err != nil {
			t.Fatal(err)
		}
	}
	near := func(got time.Duration, ms float64) bool { return math.Abs(got.Seconds()*1000/ms-1) < 0.005 }

	tools := must(db.Summary(ctx, toolcrib.AuditQuery{}))
	if len(tools) != 2 || tools[0].Tool != "get" || tools[0].Calls != 2000 || tools[0].Failed() != 0 ||
		tools[1].Errors["internal"] != 100 || !near(tools[0].P50, 1500) || !near(tools[0].P99, 2970) {
		t.Errorf("summary: %+v", tools)
	}
	periods, tools, err := db.Timeline(ctx, toolcrib.AuditQuery{Tool: "bash", Since: at(900), Until: at(4000)}, 20*time.Minute)
	if err != nil || len(tools) != 1 || tools[0].Calls != 700 {
		t.Fatalf("timeline: %+v, %v", tools, err)
	}
	if got := fmt.Sprint(len(periods), periods[0].Calls, periods[0].Failed(), periods[1].Calls, periods[2].Calls); got != "3 400 40 300 0" || !near(periods[1].P50, 2548) {
		t.Errorf("timeline: %+v", periods)
	}
	if _, _, err := db.Timeline(ctx, toolcrib.AuditQuery{Since: at(0), Until: at(3000)}, time.Second); err == nil {
		t.Error("a timeline of 3,000 periods was not refused")
	}
	programs := must(db.Programs(ctx, toolcrib.AuditQuery{Until: at(2400)}))
	if want := []store.ProgramCount{{Program: "git", Calls: 800}, {Program: "make", Calls: 400}}; !reflect.DeepEqual(programs, want) {
		t.Errorf("programs: %+v", programs)
	}

	left := 3000
	for _, before := range []int{1500, 1500, 2500, 9000} {
		left -= must(db.Prune(ctx, at(before)))
		listed, summed := len(must(db.Audit(ctx, toolcrib.AuditQuery{}))), 0
		for _, tool := range must(db.Summary(ctx, toolcrib.AuditQuery{})) {
			summed += tool.Calls
		}
		if want := max(3000-before, 0); left != want || listed != want || summed != want {
			t.Errorf("after pruning to %d: %d left, %d listed, %d summed", before, left, listed, summed)
		}
	}
	if err := db.Commit(ctx, &toolcrib.Batch{Audit: make([]toolcrib.AuditRecord, 100)}); err != nil {
		t.Fatal(err)
	}
	if trail := must(db.Audit(ctx, toolcrib.AuditQuery{After: 3000})); len(trail) != 100 {
		t.Errorf("after a prune, a follower sees %d of 100 new records", len(trail))
	}
}
