//go:build interop

package conformance

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/config"
	"github.com/toolcrib/toolcrib/internal/console"
	"github.com/toolcrib/toolcrib/internal/cribtest"
)

const adminToken = "the-token-of-the-admin"

// A site is a console on loopback, whose people sign in with "token-" and their name.
type site struct {
	t      *testing.T
	crib   *config.Crib
	server *httptest.Server
}

func newSite(t *testing.T, yaml string, sources ...toolcrib.Source) *site {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("XDG_STATE_HOME", filepath.Join(dir, "state"))
	cribtest.Write(t, dir, map[string]string{"toolcrib.yaml": yaml})
	t.Chdir(dir)
	cfg, err := config.Load([]string{"toolcrib.yaml"}, nil)
	must(t, err)
	crib, err := cfg.Open(t.Context(), &config.OpenOptions{Sources: sources, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	must(t, err)
	t.Cleanup(func() { must(t, crib.Close()) })
	server := httptest.NewServer(console.New(func() *config.Crib { return crib }, &console.Options{Token: adminToken, Authenticate: byName}))
	t.Cleanup(server.Close)
	return &site{t, crib, server}
}

func byName(_ context.Context, secret string) (console.Person, error) {
	if name, ok := strings.CutPrefix(secret, "token-"); ok {
		return console.Person{Caller: toolcrib.Caller{ID: name}}, nil
	}
	return console.Person{}, console.ErrRefused
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) as(caller string) context.Context {
	return toolcrib.WithCaller(s.t.Context(), toolcrib.Caller{ID: caller})
}

// ask makes a call that must wait, and returns the page of its approval.
func (s *site) ask(caller, tool, input string) string {
	s.t.Helper()
	result, err := s.crib.Dispatch(s.as(caller), toolcrib.Call{Tool: tool, Input: []byte(input), Door: "mcp"})
	if err != nil || result.Pending == nil {
		s.t.Fatalf("%s did not wait: %s, %v", tool, result.Text(), err)
	}
	return "approvals/" + result.Pending.ID
}

func (s *site) run(caller, id, prompt string, turns ...claudetest.Turn) *agent.Run {
	s.t.Helper()
	run, err := agent.New(claudetest.New(s.t, turns...).Client(), s.crib.Crib, nil).Send(s.as(caller), id, prompt)
	must(s.t, err)
	return run
}
