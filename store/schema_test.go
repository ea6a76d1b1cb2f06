package store

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"github.com/toolcrib/toolcrib"
)

func TestMigration(t *testing.T) {
	path, released := filepath.Join(t.TempDir(), "state.db"), sqliteMigrations
	defer func() { sqliteMigrations = released }()
	openWith := func(steps ...string) (*DB, error) {
		sqliteMigrations = slices.Concat(released, steps)
		return Open(t.Context(), path)
	}
	old, err := openWith()
	if err != nil {
		t.Fatal(err)
	}
	defer old.Close()
	batch := &toolcrib.Batch{Put: []toolcrib.Record{{Key: "k", Version: 1}}}
	if err := old.Commit(t.Context(), batch); err != nil {
		t.Fatal(err)
	}

	const step = `UPDATE toolcrib_records SET version = version + 1`
	if _, err := openWith(step, `NOT SQL`); err == nil {
		t.Fatal("a broken migration passed")
	}
	for range 2 {
		db, err := openWith(step)
		if err != nil {
			t.Fatal(err)
		}
		records, err := db.Get(t.Context(), "k")
		if err := errors.Join(err, db.Close()); err != nil || records[0].Version != 2 {
			t.Fatalf("the migration did not run exactly once: %+v, %v", records, err)
		}
	}
	sqliteMigrations = released
	if err := old.Commit(t.Context(), batch); !errors.Is(err, ErrNewer) {
		t.Errorf("a process of the old version wrote to the upgraded store: %v", err)
	}
}
