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
	loopRounds  = 5 // the two take turns, and each figure is the median of its rounds
	lookupAbout = "Looks up records of one kind by free text. Use it when the user asks about such records. It does not change them, and returns the best matches as text."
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
	var tools toolcrib.Listing
	for i := range loopTools {
		tools.Tools = append(tools.Tools, toolcrib.Func(fmt.Sprint("lookup_", i), lookupAbout, func(context.Context, lookupInput) (string, error) {
			ran()
			return lookupResult, nil
		}))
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

func officialLoop(_ context.Context, client anthropic.Client, prompt string, ran func()) (conversation, error) {
	schema := toolcrib.Func("", "", func(context.Context, lookupInput) (string, error) { return "", nil }).InputSchema
	var tools []anthropic.BetaTool
	for i := range loopTools {
		tool, err := toolrunner.NewBetaToolFromBytes(fmt.Sprint("lookup_", i), lookupAbout, schema,
			func(context.Context, lookupInput) (anthropic.BetaToolResultBlockParamContentUnion, error) {
				ran()
				return anthropic.BetaToolResultBlockParamContentUnion{OfText: &anthropic.BetaTextBlockParam{Text: lookupResult}}, nil
			})
		if err != nil {
			return nil, err
		}
		tools = append(tools, tool)
	}
	return func(ctx context.Context) error {
		runner := client.Beta.Messages.NewToolRunnerStreaming(tools, anthropic.BetaToolRunnerParams{DisableThread: true, BetaMessageNewParams: anthropic.BetaMessageNewParams{
			Model: claude.DefaultModel, MaxTokens: 32_000,
			Messages: []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock(prompt))},
		}})
		for events, err := range runner.AllStreaming(ctx) {
			for _, eventErr := range events {
				err = errors.Join(err, eventErr)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// turnCosts returns the CPU time of a turn at the start, with the run's set-up and
// end, and of a turn around the 200th.
func turnCosts(ctx context.Context, client anthropic.Client, loop loopMaker) (first, late time.Duration, err error) {
	const runs, from, to = 150, 175, 225
	var marks []time.Duration
	calls := 0
	short, err := loop(ctx, client, fmt.Sprint(callsPrompt, 1), func() { calls++ })
	if err != nil {
		return 0, 0, err
	}
	long, err := loop(ctx, client, fmt.Sprint(callsPrompt, to), func() { marks = append(marks, cpuTime()) })
	if err != nil {
		return 0, 0, err
	}
	warmUp := short(ctx)
	each, err := measure(runs, func() error { return short(ctx) })
	if err = errors.Join(warmUp, err, long(ctx)); err != nil {
		return 0, 0, err
	}
	if calls != runs+1 || len(marks) != to {
		return 0, 0, fmt.Errorf("%d and %d calls ran; want %d and %d", calls, len(marks), runs+1, to)
	}
	return each.cpu / 2, (marks[to-1] - marks[from-1]) / (to - from), nil
}

func compareLoop(ctx context.Context, r *report) error {
	url, stop, err := startModel(ctx)
	if err != nil {
		return err
	}
	defer stop()
	var first, late [2][]time.Duration
	for range loopRounds {
		for i, loop := range []loopMaker{ourLoop, officialLoop} {
			a, b, err := turnCosts(ctx, modelClient(url), loop)
			if err != nil {
				return err
			}
			first[i], late[i] = append(first[i], a), append(late[i], b)
		}
	}
	ours, theirs, err := assemblyCosts(1 << 20)
	if err != nil {
		return err
	}
	r.table("CLIENT CPU", "TOOLCRIB", "OFFICIAL RUNNER")
	compare := func(what string, ours, theirs time.Duration, want float64) {
		r.row(what, ours, theirs)
		r.atLeast(what+": times less", float64(theirs)/float64(ours), want)
	}
	compare("turn 1", percentile(first[0], 50), percentile(first[1], 50), 2)
	compare("turn 200", percentile(late[0], 50), percentile(late[1], 50), 8)
	compare("a 1 MB reply in 20-byte deltas", ours, theirs, 20)
	tenfold, err := ourAssembly(10 << 20)
	r.row("a 10 MB reply", tenfold, "")
	r.check("10 MB over 1 MB", float64(tenfold)/float64(ours), "at most 15", tenfold <= 15*ours)
	return errors.Join(err, dispatchCosts(ctx, r))
}

func replyEvents(size int) ssestream.Decoder {
	return ssestream.NewDecoder(&http.Response{Body: io.NopCloser(bytes.NewReader(modelReply(0, false, size/20)))})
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

func assemblyCosts(size int) (ours, theirs time.Duration, err error) {
	ours, err = ourAssembly(size)
	stream := ssestream.NewStream[anthropic.BetaRawMessageStreamEventUnion](replyEvents(size), err)
	c, err := measure(1, func() error {
		var message anthropic.BetaMessage
		for stream.Next() {
			if err := message.Accumulate(stream.Current()); err != nil {
				return err
			}
		}
		return stream.Err()
	})
	return ours, c.cpu, err
}

// dispatchCosts times the whole path, less a direct call of the same handler.
func dispatchCosts(ctx context.Context, r *report) error {
	tool := toolcrib.Func("lookup", lookupAbout, func(context.Context, lookupInput) (string, error) { return "ok", nil })
	call := toolcrib.Call{Tool: tool.Name, Input: []byte(`{"query":"` + strings.Repeat("overdue ", 35)[:278] + `","limit":5}`)}
	r.table("ONE CALL AFTER ANOTHER", "TIME", "CPU ON ALL CORES")
	for _, tool := range []toolcrib.Tool{tool.ReadOnly(), tool} {
		crib, err := toolcrib.New(ctx, nil, tool)
		if err != nil {
			return err
		}
		var wall, cpu []time.Duration
		for range loopRounds {
			alone, err := measure(20_000, func() error { _, err := tool.Handler(ctx, &call); return err })
			if err != nil {
				return err
			}
			c, err := measure(20_000, func() error {
				result, err := crib.Dispatch(ctx, call)
				if result.Err != nil {
					return result.Err
				}
				return err
			})
			if err != nil {
				return err
			}
			wall, cpu = append(wall, c.wall-alone.wall), append(cpu, c.cpu-alone.cpu)
		}
		what := fmt.Sprintf("added by Dispatch to a 300-byte %s", crib.Tool(tool.Name).Effect)
		r.row(what, percentile(wall, 50), percentile(cpu, 50))
		r.atMost(what, percentile(wall, 50), 25*time.Microsecond)
		if err := crib.Close(); err != nil {
			return err
		}
	}
	return nil
}
