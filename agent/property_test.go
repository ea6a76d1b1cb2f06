package agent_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claude"
	ct "github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/internal/keys"
)

var seeds = flag.Int("seeds", 60, "how many random conversations the property test plays")

// A chaos makes a model, tools, a store and a user that all misbehave at random.
type chaos struct {
	toolcrib.Store
	mu     sync.Mutex
	random *rand.Rand
	calm   atomic.Bool
	next   int
	runs   map[string]int // by the key of each call that may run
	cancel atomic.Pointer[context.CancelFunc]
}

func (c *chaos) roll(n int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.random.IntN(n)
}

// Commit fails now and then, but only for the run's own entries: a lost lease or
// claim takes seconds to lapse, which the crash test covers.
func (c *chaos) Commit(ctx context.Context, b *toolcrib.Batch) error {
	if n := len(b.Put); n > 0 && keys.Run.Holds(b.Put[n-1].Key) && !c.calm.Load() && c.roll(12) == 0 {
		return errors.New("disk full")
	}
	return c.Store.Commit(ctx, b)
}

func (c *chaos) turn(req ct.Request) ct.Turn {
	if c.calm.Load() {
		return ct.Say("Calm.")
	}
	if req.Get("compaction") != "" || req.Get("context_management") != "" && c.roll(4) == 0 {
		return ct.Turn{Status: 400, Message: "scripted: not here"}
	} else if c.roll(12) == 0 {
		return tooLong
	}
	var turn ct.Turn
	var opened []string // a connector's calls, which this reply runs
	for _, call := range strings.Split(req.Get("messages"), `"type":"mcp_tool_use","id":"`)[1:] {
		if id, _, _ := strings.Cut(call, `"`); !strings.Contains(req.Get("messages"), `"tool_use_id":"`+id+`"`) {
			opened, turn.Blocks = append(opened, id), append(turn.Blocks, connectorResult(id))
		}
	}
	for _, call := range strings.Split(req.Get("messages"), `"type":"server_tool_use","id":"`)[1:] {
		if id, _, _ := strings.Cut(call, `"`); !strings.Contains(req.Get("messages"), `"tool_use_id":"`+id+`"`) {
			turn.Blocks = append(turn.Blocks, ct.RawBlock(strings.ReplaceAll(searchResult, "srvtoolu_1", id)))
		}
	}
	turn.Blocks = append(turn.Blocks, ct.Thinking("Hm."), ct.Text([]string{"", " ", "Words."}[c.roll(3)]))
	fault, calls := c.roll(20), c.roll(4)
	if fault == 0 {
		calls, turn.Stop = 0, "pause_turn"
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.next++
	if fault <= 1 && (calls > 0 || fault == 0) {
		turn.Blocks = append(turn.Blocks, ct.RawBlock(strings.ReplaceAll(searchCall, "_1", fmt.Sprint("_", c.next))))
	}
	if id := fmt.Sprint("mcptoolu_", c.next); c.random.IntN(4) == 0 {
		turn.Blocks = append(turn.Blocks, ct.RawBlock(`{"type":"mcp_tool_use","id":"`+id+`","name":"add","server_name":"kb","input":{}}`))
		if calls == 0 || fault >= 2 && fault <= 6 || c.random.IntN(2) == 0 {
			turn.Blocks = append(turn.Blocks, connectorResult(id))
		}
	}
	for _, id := range opened {
		if fault != 9 {
			c.runs[id]++
		}
	}
	for i := range calls {
		key := fmt.Sprint(c.next, "-", i)
		turn.Blocks = append(turn.Blocks, use([]string{"get", "put", "put", "pay", "gone"}[c.random.IntN(5)], key).WithID(fmt.Sprint("id", c.random.IntN(4))))
		if fault < 2 || fault > 9 {
			c.runs[key] = 0
		}
	}
	switch fault {
	case 2, 3, 4, 5, 6:
		turn.Stop = []string{"max_tokens", "refusal", "schema_enforcement_failed", "model_context_window_exceeded", "novel"}[fault-2]
	case 7:
		turn.Cut, turn.After = true, c.random.IntN(9)
	case 8:
		turn.StreamError = "overloaded_error"
	case 9:
		return ct.Fail(529)
	case 10:
		turn.Blocks = append(turn.Blocks, ct.ToolUse("put", `{"key":"cut`))
	case 11:
		(*c.cancel.Load())()
	}
	return turn
}

func connectorResult(id string) ct.Block {
	return ct.RawBlock(`{"type":"mcp_tool_result","tool_use_id":"` + id + `","content":[]}`)
}

func (c *chaos) tool(t *testing.T, name string) toolcrib.Tool {
	return toolcrib.Func(name, "", func(_ context.Context, in keyInput) (string, error) {
		c.mu.Lock()
		runs, may := c.runs[in.Key]
		c.runs[in.Key]++
		c.mu.Unlock()
		if !may || runs > 0 && name != "get" { // a read whose result could not be stored is run again
			t.Errorf("%s %s ran, after %d runs; its turn was whole: %v", name, in.Key, runs, may)
		}
		switch c.roll(8) {
		case 0:
			panic("boom")
		case 1:
			(*c.cancel.Load())()
		case 2:
			return "", toolcrib.Errorf(toolcrib.OutcomeUnknown, "Lost.")
		}
		return strings.Repeat("é", c.roll(200)), nil
	})
}

func TestEveryRequestIsValidAndNoCallRunsTwice(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c := &chaos{Store: toolcrib.NewMemoryStore(), random: rand.New(rand.NewPCG(1, uint64(seed))), runs: map[string]int{}}
			r := newRig(t, nil)
			var err error
			r.crib, err = toolcrib.New(t.Context(), &toolcrib.Options{Store: c, Logger: slog.New(slog.DiscardHandler)})
			r.must(err)
			r.api.Respond(c.turn)
			opts := &agent.Options{ServerTools: serverTools.ServerTools, MaxTurns: 4, MaxResultSize: 100}
			opts.Connectors = []claude.Connector{{Name: "kb", URL: "https://kb.example.com/mcp"}}
			r.with(opts, nil, c.tool(t, "get").ReadOnly(), c.tool(t, "put"), c.tool(t, "pay").Ask())
			for range 10 {
				ctx, cancel := context.WithCancel(t.Context())
				c.cancel.Store(&cancel)
				var message *agent.Message
				if c.roll(2) == 0 {
					message = &agent.Message{Text: "Go."}
				}
				for range r.Stream(ctx, "run", message) {
					if c.roll(40) == 0 {
						break
					}
				}
				cancel()
				approvals, err := r.crib.Approvals(t.Context())
				r.must(err)
				for _, a := range approvals[:c.roll(len(approvals)+1)] {
					r.must(r.crib.Decide(t.Context(), a.ID, toolcrib.Verdict{By: toolcrib.Caller{ID: "boss"}, Approved: c.roll(3) > 0}))
				}
			}
			c.calm.Store(true)
			r.api.Respond(c.turn)
			r.equal(r.send(agent.Done).Text, "Calm.")
			c.mu.Lock()
			defer c.mu.Unlock()
			for id, runs := range c.runs {
				if strings.HasPrefix(id, "mcptoolu_") && runs > 1 {
					t.Errorf("%s ran %d times", id, runs)
				}
			}
		})
	}
}
