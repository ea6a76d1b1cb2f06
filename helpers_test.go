package toolcrib_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/toolcrib/toolcrib"
)

func newCrib(t testing.TB, opts *toolcrib.Options, sources ...toolcrib.Source) *toolcrib.Crib {
	t.Helper()
	if opts == nil {
		opts = &toolcrib.Options{}
	}
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	crib, err := toolcrib.New(t.Context(), opts, sources...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = crib.Close() })
	return crib
}

func call(tool, input string) toolcrib.Call {
	return toolcrib.Call{Tool: tool, Input: json.RawMessage(input)}
}

func dispatch(ctx context.Context, t testing.TB, crib *toolcrib.Crib, c toolcrib.Call) toolcrib.Result {
	t.Helper()
	result, err := crib.Dispatch(ctx, c)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantKind(t testing.TB, r toolcrib.Result, kind toolcrib.Kind, words ...string) {
	t.Helper()
	if r.Err == nil || r.Err.Kind != kind {
		t.Fatalf("got %+v (%s); want %s", r, r.Text(), kind)
	}
	for _, word := range words {
		if !strings.Contains(r.Text(), word) {
			t.Errorf("%q lacks %q", r.Text(), word)
		}
	}
}

func pending(t testing.TB, r toolcrib.Result) string {
	t.Helper()
	if r.Pending == nil {
		t.Fatalf("got %s; want a pending approval", r.Text())
	}
	return r.Pending.ID
}

func audit(t testing.TB, crib *toolcrib.Crib) []toolcrib.AuditRecord {
	t.Helper()
	records, err := crib.Audit(t.Context(), toolcrib.AuditQuery{})
	if err != nil {
		t.Fatal(err)
	}
	return records
}

// A spy is a tool that notes its inputs and returns them.
type spy struct {
	mu     sync.Mutex
	inputs []string
}

func (s *spy) handle(_ context.Context, c *toolcrib.Call) (toolcrib.Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inputs = append(s.inputs, string(c.Input))
	return toolcrib.TextResult(string(c.Input)), nil
}

const centsSchema = `{"type":"object","properties":{"cents":{"type":"integer","minimum":1}},"additionalProperties":false}`

func (s *spy) tool(name string) toolcrib.Tool {
	return toolcrib.Raw(name, "A test tool.", centsSchema, s.handle)
}

func (s *spy) want(t testing.TB, inputs ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if strings.Join(s.inputs, " ") != strings.Join(inputs, " ") {
		t.Errorf("the tool ran with %q; want %q", s.inputs, inputs)
	}
}

func simple(name string, fn func(context.Context) (string, error)) toolcrib.Tool {
	return toolcrib.Func(name, "A test tool.", func(ctx context.Context, _ struct{}) (string, error) { return fn(ctx) })
}
