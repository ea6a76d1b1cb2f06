package toolcrib

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// A dispatch is one call on its way along the path.
type dispatch struct {
	*Crib
	ctx    context.Context
	call   Call
	stable bool // the door chose the call's id
	start  time.Time

	// Set by judge.
	entry      *Entry
	input      *jsontree.Value
	inspection Inspection
	decision   Decision

	// Set by admit.
	fingerprint        string // of the call as it was made, before any edit; unset for a plain read
	approval, approver string
	edited             bool
	resumed            *suspension
	batch              Batch           // what must be stored before the call goes further
	doubts             []string        // flights of identical calls whose outcome is unknown
	asked              json.RawMessage // the input as masked for the call's approval
	flight             *flight
	slot               bool

	record *AuditRecord // once the call has ended
}

// Dispatch takes one call along the whole path. Every failure of the call is a
// Result, and so is a wait for approval: dispatch the call again once that is
// decided.
//
// An error means that the call could not be taken: the store failed, the Crib is
// closed, the fence broke, or ctx ended first. Nothing that is not a read has
// then run. Once such a call has started, Dispatch waits for it under the tool's
// deadline even if ctx ends (but see [ErrAbort]).
func (c *Crib) Dispatch(ctx context.Context, call Call) (Result, error) {
	return c.along(ctx, call, (*dispatch).run)
}

// Withdraw ends a call with an ID with the error why, without running it, and
// withdraws its approval. If the call has already started, Withdraw returns its outcome.
func (c Door) Withdraw(ctx context.Context, call Call, why Error) (Result, error) {
	return c.along(ctx, call, func(d *dispatch) (Result, error) {
		_ = d.judge(call.Input) // only for the audit record
		result, err := d.settle(func() (*Result, error) { return d.admit(&why) })
		if err != nil {
			return Result{}, err
		}
		return *result, nil
	})
}

func (c *Crib) along(ctx context.Context, call Call, path func(*dispatch) (Result, error)) (Result, error) {
	if !c.enter() {
		return Result{}, ErrClosed
	}
	defer c.busy.Done()
	d := c.newDispatch(ctx, call)
	if max(len(d.call.Caller.ID), len(call.Run), len(call.ID)) > keys.MaxID {
		return Result{}, fmt.Errorf("the id of a caller, run or call is over %d bytes", keys.MaxID)
	}
	if c.opts.Observe != nil {
		var end func(*AuditRecord)
		d.ctx, end = c.opts.Observe(ctx, &d.call)
		defer func() { end(d.record) }()
	}
	return path(d)
}

func (c *Crib) newDispatch(ctx context.Context, call Call) *dispatch {
	d := &dispatch{Crib: c, ctx: ctx, call: call, stable: call.ID != "", start: time.Now()}
	d.call.Caller, d.call.Door = CallerFrom(ctx), cmp.Or(call.Door, c.door)
	if !d.stable {
		d.call.ID = keys.NewID("call_")
	}
	if _, seen := c.tainted.Load(d.call.Scope()); seen {
		d.call.Untrusted = true
	}
	return d
}

func (d *dispatch) run() (Result, error) {
	defer d.release()
	input := d.call.Input
	early, err := d.settle(func() (*Result, error) { return d.admit(d.judge(input)) })
	switch {
	case err != nil:
		return Result{}, err
	case early != nil:
		return *early, nil
	}
	result := d.clean(d.execute().bindWires().withoutStaleWires())
	result.Pending = nil
	if result.Untrusted = result.Untrusted || d.entry.Untrusted; result.Untrusted && d.call.Fence == nil {
		d.tainted.Store(d.call.Scope(), true) // a run under a lease keeps its own mark
	}
	if d.edited {
		result = result.withNote("A person edited the input before approving this call. It ran with: " + string(d.maskedInput()))
	}
	return d.finish(result)
}

// settle repeats an attempt to admit the call until no other writer interferes.
func (d *dispatch) settle(attempt func() (*Result, error)) (*Result, error) {
	for {
		if err := d.ctx.Err(); err != nil {
			return nil, err
		}
		result, err := attempt()
		if err == nil {
			return result, nil
		}
		d.record = nil
		if !errors.Is(err, ErrConflict) {
			return nil, fmt.Errorf("%s was not run: %w", cut.Short(d.call.Tool, maxName), err)
		}
	}
}

// finish records the outcome of a call that has run.
func (d *dispatch) finish(result Result) (Result, error) {
	d.batch = Batch{}
	if result.Question != nil {
		held := suspension{Fingerprint: cmp.Or(d.fingerprint, d.fingerprintOf()), Digest: d.entry.Digest(), Approval: d.approval, Approver: d.approver}
		if d.edited {
			held.Edited = d.call.Input
		}
		result.Question = held.suspend(d.call.Caller.ID, result.Question, &d.batch)
	}
	record := d.conclude(result)
	if d.flight != nil {
		d.batch.Audit = []AuditRecord{record}
		if err := d.land(result); err != nil {
			// The effect has happened, so the result is still worth having. The
			// claim stands, and keeps the call from running again.
			d.log.Error("the outcome of a call could not be stored", "tool", d.entry.Name, "call", d.call.ID, "error", err)
		}
		return result, nil
	}
	if len(d.batch.Put) > 0 {
		d.batch.Lazy = true
		if err := d.store.Commit(d.ctx, &d.batch); err != nil {
			return Result{}, err
		}
	}
	if err := d.queue.add(record); err != nil {
		return Result{}, err
	}
	return result, nil
}

// draft returns the call's audit record, short of its outcome.
func (d *dispatch) draft() AuditRecord {
	return AuditRecord{
		Time: d.start.UTC(), Call: d.call.ID, Caller: d.call.Caller.ID, Client: cut.Short(d.call.Caller.Client, keys.MaxID),
		Door: d.call.Door, Run: d.call.Run, Tool: cut.Short(d.masker.String(d.call.Tool), maxName),
		Effect: d.inspection.Effect, Input: d.maskedInput(), Facts: d.maskedFacts(d.inspection.Facts),
		Decision: d.decision.Action, Rule: d.decision.Rule, Approval: d.approval, Approver: d.approver,
	}
}

// maskedInput returns the input without its secrets. That of an unknown tool is
// masked as it was for its approval, or as the tool that was probably meant would.
func (d *dispatch) maskedInput() json.RawMessage {
	if d.entry != nil {
		return d.auditInput(d.entry, d.input, d.call.Input)
	}
	if d.asked != nil {
		return d.asked
	}
	return d.auditInput(d.Tool(nearestTool(d.call.Tool, d.AllTools())), d.input, d.call.Input)
}

// conclude returns the audit record of the call with that result.
func (d *dispatch) conclude(result Result) AuditRecord {
	r := d.draft()
	r.Duration, r.Outcome = time.Since(d.start), OutcomeOK
	r.Size, r.Digest = result.measure()
	switch {
	case result.Err != nil:
		r.Outcome, r.Error = string(result.Err.Kind), d.auditError(result.Err)
	case result.Question != nil:
		r.Outcome = OutcomeQuestion
	}
	d.record = &r
	return r
}

// auditError returns the start of a message, unless it may quote a secret field.
func (d *dispatch) auditError(err *Error) string {
	if d.entry != nil && d.entry.hasSecrets() {
		return ""
	}
	return cut.Short(err.Message, 500)
}

// Explain returns the decision on a call and the request that it was made on.
// It runs and records nothing. An unknown tool or invalid input is an [*Error].
func (c *Crib) Explain(ctx context.Context, call Call) (Decision, *Request, error) {
	d := c.newDispatch(ctx, call)
	if refusal := d.judge(call.Input); refusal != nil && d.decision.Action == "" {
		return Decision{}, nil, refusal
	}
	return d.decision, d.request(), nil
}
