package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent/internal/history"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/recordjson"
)

// An openRun is a run that this process has loaded. Changes to it stay in memory
// until save, which needs the lease.
type openRun struct {
	head     head
	setup    *setup // nil until a new run has one
	history  *history.History
	declared []byte // the JSON of the tools that its client has declared
	inbox    inbox

	journal   *journal
	listener  func(Event) // may be nil
	reported  tally
	openReply string // the id of the reply that is being asked for, once it has had an event
	lastModel string // that the latest request went to
	isResumed bool   // its open calls may have been dispatched before it was loaded

	store      toolcrib.Store
	lease      *lease
	version    int64           // of the head as it was last stored; zero for a new run
	summary    history.Summary // of the log as it was loaded
	listing    listing         // its place in the index, as last stored
	saved      *Run            // the run as it was last stored; nil for a new run
	unsaved    toolcrib.Batch  // what the next save stores beside the head, the log and the events
	saveFailed bool            // the last save did
}

// loadRun reads a run of the caller in ctx, or prepares a new one if there is none.
func loadRun(ctx context.Context, store toolcrib.Store, id string) (*openRun, error) {
	for {
		run, err := loadHead(ctx, store, id)
		if err != nil || !run.exists() {
			return run, err
		}
		err = run.loadHistory(ctx)
		if err == nil {
			return run, nil
		}
		if !errors.Is(err, history.ErrIncomplete) {
			return nil, err
		}
		// The head and the log are read apart, so the run may have been deleted in between.
		now, rereadErr := loadHead(ctx, store, id)
		if rereadErr != nil || now.version == run.version {
			return nil, err
		}
	}
}

// loadExisting is like loadHead, for a run that must exist.
func loadExisting(ctx context.Context, store toolcrib.Store, id string) (*openRun, error) {
	if id == "" || checkIDs(toolcrib.CallerFrom(ctx).ID, id) != nil {
		return nil, noRun(id)
	}
	run, err := loadHead(ctx, store, id)
	if err == nil && !run.exists() {
		return nil, noRun(id)
	}
	return run, err
}

// loadHead is like loadRun, but leaves the history empty.
func loadHead(ctx context.Context, store toolcrib.Store, id string) (*openRun, error) {
	caller := toolcrib.CallerFrom(ctx).ID
	if err := checkIDs(caller, id); err != nil {
		return nil, &MessageError{Field: "run", Err: err}
	}
	if id == "" {
		id = keys.NewID("run_")
	}
	run := &openRun{
		head: head{
			Run:   Run{ID: id, Caller: caller, Created: time.Now().UTC()},
			Nonce: keys.NewID(""),
		},
		history: history.New(keys.Log.Key(caller, id)),
		store:   store,
		lease:   &lease{store: store, key: keys.Lease.Key(caller, id)},
	}
	run.history.OnCheckpoint = run.notify
	run.journal = &journal{store: store, prefix: run.key(keys.Event), onLost: run.lease.lose}
	records, err := store.Get(ctx, run.key(keys.Declared), run.key(keys.Inbox), run.lease.key, run.key(keys.Run))
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		switch {
		case keys.Declared.Holds(record.Key):
			run.declared = record.Value
		case keys.Inbox.Holds(record.Key):
			err = run.decodeInbox(record)
		case keys.Lease.Holds(record.Key):
			err = run.lease.decode(record)
		default:
			err = run.decode(record)
		}
		if err != nil {
			return nil, err
		}
	}
	return run, nil
}

func checkIDs(caller, run string) error {
	if len(run) > keys.MaxID || len(caller) > keys.MaxID {
		return fmt.Errorf("the id of a run or caller has at most %d bytes", keys.MaxID)
	}
	if !isPrintable(run) {
		return fmt.Errorf("the run id %q is not printable text", run)
	}
	return nil
}

func isPrintable(id string) bool {
	return utf8.ValidString(id) && !strings.ContainsFunc(id, unicode.IsControl)
}

func (r *openRun) decode(record toolcrib.Record) error {
	stored, err := decodeHead(record)
	if err != nil {
		return err
	}
	r.head = stored.head
	r.summary = stored.Summary
	r.version = record.Version
	r.listing = stored.listing()
	r.saved = stored.snapshot()
	r.reported = tally{usage: stored.Usage, cost: stored.Cost}
	r.isResumed = stored.Next == stepTools
	r.journal.continueAfter(stored.Seq)
	return nil
}

func (r *openRun) loadHistory(ctx context.Context) error {
	loaded, err := history.Load(ctx, r.store, r.key(keys.Log), r.summary)
	if errors.Is(err, history.ErrIncomplete) {
		return fmt.Errorf("the store is damaged: run %q: %w", r.head.ID, err)
	}
	if err != nil {
		return err
	}
	r.history = loaded
	r.history.OnCheckpoint = r.notify
	r.setup = new(setup)
	if err := json.Unmarshal(loaded.Setup(), r.setup); err != nil {
		return damaged(r.key(keys.Log), err)
	}
	if r.lease.isTaken() {
		return nil // the later events are those of its holder
	}
	return r.recoverEvents(ctx)
}

// exists reports whether the run is in the store.
func (r *openRun) exists() bool {
	return r.saved != nil
}

// key returns the run's key or prefix in a space.
func (r *openRun) key(space keys.Space, segments ...string) string {
	return space.Key(append([]string{r.head.Caller, r.head.ID}, segments...)...)
}

func (r *openRun) scope() toolcrib.Scope {
	return toolcrib.Scope{Caller: r.head.Caller, Run: r.head.ID}
}

// current returns the stored run with its queue, and as failed if its process has died.
func (r *openRun) current() *Run {
	if !r.exists() {
		return nil
	}
	run := *r.saved
	run.Queued = r.inbox.queued()
	run.noteLapse(r.lease)
	return &run
}

// asLoaded returns the conditions that nobody has changed the run since it was loaded or let go of.
func (r *openRun) asLoaded() []toolcrib.Condition {
	conditions := []toolcrib.Condition{r.lease.fence(), {Key: r.key(keys.Run), Version: r.version}}
	if r.setup != nil { // without its history, its events have not been looked at
		conditions = append(conditions, r.journal.unchanged())
	}
	return conditions
}

// acquire takes the lease unless it is held, provided that the run is still as it was
// loaded. A save does that too, so only what acts before its first save needs to.
func (r *openRun) acquire(ctx context.Context) error {
	if r.lease.isHeld() {
		return nil
	}
	if r.lease.isTaken() {
		return r.busy()
	}
	record := r.lease.newRecord()
	batch := &toolcrib.Batch{If: r.asLoaded(), Put: []toolcrib.Record{record}, Lazy: true}
	if err := r.store.Commit(context.WithoutCancel(ctx), batch); err != nil {
		return r.explain("taking", err)
	}
	r.hold(record.Version)
	return nil
}

func (r *openRun) hold(leaseVersion int64) {
	r.lease.hold(leaseVersion)
	r.journal.setFence(new(r.lease.fence()))
}

// release lets go of the run, if no save has.
func (r *openRun) release() {
	r.journal.setFence(nil)
	r.lease.release(r.exists() && r.saved.Status == Active)
}

// A saving says how a run is saved.
type saving struct {
	// lazy does not wait for the disk. That loses no effect: a call that changes anything
	// waits for the disk itself, and the store keeps the order of commits.
	lazy    bool
	release bool // lets go of the lease
}

// saveDurably stores the run in the middle of a step, and waits for the disk.
func (r *openRun) saveDurably(ctx context.Context) error {
	return r.commit(ctx, saving{})
}

// saveAndRelease stores the run, waits for the disk and lets go of the lease.
func (r *openRun) saveAndRelease(ctx context.Context) error {
	return r.commit(ctx, saving{release: true})
}

// commit stores the head and all that is unsaved, if the lease still holds or can be taken.
func (r *openRun) commit(ctx context.Context, how saving) error {
	if r.lease.isTaken() {
		return r.busy()
	}
	r.head.Updated = time.Now().UTC()
	r.head.Seq = r.journal.latest()
	stored := &storedHead{head: r.head, Summary: r.history.Summary()}
	if r.listing.keepsPlace(&r.head) {
		stored.Listed = r.listing.time
	}
	value, err := recordjson.Marshal(stored)
	if err != nil {
		return err
	}
	record := toolcrib.Record{Key: r.key(keys.Run), Version: keys.NewVersion(), Value: value}
	moved := relist(record.Key, r.listing, stored.listing())
	lease, leaseVersion := r.leaseChange(how.release)
	batch := toolcrib.Batch{
		If:     slices.Concat(lease.If, r.unsaved.If),
		Delete: slices.Concat(lease.Delete, r.unsaved.Delete, moved.Delete),
		Put:    slices.Concat(lease.Put, r.unsaved.Put, r.history.Unsaved(), moved.Put, []toolcrib.Record{record}),
		Lazy:   how.lazy,
	}
	if how.release {
		r.journal.setFence(nil)
		r.lease.stopRenewing()
	}
	err = r.journal.commitWith(context.WithoutCancel(ctx), &batch)
	r.saveFailed = err != nil
	if err != nil {
		return r.explain("saving", err)
	}

	if how.release {
		r.lease.forget()
	} else if !r.lease.isHeld() {
		r.hold(leaseVersion)
	}
	r.version = record.Version
	r.listing = stored.listing()
	r.saved = r.head.snapshot()
	r.unsaved = toolcrib.Batch{}
	r.history.MarkSaved()
	return nil
}

// leaseChange returns the part of a save that checks the lease, and takes or releases it.
func (r *openRun) leaseChange(release bool) (change toolcrib.Batch, newVersion int64) {
	change.If = []toolcrib.Condition{r.lease.fence()}
	if !r.lease.isHeld() {
		change.If = r.asLoaded()
	}
	switch {
	case release:
		change.Delete = []string{r.lease.key}
	case !r.lease.isHeld():
		record := r.lease.newRecord()
		change.Put = []toolcrib.Record{record}
		newVersion = record.Version
	}
	return change, newVersion
}

// saveToo makes the next save also do what a batch does.
func (r *openRun) saveToo(batch toolcrib.Batch) {
	r.unsaved.If = append(r.unsaved.If, batch.If...)
	r.unsaved.Delete = append(r.unsaved.Delete, batch.Delete...)
	r.unsaved.Put = append(r.unsaved.Put, batch.Put...)
}

// explain turns an error of the store into one about the run.
func (r *openRun) explain(doing string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, toolcrib.ErrConflict), errors.Is(err, ErrBusy):
		return r.busy()
	default:
		return fmt.Errorf("%s run %q: %w", doing, r.head.ID, err)
	}
}

func (r *openRun) busy() error {
	return fmt.Errorf("%w: %q", ErrBusy, r.head.ID)
}
