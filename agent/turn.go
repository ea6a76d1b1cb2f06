package agent

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// askModel gets one reply and acts on the reason why it stopped.
func (s *session) askModel() error {
	if s.recoverConnector() {
		s.interrupt("A server tool's call was left unfinished by a lost reply, and was removed.")
	}
	if err := cmp.Or(s.preflight(), s.tidy()); err != nil {
		return err
	}
	if err := s.makeRoom(); err != nil {
		return err
	}
	req := request{maxTokens: s.maxTokens(), tail: s.followTools()}
	for missed := 0; ; {
		req.messages = s.messages
		reply, err := s.exchange(req)
		if s.head.TooLong = refusedFor(err, "prompt is too long"); s.giveWay(&req, err) {
			continue
		} else if s.head.TooLong && s.managed() {
			return fmt.Errorf("the message being answered leaves too little of the context window; send a shorter one, or offer fewer tools: %w", err)
		} else if err != nil {
			return err
		}
		s.learn(&req)
		again := s.connected == "" // asking again would repeat a connector's call
		blocks := reply.Replayable()
		switch reply.StopReason {
		case "max_tokens":
			if raised := s.raised(req.maxTokens); again && raised > req.maxTokens && slices.ContainsFunc(blocks, isCall) {
				req.maxTokens = raised
				s.discard("the reply was cut off in a call, and is asked for again with more room")
				continue
			}
		case "model_context_window_exceeded":
			if again && missed < 2 && s.makeSmaller() {
				missed, req.tail = missed+1, nil
				s.discard("the reply ran into the context window, and is asked for again in a smaller one")
				continue
			}
		case "schema_enforcement_failed":
			s.discard("the reply missed a strict schema")
			if missed++; again && missed <= maxRetries {
				continue
			}
			s.stopWith(reply, Stopped, "the model's reply missed a strict schema")
			return nil
		case "refusal":
			s.discard("the model declined to answer")
			details := gjson.ParseBytes(reply.StopDetails)
			s.stopWith(reply, Refused, cmp.Or(details.Get("explanation").Str, details.Get("category").Str, "the model declined to answer"))
			return nil
		}
		s.keep(reply, blocks, req.tail)
		return nil
	}
}

func isCall(b claude.Block) bool { return b.IsCall() }

func (s *session) discard(why string) { s.emit(Event{Type: EventDiscard, Text: why}) }

func (s *session) stopWith(reply *claude.Reply, status Status, reason string) {
	s.head.StopReason, s.head.StopSequence, s.head.StopDetails = reply.StopReason, reply.StopSequence, reply.StopDetails
	s.head.stop(status, reason)
}

// keep appends a reply, and decides what follows it.
func (s *session) keep(reply *claude.Reply, blocks []claude.Block, tail *announcement) {
	h := &s.head
	h.Resumption = gjson.GetBytes(reply.StopDetails, "resumption.token").Str
	cutOff := reply.StopReason == "max_tokens" || reply.StopReason == "model_context_window_exceeded"
	for cutOff && h.Resumption == "" && len(blocks) > 0 && (blocks[len(blocks)-1].IsThinking() || blocks[len(blocks)-1].IsServerCall()) {
		blocks = blocks[:len(blocks)-1] // a turn cannot end in thinking, and the API would run a call that may be half written
	}
	if !slices.ContainsFunc(blocks, func(b claude.Block) bool { return b.Type != "text" || strings.TrimSpace(b.Text) != "" }) {
		blocks = nil
	} else if tail != nil { // stored only now, since a reply must follow it
		s.announced(tail)
	}
	s.appendReply(reply, blocks)

	switch calls := len(s.calls) > 0; {
	case calls && reply.StopReason == "tool_use":
		s.stopWith(reply, Active, "")
		h.Next = nextTools
		s.refuseCalls(func(b *claude.Block) *toolcrib.Error {
			if b.BadInput == "" {
				return nil
			}
			raw := jsontree.NewObject().Set("INVALID_JSON", jsontree.NewString(b.BadInput))
			return &toolcrib.Error{Kind: toolcrib.InvalidInput, Message: string(raw.Bytes()), Verbatim: true}
		})
		return
	case !calls && (h.Resumption != "" || reply.StopReason == "pause_turn" || reply.StopReason == "compaction"):
		s.stopWith(reply, Active, "")
		h.Ask.Pauses++
		return
	case cutOff:
		s.stopWith(reply, Truncated, "the reply was cut off by "+reply.StopReason)
	case !calls && slices.Contains([]string{"end_turn", "stop_sequence", "tool_use"}, reply.StopReason):
		s.stopWith(reply, Done, "")
	default:
		s.stopWith(reply, Stopped, fmt.Sprintf("the reply stopped for the reason %q", reply.StopReason))
	}
	h.Next, h.Resumption = "", ""
	if len(s.calls) == 0 {
		return
	}
	// Any of these calls may be incomplete, or depend on one that never came.
	s.refuseCalls(func(*claude.Block) *toolcrib.Error {
		return &toolcrib.Error{Kind: toolcrib.InvalidInput, Message: "This call was not run: " + h.Reason + ". Make it again, in smaller parts if it was long."}
	})
	s.closeTurn()
}

// appendReply adds the assistant's message, and notes what it says about the run.
func (s *session) appendReply(reply *claude.Reply, blocks []claude.Block) {
	h := &s.head
	if !h.Ask.Paused {
		h.Text = "" // otherwise the reply goes on with a paused turn
	}
	h.Text += reply.Text()
	if h.Ask.Paused = reply.StopReason == "pause_turn" || reply.StopReason == "compaction" || h.Resumption != ""; !h.Ask.Paused {
		h.Ask.Pauses = 0
	}
	if h.Ask.Choice.forces() {
		h.Ask.Choice = Choice{}
	}
	h.Turns, h.Ask.Turns, h.Tokens, h.Replied = h.Turns+1, h.Ask.Turns+1, s.contextAfter(reply), time.Now().UTC()
	if reply.Container != "" {
		h.Container, h.ContainerExpires = reply.Container, reply.ContainerExpires
	}
	s.calls, h.Sent = nil, false
	if len(blocks) > 0 {
		s.add(entryMessage, message("assistant", len(blocks), func(i int) []byte { return blocks[i].JSON }))
	}
	h.Open = maps.Clone(h.Open)
	for _, b := range blocks {
		switch {
		case b.IsCall():
			s.calls = append(s.calls, b)
		case b.IsServerCall():
			if h.Open == nil {
				h.Open = map[string]*Call{}
			}
			h.Open[b.ID] = serverCall(&b)
		case b.Result != nil:
			delete(h.Open, b.ID)
			h.Untrusted = h.Untrusted || s.fromOutside(&b)
		}
	}
	s.emit(Event{Type: EventTurn, StopReason: reply.StopReason, Usage: &reply.Usage})
}

// fromOutside reports whether a server's result holds what the web or another server said.
// With response_inclusion, a web tool's result may show only in that of the code that read it.
func (s *session) fromOutside(b *claude.Block) bool {
	return strings.HasPrefix(b.Type, "web_") || strings.HasPrefix(b.Type, "mcp_") || bytes.Contains(s.setup.Tools, []byte(`"response_inclusion":`))
}

// message encodes a message of n blocks.
func message(role string, n int, block func(i int) []byte) []byte {
	var b bytes.Buffer
	b.WriteString(`{"role":` + strconv.Quote(role) + `,"content":[`)
	for i := range n {
		if i > 0 {
			b.WriteByte(',')
		}
		b.Write(block(i))
	}
	b.WriteString("]}")
	return b.Bytes()
}

func (s *session) maxTokens() int {
	model, known := claude.LookupModel(s.head.Model)
	switch {
	case s.opts.MaxTokens != 0:
		return s.opts.MaxTokens
	case known:
		return min(32_000+s.opts.ThinkingBudget, model.MaxOutput)
	default:
		return 16_000 + s.opts.ThinkingBudget
	}
}

// raised returns the next max_tokens to try. A limit that the user set stands.
func (s *session) raised(maxTokens int) int {
	model, known := claude.LookupModel(s.head.Model)
	if !known || s.opts.MaxTokens != 0 || gjson.GetBytes(s.opts.Request, "max_tokens").Exists() {
		return maxTokens
	}
	return min(2*s.maxTokens(), model.MaxOutput)
}
