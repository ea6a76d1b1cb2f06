// Package oldstore has stores that a released binary wrote, for tests of migration.
//
// The script format1/make.sh made them with the binary of commit 851370d. The
// SQLite file and the PostgreSQL dump each hold:
//
//   - the runs "ended" and "refused", which are done, and "waiting", which has run
//     one call and waits for the approval of another;
//   - eight approvals: three spent, and one each pending, approved, denied, withdrawn and expired;
//   - grants for the tools send and refund, and tokens named dana and lee;
//   - 1,110 audit records, of which the first 1,024 are sealed in a block.
//
// The store may drop the expired approval from February 2027 on. All else lasts a century.
package oldstore

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolcrib/toolcrib/internal/testkit/pgtest"
)

// How many rows each store has.
const (
	Records      = 34
	AuditRecords = 1110
)

// Config is the configuration that the stores were made with. It takes the store from $STORE.
//
//go:embed format1/toolcrib.yaml
var Config []byte

// Script is the model's part in each of the runs.
//
//go:embed format1/script.yaml
var Script []byte

var (
	//go:embed format1/state.db.gz
	sqliteFile []byte
	//go:embed format1/postgres.sql.gz
	postgresDump []byte
)

// SQLite returns the path of a new copy of the SQLite store.
func SQLite(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "state.db")
	if err := os.WriteFile(path, decompress(t, sqliteFile), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Postgres returns the URL of a new copy of the PostgreSQL store.
func Postgres(t testing.TB, server *pgtest.Server) string {
	t.Helper()
	address, err := server.NewDatabase()
	if err != nil {
		t.Fatal(err)
	}
	if err := server.Exec(address, string(decompress(t, postgresDump))); err != nil {
		t.Fatal(err)
	}
	return address
}

func decompress(t testing.TB, packed []byte) []byte {
	t.Helper()
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
