package temporal

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/toolcrib/toolcrib/agent"
)

// A step is safe to repeat, so it is retried. The attempts outlast a dead worker's lease.
var stepOptions = workflow.ActivityOptions{
	StartToCloseTimeout: 24 * time.Hour, // the agent and the tools have deadlines of their own
	HeartbeatTimeout:    10 * time.Second,
	RetryPolicy: &temporal.RetryPolicy{
		BackoffCoefficient: 1.5,
		MaximumInterval:    time.Minute,
		MaximumAttempts:    30,
	},
}

// Retries add nothing to a history, so they are the way to poll for days.
var decidedOptions = workflow.ActivityOptions{
	StartToCloseTimeout: 10 * time.Second,
	RetryPolicy:         &temporal.RetryPolicy{BackoffCoefficient: 1.5, MaximumInterval: 30 * time.Second},
}

// drive repeats the agent's step until the run stops for anything but a wait.
func drive(ctx workflow.Context, r ref) (Outcome, error) {
	wake := workflow.GetSignalChannel(ctx, wakeSignal)
	stepCtx := workflow.WithActivityOptions(ctx, stepOptions)
	for !workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
		for wake.Len() > 0 { // the step that follows sees whatever these were about
			wake.Receive(ctx, nil)
		}
		var outcome Outcome
		if err := workflow.ExecuteActivity(stepCtx, stepName, r).Get(ctx, &outcome); err != nil {
			return Outcome{}, err
		}
		if outcome.Status == agent.Active || wake.Len() > 0 {
			continue
		}
		if outcome.Status != agent.Waiting {
			return outcome, nil
		}
		awaitDecision(ctx, r, outcome.Pending, wake)
	}
	return Outcome{}, workflow.NewContinueAsNewError(ctx, workflowName, r)
}

// awaitDecision returns once one of a run's approvals or external calls has ended, or the workflow is woken.
func awaitDecision(ctx workflow.Context, r ref, pending int, wake workflow.ReceiveChannel) {
	polling, stop := workflow.WithCancel(workflow.WithActivityOptions(ctx, decidedOptions))
	defer stop()
	decided := workflow.ExecuteActivity(polling, decidedName, r, pending)
	workflow.NewSelector(ctx).
		AddFuture(decided, func(workflow.Future) {}).
		AddReceive(wake, func(workflow.ReceiveChannel, bool) {}).
		Select(ctx)
}
