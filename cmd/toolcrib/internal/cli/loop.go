package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/spf13/cobra"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/term"
)

// A loop is what run and resume share.
type loop struct {
	*app
	format                    *string
	id, script, model, system string
	offer                     []string
	maxTurns                  int
	wait                      bool
	detach                    bool

	crib  *config.Crib
	agent *agent.Agent
	typed *bufio.Reader
	probe func(context.Context) error // says whether there is a credential
}

const adviceOnBusy = "if that process has died, try again in 15 seconds"

func loopFlags(a *app, cmd *cobra.Command) *loop {
	l := &loop{app: a, format: formatFlag(cmd, "text", "json", "events")}
	cmd.Flags().StringVar(&l.script, "script", "", "play the model's part from this `FILE`, with no key or network")
	cmd.Flags().StringVar(&l.model, "model", "", "the model's `ID`")
	cmd.Flags().IntVar(&l.maxTurns, "max-turns", 0, "stop after `N` replies of the model (default 100)")
	cmd.Flags().BoolVar(&l.wait, "wait", false, "wait for approvals and results to come from elsewhere, and then go on")
	cmd.Flags().BoolVar(&l.detach, "detach", false, "leave the run to a server that has serve.runs on, and return at once")
	// The server goes by its own configuration.
	for _, flag := range []string{"script", "model", "max-turns", "wait"} {
		cmd.MarkFlagsMutuallyExclusive("detach", flag)
	}
	return l
}

// with opens the configuration and makes the agent.
func (l *loop) with(ctx context.Context, use func(*config.Crib) error) error {
	if l.maxTurns < 0 {
		return usagef("--max-turns is negative")
	}
	return l.withCrib(ctx, nil, func(crib *config.Crib) error {
		opts, err := crib.AgentOptions()
		if err != nil {
			return err
		}
		opts.Model = cmp.Or(l.model, opts.Model)
		opts.System = cmp.Or(l.system, opts.System)
		opts.MaxTurns = cmp.Or(l.maxTurns, opts.MaxTurns)
		if l.offer != nil {
			opts.Offer = config.Offer(l.offer)
		}
		for _, glob := range l.offer {
			matches := config.Offer([]string{glob})
			if !slices.ContainsFunc(crib.Tools(ctx), func(e *toolcrib.Entry) bool { return matches(ctx, e) }) {
				return usagef("--offer: no tool matches %q; to see them: %s", glob, l.commandLine("tools"))
			}
		}
		client, stop, err := l.modelClient(ctx, opts, l.script)
		if err != nil {
			return err
		}
		defer stop()
		l.probe = credentialProbe(client)
		l.crib = crib
		l.agent = agent.New(client, crib.Crib, opts)
		return use(crib)
	})
}

// advance sends a message, or resumes with none, and shows the run until it
// stops. A person at the terminal is asked for approvals on the way.
func (l *loop) advance(ctx context.Context, message *agent.Message) (err error) {
	if l.detach {
		return l.leave(ctx, message)
	}
	ctx, end := l.telemetry().Run(ctx)
	defer func() { end(l.id, err != nil && !errors.Is(err, errPending)) }()
	for {
		run, err := l.watch(ctx, message)
		if run == nil {
			return explainAPI(err)
		}
		if l.wait && message == nil && errors.Is(err, agent.ErrBusy) { // a server got there first
			l.id = run.ID
			return l.follow(ctx, &agent.WatchOptions{After: run.Seq, Until: agent.UntilFinished})
		}
		// The run's answer is then that to an earlier message, and must not be shown.
		messageRefused := message != nil && err != nil && run.Status == agent.Done
		if messageRefused {
			return explainAPI(err)
		}
		l.id = run.ID
		message = nil
		if err != nil || run.Status != agent.Waiting {
			return l.conclude(run, err)
		}
		decided, err := l.seekDecisions(ctx, run)
		if err != nil {
			return fmt.Errorf("%w\nOnce it is decided, go on with:\n  %s", err, l.resumeLine(run, l.repeatedFlags()...))
		}
		if !decided {
			return l.conclude(run, nil)
		}
	}
}

// leave stores a message, or resumes with none, for a server to go on with.
func (l *loop) leave(ctx context.Context, message *agent.Message) error {
	receipt, err := l.agent.Start(ctx, l.id, message)
	if errors.Is(err, agent.ErrBusy) {
		return fmt.Errorf("%w; %s", err, adviceOnBusy)
	}
	if err != nil {
		return err
	}
	run := receipt.Run
	l.stderr.printf("A server that has serve.runs on goes on with it. Follow it with:\n  %s\n", l.runLine(run, "runs", "watch"))
	if *l.format != "text" {
		return l.stdout.json(run)
	}
	l.stdout.text(run.ID)
	return nil
}

// seekDecisions waits for approvals and results under --wait, or else asks the person
// at the terminal for the approvals. It reports whether the run can go on.
func (l *loop) seekDecisions(ctx context.Context, run *agent.Run) (decided bool, err error) {
	if l.wait {
		err := l.awaitAll(ctx, run)
		return err == nil, err
	}
	if !l.interactive() || *l.format != "text" || len(run.Pending) == 0 {
		return false, nil
	}
	return l.askAll(ctx, run.Pending), nil
}

// awaitAll returns once each approval is decided or has expired. With no approvals,
// it returns once each external call has ended: an approved call need not wait for those.
func (l *loop) awaitAll(ctx context.Context, run *agent.Run) error {
	l.printDeferred(run.Deferred)
	l.printPending(run.Pending, "")
	for _, approval := range run.Pending {
		if _, err := l.crib.Await(ctx, approval.ID); err != nil {
			return err
		}
	}
	if len(run.Pending) > 0 {
		return nil
	}
	for _, call := range run.Deferred {
		if _, err := l.crib.AwaitExternal(ctx, call.ID); err != nil {
			return err
		}
	}
	return nil
}

// repeatedFlags returns the flags that a resumed run needs again.
func (l *loop) repeatedFlags() (flags []string) {
	if l.model != "" {
		flags = append(flags, "--model", l.model)
	}
	if l.script != "" {
		flags = append(flags, "--script", l.script)
	}
	return flags
}

// askAll asks for each pending approval, and reports whether all were decided.
func (l *loop) askAll(ctx context.Context, pending []toolcrib.Approval) bool {
	for _, approval := range pending {
		if err := askApproval(ctx, l.keyboard(ctx), l.stderr, l.crib.Crib, approval); err != nil {
			l.stderr.printf("%s\n", term.Safe(err.Error()))
			return false
		}
	}
	return true
}

// watch sends a message, or resumes with none, and shows the events until the run stops.
func (l *loop) watch(ctx context.Context, message *agent.Message) (*agent.Run, error) {
	view := &runView{app: l.app, door: l.crib.Door(callDoor), format: *l.format}
	defer l.explainWait(ctx)()
	for event, err := range l.agent.Stream(ctx, l.id, message) {
		view.show(event)
		if event.Type != agent.EventEnd {
			continue
		}
		mayEndElsewhere := message == nil || message.When != ""
		endedEarlier := mayEndElsewhere && err == nil && !view.replied && event.Run.Status == agent.Done
		endedByTool := err == nil && event.Run.Status == agent.Done && event.Run.FinalCall != nil
		if (endedEarlier || endedByTool) && *l.format == "text" {
			l.stdout.text(event.Run.Text)
		}
		return event.Run, err
	}
	return nil, ctx.Err()
}

// conclude says how a run stopped and how to go on, and returns the command's outcome.
func (l *loop) conclude(run *agent.Run, err error) error {
	if errors.Is(err, agent.ErrBusy) {
		return fmt.Errorf("%w; %s\nFollow it with:\n  %s", err, adviceOnBusy, l.runLine(run, "runs", "watch"))
	}
	if err == nil && run.Status == agent.Done {
		err = run.CheckAnswer()
	}
	printErr := l.printSummary(run)
	if err == nil {
		err = printErr
	}

	resume := l.resumeLine(run, l.repeatedFlags()...)
	wasInterrupted := run.Status == agent.Cancelled && err != nil
	resumable := wasInterrupted || slices.Contains([]agent.Status{agent.Active, agent.Failed, agent.Limited}, run.Status)
	switch {
	case err != nil && resumable:
		return fmt.Errorf("%w\nGo on with:\n  %s", explainAPI(err), resume)
	case err != nil:
		return explainAPI(err)
	case run.Status == agent.Done:
		return nil
	case run.Status == agent.Waiting:
		l.printQueued(run.Queued)
		l.printDeferred(run.Deferred)
		l.printPending(run.Pending, resume)
		return errPending
	}
	l.stderr.printf("%s %s\n", l.stderr.color.Red("The run is "+string(run.Status)+":"), term.Safe(run.Reason))
	if resumable {
		l.stderr.printf("Go on with:\n  %s\n", resume)
	}
	return errFailed
}

// printSummary prints what ends the output of a run, in the chosen format.
func (l *loop) printSummary(run *agent.Run) error {
	switch *l.format {
	case "json":
		return l.stdout.json(run)
	case "text":
		l.stderr.printf("%s\n", l.stderr.color.Dim(usageLine(run)))
	}
	return nil
}

// resumeLine returns the command that goes on with a run.
func (a *app) resumeLine(run *agent.Run, flags ...string) string {
	return a.commandLine(append([]string{"resume"}, runArgs(run, flags)...)...)
}

// runLine returns a command that acts on a run.
func (a *app) runLine(run *agent.Run, command ...string) string {
	return a.commandLine(slices.Concat(command, runArgs(run, nil))...)
}

// runArgs returns the arguments that name a run, with further flags.
func runArgs(run *agent.Run, flags []string) []string {
	if run.Caller != toolcrib.LocalCaller {
		flags = append(flags, "--caller", run.Caller)
	}
	if strings.HasPrefix(run.ID, "-") {
		return slices.Concat(flags, []string{"--", run.ID})
	}
	return append([]string{run.ID}, flags...)
}

// explainAPI says what to do about a key or an address that is wrong, and keeps a
// proxy's error page from filling the terminal.
func explainAPI(err error) error {
	if errors.Is(err, errNoCredential) {
		return errNoCredential
	}
	refusal, ok := errors.AsType[*anthropic.Error](err)
	if !ok {
		return err
	}
	versionTwice := refusal.Request != nil && strings.HasSuffix(refusal.Request.URL.Path, "/v1/v1/messages")
	switch {
	case refusal.StatusCode == http.StatusNotFound && versionTwice:
		return errors.New("the server has nothing at /v1/v1/messages: remove /v1 from the end of ANTHROPIC_BASE_URL")
	case !json.Valid([]byte(refusal.RawJSON())):
		return fmt.Errorf("the server answered %d %s, and not as the Messages API does: %s",
			refusal.StatusCode, http.StatusText(refusal.StatusCode), cmp.Or(preview(refusal.RawJSON()), "(no body)"))
	case refusal.StatusCode == http.StatusUnauthorized && os.Getenv("ANTHROPIC_API_KEY") != "":
		return fmt.Errorf("%w\n%s", err, keyAdvice)
	}
	return err
}
