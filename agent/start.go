package agent

import (
	"context"
	"errors"
	"time"

	"github.com/toolcrib/toolcrib/internal/retry"
)

// A Receipt says what [Agent.Start] has done with a message.
type Receipt struct {
	Run       *Run
	MessageID string // the message's own, or one that was made up
	// After is where to [Watch] from: the message's [EventMessage] comes later, also for a repeat.
	After int64
	// Queued says that the run was busy or waiting, so the message is in Run.Queued.
	Queued bool
	// Repeated says that the run had been sent a message with this ID, so nothing was stored.
	Repeated bool
}

// Start stores a message in the run with that id, and returns without waiting for the
// answer. The run then goes on in whichever process calls [Agent.Drive] for an agent
// of this name, also after a wait or a crash. Follow it with [Watch].
//
// A busy or waiting run takes the message as its When says, by default once it has
// answered. A nil message has the drivers go on with a run as [Agent.Resume] would.
// It gets [ErrBusy] if something other than a driver is advancing the run.
//
// The run keeps the caller in ctx, and none of the context's other values.
func (a *Agent) Start(ctx context.Context, id string, message *Message) (*Receipt, error) {
	j := job{runID: id, letter: newLetter(ctx, message, true), driven: true}
	backoff := busyBackoff()
	for {
		l, err := a.open(ctx, j)
		if err != nil {
			return nil, err
		}
		// No driver would take over from a holder that has died, so Start cannot promise that.
		if message == nil && l.run.lease.isTaken() && !l.run.isDriven() {
			return nil, l.run.busy()
		}
		receipt, err := l.start(ctx)
		if !errors.Is(err, ErrBusy) {
			return receipt, err
		}
		if err := backoff.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

// busyBackoff paces the attempts at a run that someone else is changing.
func busyBackoff() retry.Backoff {
	return retry.Backoff{First: 2 * time.Millisecond, Max: 200 * time.Millisecond}
}

// start is one attempt of [Agent.Start].
func (l *loop) start(ctx context.Context) (*Receipt, error) {
	run := l.run
	letter := l.job.letter
	receipt := &Receipt{After: run.head.Seq}
	if letter == nil {
		if !run.lease.isTaken() && run.head.Next != stepNone {
			return l.launch(receipt, func() error { return l.resume(ctx) })
		}
		if err := run.waiveTakeoverDelay(ctx); err != nil {
			return nil, err
		}
		receipt.Run = run.current()
		return receipt, nil
	}

	receipt.MessageID = letter.Message.ID
	sent, err := run.findSent(ctx, letter)
	switch {
	case err != nil:
		return nil, err
	case sent != nil:
		receipt.Repeated = true
		receipt.After = sent.After
	case run.isOccupied():
		receipt.Queued = true
		err = l.queue(ctx, letter)
	default:
		return l.launch(receipt, func() error { return l.receive(ctx, letter) })
	}
	if err != nil {
		return nil, err
	}
	l.agent.pokeDriver()
	receipt.Run, err = withCurrentWaits(ctx, l.agent.crib.Crib, run.current())
	return receipt, err
}

// launch calls activate, which saves the run as active, and has a driver go on with it.
// The driver of this process gets the run as it is, with its lease.
func (l *loop) launch(receipt *Receipt, activate func() error) (*Receipt, error) {
	run := l.run
	local := l.agent.driver.Load()
	isLocal := local != nil && local.reserve(run.scope())
	l.job.promises = true
	l.job.leaves = !isLocal
	err := activate()
	l.job.promises = false
	receipt.Run = run.saved
	switch {
	case err != nil:
		run.release()
		if isLocal {
			local.free(run.scope())
		}
		return nil, err
	case isLocal:
		local.adopt(l)
	default:
		l.agent.pokeDriver()
	}
	return receipt, nil
}

// isOccupied reports whether a new message has to wait for the run, or to clear its calls away first.
func (r *openRun) isOccupied() bool {
	hasWork := r.head.Status == Active || r.head.Next == stepTools
	hasMail := len(r.inbox.letters) > 0 || r.inbox.cancel != nil
	return r.exists() && (hasWork || hasMail || r.lease.isTaken())
}

// queue puts a letter in the run's inbox, once it is sure that the API would take it.
func (l *loop) queue(ctx context.Context, letter *letter) error {
	if _, err := l.check(ctx, letter); err != nil {
		return err
	}
	return l.run.enqueue(ctx, letter, l.agent.name())
}
