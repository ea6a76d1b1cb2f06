// Package cribtest lets the tests of a tool call it through a Crib.
package cribtest

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
)

// Input is the input of a call.
type Input map[string]any

// A Tool is one tool in a Crib that allows every call.
type Tool struct {
	T    testing.TB
	Crib *toolcrib.Crib
	// Caller and Run are those of the calls.
	Caller, Run string
}

// Open returns the only tool of a source, which is closed when the test ends.
func Open(t testing.TB, source toolcrib.Source) Tool {
	t.Helper()
	allow := toolcrib.PolicyFunc(func(context.Context, *toolcrib.Request) toolcrib.Decision {
		return toolcrib.Decision{Action: toolcrib.Allow}
	})
	crib, err := toolcrib.New(t.Context(), &toolcrib.Options{Policy: allow}, source)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = crib.Close() })
	if problems := crib.Problems(); len(problems) > 0 {
		t.Fatal(problems)
	}
	return Tool{T: t, Crib: crib, Caller: toolcrib.LocalCaller}
}

func (t Tool) call(in Input) (context.Context, toolcrib.Call) {
	ctx := toolcrib.WithCaller(t.T.Context(), toolcrib.Caller{ID: t.Caller})
	input, err := json.Marshal(in)
	if err != nil {
		t.T.Error(err)
	}
	return ctx, toolcrib.Call{Tool: t.Crib.Tools(ctx)[0].Name, Input: input, Run: t.Run}
}

// Call dispatches a call.
func (t Tool) Call(in Input) *toolcrib.Result {
	t.T.Helper()
	result, err := t.Crib.Dispatch(t.call(in))
	if err != nil {
		t.T.Error(err)
	}
	return &result
}

// Inspect returns what policy would see of a call.
func (t Tool) Inspect(in Input) toolcrib.Inspection {
	t.T.Helper()
	_, request, err := t.Crib.Explain(t.call(in))
	if err != nil {
		t.T.Fatal(err)
	}
	return request.Inspection
}

// OK returns the text of a call that must succeed.
func (t Tool) OK(in Input) string {
	t.T.Helper()
	result := t.Call(in)
	if result.Err != nil || !result.Done() {
		t.T.Errorf("%.200v failed: %s", in, result.Text())
	}
	return result.Text()
}

// Fails checks that a call fails with want in its text.
func (t Tool) Fails(in Input, want string) {
	t.T.Helper()
	if result := t.Call(in); result.Err == nil || !strings.Contains(result.Text(), want) {
		t.T.Errorf("%.200v\ngot  %.500s\nwant an error with %q", in, result.Text(), want)
	}
}

// Write creates files under dir, with their folders.
func Write(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// Holds checks the content of a file under dir. An absent file counts as empty.
func Holds(t testing.TB, dir, name, want string) {
	t.Helper()
	if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
		t.Errorf("%s holds %.300q, want %.300q", name, got, want)
	}
}
