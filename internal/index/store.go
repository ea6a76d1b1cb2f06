package index

import (
	"context"
	"time"
)

// The root package imports this one, so this one cannot name the root's types.
// Record and Range convert to and from those of the same names there.

// A Record is one entry of a store.
type Record struct {
	Key     string
	Version int64
	Value   []byte
	Expires time.Time
}

// A Range selects records by their keys.
type Range struct {
	Prefix  string
	Reverse bool
	After   string
	Limit   int
}

// A Store is what an index needs of a toolcrib.Store.
type Store interface {
	Get(ctx context.Context, prefixes ...string) ([]Record, error)
	Scan(ctx context.Context, page Range) ([]Record, error)
	// Commit deletes and puts, if the unchanged records still have their versions.
	// Otherwise it does nothing, which is no error.
	Commit(ctx context.Context, unchanged []Record, remove []string, put []Record) error
}

// An Owner has a store. A *toolcrib.Crib is one, and so is a toolcrib.Door.
type Owner interface {
	indexStore() Store
}

// A Holder makes the type that embeds it an [Owner], and adds no exported name to it.
type Holder struct {
	store Store
}

// Hold returns the Holder of a store.
func Hold(store Store) Holder { return Holder{store} }

func (h Holder) indexStore() Store { return h.store }
