package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent/internal/wire"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/workers"
)

const (
	codeTimeout   = 4 * time.Minute // how long code at Anthropic waits for the result of its call
	maxCodeResult = 4 << 20         // the most text that a call from code gets back
)

// A toolTurn answers the calls of the model's last message. Results are stored
// one by one until every call has one. Then the turn is closed, and they become
// the next message.
type toolTurn struct {
	agent *Agent
	run   *openRun
	calls []claude.Block
}

// A refusal returns the error that a call gets without running, or nil if it may run.
type refusal func(call *claude.Block) *toolcrib.Error

func (a *Agent) openToolTurn(run *openRun) (*toolTurn, error) {
	_, blocks, err := claude.ParseMessage(run.history.Last())
	if err != nil {
		return nil, err
	}
	return &toolTurn{agent: a, run: run, calls: callsIn(blocks)}, nil
}

func callsIn(blocks []claude.Block) []claude.Block {
	var calls []claude.Block
	for _, block := range blocks {
		if block.IsCall() {
			calls = append(calls, block)
		}
	}
	return calls
}

// runCalls is the step that dispatches the calls which have no result yet.
func (a *Agent) runCalls(ctx context.Context, run *openRun, pool *workers.Pool) (state, error) {
	turn, err := a.openToolTurn(run)
	if err != nil {
		return needsTools, err
	}
	crib, err := turn.crib()
	if err != nil {
		return needsTools, err
	}
	err = turn.withdraw(ctx, func(call *claude.Block) *toolcrib.Error { return turn.refuseIfNotOffered(ctx, call) })
	if err != nil {
		return needsTools, err
	}

	open := turn.unanswered()
	results, err := turn.dispatch(ctx, crib, pool, open)
	if len(results) == len(open) {
		turn.close(results)
		return needsModel, err
	}
	for _, i := range slices.Sorted(maps.Keys(results)) {
		run.history.AddResult(i, results[i])
	}
	if err != nil {
		return needsTools, err
	}
	return waiting, nil
}

// withdrawCalls closes a run's open turn without starting any of its calls. why
// completes "This call did not run:".
func (a *Agent) withdrawCalls(ctx context.Context, run *openRun, why string) error {
	turn, err := a.openToolTurn(run)
	if err != nil {
		return err
	}
	message := "This call did not run: " + why + "."
	err = turn.withdraw(ctx, func(*claude.Block) *toolcrib.Error {
		return &toolcrib.Error{Kind: toolcrib.TransientFailure, Message: message, Verbatim: true}
	})
	if err != nil {
		return err
	}
	run.head.clearWaits()
	turn.close(nil)
	return nil
}

// crib returns the Crib, with the loop's own tools if the turn calls any of them.
func (t *toolTurn) crib() (toolcrib.Door, error) {
	setup := t.run.setup
	if slices.ContainsFunc(t.calls, func(call claude.Block) bool { return setup.isOwnTool(call.Name) }) {
		return t.agent.crib.With(t.agent.ownTools(setup, "")...)
	}
	return t.agent.crib, nil
}

// unanswered returns the indexes of the calls that have no result.
func (t *toolTurn) unanswered() []int {
	var open []int
	for i := range t.calls {
		if t.run.history.Result(i) == nil {
			open = append(open, i)
		}
	}
	return open
}

func (t *toolTurn) callID(i int) string { return callID(t.run.head.lastReplyID(), i) }

// call returns call i for the Crib.
func (t *toolTurn) call(i int) toolcrib.Call {
	head := &t.run.head
	block := &t.calls[i]
	call := toolcrib.Call{
		ID:              t.callID(i),
		Tool:            t.run.setup.cribName(block),
		Input:           block.Input,
		Run:             head.ID,
		Door:            door,
		Untrusted:       head.Untrusted,
		FromCode:        block.Caller != "",
		DefersQuestions: true,
		Fence:           new(t.run.lease.fence()),
	}
	if call.FromCode {
		call.Expires = head.Replied.Add(codeTimeout)
	}
	return call
}

// eventCall returns call i as events show it.
func (t *toolTurn) eventCall(i int) *Call {
	block := &t.calls[i]
	return &Call{ID: t.callID(i), Tool: t.run.setup.cribName(block), Input: block.Input, UseID: block.ID}
}

// refuseIfNotOffered refuses a call to a tool that Options.Offer keeps from the
// caller. It also refuses one that the run was never offered, whoever resumes it.
func (t *toolTurn) refuseIfNotOffered(ctx context.Context, call *claude.Block) *toolcrib.Error {
	a := t.agent
	setup := t.run.setup
	name := setup.cribName(call)
	if setup.isOwnTool(name) {
		return nil
	}
	entry := a.crib.Tool(name)
	hiddenNow := a.opts.Offer != nil && (entry == nil || !a.opts.Offer(ctx, entry))
	neverOffered := a.initialTools[name] != nil && setup.Digests[name] == "" && t.run.history.AddedTool(name) == ""
	// A tool that policy hides is left to Dispatch, which tells the model why.
	if hiddenNow || (neverOffered && slices.Contains(a.crib.Tools(ctx), entry)) {
		return &toolcrib.Error{Kind: toolcrib.NotFound, Message: fmt.Sprintf("There is no tool named %q.", name)}
	}
	return nil
}

// refuse answers calls that have never been dispatched with the errors that why gives.
func (t *toolTurn) refuse(ctx context.Context, why refusal) {
	for _, i := range t.unanswered() {
		refused := why(&t.calls[i])
		if refused == nil {
			continue
		}
		call := t.call(i)
		result := toolcrib.Result{Err: refused}
		t.answer(i, &result)
		if err := t.agent.crib.AuditRemote(ctx, call, result); err != nil {
			t.agent.crib.Logger().Error("a refused call was not audited", "call", call.ID, "error", err)
		}
	}
}

// withdraw is like refuse for calls that may have been dispatched before. It
// withdraws their approvals, and a call that has started keeps its own outcome.
func (t *toolTurn) withdraw(ctx context.Context, why refusal) error {
	for _, i := range t.unanswered() {
		refused := why(&t.calls[i])
		if refused == nil {
			continue
		}
		hasChild, err := t.stopChild(ctx, i)
		if err != nil {
			return err
		}
		if hasChild {
			refused = &toolcrib.Error{
				Kind:    toolcrib.OutcomeUnknown,
				Message: "The agent was stopped before it had answered. The calls that it made have taken effect.",
			}
		}
		result, err := t.agent.crib.Withdraw(ctx, t.call(i), *refused)
		if err != nil {
			return err
		}
		t.answer(i, &result)
	}
	return nil
}

// answer gives call i a result that did not come from dispatching it.
func (t *toolTurn) answer(i int, result *toolcrib.Result) {
	call := t.eventCall(i)
	t.run.emit(Event{Type: EventCall, Call: call})
	t.run.emit(Event{Type: EventResult, Call: call, Result: result})
	t.run.history.AddResult(i, t.accept(i, result))
}

// accept notes what the result of call i means for the run, and encodes it for the model.
func (t *toolTurn) accept(i int, result *toolcrib.Result) []byte {
	head := &t.run.head
	setup := t.run.setup
	call := &t.calls[i]
	tool := setup.cribName(call)
	head.Untrusted = head.Untrusted || result.Untrusted
	t.noteFinal(i, result)
	if result.Err != nil {
		head.Failed = append(slices.Clip(head.Failed), tool) // a copy, since DispatchAll may be reading the list
	}
	fit := claude.Fit{MaxText: t.agent.opts.MaxResultSize, Declared: setup.defers}
	switch {
	case call.Caller != "":
		fit.MaxText = maxCodeResult // code reads it, not the model
	case tool == setup.Reader:
		fit.MaxText = t.agent.opts.pageSize() + readerNoteSize
	case setup.Reader != "":
		fit.Keep = func(rest string) string { return keepOverflow(t.run, i, rest) }
	}
	return fit.ToolResult(call, result)
}

// close appends the results of all calls as one message: the fresh ones, and
// those that are stored. The message takes the place of the calls' claims.
func (t *toolTurn) close(fresh map[int][]byte) {
	results := make([][]byte, len(t.calls))
	for i := range results {
		results[i] = fresh[i]
		if results[i] == nil {
			results[i] = t.run.history.Result(i)
		}
	}
	t.run.history.Append(wire.Message("user", results))
	t.run.unsaved.Delete = append(t.run.unsaved.Delete, t.run.key(keys.Claim))
	t.run.head.Failed = nil
	t.run.head.Relayed = nil
	t.run.isResumed = false
}
