package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// codeTimeout is how long code at Anthropic waits for the result of its call.
const codeTimeout = 4 * time.Minute

// openCalls parses the calls of the last message, unless they are known.
func (s *session) openCalls() error {
	if s.calls != nil {
		return nil
	}
	_, blocks, err := claude.ParseMessage(s.messages[len(s.messages)-1])
	s.calls = slices.DeleteFunc(blocks, func(b claude.Block) bool { return !b.IsCall() })
	return err
}

// call returns call i of the open turn. Its id does not depend on the API's, which can repeat.
func (s *session) call(i int) toolcrib.Call {
	b := &s.calls[i]
	call := toolcrib.Call{
		ID: fmt.Sprintf("call_%s_%d_%d", s.head.Nonce, s.head.Turns, i), Tool: s.setup.cribName(b), Input: b.Input,
		Run: s.head.ID, Door: door, Untrusted: s.head.Untrusted, FromCode: b.Caller != "", Fence: &s.lease.Condition,
	}
	if call.FromCode {
		call.Expires = s.head.Replied.Add(codeTimeout)
	}
	return call
}

func eventCall(c toolcrib.Call) *Call { return &Call{ID: c.ID, Tool: c.Tool, Input: c.Input} }

// runCalls dispatches the open turn's calls that have no result yet. The turn is
// closed once all have one; until then, those that are done are stored one by one.
func (s *session) runCalls() error {
	if err := s.openCalls(); err != nil {
		return err
	}
	crib, err := s.view()
	if err != nil {
		return err
	}
	if err := s.withdraw(s.outOfSight); err != nil {
		return err
	}
	var calls []toolcrib.Call
	var index []int
	for i := range s.calls {
		if s.results[i] == nil {
			calls, index = append(calls, s.call(i)), append(index, i)
			s.emit(Event{Type: EventCall, Call: eventCall(s.call(i))})
		}
	}

	// Events must come from this goroutine, which may be inside a caller's loop.
	type ended struct {
		n      int
		result toolcrib.Result
		took   time.Duration
	}
	ends, start, failed := make(chan ended, len(calls)), time.Now(), s.head.Failed
	go func() {
		defer close(ends)
		err = crib.DispatchAll(context.WithValue(s.ctx, sessionKey{}, s), calls, failed, func(n int, r toolcrib.Result) { ends <- ended{n, r, time.Since(start)} })
	}()
	fresh, waiting := map[int][]byte{}, make([]*toolcrib.Approval, len(calls))
	for e := range ends {
		if e.result.Question != nil {
			e.result = toolcrib.Result{Err: &toolcrib.Error{Kind: toolcrib.Internal, Message: "The tool needs an answer from its client, which this run cannot give."}}
		}
		s.emit(Event{Type: EventResult, Call: eventCall(calls[e.n]), Result: &e.result, Duration: e.took})
		if waiting[e.n] = e.result.Pending; e.result.Done() {
			fresh[index[e.n]] = s.fit(index[e.n], &e.result)
		}
	}

	s.head.Pending = nil
	for _, a := range waiting {
		if a != nil && !slices.ContainsFunc(s.head.Pending, func(b toolcrib.Approval) bool { return b.ID == a.ID }) {
			s.head.Pending = append(s.head.Pending, *a)
		}
	}
	s.settle(fresh)
	if err == nil && s.head.Next == nextTools {
		s.head.stop(Waiting, "")
	}
	return cmp.Or(s.save(), err)
}

// outOfSight refuses a call to a tool that Options.Offer keeps from the caller,
// or that the run was never offered, whoever resumes it.
func (s *session) outOfSight(b *claude.Block) *toolcrib.Error {
	name := s.setup.cribName(b)
	if name == s.setup.Reader || name == s.setup.Searcher {
		return nil
	}
	e := s.crib.Tool(name)
	hidden := s.opts.Offer != nil && (e == nil || !s.opts.Offer(s.ctx, e))
	withheld := s.known[name] != nil && s.setup.Digests[name] == "" && s.head.Added[name] == ""
	if !hidden && (!withheld || !slices.Contains(s.crib.Tools(s.ctx), e)) { // Dispatch says why policy hides one
		return nil
	}
	return &toolcrib.Error{Kind: toolcrib.NotFound, Message: fmt.Sprintf("There is no tool named %q.", name)}
}

// refuseCalls answers, without dispatching them, the open calls for which why has an error.
func (s *session) refuseCalls(why func(*claude.Block) *toolcrib.Error) {
	for i := range s.calls {
		refusal := why(&s.calls[i])
		if refusal == nil || s.results[i] != nil {
			continue
		}
		call, result := s.call(i), toolcrib.Result{Err: refusal}
		s.answer(i, &result)
		if err := s.crib.AuditRemote(s.ctx, call, result); err != nil {
			s.crib.Logger().Error("a refused call was not audited", "call", call.ID, "error", err)
		}
	}
}

// withdrawCalls closes the open turn without starting any of its calls.
func (s *session) withdrawCalls(reason string) error {
	if err := s.openCalls(); err != nil {
		return err
	}
	err := s.withdraw(func(*claude.Block) *toolcrib.Error {
		return &toolcrib.Error{Kind: toolcrib.TransientFailure, Message: reason, Verbatim: true}
	})
	if err == nil {
		s.head.Pending = nil
		s.closeTurn()
	}
	return err
}

// withdraw is like refuseCalls for calls that may have an approval, or may have
// started: one that has keeps its outcome.
func (s *session) withdraw(why func(*claude.Block) *toolcrib.Error) error {
	for i := range s.calls {
		refusal := why(&s.calls[i])
		if refusal == nil || s.results[i] != nil {
			continue
		}
		result, err := s.crib.Withdraw(s.ctx, s.call(i), *refusal)
		if err != nil {
			return err
		}
		s.answer(i, &result)
	}
	return nil
}

// answer gives call i a result that did not come from dispatching it.
func (s *session) answer(i int, result *toolcrib.Result) {
	s.emit(Event{Type: EventCall, Call: eventCall(s.call(i))})
	s.emit(Event{Type: EventResult, Call: eventCall(s.call(i)), Result: result})
	s.add(entryResult+" "+strconv.Itoa(i), s.fit(i, result))
}

// fit encodes the result of call i, and notes what it means for the run.
func (s *session) fit(i int, result *toolcrib.Result) []byte {
	s.head.Untrusted = s.head.Untrusted || result.Untrusted
	if result.Err != nil {
		s.head.Failed = append(slices.Clip(s.head.Failed), s.setup.cribName(&s.calls[i]))
	}
	fit := claude.Fit{MaxText: s.opts.MaxResultSize, Declared: s.setup.defers}
	switch {
	case s.calls[i].Caller != "":
		fit.MaxText = maxCodeResult // code reads it, not the model
	case s.setup.cribName(&s.calls[i]) == s.setup.Reader:
		fit.MaxText = s.page() + 1024 // with its own note
	case s.setup.Reader != "":
		fit.Keep = func(rest string) string { return s.overflow(fmt.Sprintf("%d.%d", s.head.Turns, i), rest) }
	}
	return fit.ToolResult(&s.calls[i], result)
}

// settle adds fresh results to the open turn, and closes it if that makes them all.
func (s *session) settle(fresh map[int][]byte) {
	if len(s.results)+len(fresh) < len(s.calls) {
		for _, i := range slices.Sorted(maps.Keys(fresh)) {
			s.add(entryResult+" "+strconv.Itoa(i), fresh[i])
		}
		return
	}
	maps.Copy(fresh, s.results)
	s.results = fresh
	s.closeTurn()
}

// closeTurn appends all results as one message. They replace the calls' claims.
func (s *session) closeTurn() {
	results := s.results
	s.add(entryMessage, message("user", len(s.calls), func(i int) []byte { return results[i] }))
	s.batch.Delete = append(s.batch.Delete, s.key(keys.Claim))
	s.head.Next, s.head.Failed = nextModel, nil
}
