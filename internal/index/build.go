package index

import (
	"context"

	"github.com/toolcrib/toolcrib/internal/keys"
)

// buildBatch is how many records get their entries in one commit.
const buildBatch = 100

// complete is the value of an index's progress record once every record has its
// entries. Until then the value is the key of the last record that has them.
const complete = "complete"

// build gives entries to the records that an earlier version of toolcrib wrote.
// It can be stopped at any moment, and other processes may write or build meanwhile.
func (x *Index[T]) build(ctx context.Context, store Store) error {
	progressKey := keys.Index.Key(string(x.Space), "progress")
	for {
		found, err := store.Get(ctx, progressKey)
		if err != nil {
			return err
		}
		progress := Record{Key: progressKey}
		if len(found) > 0 {
			progress = found[0]
		}
		if string(progress.Value) == complete {
			return nil
		}
		if err := x.buildNext(ctx, store, progress); err != nil {
			return err
		}
	}
}

// buildNext stores the entries of the next batch of records, and the new progress.
// It stores nothing if one of those records changes meanwhile.
func (x *Index[T]) buildNext(ctx context.Context, store Store, progress Record) error {
	records, err := store.Scan(ctx, Range{Prefix: x.Space.Key(), After: string(progress.Value), Limit: buildBatch})
	if err != nil {
		return err
	}
	reached := complete
	if len(records) == buildBatch {
		reached = records[len(records)-1].Key
	}
	put := []Record{{Key: progress.Key, Version: keys.NewVersion(), Value: []byte(reached)}}
	for _, record := range records {
		value, err := x.Decode(record)
		if err != nil {
			return err
		}
		_, entries := x.Update(record, nil, x.Entries(value))
		put = append(put, entries...)
	}
	return store.Commit(ctx, append(records, progress), nil, put)
}
