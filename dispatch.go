package toolcrib

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// Dispatch takes one call along the whole path. Every failure of the call is a
// Result, and so is a wait for approval or for a result from elsewhere: dispatch the
// call again once that has come.
//
// An error means that the call could not be taken: the store failed, the Crib is
// closed, the condition in Call.Fence no longer holds, or ctx ended first. Nothing
// that is not a read has then run. Once such a call has started, Dispatch waits for it
// under the tool's deadline even if ctx ends (but see [ErrAbort]). Its caller then counts
// as gone, and the next identical call gets this result instead of a second effect.
func (c *Crib) Dispatch(ctx context.Context, call Call) (Result, error) {
	end, err := c.dispatch(ctx, c.receive(ctx, call))
	return end.result, err
}

// Withdraw ends a call with an ID with the error why, without running it, and
// withdraws its approval. If the call has already started, Withdraw returns its outcome,
// and cancels it first if it is external.
func (d Door) Withdraw(ctx context.Context, call Call, why Error) (Result, error) {
	in := d.receive(ctx, call)
	in.refusal = &why
	in.withdrawn = true
	end, err := d.dispatch(ctx, in)
	return end.result, err
}

// Explain returns the decision on a call and the request that it was made on.
// It runs and records nothing. An unknown tool or invalid input is an [*Error].
// The tool may be one that stands for [Content].
func (c *Crib) Explain(ctx context.Context, call Call) (Decision, *Request, error) {
	in := c.receive(ctx, call)
	offer := c.Door(in.call.Door).newContentOffer(ctx)
	if from, entry := offer.cat.contentEntry(call.Tool); entry != nil && c.Tool(call.Tool) == nil {
		in.content = entry
		in.hidden = !offer.goesWithTools(from, entry)
	}
	j, err := c.judge(ctx, in, call.Input)
	if err != nil {
		return Decision{}, nil, err
	}
	if j.decision.Action == "" {
		return Decision{}, nil, j.refusal
	}
	return j.decision, j.request(), nil
}

// An incoming is a call as it came through a door.
type incoming struct {
	call  Call
	hasID bool // the door chose the call's id, so the call can be repeated by it
	start time.Time
	// content, if set, is the entry of a resource or prompt, in place of a tool's.
	content *Entry
	// hidden says that the content goes with tools which the caller is not offered.
	hidden bool
	// refusal, if set, ends the call whatever policy says.
	refusal *Error
	// withdrawn says that nobody wants the call any more, even if it has become external.
	withdrawn bool
}

// receive completes a call with what its context and its door know.
func (c *Crib) receive(ctx context.Context, call Call) incoming {
	hasID := call.ID != ""
	if !hasID {
		call.ID = keys.NewID("call_")
	}
	call.Caller = CallerFrom(ctx)
	call.Door = cmp.Or(call.Door, c.door)
	if _, seen := c.untrustedScopes.Load(call.Scope()); seen {
		call.Untrusted = true
	}
	call.Content = nil
	call.DefersQuestions = call.DefersQuestions && hasID
	call.handler = nil
	call.host = &host{core: c.core, ctx: ctx}
	return incoming{call: call, hasID: hasID, start: time.Now()}
}

// An ending is what a call comes back with.
type ending struct {
	result Result
	record *AuditRecord // nil unless the call was audited just now
	judged *judgment    // the last one of the call as it was made
}

// dispatch is the path, with what surrounds every call on it.
func (c *Crib) dispatch(ctx context.Context, in incoming) (ending, error) {
	if !c.enter() {
		return ending{}, ErrClosed
	}
	defer c.busy.Done()
	if max(len(in.call.Caller.ID), len(in.call.Run), len(in.call.ID)) > keys.MaxID {
		return ending{}, fmt.Errorf("the id of a caller, run or call is over %d bytes", keys.MaxID)
	}
	if err := c.addCallerSecrets(ctx, &in.call.host.own, in.call.Caller.ID); err != nil {
		return ending{}, fmt.Errorf("%s was not run: %w", cut.Short(in.call.Tool, maxName), err)
	}
	if in.refusal == nil {
		in.refusal = c.discoverTool(ctx, &in)
	}
	if c.opts.Observe == nil {
		return c.admitAndRun(ctx, in)
	}
	ctx, observed := c.opts.Observe(ctx, new(in.call))
	end, err := c.admitAndRun(ctx, in)
	observed(end.record)
	return end, err
}

// admitAndRun is the path itself: judge, admit, run, record.
func (c *Crib) admitAndRun(ctx context.Context, in incoming) (ending, error) {
	room := &reservation{core: c.core}
	defer room.release()
	for {
		j, err := c.judge(ctx, in, in.call.Input)
		if err != nil {
			return ending{}, err
		}
		a, err := c.admit(ctx, j, room)
		if err != nil {
			return ending{}, fmt.Errorf("%s was not run: %w", cut.Short(in.call.Tool, maxName), err)
		}
		switch a.outcome {
		case run:
			result := c.runAdmitted(ctx, a.permit, room)
			a.ending, err = c.record(ctx, a.permit, result)
		case wait, replay, refuse:
			// Admission has made the ending.
		case tryAgain:
			continue
		}
		a.judged = j
		return a.ending, err
	}
}
