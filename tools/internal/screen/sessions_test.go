package screen

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/testkit/screentest"
)

type fake struct{ dead atomic.Bool }

func (f *fake) Alive() bool { return !f.dead.Load() }
func (f *fake) Close()      { f.dead.Store(true) }

// process returns a toolset as one process would have it, with the store that all share.
func process(t *testing.T, store toolcrib.Store, run string) (screentest.Toolset, *Sessions[*fake]) {
	start := func(context.Context, toolcrib.Scope) (*fake, error) { return &fake{}, nil }
	sessions := NewSessions(start, SessionOptions{Name: "screen", Max: 2, Idle: time.Hour, HowToLook: "Look again."})
	t.Cleanup(func() { _ = sessions.Close() })
	done := func(*fake, context.Context, *struct{}) (toolcrib.Result, error) {
		return toolcrib.TextResult("OK"), nil
	}
	set := Toolset[*fake, struct{}]{Name: "s", Type: "s_toolset", Sessions: sessions, Members: []Member[*fake, struct{}]{
		{Name: "look", Description: "Looks.", Effect: toolcrib.Read, Looks: true, Run: done},
		{Name: "wait", Description: "Waits.", Effect: toolcrib.Read, Run: done},
		{Name: "click", Description: "Clicks.", Effect: toolcrib.Write, Run: done},
	}}
	allow := toolcrib.PolicyFunc(func(context.Context, *toolcrib.Request) toolcrib.Decision {
		return toolcrib.Decision{Action: toolcrib.Allow}
	})
	crib, err := toolcrib.New(t.Context(), &toolcrib.Options{Store: store, Policy: allow}, set.Listing())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = crib.Close() })
	toolset := screentest.In(t, "s", crib)
	toolset.Run = run
	return toolset, sessions
}

func TestAnActionWaitsUntilTheModelHasSeenANewScreen(t *testing.T) {
	store := toolcrib.NewMemoryStore()
	first, sessions := process(t, store, "run")
	first.Do("click", `{}`)
	second, _ := process(t, store, "run")
	replaced := func(s screentest.Toolset, why string) {
		t.Helper()
		s.Refuses(why, "look", `{}`) // which stops the rest of its turn
		s.Refuses("Look again", "click", `{}`)
		s.Do("wait", `{}`)
		s.Refuses("Look again", "click", `{}`)
		s.Do("look", `{}`)
		s.Do("click", `{}`)
	}
	replaced(second, "another process")
	replaced(first, "another process")
	session, _ := sessions.Peek(toolcrib.Scope{Caller: toolcrib.LocalCaller, Run: "run"})
	session.Close()
	replaced(first, "its program has ended")
}

func TestOutsideARunANewProcessCanLookAtOnce(t *testing.T) {
	store := toolcrib.NewMemoryStore()
	for i := range 3 {
		s, _ := process(t, store, "")
		if i == 1 {
			s.Refuses("is gone", "click", `{}`)
		}
		if got := s.Do("look", `{}`) + s.Do("click", `{}`); strings.Count(got, "OK") != 2 {
			t.Error(got)
		}
	}
}
