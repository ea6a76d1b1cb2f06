//go:build interop

package store

import (
	"testing"

	"github.com/toolcrib/toolcrib/internal/testkit/oldstore"
	"github.com/toolcrib/toolcrib/internal/testkit/pgtest"
)

func TestInteropMigration(t *testing.T) {
	server := pgtest.New(t)
	t.Run("Whole", func(t *testing.T) { checkMigratesWhole(t, oldstore.Postgres(t, server)) })
	t.Run("Kill", func(t *testing.T) { checkKillDuringMigration(t, oldstore.Postgres(t, server)) })

	// A process of the release that is still running commits with this statement.
	t.Run("OldWriterStops", func(t *testing.T) {
		db := must(Open(t.Context(), oldstore.Postgres(t, server)))
		defer db.Close()
		const statement = `SELECT * FROM toolcrib_commit(1, 'old', 1, false, 0, 0, '[{"Delete": [""]}]')`
		var format int
		var verdicts string
		if err := db.sql.QueryRow(statement).Scan(&format, &verdicts, new(int)); err != nil {
			t.Fatal(err)
		}
		if left := len(must(db.Get(t.Context(), ""))); format != 2 || verdicts != "" || left != oldstore.Records {
			t.Errorf("it was told of format %d with the verdicts %q, and left %d records", format, verdicts, left)
		}
	})
}
