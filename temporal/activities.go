package temporal

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/internal/drain"
)

type activities struct {
	agent *agent.Agent
	crib  *toolcrib.Crib
}

// step takes one step of a run.
func (a activities) step(ctx context.Context, r ref, news wake) (Outcome, error) {
	ctx = toolcrib.WithCaller(ctx, toolcrib.Caller{ID: r.Caller, Groups: news.Groups})
	ctx, stop := drain.When(ctx, func(cause error) bool { return errors.Is(cause, worker.ErrWorkerShutdown) })
	defer stop(nil)
	go sendHeartbeats(ctx)
	run, err := a.agent.Step(ctx, r.Run, nil)
	if err != nil {
		return Outcome{}, a.failure(r, err)
	}
	return Outcome{Run: run.ID, Status: run.Status, Pending: waitsOf(run), Queued: len(run.Queued)}, nil
}

func waitsOf(run *agent.Run) int { return len(run.Pending) + len(run.Deferred) }

// sendHeartbeats tells Temporal that the activity in ctx is alive, until ctx ends.
func sendHeartbeats(ctx context.Context) {
	ticks := time.Tick(stepOptions.HeartbeatTimeout / 5)
	for {
		select {
		case <-ticks:
			activity.RecordHeartbeat(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// decided fails, to be tried again, while none of what the run waits for has come.
func (a activities) decided(ctx context.Context, r ref, pending int) error {
	run, err := agent.Load(r.asCaller(ctx), a.crib, r.Run)
	if err != nil {
		return a.failure(r, err)
	}
	if run.Status == agent.Waiting && waitsOf(run) == pending {
		options := temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign}
		return temporal.NewApplicationErrorWithOptions("the run still waits", "Waiting", options)
	}
	return nil
}

// failure logs an error and tells Temporal only its kind, since an error may quote the conversation.
func (a activities) failure(r ref, err error) error {
	if errors.Is(err, agent.ErrBusy) {
		return temporal.NewApplicationError(agent.ErrBusy.Error(), "Busy")
	}
	a.crib.Door("agent").Logger().Error("a step failed", "run", r.Run, "caller", r.Caller, "error", err)
	options := temporal.ApplicationErrorOptions{NonRetryable: isPermanent(err)}
	return temporal.NewApplicationErrorWithOptions("the step failed; the worker's log says why", "Step", options)
}

// isPermanent reports whether a step would fail in the same way again.
func isPermanent(err error) bool {
	refusal, refused := errors.AsType[*anthropic.Error](err)
	if !refused {
		return errors.Is(err, agent.ErrNoRun) || errors.Is(err, agent.ErrOtherAgent)
	}
	if refusal.ErrorCode() == anthropic.ErrorCodeEnforcedSpendLimitReached {
		return true
	}
	temporary := []int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests}
	return refusal.StatusCode/100 == 4 && !slices.Contains(temporary, refusal.StatusCode)
}
