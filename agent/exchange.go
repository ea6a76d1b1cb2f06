package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
)

const (
	maxRetries = 3
	maxSilence = 5 * time.Minute        // between two events of a stream
	maxLinger  = 250 * time.Millisecond // for a stream to close after its last event, which keeps the connection
)

// exchange sends a request until a whole reply comes. No call of ours runs before
// then, and a reply that used a connector is not asked for again, so a retry repeats none.
func (s *session) exchange(req request) (*claude.Reply, error) {
	delay := cmp.Or(s.opts.RetryDelay, 500*time.Millisecond)
	for retry := 0; ; retry++ {
		reply, err := s.receiveReply(req)
		if err == nil {
			return reply, nil
		}
		s.body = body{} // the transport may still be reading it
		if s.ctx.Err() != nil {
			return nil, s.ctx.Err()
		}
		broke, _ := errors.AsType[*claude.StreamError](err)
		// The client has not retried a request that runs a connector's call.
		busy := len(s.head.openConnectorCalls()) > 0 && (statusOf(err) == http.StatusTooManyRequests || statusOf(err) == statusOverloaded)
		switch {
		case retry == maxRetries || !busy && (broke == nil || !broke.Temporary()):
			return nil, err
		case !busy && s.connected != "":
			return nil, fmt.Errorf("%w; it was not asked for again, since a connector's tool, %s, may have run in it and would run again", err, s.connected)
		}
		select {
		case <-time.After(delay<<retry - rand.N(delay<<retry/4+1)):
		case <-s.ctx.Done():
			return nil, s.ctx.Err()
		}
	}
}

func (s *session) receiveReply(req request) (*claude.Reply, error) {
	body, betas, err := s.encode(req)
	if err != nil {
		return nil, err
	}
	var opts []option.RequestOption
	if len(betas) > 0 {
		opts = append(opts, option.WithHeaderAdd("anthropic-beta", strings.Join(betas, ",")))
	}
	if len(s.head.openConnectorCalls()) > 0 {
		opts, s.head.Sent = append(opts, option.WithMaxRetries(0)), true // a retry could run them again
		if err := s.save(); err != nil {
			return nil, err
		}
	}
	// The SDK's streaming method would re-encode the body, and decode each event into
	// its own types. So this posts bytes.
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	var response *http.Response
	if err := s.post(ctx, "v1/messages", body, &response, opts...); err != nil {
		if status := statusOf(err); status/100 == 4 || status == statusOverloaded {
			s.head.Sent = false // it did nothing
		}
		return nil, err
	}
	calls := map[string]*Call{}
	s.connected = ""
	for _, call := range s.head.Open { // they run as this reply begins
		s.noteServerCall(calls, call)
	}
	shown := 0
	reply, err := s.assemble(response, cancel, func(delta claude.Delta) error {
		if req.compact {
			return nil
		}
		shown += len(delta.Text)
		return s.watch(delta, calls)
	})
	if err == nil {
		if text := reply.Text(); shown != len(text) && !req.compact {
			if shown > 0 {
				s.discard("a part of the reply was withdrawn")
			}
			s.emit(Event{Type: EventText, Text: text})
		}
		return reply, nil
	}
	switch {
	case errors.Is(err, errOtherAPI): // nothing was shown
	case s.ctx.Err() != nil:
		s.discard("the run was interrupted")
	default:
		s.discard(err.Error())
	}
	for _, id := range slices.Sorted(maps.Keys(calls)) {
		lost := &toolcrib.Error{Kind: toolcrib.OutcomeUnknown, Message: "The reply broke off before the call's result."}
		err = cmp.Or(s.observed(calls[id], toolcrib.Result{Err: lost}), err)
	}
	return nil, err
}

// assemble reads a response up to the end of its message, and counts what it cost.
func (s *session) assemble(response *http.Response, hangUp func(), watch func(claude.Delta) error) (reply *claude.Reply, _ error) {
	var silent atomic.Bool
	idle := time.AfterFunc(maxSilence, func() {
		silent.Store(true)
		hangUp()
	})
	defer idle.Stop()
	var assembler claude.Assembler
	defer func() {
		s.head.Usage = s.head.Usage.Plus(assembler.Usage())
		s.head.Ask.Tokens += assembler.Usage().Total()
	}()
	s.prompt = 0
	for data, err := range eventsOf(response) {
		switch {
		case reply != nil: // whatever follows the end, such as a gateway's own mark, is no part of it
			continue
		case err != nil && silent.Load():
			return nil, incomplete(fmt.Sprintf("nothing came for %v", maxSilence))
		case err != nil:
			return nil, err
		case len(bytes.TrimSpace(data)) > 0:
			idle.Stop() // a slow watcher is not the stream's silence
			delta, err := assembler.Add(data)
			if err == nil {
				err = watch(delta)
			}
			if err != nil {
				return nil, err
			}
		}
		idle.Reset(maxSilence)
		s.prompt = cmp.Or(s.prompt, assembler.Usage().Total())
		if bytes.Contains(data, []byte(`"message_stop"`)) {
			if reply, _ = assembler.Reply(); reply != nil {
				idle.Reset(maxLinger)
			}
		}
	}
	if reply != nil {
		return reply, nil
	}
	return assembler.Reply()
}

// noteServerCall notes a call that runs at Anthropic, until its result comes.
func (s *session) noteServerCall(calls map[string]*Call, call *Call) {
	if calls[call.ID] = call; isConnectorCall(call.ID) {
		s.connected = call.Tool
	}
}

func (s *session) observed(call *Call, result toolcrib.Result) error {
	return s.crib.AuditRemote(context.WithoutCancel(s.ctx), toolcrib.Call{ID: call.ID, Tool: call.Tool, Input: call.Input, Run: s.head.ID, Door: "anthropic"}, result)
}

// watch passes on what an event adds. A server's calls are audited as they end,
// since they have run even if the reply is then discarded.
func (s *session) watch(delta claude.Delta, calls map[string]*Call) error {
	switch b := delta.Block; {
	case delta.Text != "":
		s.emit(Event{Type: EventText, Text: delta.Text})
	case delta.Thinking != "":
		s.emit(Event{Type: EventThinking, Text: delta.Thinking})
	case b != nil && b.IsServerCall():
		s.noteServerCall(calls, serverCall(b))
		s.emit(Event{Type: EventServerCall, Call: calls[b.ID]})
		if b.Type == "mcp_tool_use" {
			return s.noteConnector(b.JSON)
		}
	case b != nil && b.Result != nil:
		call := cmp.Or(calls[b.ID], &Call{ID: b.ID, Tool: strings.TrimSuffix(b.Type, "_tool_result"), Input: []byte("{}")})
		s.emit(Event{Type: EventServerResult, Call: call, ServerResult: b.Result})
		result := toolcrib.Result{Structured: b.Result.Content}
		if code := b.Result.ErrorCode; code != "" {
			result.Err = &toolcrib.Error{Kind: kindOfCode(code), Message: code}
		}
		var err error
		if b.Type == "mcp_tool_result" && calls[b.ID] != nil {
			err = s.noteConnector(b.JSON)
		}
		delete(calls, b.ID)
		return cmp.Or(s.observed(call, result), err)
	}
	return nil
}

// serverCall names a connector's tool as that of a mounted server would be named.
func serverCall(b *claude.Block) *Call {
	return &Call{ID: b.ID, Tool: strings.TrimPrefix(b.Group+"_"+b.Name, "_"), Input: b.Input}
}

func kindOfCode(code string) toolcrib.Kind {
	switch code {
	case "invalid_tool_input", "query_too_long", "url_too_long", "request_too_large", "unsupported_content_type", "content_too_large", "output_file_too_large":
		return toolcrib.InvalidInput
	case "file_not_found", "url_not_accessible":
		return toolcrib.NotFound
	case "url_not_allowed", "url_not_in_prior_context", "max_uses_exceeded":
		return toolcrib.PermissionDenied
	case "unavailable", "too_many_requests", "execution_time_exceeded":
		return toolcrib.TransientFailure
	default:
		return toolcrib.Internal
	}
}
