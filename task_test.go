package toolcrib_test

import (
	"context"
	"runtime"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/punctual"
)

func goroutineID() string {
	stack := make([]byte, 64)
	id, _, _ := strings.Cut(string(stack[:runtime.Stack(stack, false)]), " [")
	return id
}

func tellGoroutine(context.Context, *toolcrib.Call) (toolcrib.Result, error) {
	return toolcrib.TextResult(goroutineID()), nil
}

func punctualPanic(context.Context, *toolcrib.Call) (toolcrib.Result, error) { panic("broken") }

func toolWith(handler toolcrib.Handler) toolcrib.Tool {
	return toolcrib.Tool{Name: "tool", Description: "Does it.", Effect: toolcrib.Read, Handler: handler}
}

// The program's own code may ignore its deadline. It may also lock its thread and
// change it, such as its folder or its rights, and count on Go to end that thread.
func TestOnlyAPunctualHandlerRunsOnItsCallersGoroutine(t *testing.T) {
	punctual.Add(tellGoroutine)
	wrap := func(next toolcrib.Handler) toolcrib.Handler {
		return func(ctx context.Context, call *toolcrib.Call) (toolcrib.Result, error) { return next(ctx, call) }
	}
	for _, test := range []struct {
		name   string
		crib   *toolcrib.Crib
		shares bool
	}{
		{"alone", newCrib(t, nil, toolWith(tellGoroutine)), true},
		{"wrapped", newCrib(t, nil, toolWith(wrap(tellGoroutine))), false},
		{"behind middleware", newCrib(t, &toolcrib.Options{Middleware: []toolcrib.Middleware{wrap}}, toolWith(tellGoroutine)), false},
	} {
		const calls = 20
		seen := map[string]bool{}
		for range calls {
			seen[dispatch(t.Context(), t, test.crib, call("tool", "{}")).Text()] = true
		}
		want := calls
		if test.shares {
			want = 1
		}
		if len(seen) != want || seen[goroutineID()] != test.shares {
			t.Errorf("%s: the caller is on %s, and its calls ran on %v", test.name, goroutineID(), seen)
		}
	}
}

func TestThePanicOfAPunctualHandlerIsAFailure(t *testing.T) {
	punctual.Add(punctualPanic)
	crib := newCrib(t, nil, toolWith(punctualPanic))
	wantKind(t, dispatch(t.Context(), t, crib, call("tool", "{}")), toolcrib.Internal, "failed unexpectedly")
}
