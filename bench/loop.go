package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"
	"github.com/anthropics/anthropic-sdk-go/v2/toolrunner"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claude"
)

func init() { register("loop", "client CPU a turn, beside the official Go runner", compareLoop) }

const (
	loopTools   = 50
	loopRounds  = 5 // the loops take turns, and each figure is the median of its rounds
	lookupAbout = "Looks up records of one kind by free text. Use it when the user asks about such records. " +
		"It does not change them, and returns the best matches as text."
)

type lookupInput struct {
	Query string `json:"query" desc:"Words to find, e.g. overdue invoices."`
	Limit int    `json:"limit" desc:"The most records to return." min:"1" max:"50"`
}

var lookupResult = strings.Repeat("invoice 1042, due in March, open\n", 63)[:2048]

// A conversation makes one run of a loop.
type conversation func(ctx context.Context) error

// A loopMaker sets a loop up. Its tools call ran.
type loopMaker func(ctx context.Context, client anthropic.Client, prompt string, ran func()) (conversation, error)

func ourLoop(ctx context.Context, client anthropic.Client, prompt string, ran func()) (conversation, error) {
	lookup := func(context.Context, lookupInput) (string, error) {
		ran()
		return lookupResult, nil
	}
	var tools toolcrib.Listing
	for i := range loopTools {
		tools.Tools = append(tools.Tools, toolcrib.Func(fmt.Sprint("lookup_", i), lookupAbout, lookup))
	}
	crib, err := toolcrib.New(ctx, nil, tools)
	if err != nil {
		return nil, err
	}
	a := agent.New(client, crib, &agent.Options{MaxTurns: 1000})
	return func(ctx context.Context) error {
		for _, err := range a.Stream(ctx, "", &agent.Message{Text: prompt}) {
			if err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// officialLoop returns the SDK's tool runner. With message threads, which are its
// default, it sends only the new messages of each turn.
func officialLoop(threads bool) loopMaker {
	return func(_ context.Context, client anthropic.Client, prompt string, ran func()) (conversation, error) {
		tools, err := officialTools(ran)
		if err != nil {
			return nil, err
		}
		return func(ctx context.Context) error {
			params := anthropic.BetaToolRunnerParams{DisableThread: !threads}
			params.Model = claude.DefaultModel
			params.MaxTokens = 32_000
			params.Messages = []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock(prompt))}
			for events, err := range client.Beta.Messages.NewToolRunnerStreaming(tools, params).AllStreaming(ctx) {
				if err != nil {
					return err
				}
				for _, err := range events {
					if err != nil {
						return err
					}
				}
			}
			return nil
		}, nil
	}
}

func officialTools(ran func()) ([]anthropic.BetaTool, error) {
	type result = anthropic.BetaToolResultBlockParamContentUnion
	lookup := func(context.Context, lookupInput) (result, error) {
		ran()
		return result{OfText: &anthropic.BetaTextBlockParam{Text: lookupResult}}, nil
	}
	schema := toolcrib.Func("", "", func(context.Context, lookupInput) (string, error) { return "", nil }).InputSchema
	var tools []anthropic.BetaTool
	for i := range loopTools {
		tool, err := toolrunner.NewBetaToolFromBytes(fmt.Sprint("lookup_", i), lookupAbout, schema, lookup)
		if err != nil {
			return nil, err
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

// firstTurnCost returns the CPU time of a turn in a run of two, with the run's set-up and end.
func firstTurnCost(ctx context.Context, client anthropic.Client, loop loopMaker) (time.Duration, error) {
	const runs = 150
	calls := 0
	converse, err := loop(ctx, client, fmt.Sprint(callsPrompt, 1), func() { calls++ })
	if err != nil {
		return 0, err
	}
	if err := converse(ctx); err != nil { // to warm up
		return 0, err
	}
	each, err := measure(runs, func() error { return converse(ctx) })
	if err != nil {
		return 0, err
	}
	if calls != runs+1 {
		return 0, fmt.Errorf("%d calls ran; want %d", calls, runs+1)
	}
	return each.cpu / 2, nil
}

// lateTurnCost returns the CPU time of a turn around the 200th.
func lateTurnCost(ctx context.Context, client anthropic.Client, loop loopMaker) (time.Duration, error) {
	const from, to = 175, 225
	var marks []time.Duration
	converse, err := loop(ctx, client, fmt.Sprint(callsPrompt, to), func() { marks = append(marks, cpuTime()) })
	if err != nil {
		return 0, err
	}
	if err := converse(ctx); err != nil {
		return 0, err
	}
	if len(marks) != to {
		return 0, fmt.Errorf("%d calls ran; want %d", len(marks), to)
	}
	return (marks[to-1] - marks[from-1]) / (to - from), nil
}

// A loopCosts collects what the turns of one loop cost, a sample for each round.
type loopCosts struct {
	loop    loopMaker
	threads bool // whether it should use message threads
	first   []time.Duration
	late    []time.Duration
}

func (c *loopCosts) addRound(ctx context.Context, url string) error {
	first, err := firstTurnCost(ctx, modelClient(url), c.loop)
	if err != nil {
		return err
	}
	late, err := lateTurnCost(ctx, modelClient(url), c.loop)
	if err != nil {
		return err
	}
	// The official runner goes on without threads if it cannot use them, and does not say so.
	continued, err := continuedThreads(url)
	if err != nil {
		return err
	}
	if (continued > 0) != c.threads {
		return fmt.Errorf("%d requests continued a thread, in a loop whose threads are on: %v", continued, c.threads)
	}
	c.first = append(c.first, first)
	c.late = append(c.late, late)
	return nil
}

func compareLoop(ctx context.Context, r *report) error {
	if err := compareTurns(ctx, r); err != nil {
		return err
	}
	if err := compareAssembly(r); err != nil {
		return err
	}
	return dispatchCosts(ctx, r)
}

func compareTurns(ctx context.Context, r *report) error {
	url, stop, err := startModel(ctx)
	if err != nil {
		return err
	}
	defer stop()
	ours := &loopCosts{loop: ourLoop}
	threaded := &loopCosts{loop: officialLoop(true), threads: true}
	unthreaded := &loopCosts{loop: officialLoop(false)}
	for range loopRounds {
		for _, costs := range []*loopCosts{ours, threaded, unthreaded} {
			if err := costs.addRound(ctx, url); err != nil {
				return err
			}
		}
	}
	median := func(samples []time.Duration) time.Duration { return percentile(samples, 50) }
	timesLess := func(ours, theirs []time.Duration) float64 { return float64(median(theirs)) / float64(median(ours)) }
	r.table("CLIENT CPU", "TOOLCRIB", "OFFICIAL RUNNER", "WITHOUT THREADS")
	r.row("turn 1", median(ours.first), median(threaded.first), median(unthreaded.first))
	r.row("turn 200", median(ours.late), median(threaded.late), median(unthreaded.late))
	r.atLeast("turn 1: times less", timesLess(ours.first, threaded.first), 2)
	r.atLeast("turn 200: times less", timesLess(ours.late, threaded.late), 2)
	r.atLeast("turn 1, without threads: times less", timesLess(ours.first, unthreaded.first), 2)
	r.atLeast("turn 200, without threads: times less", timesLess(ours.late, unthreaded.late), 8)
	return nil
}

func compareAssembly(r *report) error {
	const what = "a 1 MB reply in 20-byte deltas"
	ours, err := ourAssembly(1 << 20)
	if err != nil {
		return err
	}
	theirs, err := officialAssembly(1 << 20)
	if err != nil {
		return err
	}
	tenfold, err := ourAssembly(10 << 20)
	if err != nil {
		return err
	}
	r.table("CLIENT CPU", "TOOLCRIB", "OFFICIAL SDK")
	r.row(what, ours, theirs)
	r.row("a 10 MB reply", tenfold, "")
	r.atLeast(what+": times less", float64(theirs)/float64(ours), 20)
	r.check("10 MB over 1 MB", float64(tenfold)/float64(ours), "at most 15", tenfold <= 15*ours)
	return nil
}

func replyEvents(size int) ssestream.Decoder {
	stream := modelReply("msg_1", 0, false, size/20)
	return ssestream.NewDecoder(&http.Response{Body: io.NopCloser(bytes.NewReader(stream))})
}

func ourAssembly(size int) (time.Duration, error) {
	events := replyEvents(size)
	c, err := measure(1, func() error {
		var a claude.Assembler
		for events.Next() {
			if _, err := a.Add(events.Event().Data); err != nil {
				return err
			}
		}
		reply, err := a.Reply()
		if err == nil && len(reply.Text()) != size/20*20 {
			err = errors.New("the assembled text is incomplete")
		}
		return err
	})
	return c.cpu, err
}

func officialAssembly(size int) (time.Duration, error) {
	stream := ssestream.NewStream[anthropic.BetaRawMessageStreamEventUnion](replyEvents(size), nil)
	c, err := measure(1, func() error {
		var message anthropic.BetaMessage
		for stream.Next() {
			if err := message.Accumulate(stream.Current()); err != nil {
				return err
			}
		}
		return stream.Err()
	})
	return c.cpu, err
}

// dispatchCosts times the whole path of a read and of a write.
func dispatchCosts(ctx context.Context, r *report) error {
	write := toolcrib.Func("lookup", lookupAbout, func(context.Context, lookupInput) (string, error) { return "ok", nil })
	r.table("ONE CALL AFTER ANOTHER", "TIME", "CPU ON ALL CORES")
	for _, tool := range []toolcrib.Tool{write.ReadOnly(), write} {
		crib, err := toolcrib.New(ctx, nil, tool)
		if err != nil {
			return err
		}
		added, err := addedByDispatch(ctx, crib, tool)
		if err != nil {
			return err
		}
		what := fmt.Sprintf("added by Dispatch to a 300-byte %s", crib.Tool(tool.Name).Effect)
		r.row(what, added.wall, added.cpu)
		r.atMost(what, added.wall, 40*time.Microsecond)
		if err := crib.Close(); err != nil {
			return err
		}
	}
	return nil
}

// addedByDispatch returns the median cost of dispatching a call, less that of calling its handler.
func addedByDispatch(ctx context.Context, crib *toolcrib.Crib, tool toolcrib.Tool) (cost, error) {
	const calls = 20_000
	query := strings.Repeat("overdue ", 35)[:278]
	call := toolcrib.Call{Tool: tool.Name, Input: []byte(`{"query":"` + query + `","limit":5}`)}
	var wall, cpu []time.Duration
	for range loopRounds {
		direct, err := measure(calls, func() error {
			_, err := tool.Handler(ctx, &call)
			return err
		})
		if err != nil {
			return cost{}, err
		}
		dispatched, err := measure(calls, func() error {
			result, err := crib.Dispatch(ctx, call)
			if result.Err != nil {
				return result.Err
			}
			return err
		})
		if err != nil {
			return cost{}, err
		}
		wall = append(wall, dispatched.wall-direct.wall)
		cpu = append(cpu, dispatched.cpu-direct.cpu)
	}
	return cost{wall: percentile(wall, 50), cpu: percentile(cpu, 50)}, nil
}
