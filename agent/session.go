package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/keys"
)

const (
	defaultMaxTurns = 100
	maxPauses       = 20 // pause_turn replies in a row
)

var errTimeLimit = errors.New("the limit on time is reached")

// A session is one run while this process advances it.
type session struct {
	*Agent
	ctx    context.Context
	cancel context.CancelCauseFunc
	store  toolcrib.Store
	emit   func(Event)
	pinned bool // the API would not take the tools as they have changed
	single bool // it ends after one step
	lease  lease

	head     head
	version  int64 // of the head that was loaded
	saved    *Run  // as it was last stored
	setup    *setup
	messages [][]byte
	calls    []claude.Block // those of the open turn, once parsed
	results  map[int][]byte // of those that are done
	unkept   [][]byte       // what connectors did since the last message
	batch    toolcrib.Batch // what the next save stores

	// Of the last exchange.
	body      body   // its request, whose memory the next one reuses
	prompt    int    // the tokens in that, before any server tool added to the count
	connected string // a connector's tool that may have run in it
}

// open loads a run of the caller in ctx, or prepares a new one.
func (a *Agent) open(ctx context.Context, id string, emit func(Event)) (*session, error) {
	caller := toolcrib.CallerFrom(ctx)
	switch {
	case len(id) > keys.MaxID || len(caller.ID) > keys.MaxID:
		return nil, fmt.Errorf("the id of a run or caller has at most %d bytes", keys.MaxID)
	case id == "":
		id = keys.NewID("run_")
	case !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl):
		return nil, fmt.Errorf("the run id %q is not printable text", id)
	}
	s := &session{Agent: a, ctx: ctx, store: a.crib.Store(), emit: emit}
	if emit == nil {
		s.emit = func(Event) {}
	}
	s.head = head{Run: Run{ID: id, Caller: caller.ID, Created: time.Now().UTC()}, Who: caller, Nonce: keys.NewID("")}
	if err := s.load(); err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancelCause(toolcrib.WithCaller(ctx, s.head.Who))
	return s, nil
}

// drive is the one loop behind Send, Resume, Step and Stream.
func (a *Agent) drive(ctx context.Context, id string, message *Message, single bool, emit func(Event)) (*Run, error) {
	s, err := a.open(ctx, id, emit)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if a.opts.MaxDuration > 0 {
		var cancel context.CancelFunc
		s.ctx, cancel = context.WithTimeoutCause(s.ctx, a.opts.MaxDuration, errTimeLimit)
		defer cancel()
	}
	s.single = single
	if message != nil && message.ID != "" && message.ID == s.head.Ask.ID {
		if single {
			return s.saved, nil // storing it was the step
		}
		message = nil
	}
	if message != nil {
		s.head.Who = toolcrib.CallerFrom(ctx) // groups may have changed since the last message
		s.ctx = toolcrib.WithCaller(s.ctx, s.head.Who)
		err = s.receive(message)
	} else if err = s.reopen(id); err == nil && single && s.head.Status == Active {
		err = s.step()
	}
	for err == nil && !single && s.head.Status == Active {
		err = s.step()
	}
	return s.outcome(err)
}

func (s *session) outcome(err error) (*Run, error) {
	cause := context.Cause(s.ctx)
	switch {
	case s.saved.Status == "":
		return nil, err
	case errors.Is(err, toolcrib.ErrFenced) || err != nil && errors.Is(cause, ErrBusy):
		err = s.busy()
	case errors.Is(err, context.DeadlineExceeded) && errors.Is(cause, errTimeLimit) && s.saved.Status == Active:
		s.head.stop(Limited, fmt.Sprintf("the limit of %v is reached", s.opts.MaxDuration))
		err = s.save()
	}
	return s.saved, err
}

// reopen makes a run that has work left active again.
func (s *session) reopen(id string) error {
	if s.head.Entries == 0 {
		return noRun(id)
	}
	if s.head.Next == "" {
		return nil
	}
	if s.head.Status == Limited || !s.single {
		s.head.Ask.Turns, s.head.Ask.Tokens, s.head.Ask.Pauses = 0, 0, 0
	}
	s.head.Model = cmp.Or(s.opts.Model, s.head.Model)
	s.head.stop(Active, "")
	return s.hold()
}

// receive stores a user's message, once it is sure that the API would take it.
func (s *session) receive(m *Message) error {
	messages, err := s.take(m)
	if err != nil {
		return err
	}
	if err := s.prepare(messages); err != nil {
		return err
	}
	if s.head.Next == nextTools {
		if err := s.withdrawCalls("This call did not run: the user sent a new message first."); err != nil {
			return err
		}
	}
	s.recoverConnector()
	s.dropOversized()
	s.dropOpenCalls("A server tool's call was left unfinished by a new message, and was removed.")
	h := &s.head
	h.Asked = nil
	for _, message := range messages {
		h.Asked = append(h.Asked, len(s.messages))
		s.add(entryMessage, message)
	}
	h.Title = cmp.Or(h.Title, cut.Short(strings.Join(strings.Fields(cut.Head(m.opening(), 400)), " "), 80))
	h.Untrusted, h.Next, h.Resumption = h.Untrusted || m.Untrusted, nextModel, ""
	h.Text, h.StopReason, h.StopSequence, h.StopDetails = "", "", "", nil
	h.stop(Active, "")
	return s.save()
}

// take makes m the message that the run answers, and returns it encoded.
func (s *session) take(m *Message) ([][]byte, error) {
	format, err := answerFormat(m.AnswerSchema)
	if err != nil {
		return nil, err
	}
	s.head.Model = cmp.Or(s.opts.Model, s.head.Model, claude.DefaultModel)
	s.head.Ask = ask{ID: m.ID, Choice: m.ToolChoice, Schema: m.AnswerSchema, Format: format}
	return m.encode()
}

// vet checks that messages can be sent in this run. For a new run, it returns the setup.
func (s *session) vet(messages [][]byte) (fresh *rendering, err error) {
	if s.setup == nil {
		if fresh, err = s.render(s.ctx, s.head.Model, s.head.Ask.Choice.Tool); err != nil {
			return nil, err
		}
		s.setup = fresh.setup
	}
	return fresh, cmp.Or(s.preflight(), s.fits(messages))
}

// prepare vets messages, starts the log of a new run, and takes the lease.
func (s *session) prepare(messages [][]byte) error {
	fresh, err := s.vet(messages)
	if err != nil {
		return err
	}
	if fresh != nil {
		s.add(entrySetup, fresh.encoded)
	}
	return s.hold()
}

// step asks the model once, or runs one turn's calls, and stores what came of it.
func (s *session) step() error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if s.head.Next == nextTools {
		return s.runCalls()
	}
	ask, maxTurns := &s.head.Ask, cmp.Or(s.opts.MaxTurns, defaultMaxTurns)
	switch {
	case ask.Turns >= maxTurns:
		s.head.stop(Limited, fmt.Sprintf("the limit of %d turns is reached", maxTurns))
	case s.opts.MaxTotalTokens > 0 && ask.Tokens >= s.opts.MaxTotalTokens:
		s.head.stop(Limited, fmt.Sprintf("the limit of %d tokens is reached", s.opts.MaxTotalTokens))
	case ask.Pauses >= maxPauses:
		s.head.stop(Limited, fmt.Sprintf("the model has paused its turn %d times in a row", maxPauses))
	default:
		if err := s.askModel(); err != nil {
			return errors.Join(err, s.save()) // what a failed reply has cost is still counted
		}
	}
	return s.save()
}
