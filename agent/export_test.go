package agent

import (
	"context"

	"github.com/toolcrib/toolcrib"
)

// Sweep does for one run what a driver does when the run's time has come. It returns
// nil if it leaves the run alone.
func (a *Agent) Sweep(ctx context.Context, id string) (*Run, error) {
	d := &driver{agent: a}
	return d.attend(ctx, id, toolcrib.Record{})
}
