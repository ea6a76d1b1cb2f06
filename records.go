package toolcrib

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// stored is a decoded record, with the condition that it has not changed since.
type stored[T any] struct {
	Condition
	value T
}

// newRecord encodes a value. Raw JSON in it must be valid, and keeps its bytes.
func newRecord[T any](key string, value T, expires time.Time) Record {
	data, err := jsontree.Marshal(&value)
	if err != nil {
		panic(err)
	}
	return Record{Key: key, Version: keys.NewVersion(), Value: data, Expires: expires}
}

func decode[T any](r Record) (*stored[T], error) {
	s := &stored[T]{Condition: Condition{Key: r.Key, Version: r.Version}}
	if err := json.Unmarshal(r.Value, &s.value); err != nil {
		return nil, fmt.Errorf("the store's record %s is damaged: %w", r.Key, err)
	}
	return s, nil
}

// getAll decodes the records under the prefixes.
func getAll[T any](ctx context.Context, store Store, prefixes ...string) ([]*stored[T], error) {
	records, err := store.Get(ctx, prefixes...)
	if err != nil {
		return nil, err
	}
	all := make([]*stored[T], len(records))
	for i, r := range records {
		if all[i], err = decode[T](r); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// getOne decodes the record at key. It returns nil if there is none.
func getOne[T any](ctx context.Context, store Store, key string) (*stored[T], error) {
	all, err := getAll[T](ctx, store, key)
	if len(all) == 0 {
		return nil, err
	}
	return all[0], nil
}

// sleep waits for d, or returns the error of a context that ends first.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
