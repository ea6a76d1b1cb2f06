package agent

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
)

const (
	maxRetries = 3
	maxSilence = 5 * time.Minute // between two events of a stream
)

// exchange sends a request until a whole reply comes. No call runs before then,
// so a retry repeats none.
func (s *session) exchange(req request) (*claude.Reply, error) {
	delay := cmp.Or(s.opts.RetryDelay, 500*time.Millisecond)
	for retry := 0; ; retry++ {
		reply, err := s.receiveReply(req)
		if err == nil {
			return reply, nil
		}
		s.body = nil // the transport may still be reading it
		broke, ok := errors.AsType[*claude.StreamError](err)
		if ok {
			s.discard(broke.Error())
		}
		if s.ctx.Err() != nil {
			return nil, s.ctx.Err()
		}
		if !ok || !broke.Temporary() || retry == maxRetries {
			return nil, err
		}
		select {
		case <-time.After(delay<<retry - rand.N(delay<<retry/4+1)):
		case <-s.ctx.Done():
			return nil, s.ctx.Err()
		}
	}
}

func (s *session) receiveReply(req request) (*claude.Reply, error) {
	body, betas, err := s.encode(s.body[:0], req)
	if err != nil {
		return nil, err
	}
	s.body = body
	var opts []option.RequestOption
	if len(betas) > 0 {
		opts = append(opts, option.WithHeaderAdd("anthropic-beta", strings.Join(betas, ",")))
	}
	// The SDK's streaming method would re-encode the body, decode each event into its
	// own types, and skip its check for a missing credential. So this posts bytes.
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	var response *http.Response
	if err := s.client.Post(ctx, "v1/messages", body, &response, opts...); err != nil {
		return nil, err
	}
	events := ssestream.NewDecoder(response)
	defer events.Close()
	idle := time.AfterFunc(maxSilence, cancel)
	defer idle.Stop()

	var assembler claude.Assembler
	defer func() {
		s.head.Usage = s.head.Usage.Plus(assembler.Usage())
		s.head.Ask.Tokens += assembler.Usage().Total()
	}()
	calls := map[string]*Call{}
	for ; events.Next(); idle.Reset(maxSilence) {
		idle.Stop() // a slow watcher is not the stream's silence
		if events.Event().Type == "ping" || len(events.Event().Data) == 0 {
			continue
		}
		delta, err := assembler.Add(events.Event().Data)
		if err == nil && !req.compact {
			err = s.watch(delta, calls)
		}
		if err != nil {
			return nil, err
		}
	}
	reply, err := assembler.Reply()
	if err != nil && events.Err() != nil {
		err = &claude.StreamError{Type: "incomplete_stream", Message: events.Err().Error()}
	}
	return reply, err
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
		calls[b.ID] = serverCall(b)
		s.emit(Event{Type: EventServerCall, Call: calls[b.ID]})
	case b != nil && b.Result != nil:
		call := cmp.Or(calls[b.ID], s.head.Open[b.ID], &Call{ID: b.ID, Tool: strings.TrimSuffix(b.Type, "_tool_result"), Input: []byte("{}")})
		s.emit(Event{Type: EventServerResult, Call: call, ServerResult: b.Result})
		result := toolcrib.Result{Structured: b.Result.Content}
		if code := b.Result.ErrorCode; code != "" {
			result.Err = &toolcrib.Error{Kind: kindOfCode(code), Message: code}
		}
		return s.crib.Observed(context.WithoutCancel(s.ctx), toolcrib.Call{ID: call.ID, Tool: call.Tool, Input: call.Input, Run: s.head.ID, Door: "anthropic"}, result)
	}
	return nil
}

// serverCall names a connector's tool as that of a mounted server would be named.
func serverCall(b *claude.Block) *Call {
	return &Call{ID: b.ID, Tool: strings.TrimPrefix(b.Group+"_"+b.Name, "_"), Input: b.Input}
}

func kindOfCode(code string) toolcrib.Kind {
	switch code {
	case "invalid_tool_input", "query_too_long", "url_too_long", "request_too_large":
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

func refusedAsInvalid(err error) bool {
	refusal, ok := errors.AsType[*anthropic.Error](err)
	return ok && refusal.StatusCode == http.StatusBadRequest
}

func tooLong(err error) bool {
	return refusedAsInvalid(err) && strings.Contains(err.Error(), "prompt is too long")
}
