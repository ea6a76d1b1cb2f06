package mcpserver_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/mcpserver"
)

func TestAResultFromElsewhere(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		var starts atomic.Int32
		started := make(chan string, 1)
		job := toolcrib.Func("job", "Starts a job.", func(ctx context.Context, _ struct{}) (toolcrib.Result, error) {
			starts.Add(1)
			started <- toolcrib.CallFrom(ctx).ID
			return toolcrib.Defer(""), nil
		}).Deferring(0)
		crib := newCrib(t, toolcrib.Options{}, job)

		impatient := serve(t, crib, mcpserver.Options{Hold: -1}).connect(w, nil)
		contains(t, call(t, impatient, "job", `{}`), "error: result_not_ready")
		contains(t, call(t, impatient, "job", `{}`), "error: result_not_ready")
		check(t, crib.Complete(t.Context(), receive(t, started), toolcrib.TextResult("first")))
		equal(t, call(t, impatient, "job", `{}`), "first")

		go func() { _ = crib.Complete(t.Context(), <-started, toolcrib.TextResult("second")) }()
		patient := serve(t, crib, mcpserver.Options{Hold: 40 * time.Second}).connect(w, nil)
		equal(t, call(t, patient, "job", `{}`), "second")
		equal(t, starts.Load(), 2)
	})
}
