//go:build unix

package config

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/configpath"
)

func TestNoInputMayNameAnOwnFile(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "docs"), 0o700); err != nil {
		t.Fatal(err)
	}
	crib, err := loadAndOpen(t, []string{saved(t, dir, `
store: state.db
tools:
  - name: show
    effect: read
    input_schema: {type: object, properties: {file: {type: string}}}
    command: [echo, docs, "{file}"]
`)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	state, _ := configpath.StateDir()
	for file, wantDenied := range map[string]bool{
		"state.db":                          true,
		"state.db-wal":                      true,
		"./toolcrib.yaml":                   true,
		"../toolcrib.lock":                  true, // from the folder among the arguments
		filepath.Join(state, "serve-token"): true,
		"notes.txt":                         false,
	} {
		result, err := crib.Dispatch(t.Context(), toolcrib.Call{Tool: "show", Input: fmt.Appendf(nil, `{"file":%q}`, file)})
		denied := result.Err != nil && result.Err.Kind == toolcrib.PermissionDenied
		if err != nil || denied != wantDenied {
			t.Errorf("%s: got %q, %v", file, result.Text(), err)
		}
	}
}
