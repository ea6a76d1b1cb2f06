package store_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/store"
	"github.com/toolcrib/toolcrib/store/storetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t testing.TB, address string) *store.DB {
	t.Helper()
	db, err := store.Open(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	return db
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "state.db") }

// borrow gives New a pool of one connection, which the store must not keep.
func borrow(t *testing.T, driver, address string) *store.DB {
	database := must(sql.Open(driver, address))
	database.SetMaxOpenConns(1)
	db := must(store.New(t.Context(), database))
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Error(err)
		}
		if err := database.Ping(); err != nil {
			t.Errorf("the user's database after Close: %v", err)
		}
		database.Close()
	})
	return db
}

func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) (a, b toolcrib.Store) {
		s := toolcrib.NewMemoryStore()
		return s, s
	})
}

func TestSQLite(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (a, b toolcrib.Store) {
		path := newPath(t)
		return open(t, path), open(t, path)
	})
}

func TestOwnSQLite(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (a, b toolcrib.Store) {
		path := newPath(t)
		execute(t, path, `CREATE TABLE orders (id)`)
		return borrow(t, "sqlite", path), borrow(t, "sqlite", path)
	})
}

func execute(t *testing.T, path, statement string) {
	t.Helper()
	database := must(sql.Open("sqlite", path))
	defer database.Close()
	if _, err := database.Exec(statement); err != nil {
		t.Fatal(err)
	}
}
