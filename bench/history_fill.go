package main

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/internal/index"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/store"
)

// A million runs or approvals would take too long to make one by one. So a sample is made
// in the usual way, and each of its records is copied under new ids, with its index entries.
const (
	sampleSize    = 1000
	sampleCopies  = 1000
	sampleCallers = 97
	sampleTools   = 7
)

// makeSample returns a store with runs that have each asked for one approval. One in
// ten still waits. Of the other approvals, one is denied for eight that are spent.
func makeSample(ctx context.Context) (toolcrib.Store, error) {
	model, err := claudetest.Start()
	if err != nil {
		return nil, err
	}
	defer model.Close()
	model.Respond(func(r claudetest.Request) claudetest.Turn {
		if r.Turns() > 0 {
			return claudetest.Say("That is dealt with.")
		}
		return claudetest.Call(r.Prompt(), storeInput)
	})
	var tools toolcrib.Listing
	for i := range sampleTools {
		refund := func(context.Context, storeOrder) (string, error) { return "Refunded.", nil }
		tools.Tools = append(tools.Tools, toolcrib.Func(fmt.Sprint("tool", i), "Refunds an order.", refund).Ask())
	}
	sample := toolcrib.NewMemoryStore()
	crib, err := toolcrib.New(ctx, &toolcrib.Options{Store: sample}, tools)
	if err != nil {
		return nil, err
	}
	defer crib.Close()
	loop := agent.New(model.Client(), crib, nil)
	for i := range sampleSize {
		if err := addSampleRun(ctx, crib, loop, i); err != nil {
			return nil, err
		}
	}
	// The first page of a list marks its index as complete.
	if _, err := agent.ListRuns(ctx, crib, agent.RunQuery{}); err != nil {
		return nil, err
	}
	_, err = crib.ListApprovals(ctx, toolcrib.ApprovalQuery{})
	return sample, err
}

func addSampleRun(ctx context.Context, crib *toolcrib.Crib, loop *agent.Agent, serial int) error {
	ctx = toolcrib.WithCaller(ctx, toolcrib.Caller{ID: fmt.Sprint("user", serial%sampleCallers)})
	run, err := loop.Send(ctx, keys.NewID("run_"), fmt.Sprint("tool", serial%sampleTools))
	if err != nil || serial%10 == 0 {
		return err
	}
	verdict := toolcrib.Approve("dana")
	if serial%10 == 1 {
		verdict = toolcrib.Reject("dana", "No.")
	}
	if err := crib.Decide(ctx, run.Pending[0].ID, verdict); err != nil {
		return err
	}
	_, err = loop.Resume(ctx, run.ID)
	return err
}

// multiply fills the store at a path with copies of the sample's records in one space.
func multiply(ctx context.Context, sample toolcrib.Store, space keys.Space, path string) error {
	db, err := store.Open(ctx, path)
	if err != nil {
		return err
	}
	defer db.Close()
	records, err := sample.Get(ctx, space.Key())
	if err != nil {
		return err
	}
	entries, err := sample.Get(ctx, keys.Index.Key(string(space)))
	if err != nil {
		return err
	}
	// Neighbours in a list end up far apart in the file, as with random ids.
	const copiesPerCommit = 20
	for first := 0; first < sampleCopies; first += copiesPerCommit {
		var batch []toolcrib.Record
		for n := first; n < first+copiesPerCommit; n++ {
			for _, record := range records {
				batch = append(batch, copyRecord(record, n))
			}
		}
		if err := putSorted(ctx, db, batch); err != nil {
			return err
		}
	}
	for some := range slices.Chunk(entries, 20) {
		var batch []toolcrib.Record
		for _, entry := range some {
			batch = append(batch, copyEntry(entry, space)...)
		}
		if err := putSorted(ctx, db, batch); err != nil {
			return err
		}
	}
	return nil
}

func putSorted(ctx context.Context, db *store.DB, records []toolcrib.Record) error {
	slices.SortFunc(records, func(a, b toolcrib.Record) int { return strings.Compare(a.Key, b.Key) })
	return db.Commit(ctx, &toolcrib.Batch{Put: records, Lazy: true})
}

// copyKey returns the key of a record's nth copy. The last segment of a key is the record's id.
func copyKey(key string, n int) string {
	parent, id := path.Split(strings.TrimSuffix(key, "/"))
	return fmt.Sprintf("%s%03d%s/", parent, n, id)
}

func copyRecord(record toolcrib.Record, n int) toolcrib.Record {
	oldID := path.Base(record.Key)
	record.Key = copyKey(record.Key, n)
	record.Value = bytes.ReplaceAll(record.Value, []byte(oldID), []byte(path.Base(record.Key)))
	return record
}

// copyEntry returns an index entry for each copy of its record, in the same list at the same time.
func copyEntry(entry toolcrib.Record, space keys.Space) []toolcrib.Record {
	if entry.Key == keys.Index.Key(string(space), "progress") {
		return []toolcrib.Record{entry}
	}
	listAndTime, _ := path.Split(strings.TrimSuffix(entry.Key, "/"))
	copies := make([]toolcrib.Record, sampleCopies)
	for n := range copies {
		key := copyKey(string(entry.Value), n)
		copies[n] = entry
		copies[n].Key = listAndTime + entrySuffix(key) + "/"
		copies[n].Value = []byte(key)
	}
	return copies
}

// entrySuffix returns the last segment of the keys of a record's index entries.
func entrySuffix(recordKey string) string {
	var anyIndex index.Index[struct{}]
	_, entries := anyIndex.Update(index.Record{Key: recordKey}, nil, make([]index.Entry, 1))
	return path.Base(entries[0].Key)
}
