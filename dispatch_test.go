package toolcrib_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolcrib/toolcrib"
)

func TestArgumentCases(t *testing.T) {
	files, _ := filepath.Glob("testdata/cases/arguments/*.json")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			var c struct {
				Tool struct {
					Schema json.RawMessage `json:"input_schema"`
				}
				Input  json.RawMessage
				Expect struct {
					Receives json.RawMessage `json:"handler_receives"`
					Names    []string        `json:"error_names"`
				}
			}
			data, err := os.ReadFile(file)
			if err := errors.Join(err, json.Unmarshal(data, &c)); err != nil {
				t.Fatal(err)
			}
			var s spy
			crib := newCrib(t, nil, toolcrib.Raw("t", "", string(c.Tool.Schema), s.handle))
			result := dispatch(t.Context(), t, crib, call("t", string(c.Input)))
			if c.Expect.Names != nil {
				wantKind(t, result, toolcrib.InvalidInput, c.Expect.Names...)
				s.want(t)
				return
			}
			var want bytes.Buffer
			_ = json.Compact(&want, c.Expect.Receives)
			s.want(t, want.String())
			if got := audit(t, crib)[0].Input; string(got) != want.String() {
				t.Errorf("the audit trail has %s", got)
			}
		})
	}
}

func TestFailuresAreResults(t *testing.T) {
	var log bytes.Buffer
	var s spy
	crib := newCrib(t, &toolcrib.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}, s.tool("refund"),
		simple("fails", func(context.Context) (string, error) { return "", errors.New("dsn=private") }),
		simple("panics", func(context.Context) (string, error) { panic("dsn=private") }),
		simple("misses", func(context.Context) (string, error) {
			return "", fmt.Errorf("private: %w", toolcrib.Errorf(toolcrib.NotFound, "No order 7."))
		}),
		toolcrib.Raw("garbles", "", "", func(context.Context, *toolcrib.Call) (toolcrib.Result, error) {
			return toolcrib.Result{Structured: []byte("{")}, nil
		}))
	for _, c := range []struct {
		call toolcrib.Call
		kind toolcrib.Kind
		want string
	}{
		{call("fails", ""), toolcrib.Internal, "err_"},
		{call("panics", ""), toolcrib.Internal, "err_"},
		{call("garbles", ""), toolcrib.Internal, "err_"},
		{call("misses", ""), toolcrib.NotFound, "No order 7."},
		{call("refnud", ""), toolcrib.NotFound, "Did you mean refund?"},
		{call("refund", `{"cents":1,"cents":2}`), toolcrib.InvalidInput, "repeated"},
		{call("refund", `{"cents":`), toolcrib.InvalidInput, "EOF"},
	} {
		result := dispatch(t.Context(), t, crib, c.call)
		if wantKind(t, result, c.kind, c.want); strings.Contains(result.Text(), "private") {
			t.Errorf("the model reads %q", result.Text())
		}
	}
	if s.want(t); strings.Count(log.String(), "dsn=private") != 2 || len(audit(t, crib)) != 7 {
		t.Errorf("%d records, and the log has:\n%s", len(audit(t, crib)), &log)
	}
}

func TestOnlyDeclaredReadsAndIdempotentToolsAreRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries int
		flaky := func(kind toolcrib.Kind) toolcrib.Tool {
			return simple("t", func(context.Context) (string, error) { tries++; return "", toolcrib.Errorf(kind, "no") })
		}
		hinted := flaky(toolcrib.TransientFailure).ReadOnly()
		hinted.Foreign = true
		for i, c := range []struct {
			tool  toolcrib.Tool
			tries int
		}{
			{flaky(toolcrib.TransientFailure).ReadOnly(), 3}, {flaky(toolcrib.TransientFailure).Idempotent(), 3},
			{flaky(toolcrib.TransientFailure), 1}, {flaky(toolcrib.NotFound).ReadOnly(), 1}, {hinted, 1},
		} {
			tries = 0
			if dispatch(t.Context(), t, newCrib(t, nil, c.tool), call("t", "")); tries != c.tries {
				t.Errorf("case %d ran %d times; want %d", i, tries, c.tries)
			}
		}
	})
}

func TestDeadlinesAndCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := func(ctx context.Context) (string, error) {
			select {
			case <-time.After(10 * time.Second):
				return "done", nil
			case <-ctx.Done():
				return "", ctx.Err()
			}
		}
		deaf := func(context.Context) (string, error) { time.Sleep(time.Hour); return "", nil }
		crib := newCrib(t, nil, simple("read", slow).ReadOnly(), simple("write", slow), simple("deaf", deaf).WithTimeout(time.Second))
		cancelled := func(tool string, cause error) toolcrib.Result {
			ctx, cancel := context.WithCancelCause(t.Context())
			time.AfterFunc(time.Second, func() { cancel(cause) })
			return dispatch(ctx, t, crib, call(tool, ""))
		}
		wantKind(t, cancelled("read", nil), toolcrib.TransientFailure, "cancelled")
		wantText(t, cancelled("read", toolcrib.ErrDraining), "done")
		if r := cancelled("write", nil); r.Text() != "done" {
			t.Errorf("a write whose caller went away gave %q", r.Text())
		}
		dispatch(t.Context(), t, crib, call("write", "")) // collects the result of the abandoned call
		wantKind(t, cancelled("write", toolcrib.ErrAbort), toolcrib.OutcomeUnknown)
		wantKind(t, dispatch(t.Context(), t, crib, call("deaf", "")), toolcrib.OutcomeUnknown, "timed out")
		time.Sleep(2 * time.Hour)
	})
}

func TestConcurrencyLimitAndOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var now, most int
		var order []string
		tool := toolcrib.Raw("free", "", centsSchema, func(_ context.Context, c *toolcrib.Call) (toolcrib.Result, error) {
			mu.Lock()
			now++
			most = max(most, now)
			if c.Tool == "ordered" {
				order = append(order, string(c.Input))
			}
			mu.Unlock()
			time.Sleep(time.Second)
			mu.Lock()
			defer mu.Unlock()
			now--
			return toolcrib.Result{}, nil
		})
		ordered := tool
		ordered.Name, ordered.OrderKey, ordered.SkipText = "ordered", "k", "Not executed."
		crib := newCrib(t, &toolcrib.Options{Concurrency: 3}, tool, ordered)
		var calls []toolcrib.Call
		for _, cents := range []int{1, 2, 3, 0, 5} {
			calls = append(calls, call("free", ""), call("ordered", fmt.Sprintf(`{"cents":%d}`, cents)))
		}
		results := make([]toolcrib.Result, len(calls))
		if err := crib.Door("").DispatchAll(t.Context(), calls, nil, func(i int, r toolcrib.Result) { results[i] = r }); err != nil {
			t.Fatal(err)
		}
		if most != 3 || strings.Join(order, "") != `{"cents":1}{"cents":2}{"cents":3}` || results[9].Text() != "Not executed." {
			t.Errorf("%d at once, in the order %v, and the last got %q", most, order, results[9].Text())
		}
	})
}

func TestSecretsAreMasked(t *testing.T) {
	const token = "tok/en+1234 \"x\""
	type login struct {
		Note     string `json:"note"`
		Password string `json:"password" secret:"true"`
	}
	var log bytes.Buffer
	crib := newCrib(t, &toolcrib.Options{Secrets: []string{token, "short"}, Logger: slog.New(slog.NewTextHandler(&log, nil))},
		toolcrib.Func("leaks", "", func(context.Context, login) (toolcrib.Result, error) {
			return toolcrib.Result{
				Content:    []toolcrib.Block{toolcrib.Text("short " + token + " tok%2Fen%2B1234+%22x%22")},
				Structured: []byte(`{"n": 9007199254740993, "a": "\u0074ok\/en+1234 \"x\""}`),
			}, nil
		}),
		simple("fails", func(context.Context) (string, error) { return "", errors.New(token) }))
	input, _ := json.Marshal(login{token, "pw-pw-pw"})
	r := dispatch(t.Context(), t, crib, call("leaks", string(input)))
	if r.Text() != "short [secret] [secret]" || string(r.Structured) != `{"n": 9007199254740993, "a": "[secret]"}` {
		t.Errorf("the result has %q and %s", r.Text(), r.Structured)
	}
	dispatch(t.Context(), t, crib, call("leaks", `{"password":"pw-pw-pw"}`))
	dispatch(t.Context(), t, crib, call("leaks", `{"password":"pw-pw-pw"`))
	dispatch(t.Context(), t, crib, call("laeks", `{"password":"pw-pw-pw"}`))
	dispatch(t.Context(), t, crib, call("fails", ""))
	trail, _ := json.Marshal(audit(t, crib))
	if all := string(trail) + log.String(); strings.Contains(all, "en+1234") || strings.Contains(all, "pw-pw") {
		t.Errorf("a secret is in %s", all)
	}
}

func TestHardCap(t *testing.T) {
	crib := newCrib(t, nil, simple("big", func(context.Context) (string, error) { return "x" + strings.Repeat("é", 17<<20), nil }).ReadOnly())
	r := dispatch(t.Context(), t, crib, call("big", ""))
	if text := r.Content[0].Text; len(text) != 32<<20-1 || !strings.Contains(r.Content[1].Text, "over the limit") {
		t.Errorf("%d bytes, then %q", len(text), r.Content[1].Text)
	}
}

// A faultyStore refuses commits while down is set.
type faultyStore struct {
	toolcrib.Store
	down atomic.Bool
}

func (s *faultyStore) Commit(ctx context.Context, b *toolcrib.Batch) error {
	if s.down.Load() {
		return errors.New("disk full")
	}
	return s.Store.Commit(ctx, b)
}

func TestAWriteThatCannotBeRecordedDoesNotRun(t *testing.T) {
	var s spy
	store := &faultyStore{Store: toolcrib.NewMemoryStore()}
	store.down.Store(true)
	crib := newCrib(t, &toolcrib.Options{Store: store}, s.tool("write"), simple("read", func(context.Context) (string, error) { return "", nil }).ReadOnly())
	if _, err := crib.Dispatch(t.Context(), call("write", "")); err == nil || !strings.Contains(err.Error(), "disk full") {
		t.Errorf("Dispatch = %v", err)
	}
	s.want(t)
	dispatch(t.Context(), t, crib, call("read", ""))
	if err := crib.Close(); err == nil {
		t.Error("a lost audit record did not surface")
	}
}

func TestAtMostOnceAcrossACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := toolcrib.NewMemoryStore()
		dying := &faultyStore{Store: shared}
		effects := 0
		pay := simple("pay", func(context.Context) (string, error) { effects++; dying.down.Store(true); return "paid", nil })
		first := toolcrib.Call{Tool: "pay", ID: "a", Run: "r"}
		dispatch(t.Context(), t, newCrib(t, &toolcrib.Options{Store: dying}, pay), first)

		crib := newCrib(t, &toolcrib.Options{Store: shared}, pay)
		wantKind(t, dispatch(t.Context(), t, crib, first), toolcrib.OutcomeUnknown)
		twin := toolcrib.Call{Tool: "pay", ID: "b", Run: "r"}
		id := pending(t, dispatch(t.Context(), t, crib, twin))
		if records := audit(t, crib); effects != 1 || len(records) != 1 || records[0].Outcome != "outcome_unknown" {
			t.Fatalf("%d effects, and the trail has %+v", effects, records)
		}
		if err := crib.Decide(t.Context(), id, toolcrib.Approve("boss")); err != nil {
			t.Fatal(err)
		}
		for _, c := range []toolcrib.Call{twin, twin, {Tool: "pay", ID: "c", Run: "r"}} {
			if r := dispatch(t.Context(), t, crib, c); r.Text() != "paid" {
				t.Errorf("call %s gave %+v", c.ID, r)
			}
		}
		if effects != 3 {
			t.Errorf("%d effects; want 3", effects)
		}
	})
}

func TestRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s spy
		crib := newCrib(t, &toolcrib.Options{Policy: toolcrib.PolicyFunc(func(context.Context, *toolcrib.Request) toolcrib.Decision {
			return toolcrib.Decision{Limits: []toolcrib.RateLimit{{Key: "k", Calls: 2, Per: time.Minute}}}
		})}, s.tool("t").ReadOnly())
		var got string
		for range 6 {
			if r := dispatch(t.Context(), t, crib, call("t", "")); r.Err == nil {
				got += "y"
			} else {
				got += "n"
			}
			time.Sleep(20 * time.Second)
		}
		if got != "yynyyn" {
			t.Errorf("calls 20 s apart gave %s", got)
		}
	})
}

func TestUntrustedContentMarksTheScope(t *testing.T) {
	var s spy
	web := s.tool("web").ReadOnly()
	web.Untrusted = true
	crib := newCrib(t, &toolcrib.Options{Policy: toolcrib.PolicyFunc(func(_ context.Context, r *toolcrib.Request) toolcrib.Decision {
		if r.Untrusted {
			panic("a policy that cannot be evaluated")
		}
		return toolcrib.Decision{}
	})}, web, s.tool("write"))
	dispatch(t.Context(), t, crib, call("web", ""))
	wantKind(t, dispatch(t.Context(), t, crib, call("write", "")), toolcrib.PermissionDenied)
	if r := dispatch(toolcrib.WithCaller(t.Context(), toolcrib.Caller{ID: "other"}), t, crib, call("write", "")); r.Err != nil {
		t.Errorf("another caller got %v", r.Err)
	}
}

func BenchmarkDispatch(b *testing.B) {
	type input struct {
		Query string `json:"query"`
		Limit int    `json:"limit" min:"1"`
	}
	tool := toolcrib.Func("t", "", func(context.Context, input) (string, error) { return "ok", nil })
	c := call("t", `{"query":"`+strings.Repeat("word ", 55)+`","limit":5}`)
	for name, tool := range map[string]toolcrib.Tool{"read": tool.ReadOnly(), "write": tool} {
		b.Run(name, func(b *testing.B) {
			crib := newCrib(b, nil, tool)
			b.ReportAllocs()
			for b.Loop() {
				dispatch(b.Context(), b, crib, c)
			}
		})
	}
}

func TestRecordsOfReadsAreStoredAfterAWaitOrOnceThereAreMany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := toolcrib.NewMemoryStore()
		read := simple("read", func(context.Context) (string, error) { return "", nil }).ReadOnly()
		crib := newCrib(t, &toolcrib.Options{Store: store}, read)
		for _, step := range []struct {
			calls  int
			wait   time.Duration
			stored int
		}{
			{calls: 255, stored: 0},
			{calls: 1, stored: 256},
			{calls: 3, stored: 256},
			{wait: 100 * time.Millisecond, stored: 259},
		} {
			for range step.calls {
				dispatch(t.Context(), t, crib, call("read", ""))
			}
			time.Sleep(step.wait)
			synctest.Wait()
			if records, err := store.Audit(t.Context(), toolcrib.AuditQuery{}); err != nil || len(records) != step.stored {
				t.Errorf("after %+v the store has %d records, %v", step, len(records), err)
			}
		}
	})
}
