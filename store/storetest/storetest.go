// Package storetest checks an implementation of [toolcrib.Store].
package storetest

import (
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
)

// Run checks the contract of [toolcrib.Store]. For each check, open returns two
// handles of one new, empty store, as two processes would have. They may be the same.
func Run(t *testing.T, open func(t *testing.T) (a, b toolcrib.Store)) {
	checks := []struct {
		name string
		run  func(t *testing.T, a, b toolcrib.Store)
	}{
		{"Prefixes", prefixes},
		{"ManyKeys", manyKeys},
		{"Values", values},
		{"Scan", scanPages},
		{"Conditions", conditions},
		{"Expiry", expiry},
		{"OneCreator", oneCreator},
		{"NoLostUpdate", noLostUpdate},
		{"NoWriteSkew", noWriteSkew},
		{"DeleteMissesNothing", deleteMissesNothing},
		{"ConflictsStayApart", conflictsStayApart},
		{"AuditFields", auditFields},
		{"AuditQueries", auditQueries},
		{"Following", following},
	}
	for _, check := range checks {
		t.Run(check.name, func(t *testing.T) {
			a, b := open(t)
			check.run(t, a, b)
		})
	}
}

func put(key string, version int64) toolcrib.Record {
	return toolcrib.Record{Key: key, Version: version, Value: []byte(key)}
}

func commit(t *testing.T, s toolcrib.Store, batch toolcrib.Batch) {
	t.Helper()
	if err := s.Commit(t.Context(), &batch); err != nil {
		t.Fatal(err)
	}
}

func get(t *testing.T, s toolcrib.Store, prefixes ...string) []toolcrib.Record {
	t.Helper()
	records, err := s.Get(t.Context(), prefixes...)
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func keysOf(records []toolcrib.Record) string {
	keys := make([]string, len(records))
	for i, r := range records {
		keys[i] = r.Key
	}
	return strings.Join(keys, " ")
}

// wantKeys checks the keys under some prefixes. In want, spaces separate them.
func wantKeys(t *testing.T, s toolcrib.Store, want string, prefixes ...string) {
	t.Helper()
	if got := keysOf(get(t, s, prefixes...)); got != want {
		t.Errorf("under %q: got %q, want %q", prefixes, got, want)
	}
}
