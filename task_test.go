package toolcrib_test

import (
	"context"
	"runtime"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
)

// A handler may lock its thread and change it, such as its folder or its rights.
func TestTheProgramsOwnCodeGetsANewGoroutineForEachCall(t *testing.T) {
	var seen map[string]bool
	note := func() {
		stack := make([]byte, 64)
		id, _, _ := strings.Cut(string(stack[:runtime.Stack(stack, false)]), " [")
		seen[id] = true
	}
	own := simple("tool", func(context.Context) (string, error) {
		note()
		return "", nil
	})
	mounted := own
	mounted.Foreign = true
	mounted.Service = "server"
	mounted.Default = toolcrib.Allow
	mounted.Wire = toolcrib.Wire{Protocol: "p", JSON: []byte("{}")}
	passOn := func(next toolcrib.Handler) toolcrib.Handler { return next }

	for name, crib := range map[string]*toolcrib.Crib{
		"a Go tool":  newCrib(t, nil, own),
		"middleware": newCrib(t, &toolcrib.Options{Middleware: []toolcrib.Middleware{passOn}}, mounted),
	} {
		const calls = 20
		seen = map[string]bool{}
		for range calls {
			dispatch(t.Context(), t, crib, call("tool", "{}"))
		}
		if len(seen) != calls {
			t.Errorf("%s: %d calls ran on %d goroutines", name, calls, len(seen))
		}
	}
}
