package store_test

import (
	"bytes"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/store"
)

func TestFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("permissions come from the folder")
	}
	fresh, touched := filepath.Join(t.TempDir(), "a b", "c#d%41", "state?.db"), newPath(t)
	if err := os.WriteFile(touched, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	open(t, fresh)
	open(t, touched)
	for _, path := range []string{filepath.Dir(fresh), fresh, fresh + "-wal", fresh + "-shm", touched, touched + "-wal"} {
		if mode := must(os.Stat(path)).Mode(); mode&0o077 != 0 {
			t.Errorf("%s has mode %v", path, mode)
		}
	}
}

// storeWith returns a closed store that holds value.
func storeWith(t *testing.T, value string) string {
	path := newPath(t)
	db := open(t, path)
	if err := errors.Join(db.Commit(t.Context(), &toolcrib.Batch{Put: []toolcrib.Record{{Key: "k", Version: 1, Value: []byte(value)}}}), db.Close()); err != nil {
		t.Fatal(err)
	}
	return path
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	if err := os.WriteFile(path, change(must(os.ReadFile(path))), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestRefusedUntouched(t *testing.T) {
	replace := func(change func([]byte) []byte) func(string) { return func(path string) { rewrite(t, path, change) } }
	for name, c := range map[string]struct {
		spoil func(path string)
		want  error
	}{
		"newer": {func(path string) { execute(t, path, `UPDATE toolcrib_meta SET format = 99`) }, store.ErrNewer},
		"foreign": {func(path string) {
			os.Remove(path)
			execute(t, path, `CREATE TABLE bookmarks (url)`)
		}, store.ErrForeign},
		"text":        {replace(func([]byte) []byte { return bytes.Repeat([]byte("notes\n"), 500) }), store.ErrDamaged},
		"one byte":    {replace(func(data []byte) []byte { return data[:1] }), store.ErrDamaged},
		"cut short":   {replace(func(data []byte) []byte { return data[:len(data)/2] }), store.ErrDamaged},
		"last page":   {replace(func(data []byte) []byte { clear(data[len(data)-4096:]); return data }), store.ErrDamaged},
		"no meta row": {func(path string) { execute(t, path, `DELETE FROM toolcrib_meta`) }, store.ErrDamaged},
	} {
		path := storeWith(t, "v")
		c.spoil(path)
		before := must(os.ReadFile(path))
		_, err := store.Open(t.Context(), path)
		if !errors.Is(err, c.want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v", name, err)
		}
		if files := must(os.ReadDir(filepath.Dir(path))); len(files) != 1 || !bytes.Equal(before, must(os.ReadFile(path))) {
			t.Errorf("%s: the file was changed, or its folder was: %v", name, files)
		}
	}
}

func TestChangedValueIsNotBelieved(t *testing.T) {
	path := storeWith(t, `{"cents":1000}`)
	rewrite(t, path, func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(":1000}"), []byte(":9000}")) })
	if _, err := open(t, path).Get(t.Context(), "k"); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestFullStoreRecovers(t *testing.T) {
	database := must(sql.Open("sqlite", newPath(t)+"?_pragma=max_page_count(40)"))
	defer database.Close()
	db := must(store.New(t.Context(), database))
	defer db.Close()
	put := func(size int) error {
		return db.Commit(t.Context(), &toolcrib.Batch{Put: []toolcrib.Record{{Key: "a", Version: int64(size)}, {Key: "b", Version: 1, Value: make([]byte, size)}}})
	}
	if err := put(1 << 20); !errors.Is(err, store.ErrFull) || len(must(db.Get(t.Context(), ""))) > 0 {
		t.Errorf("got %v, or half of the batch was stored", err)
	}
	if err := put(1); err != nil {
		t.Error(err)
	}
}

func TestOpenAtOnce(t *testing.T) { checkOpenAtOnce(t, newPath(t)) }

func checkOpenAtOnce(t *testing.T, address string) {
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			db, err := store.Open(t.Context(), address)
			if err == nil {
				err = errors.Join(db.Commit(t.Context(), &toolcrib.Batch{Audit: make([]toolcrib.AuditRecord, 1)}), db.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if n := len(must(open(t, address).Audit(t.Context(), toolcrib.AuditQuery{}))); n != 16 {
		t.Errorf("%d of 16 records are there", n)
	}
}

func TestSweep(t *testing.T) { checkSweep(t, open(t, newPath(t))) }

func checkSweep(t *testing.T, db *store.DB) {
	batch := &toolcrib.Batch{Put: []toolcrib.Record{{Key: "old", Version: 1, Expires: time.Now().Add(-time.Minute)}, {Key: "new", Version: 1, Expires: time.Now().Add(time.Hour)}}}
	if err := db.Commit(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
	if left := must(db.Get(t.Context(), "")); len(left) != 1 || left[0].Key != "new" {
		t.Errorf("left: %+v", left)
	}
}

func TestPrunedInputsLeaveTheFiles(t *testing.T) {
	path := newPath(t)
	db := open(t, path)
	batch := &toolcrib.Batch{Audit: []toolcrib.AuditRecord{
		{Time: at(0), Input: []byte(`"pruned input"`)},
		{Time: at(2), Input: []byte(`"kept input"`)},
	}}
	if err := db.Commit(t.Context(), batch); err != nil {
		t.Fatal(err)
	}
	must(db.Prune(t.Context(), at(1)))
	files := string(must(os.ReadFile(path))) + string(must(os.ReadFile(path+"-wal")))
	if strings.Contains(files, "pruned input") || !strings.Contains(files, "kept input") {
		t.Error("the files hold the pruned input, or lack the other")
	}
}
