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

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
)

type activities struct {
	agent *agent.Agent
	crib  *toolcrib.Crib
}

func (a activities) step(ctx context.Context, r ref) (Outcome, error) {
	ctx, stop := context.WithCancel(toolcrib.WithCaller(ctx, toolcrib.Caller{ID: r.Caller}))
	defer stop()
	go func() {
		for ticks := time.Tick(stepOptions.HeartbeatTimeout / 5); ; {
			select {
			case <-ticks:
				activity.RecordHeartbeat(ctx)
			case <-ctx.Done():
				return
			}
		}
	}()
	run, err := a.agent.Step(ctx, r.Run, nil)
	if err != nil {
		return Outcome{}, a.failure(r, err)
	}
	return Outcome{Status: run.Status, Pending: len(run.Pending)}, nil
}

// decided fails, to be tried again, while all of the run's approvals are pending.
func (a activities) decided(ctx context.Context, r ref, pending int) error {
	run, err := agent.Load(toolcrib.WithCaller(ctx, toolcrib.Caller{ID: r.Caller}), a.crib, r.Run)
	switch {
	case err != nil:
		return a.failure(r, err)
	case run.Status == agent.Waiting && len(run.Pending) == pending:
		return temporal.NewApplicationErrorWithOptions("waiting for approval", "Waiting", temporal.ApplicationErrorOptions{
			Category: temporal.ApplicationErrorCategoryBenign,
		})
	}
	return nil
}

// failure logs an error and tells Temporal only its kind, since an error may quote the conversation.
func (a activities) failure(r ref, err error) error {
	if errors.Is(err, agent.ErrBusy) {
		return temporal.NewApplicationError(agent.ErrBusy.Error(), "Busy")
	}
	a.crib.Door("agent").Logger().Error("a step failed", "run", r.Run, "caller", r.Caller, "error", err)
	refusal, refused := errors.AsType[*anthropic.Error](err)
	passing := []int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests}
	final := errors.Is(err, agent.ErrNoRun) ||
		refused && (refusal.StatusCode/100 == 4 && !slices.Contains(passing, refusal.StatusCode) || refusal.ErrorCode() == anthropic.ErrorCodeEnforcedSpendLimitReached)
	return temporal.NewApplicationErrorWithOptions("the step failed; the worker's log says why", "Step", temporal.ApplicationErrorOptions{NonRetryable: final})
}
