package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// Messages returns the messages that a run of the caller in ctx would send next,
// as stored. The last may hold calls that have no results yet.
func Messages(ctx context.Context, crib *toolcrib.Crib, id string) ([]json.RawMessage, error) {
	s, err := (&Agent{crib: crib.Door(door)}).open(ctx, id, nil)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if s.head.Entries == 0 {
		return nil, noRun(id)
	}
	messages := make([]json.RawMessage, len(s.messages))
	for i, m := range s.messages {
		messages[i] = slices.Clone(m)
	}
	return messages, nil
}

// Export is like [Messages] in the official SDK's type. A message that the type
// would alter, by rounding a number or dropping what it does not know, is pinned
// to its stored bytes, and encodes to them even if you change its fields.
func Export(ctx context.Context, crib *toolcrib.Crib, id string) ([]anthropic.MessageParam, error) {
	messages, err := Messages(ctx, crib, id)
	params := make([]anthropic.MessageParam, len(messages))
	for i, m := range messages {
		_ = json.Unmarshal(m, &params[i]) // what the SDK cannot read still encodes
		if again, _ := json.Marshal(params[i]); !tree(again).Equal(tree(m)) {
			pin(&params[i], m)
		}
	}
	return params, err
}

func pin(p *anthropic.MessageParam, raw json.RawMessage) {
	switch {
	case p.OfUser != nil:
		param.SetJSON(raw, p.OfUser)
	case p.OfAssistant != nil:
		param.SetJSON(raw, p.OfAssistant)
	default:
		*p = param.Override[anthropic.MessageParam](raw)
	}
}

// Import starts a run from a conversation of another client, mended as by
// [claude.Repair]. Its calls are never run. Its thinking is dropped, being bound
// to the other client's tools, and policy treats it as untrusted if any tool was
// used. Go on with [Agent.Send], or [Agent.Resume] if it ends with a user's turn.
func (a *Agent) Import(ctx context.Context, id string, messages []anthropic.MessageParam) (*Run, error) {
	s, err := a.open(ctx, id, nil)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if s.head.Entries > 0 {
		return nil, fmt.Errorf("run %q already exists", id)
	}
	s.head.Model = cmp.Or(a.opts.Model, claude.DefaultModel)
	if err := s.prepare(nil); err != nil {
		return nil, err
	}
	history, err := s.mend(messages)
	if err != nil {
		return nil, fmt.Errorf("importing the conversation: %w", err)
	}
	s.messages = history
	s.rewrite("The conversation was imported.", func(block *jsontree.Value) *jsontree.Value {
		block.Delete("cache_control")
		s.head.Untrusted = s.head.Untrusted || block.Get("tool_use_id") != nil
		return block
	})
	if len(s.messages) == 0 {
		return nil, errors.New("importing the conversation: it is empty")
	}
	s.head.stop(Done, "")
	if markable(s.messages[len(s.messages)-1]) {
		s.head.Status, s.head.Next, s.head.Asked = Active, nextModel, lastWords(s.messages)
	}
	s.single = true
	return s.outcome(s.save())
}

// lastWords returns the places of what an imported conversation is answering: the last
// message of a user's own, and any words since. An exported run may hold the loop's
// notes, and a text that reads like one is kept together with the message before it.
func lastWords(messages [][]byte) (places []int) {
	for i, m := range slices.Backward(messages) {
		blocks := tree(m).Get("content").Elems()
		if !markable(m) || !slices.ContainsFunc(blocks, func(b *jsontree.Value) bool { return !isResult(b) }) {
			continue
		}
		places = append(places, i)
		if text := blocks[0].Get("text").Str(); written(m) && text != noteForgotten && text != noteInterrupted {
			break
		}
	}
	slices.Reverse(places)
	return places
}

// mend returns messages as the API would take them in this run, with one more to come.
func (s *session) mend(params []anthropic.MessageParam) (messages [][]byte, err error) {
	more := keys.NewID("more_") // which no user has written
	for _, p := range params {
		m, err := json.Marshal(p)
		if err != nil {
			return nil, err
		}
		messages = append(messages, m)
	}
	messages = append(messages, userSays(more))
	probe := session{Agent: s.Agent, ctx: s.ctx, setup: s.setup, head: s.head}
	body, betas, err := probe.encode(request{messages: messages, maxTokens: s.maxTokens()})
	if err != nil {
		return nil, err
	}
	opts := &claude.CheckOptions{Betas: betas}
	if body, _, err = claude.Repair(body, opts); err != nil {
		return nil, err
	}
	if err := slices.DeleteFunc(claude.Check(body, opts), func(f claude.Finding) bool { return !strings.HasPrefix(f.Path, "messages") }).Err(); err != nil {
		return nil, err
	}
	messages = nil
	for _, m := range tree(body).Get("messages").Elems() {
		content := m.Get("content")
		if content.Is(jsontree.String) {
			content = jsontree.NewArray(typed("text").Set("text", content))
		}
		content.Items = slices.DeleteFunc(content.Items, func(b *jsontree.Value) bool { return b.Get("text").Str() == more })
		messages = append(messages, object("role", m.Get("role")).Set("content", content).Bytes())
	}
	return messages, nil
}
