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
	RetryPolicy:         &temporal.RetryPolicy{BackoffCoefficient: 1.5, MaximumInterval: time.Minute, MaximumAttempts: 30},
}

// Retries add nothing to a history, so they are the way to poll for days.
var decidedOptions = workflow.ActivityOptions{
	StartToCloseTimeout: 10 * time.Second,
	RetryPolicy:         &temporal.RetryPolicy{BackoffCoefficient: 1.5, MaximumInterval: 30 * time.Second},
}

// drive repeats the agent's step until the run stops for anything but approval.
func drive(ctx workflow.Context, r ref) (out Outcome, err error) {
	wake := workflow.GetSignalChannel(ctx, wakeSignal)
	for !workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
		for wake.Len() > 0 { // the step that follows sees whatever these were about
			wake.Receive(ctx, nil)
		}
		out = Outcome{}
		if err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, stepOptions), stepName, r).Get(ctx, &out); err != nil {
			return out, err
		}
		switch {
		case out.Status == agent.Active || wake.Len() > 0:
		case out.Status != agent.Waiting:
			return out, nil
		default:
			polling, stop := workflow.WithCancel(workflow.WithActivityOptions(ctx, decidedOptions))
			workflow.NewSelector(ctx).
				AddFuture(workflow.ExecuteActivity(polling, decidedName, r, out.Pending), func(workflow.Future) {}).
				AddReceive(wake, func(workflow.ReceiveChannel, bool) {}).
				Select(ctx)
			stop()
		}
	}
	return out, workflow.NewContinueAsNewError(ctx, workflowName, r)
}
