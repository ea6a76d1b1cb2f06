package agent_test

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
)

// A rig is an agent with a read, a write and a gated tool, and the stand-in that it talks to.
type rig struct {
	*testing.T
	*agent.Agent
	api  *claudetest.Server
	crib *toolcrib.Crib

	mu  sync.Mutex
	ran []string
}

type keyInput struct {
	Key string `json:"key" desc:"Any text."`
}

func newRig(t *testing.T, opts *agent.Options, turns ...claudetest.Turn) *rig {
	t.Helper()
	r := &rig{T: t, api: claudetest.New(t, turns...)}
	t.Cleanup(func() {
		for i, req := range r.api.Requests() {
			if req.Status == 400 && !strings.Contains(req.Error, "scripted") {
				t.Errorf("request %d was refused: %s\n%s", i, req.Error, req.Body)
			}
		}
	})
	return r.with(opts, nil, r.tool("get").ReadOnly(), r.tool("put"), r.tool("pay").Ask())
}

// with gives the rig a new crib over the same store and a new agent, as another process would have.
func (r *rig) with(opts *agent.Options, policy toolcrib.Policy, sources ...toolcrib.Source) *rig {
	r.Helper()
	cribOpts := &toolcrib.Options{Logger: slog.New(slog.DiscardHandler), Policy: policy}
	if r.crib != nil {
		cribOpts.Store = r.crib.Store()
	}
	crib, err := toolcrib.New(r.Context(), cribOpts, sources...)
	r.must(err)
	r.Cleanup(func() { _ = crib.Close() })
	o := *cmp.Or(opts, &agent.Options{})
	o.RetryDelay = time.Microsecond
	r.crib, r.Agent = crib, agent.New(r.api.Client(option.WithMaxRetries(1)), crib, &o)
	return r
}

func (r *rig) tool(name string) toolcrib.Tool {
	return toolcrib.Func(name, "A test tool.", func(_ context.Context, in keyInput) (string, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.ran = append(r.ran, name+":"+in.Key)
		return name + " " + in.Key, nil
	})
}

func returning(name string, result toolcrib.Result) toolcrib.Tool {
	return toolcrib.Raw(name, "A test tool.", "", func(context.Context, *toolcrib.Call) (toolcrib.Result, error) { return result, nil }).ReadOnly()
}

func use(tool, key string) claudetest.Block { return claudetest.ToolUse(tool, `{"key":"`+key+`"}`) }

func stopping(reason string, blocks ...claudetest.Block) claudetest.Turn {
	return claudetest.Turn{Blocks: blocks, Stop: reason}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// expect returns a check on what Send or Resume returned.
func (r *rig) expect(status agent.Status) func(*agent.Run, error) *agent.Run {
	return func(run *agent.Run, err error) *agent.Run {
		r.Helper()
		if err != nil || run.Status != status {
			r.Fatalf("got %+v, %v; want %s", run, err, status)
		}
		return run
	}
}

func (r *rig) send(status agent.Status) *agent.Run {
	r.Helper()
	return r.expect(status)(r.Send(r.Context(), "run", "Go."))
}

func (r *rig) resume(status agent.Status) *agent.Run {
	r.Helper()
	return r.expect(status)(r.Resume(r.Context(), "run"))
}

// events sends a message and returns the events of the given types.
func (r *rig) events(types ...agent.EventType) (events []agent.Event) {
	r.Helper()
	for e, err := range r.Stream(r.Context(), "run", &agent.Message{Text: "Go."}) {
		r.must(err)
		for _, kind := range types {
			if e.Type == kind {
				events = append(events, e)
			}
		}
	}
	return events
}

func (r *rig) request(i int) claudetest.Request {
	r.Helper()
	requests := r.api.Requests()
	if i >= len(requests) {
		r.Fatalf("there are only %d requests", len(requests))
	}
	return requests[(i+len(requests))%len(requests)]
}

func (r *rig) equal(got, want any) {
	r.Helper()
	if got != want {
		r.Errorf("got  %v\nwant %v", got, want)
	}
}

func (r *rig) has(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("%.2000s\nlacks %q", text, part)
		}
	}
}

func (r *rig) hasRun(calls ...string) {
	r.Helper()
	r.equal(strings.Join(r.ran, " "), strings.Join(calls, " "))
}
