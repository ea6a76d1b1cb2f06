package agent

import (
	"context"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// Delete removes a run of the caller in ctx, with its stored results and grants,
// and withdraws its approvals. The audit trail keeps its calls.
func Delete(ctx context.Context, crib *toolcrib.Crib, id string) error {
	run, err := loadHead(ctx, crib.Store(), id)
	if err != nil {
		return err
	}
	if !run.exists() {
		return noRun(id)
	}
	return deleteRun(ctx, crib.Door(door), run)
}

// deleteRun deletes a run whose head is loaded, unless it has changed since.
func deleteRun(ctx context.Context, crib toolcrib.Door, run *openRun) error {
	run.head.refreshCaller(toolcrib.CallerFrom(ctx))
	ctx = toolcrib.WithCaller(ctx, run.head.Who)
	if err := run.acquire(ctx); err != nil {
		return err
	}
	defer run.lease.release(ctx)
	if run.head.Next == stepTools {
		if err := run.loadHistory(ctx); err != nil {
			return err
		}
		withoutModel := &Agent{crib: crib}
		if err := withoutModel.withdrawCalls(ctx, run, "The run was deleted."); err != nil {
			return err
		}
	}
	batch := toolcrib.Batch{If: []toolcrib.Condition{run.lease.fence()}}
	for _, space := range keys.OfRun {
		batch.Delete = append(batch.Delete, run.key(space))
	}
	if err := run.store.Commit(ctx, &batch); err != nil {
		return run.explain("deleting", err)
	}
	crib.CloseScope(toolcrib.Scope{Caller: run.head.Caller, Run: run.head.ID})
	return nil
}
