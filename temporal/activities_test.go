//go:build interop

package temporal

import (
	"context"
	"testing"
	"time"

	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
)

func TestInteropAWorkerThatStopsLetsReadsFinish(t *testing.T) {
	working, stopWorker := context.WithCancelCause(t.Context())
	defer stopWorker(nil)
	report := toolcrib.Func("report", "", func(ctx context.Context, _ struct{}) (string, error) {
		stopWorker(worker.ErrWorkerShutdown)
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(300 * time.Millisecond):
			return "the report", nil
		}
	}).ReadOnly()
	crib, err := toolcrib.New(t.Context(), nil, report)
	if err != nil {
		t.Fatal(err)
	}
	defer crib.Close()
	model := claudetest.New(t, claudetest.Call("report", `{}`), claudetest.Say("Done."))
	a := agent.New(model.Client(), crib, nil)
	for _, message := range []*agent.Message{{Text: "Go."}, nil} { // up to the call
		if _, err := a.Step(t.Context(), "run", message); err != nil {
			t.Fatal(err)
		}
	}

	step := activities{agent: a, crib: crib}.step
	env := new(testsuite.WorkflowTestSuite).NewTestActivityEnvironment()
	env.SetWorkerOptions(worker.Options{BackgroundActivityContext: working})
	env.RegisterActivity(step)
	if _, err := env.ExecuteActivity(step, ref{Caller: toolcrib.LocalCaller, Run: "run"}, wake{}); err != nil {
		t.Fatal(err)
	}
	if working.Err() == nil {
		t.Fatal("the step did not call the tool")
	}
	if _, err := a.Resume(t.Context(), "run"); err != nil {
		t.Fatal(err)
	}
	if got := model.Requests()[1].Results()[0].Text; got != "the report" {
		t.Errorf("the model got %q", got)
	}
}
