package agent

// A driver never looks at a run that merely waits. It finds work in three places:
//
//   - keys.Wake, where the Crib marks a run when one of its waits has changed. The Crib
//     does not know the run's agent, so any driver moves the mark on to
//   - keys.Ready, which has the runs of one agent that should be looked at now;
//   - the index, which lists a driven run under the time when its lease may have
//     lapsed or its first wait expires.
//
// A mark is only a hint, so one too many does no harm. None is lost: a mark is deleted
// only if it is unchanged since before the run was read, and only once the run has been
// saved as active or was found to have nothing to do.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/drain"
	"github.com/toolcrib/toolcrib/internal/index"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/retry"
)

const (
	defaultMaxRuns = 1000
	sweepInterval  = 2 * time.Second
	markPage       = 200
	// troublePause keeps a failing store or a damaged run from filling the log.
	troublePause = 2 * time.Second
)

// Drive advances the runs that were given to [Agent.Start], until ctx ends: when they
// get a message, when what they waited for has come or expired, and when their process
// has died. Any number of processes may drive the same agent; each run is advanced by
// one at a time. A run that waits costs them nothing.
//
// When ctx ends, Drive lets running calls finish, hands its runs to the other
// drivers and returns nil. Wait for that before closing the Crib.
func (a *Agent) Drive(ctx context.Context) error {
	if err := a.opts.validate(); err != nil {
		return err
	}
	driving, stop := drain.When(ctx, func(cause error) bool { return !errors.Is(cause, toolcrib.ErrAbort) })
	defer stop(nil)
	d := &driver{agent: a, ctx: driving, stop: stop, poked: make(chan struct{}, 1), running: map[toolcrib.Scope]bool{}}
	a.driver.Store(d)
	d.poll()
	a.driver.CompareAndSwap(d, nil)
	d.close()
	if cause := context.Cause(driving); errors.Is(cause, toolcrib.ErrClosed) {
		return cause
	}
	return nil
}

type driver struct {
	agent *Agent
	ctx   context.Context
	stop  context.CancelCauseFunc
	poked chan struct{}
	jobs  sync.WaitGroup

	mu      sync.Mutex
	running map[toolcrib.Scope]bool
	closed  bool
}

// pokeDriver has this process's driver, if there is one, look for work at once.
func (a *Agent) pokeDriver() {
	if d := a.driver.Load(); d != nil {
		signal(d.poked)
	}
}

// readyMark returns the record that asks the drivers of an agent to look at a run.
func readyMark(agentName string, run toolcrib.Scope) toolcrib.Record {
	return toolcrib.Record{Key: keys.Ready.Key(agentName, run.Caller, run.Run), Version: keys.NewVersion(), Value: []byte("{}")}
}

// markedRun returns the run that a mark's key names.
func markedRun(mark toolcrib.Record) toolcrib.Scope {
	caller := 0
	if keys.Ready.Holds(mark.Key) {
		caller = 1 // after the agent
	}
	return toolcrib.Scope{Caller: keys.Segment(mark.Key, caller), Run: keys.Segment(mark.Key, caller+1)}
}

// poll looks for work until the driver is stopped.
func (d *driver) poll() {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var swept time.Time
	for d.ctx.Err() == nil {
		err := errors.Join(d.routeWakes(), d.takeReady())
		if time.Since(swept) >= sweepInterval {
			swept = time.Now()
			err = errors.Join(err, d.sweep())
		}
		if err != nil {
			d.pauseAfter(err, "looking for runs to go on with failed")
		}
		select {
		case <-ticker.C:
		case <-d.poked:
		case <-d.ctx.Done():
		}
	}
}

func (d *driver) pauseAfter(err error, message string, args ...any) {
	if d.ctx.Err() == nil {
		d.agent.crib.Logger().Error(message, append(args, "error", err)...)
		_ = retry.Sleep(d.ctx, troublePause) // the caller sees that ctx has ended
	}
}

// routeWakes moves one page of the Crib's marks to the agents of their runs.
func (d *driver) routeWakes() error {
	marks, err := d.agent.crib.Store().Scan(d.ctx, toolcrib.Range{Prefix: keys.Wake.Key(), Limit: markPage})
	if err != nil {
		return err
	}
	errs := make([]error, len(marks))
	var routes sync.WaitGroup
	for i, mark := range marks {
		routes.Go(func() { errs[i] = d.route(mark) })
	}
	routes.Wait()
	if len(marks) == markPage {
		signal(d.poked)
	}
	return cmp.Or(errs...)
}

func (d *driver) route(mark toolcrib.Record) error {
	store := d.agent.crib.Store()
	scope := markedRun(mark)
	run, err := loadRoot(toolcrib.WithCaller(d.ctx, toolcrib.Caller{ID: scope.Caller}), store, scope.Run)
	if err != nil && !errors.Is(err, ErrNoRun) && !errors.Is(err, errDamaged) {
		return err
	}
	batch := dropMark(mark)
	if err == nil && run.head.Driven {
		batch.Put = []toolcrib.Record{readyMark(run.head.Agent, run.scope())}
	}
	return unlessConflict(store.Commit(d.ctx, &batch))
}

// dropMark returns the batch that deletes a mark, unless it was renewed. The zero mark needs none.
func dropMark(mark toolcrib.Record) toolcrib.Batch {
	if mark.Key == "" {
		return toolcrib.Batch{}
	}
	return toolcrib.Batch{If: []toolcrib.Condition{{Key: mark.Key, Version: mark.Version}}, Delete: []string{mark.Key}, Lazy: true}
}

// unlessConflict drops the error of housekeeping that another driver did first.
func unlessConflict(err error) error {
	if errors.Is(err, toolcrib.ErrConflict) {
		return nil
	}
	return err
}

// takeReady looks at each run that is marked for this agent, while there is room.
func (d *driver) takeReady() error {
	page := toolcrib.Range{Prefix: keys.Ready.Key(d.agent.name()), Limit: markPage}
	for !d.isFull() {
		marks, err := d.agent.crib.Store().Scan(d.ctx, page)
		for _, mark := range marks {
			d.look(markedRun(mark), mark)
			page.After = mark.Key
		}
		if err != nil || len(marks) < page.Limit {
			return err
		}
	}
	return nil
}

var errDriverFull = errors.New("the driver has no room")

// sweep looks at each run whose time has come.
func (d *driver) sweep() error {
	query := index.Query[*storedHead]{Lists: []index.List{runsDue(d.agent.name())}, Oldest: true, Until: time.Now()}
	err := runIndex.All(d.ctx, d.agent.crib, query, func(h *storedHead) error {
		if d.isFull() {
			return errDriverFull
		}
		d.look(toolcrib.Scope{Caller: h.Caller, Run: h.ID}, toolcrib.Record{})
		return nil
	})
	if errors.Is(err, errDriverFull) {
		return nil
	}
	return err
}

// look attends to a run in the background, unless this driver already does.
func (d *driver) look(run toolcrib.Scope, mark toolcrib.Record) {
	if d.reserve(run) {
		go d.work(run, func(ctx context.Context) (*Run, error) { return d.attend(ctx, run.Run, mark) })
	}
}

// adopt goes on in the background with a run that was reserved, and is active under its lease.
func (d *driver) adopt(l *loop) {
	go d.work(l.run.scope(), func(ctx context.Context) (*Run, error) { return l.do(ctx, l.takeSteps) })
}

// work calls advance for a reserved run, and then frees it.
func (d *driver) work(scope toolcrib.Scope, advance func(context.Context) (*Run, error)) {
	hasMore := false
	defer func() {
		if p := recover(); p != nil { // of a hook, which must not end the other runs
			d.pauseAfter(fmt.Errorf("panic: %v\n%s", p, debug.Stack()), "a run failed", "run", scope.Run, "caller", scope.Caller)
		}
		d.free(scope)
		if hasMore {
			signal(d.poked)
		}
	}()
	run, err := advance(toolcrib.WithCaller(d.ctx, toolcrib.Caller{ID: scope.Caller}))
	switch {
	case errors.Is(err, ErrBusy):
		return
	case errors.Is(err, toolcrib.ErrClosed):
		d.stop(toolcrib.ErrClosed)
	case err != nil && run != nil && run.Status == Failed:
		d.agent.crib.Logger().Error("a run failed", "run", scope.Run, "caller", scope.Caller, "error", err)
	case err != nil:
		d.pauseAfter(err, "a run could not go on", "run", scope.Run, "caller", scope.Caller)
	}
	hasMore = run != nil && len(run.Queued) > 0 && run.Status != Waiting
}

// attend advances a run if it has work to do. Otherwise it deletes the mark, and returns no run.
func (d *driver) attend(ctx context.Context, id string, mark toolcrib.Record) (*Run, error) {
	crib := d.agent.crib
	run, err := loadHead(ctx, crib.Store(), id)
	if err != nil || run.lease.isTaken() {
		return nil, err
	}
	// A mark means that something new has come for the run, which ends the delay.
	if mark.Key == "" && run.head.Takeovers.isDelayed(run.lease.lapsedFor()) {
		return nil, nil
	}
	isOurs := run.exists() && d.agent.checkOwner(&run.head) == nil
	if isOurs {
		hasWork, err := run.needsDriver(ctx, crib.Crib)
		if err != nil {
			return nil, err
		}
		if hasWork {
			return d.agent.advanceOnce(ctx, job{runID: id, driven: true, unasked: true, mark: mark})
		}
		if err := run.reportProgress(ctx, crib.Crib); err != nil {
			return nil, err
		}
	}
	if mark.Key == "" {
		return nil, nil
	}
	batch := dropMark(mark)
	return nil, unlessConflict(crib.Store().Commit(ctx, &batch))
}

// reserve makes room for a run, and reports whether it could. Call free afterwards.
func (d *driver) reserve(run toolcrib.Scope) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed || d.running[run] || len(d.running) >= d.capacity() {
		return false
	}
	d.running[run] = true
	d.jobs.Add(1)
	return true
}

func (d *driver) free(run toolcrib.Scope) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.running, run)
	d.jobs.Done()
}

func (d *driver) capacity() int { return cmp.Or(d.agent.opts.MaxRuns, defaultMaxRuns) }

func (d *driver) isFull() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.running) >= d.capacity()
}

// close waits for the runs, whose context has ended.
func (d *driver) close() {
	d.mu.Lock()
	d.closed = true
	d.mu.Unlock()
	d.jobs.Wait()
}
