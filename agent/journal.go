package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/recordjson"
)

const (
	// flushInterval is how long an event may wait to be stored. All runs flush at the
	// same instants, so that the store can put their batches in one transaction.
	flushInterval = 100 * time.Millisecond
	// maxStoredResult bounds a result in a stored event. The conversation has all of it.
	maxStoredResult = 128 << 10
)

// A journal stores the events of an open run in numbered batches: with each save of
// the run, and at intervals in between. Watchers get a batch only once it is stored,
// so a crash never takes back what they have seen. It is safe for concurrent use.
type journal struct {
	store  toolcrib.Store
	prefix string // of the keys of the batches
	onLost func() // is called when a flush finds that another process has taken over

	writing sync.Mutex // held during a commit, so that batches are stored in order

	mu      sync.Mutex
	last    int64   // the number of the latest event
	stored  int64   // the number of the latest that is stored
	open    []Event // not yet in a batch
	text    []byte  // of the last open event, while further deltas may join it
	sealed  []eventBatch
	fence   *toolcrib.Condition // the lease, while it is held
	held    bool                // an event says what only the next save makes true
	flusher *time.Timer
}

// An eventBatch never changes, since a commit that reports an error may have stored it.
type eventBatch struct {
	events []Event
	record toolcrib.Record
}

// batchKey returns the key of the batch that starts with an event.
func batchKey(prefix string, first int64) string {
	return fmt.Sprintf("%s%012d/", prefix, first)
}

// continueAfter says which events are stored already.
func (j *journal) continueAfter(seq int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.last = seq
	j.stored = seq
}

// latest returns the number of the latest event.
func (j *journal) latest() int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.last
}

// unchanged returns the condition that nobody else has stored events since they were loaded.
func (j *journal) unchanged() toolcrib.Condition {
	j.mu.Lock()
	defer j.mu.Unlock()
	return toolcrib.Condition{Key: batchKey(j.prefix, j.stored+1)}
}

// setFence lets the journal flush under a lease. Nil stops that.
func (j *journal) setFence(fence *toolcrib.Condition) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.fence = fence
	if fence == nil && j.flusher != nil {
		j.flusher.Stop()
		j.flusher = nil
	}
}

func (j *journal) add(e Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.merge(&e) {
		return
	}
	j.closeText()
	j.last++
	e.Seq = j.last
	if e.isDelta() {
		j.text = append(j.text, e.Text...)
	}
	j.open = append(j.open, storable(e))
	j.held = j.held || e.Type == EventMessage || e.Type == EventTurn || e.Type == EventEnd
	j.scheduleFlush()
}

// merge adds e to the last open event if it only continues that, and reports whether it did.
func (j *journal) merge(e *Event) bool {
	if len(j.open) == 0 {
		return false
	}
	last := &j.open[len(j.open)-1]
	switch {
	case last.Type != e.Type || last.Call != e.Call:
		return false
	case e.isDelta():
		j.text = append(j.text, e.Text...)
		return true
	case e.Type == EventProgress:
		last.Progress = e.Progress
		return true
	default:
		return false
	}
}

func (j *journal) closeText() {
	if len(j.text) > 0 {
		j.open[len(j.open)-1].Text = string(j.text)
		j.text = j.text[:0]
	}
}

func (j *journal) scheduleFlush() {
	if j.flusher == nil && j.fence != nil && !j.held {
		j.flusher = time.AfterFunc(time.Until(time.Now().Truncate(flushInterval).Add(flushInterval)), j.flush)
	}
}

// seal returns all that is not stored yet. The caller holds both locks.
func (j *journal) seal() ([]eventBatch, error) {
	if len(j.open) == 0 {
		return j.sealed, nil
	}
	j.closeText()
	value, err := recordjson.Marshal(j.open)
	if err != nil {
		return nil, err
	}
	record := toolcrib.Record{Key: batchKey(j.prefix, j.open[0].Seq), Version: 1, Value: value}
	j.sealed = append(j.sealed, eventBatch{events: j.open, record: record})
	j.open = nil
	return j.sealed, nil
}

// flush stores the events that need not wait for a save.
func (j *journal) flush() {
	j.writing.Lock()
	defer j.writing.Unlock()
	j.mu.Lock()
	j.flusher = nil
	fence := j.fence
	if fence == nil || j.held {
		j.mu.Unlock()
		return
	}
	batches, err := j.seal()
	j.mu.Unlock()
	if err != nil || len(batches) == 0 {
		return // the next save reports it
	}
	// After any other error the batches go with the next flush or save.
	err = j.write(context.Background(), &toolcrib.Batch{If: []toolcrib.Condition{*fence}, Lazy: true}, batches)
	if errors.Is(err, toolcrib.ErrConflict) {
		j.onLost()
	}
}

// commitWith stores all events together with a save of the run.
func (j *journal) commitWith(ctx context.Context, save *toolcrib.Batch) error {
	j.writing.Lock()
	defer j.writing.Unlock()
	j.mu.Lock()
	batches, err := j.seal()
	j.mu.Unlock()
	if err != nil {
		return err
	}
	if err := j.write(ctx, save, batches); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.held = false
	return nil
}

// write commits the batches with a change, and hands them to this process's watchers.
func (j *journal) write(ctx context.Context, change *toolcrib.Batch, batches []eventBatch) error {
	records := make([]toolcrib.Record, len(batches))
	for i, batch := range batches {
		records[i] = batch.record
	}
	change.Put = slices.Concat(records, change.Put)
	if err := j.store.Commit(ctx, change); err != nil {
		return err
	}
	j.mu.Lock()
	j.sealed = nil
	for _, batch := range batches {
		j.stored += int64(len(batch.events))
	}
	j.mu.Unlock()
	for _, batch := range batches {
		publish(j.store, j.prefix, batch.events)
	}
	return nil
}

// storable returns an event without what would make the store keep a large result twice.
func storable(e Event) Event {
	if e.ServerResult != nil && len(e.ServerResult.Content) > maxStoredResult {
		shorter := *e.ServerResult
		shorter.Content = nil
		shorter.Stdout = cut.Short(shorter.Stdout, maxStoredResult)
		shorter.Stderr = cut.Short(shorter.Stderr, maxStoredResult)
		e.ServerResult = &shorter
	}
	if e.Result == nil {
		return e
	}
	result := *e.Result
	result.Wire = toolcrib.Wire{}
	size := len(result.Structured)
	for _, block := range result.Content {
		size += len(block.Text) + len(block.Data) + len(block.Wire.JSON)
	}
	if size > maxStoredResult {
		text := toolcrib.Result{Content: result.Content, Structured: result.Structured}.Text()
		// The clone lets go of the rest of the text.
		result.Content = []toolcrib.Block{toolcrib.Text(strings.Clone(cut.Short(text, maxStoredResult)))}
		result.Structured = nil
	}
	e.Result = &result
	return e
}
