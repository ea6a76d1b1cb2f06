// Package agent runs Claude's tool loop over a [toolcrib.Crib].
//
// Make an [Agent] with [New], and give it a message with [Agent.Send], or with
// [Agent.Stream] to watch. A run is a conversation under an id of your choice. It
// is kept in the Crib's store as a log that only grows, so whatever ends a call
// (an answer, a wait for approval, a limit, a cancellation, a crash) leaves a
// conversation that any process can go on with.
//
// A server need not wait for an answer. It calls [Agent.Start] for each message and
// [Agent.Drive] once, and follows a run with [Watch] from any replica.
package agent

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/search"
)

const door = "agent"

// An Agent is a model, its settings and its tools. It is safe for concurrent use,
// and serves any number of runs and callers.
type Agent struct {
	// post and get are the client's methods. Holding the client itself would make the linker
	// keep every method of the SDK.
	post, get    func(ctx context.Context, path string, body, response any, opts ...option.RequestOption) error
	crib         toolcrib.Door
	opts         Options
	initialTools map[string]*toolcrib.Entry // the tools as they were when the agent was made

	*shared
}

// shared is what an agent shares with its copies that have a client's tools too.
type shared struct {
	setups  setupCache
	checked checkCache
	limits  limitsCache
	clients clientCache
	driver  atomic.Pointer[driver] // set during Drive
}

// New returns an agent. The client decides where requests go and with which
// credential. opts may be nil; a mistake in them is reported before anything is sent.
func New(client anthropic.Client, crib *toolcrib.Crib, opts *Options) *Agent {
	client.Options = slices.Concat([]option.RequestOption{option.WithMiddleware(watchLoan)}, client.Options)
	a := &Agent{
		post:         client.Post,
		get:          client.Get,
		crib:         crib.Door(door),
		initialTools: map[string]*toolcrib.Entry{},
		shared:       &shared{},
	}
	if opts != nil {
		a.opts = *opts
	}
	if a.opts.Ranker == nil {
		a.opts.Ranker = search.New()
	}
	for _, e := range a.crib.Tools(context.Background()) {
		a.initialTools[e.Name] = e
	}
	return a
}

func (a *Agent) name() string { return cmp.Or(a.opts.Name, "default") }

// checkOwner refuses a run of another agent. One from before runs had owners is anybody's.
func (a *Agent) checkOwner(h *head) error {
	if h.Agent != "" && h.Agent != a.name() {
		return fmt.Errorf("%w: %q is a run of %q, and this agent is %q", ErrOtherAgent, h.ID, h.Agent, a.name())
	}
	return nil
}

// Send adds a text to the run with that id, which it starts if there is none,
// and runs the loop until the model has answered or the run must pause. With an
// empty id, it starts a run under a new one. The run belongs to the caller in ctx.
//
// A pause, for approval or at a limit, is no error: see [Run.Status]. Beside an
// error the Run is nil only if nothing was stored. If the run was waiting, its
// approvals are withdrawn and its external calls cancelled, and the model is told.
// Run.Withdrawn lists those that had been granted. To leave them alone, see [When].
func (a *Agent) Send(ctx context.Context, id, text string) (*Run, error) {
	return a.SendMessage(ctx, id, &Message{Text: text})
}

// SendMessage is like [Agent.Send] for a message that is more than text.
func (a *Agent) SendMessage(ctx context.Context, id string, message *Message) (*Run, error) {
	if message == nil {
		message = &Message{} // which is refused as empty, where nil would resume the run
	}
	return a.advance(ctx, job{runID: id, letter: newLetter(ctx, message, false)})
}

// Resume goes on with a run that was paused or interrupted, with the tools and
// system prompt that it started with. Then it takes the run's queued messages. A run with
// nothing to do is returned as it is. The id of a sub-agent's run stands for the run above it.
//
// Policy sees the groups of the caller in ctx. If those are nil, it sees the
// groups that the run was last given; an empty slice says that there are none.
func (a *Agent) Resume(ctx context.Context, id string) (*Run, error) {
	return a.advance(ctx, job{runID: id})
}

// Step does one step of what [Agent.SendMessage] does, or [Agent.Resume] if
// message is nil: it stores the message, or asks the model once, or runs one
// turn's calls. More is to do while the run's status is [Active], or it has queued
// messages and does not wait. It is for workflow engines, and safe to repeat if the message has an ID.
func (a *Agent) Step(ctx context.Context, id string, message *Message) (*Run, error) {
	return a.advance(ctx, job{runID: id, letter: newLetter(ctx, message, false), oneStep: true})
}

// Stream is like [Agent.SendMessage], or [Agent.Resume] if message is nil, and
// yields what happens meanwhile. The last event is an [EventEnd], and the only
// one that may come with an error. Leaving the loop early cancels the run.
func (a *Agent) Stream(ctx context.Context, id string, message *Message) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		watching := true
		emit := func(event Event) {
			if !watching {
				return
			}
			watching = yield(event, nil)
			if !watching {
				cancel()
			}
		}
		run, err := a.advance(ctx, job{runID: id, letter: newLetter(ctx, message, false), emit: emit})
		if !watching {
			return
		}
		end := Event{Type: EventEnd, Run: run}
		if err != nil {
			end.Text = err.Error()
		}
		yield(end, err)
	}
}
