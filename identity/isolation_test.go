package identity

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/mcpserver"
	"github.com/toolcrib/toolcrib/policy"
	"github.com/toolcrib/toolcrib/tools/memory"
)

// A team is a Crib and every way into it.
type team struct {
	*toolcrib.Crib
	t       *testing.T
	tokens  *Tokens
	refunds atomic.Int64
	dana    context.Context
	// others all have names that come as close to dana's, or to the local caller's, as they can.
	others []context.Context
}

// newEmptyTeam returns a team that has no callers yet.
func newEmptyTeam(t *testing.T) *team {
	m := &team{t: t}
	rules, err := policy.New(policy.Set{Rules: []policy.Rule{
		{Tools: []string{"refund"}, Then: toolcrib.Ask, Approvers: []string{"token:lee", "group:finance"}},
	}})
	if err == nil {
		m.Crib, err = toolcrib.New(t.Context(), &toolcrib.Options{Policy: rules}, memory.New(t.TempDir(), nil),
			toolcrib.Func("refund", "Refunds.", func(context.Context, struct{}) (int64, error) { return m.refunds.Add(1), nil }),
			toolcrib.Func("report", "Reports.", func(context.Context, struct{}) (string, error) { return strings.Repeat("private ", 20_000), nil }).ReadOnly())
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	m.tokens = NewTokens(m.Store())
	return m
}

func newTeam(t *testing.T) *team {
	m := newEmptyTeam(t)
	issuer, oauth, _ := startOAuth(t, nil)
	shared := mcpserver.Bearer("the-shared-token", mcpserver.Identity{Caller: toolcrib.Caller{ID: toolcrib.LocalCaller}})
	seen := map[string]bool{}
	as := func(secret string) context.Context {
		who, got := present(t, Authenticator(&Options{Tokens: m.tokens, OAuth: oauth, Other: shared}), secret)
		if who.Caller.ID == "" || seen[who.Caller.ID] {
			t.Fatalf("got %+v, %+v", who, got)
		}
		seen[who.Caller.ID] = true
		return toolcrib.WithCaller(t.Context(), who.Caller)
	}
	m.dana = as(create(t, m.tokens, Token{Name: "dana", Groups: []string{"finance"}, Rights: []Right{Call}}))
	m.others = append(m.others, as("the-shared-token"))
	for _, name := range []string{"dan", "local", "admin"} {
		m.others = append(m.others, as(create(t, m.tokens, Token{Name: name, Rights: []Right{Call}})))
	}
	for _, subject := range []string{"dana", "token:dana", "../token:dana", "local", "token:lee", "group:finance"} {
		m.others = append(m.others, as(issuer.Token(subject, resource, nil)))
	}
	return m
}

func (m *team) call(ctx context.Context, tool, input string) *toolcrib.Result {
	m.t.Helper()
	result, err := m.Dispatch(ctx, toolcrib.Call{Tool: tool, Input: []byte(input)})
	if err != nil {
		m.t.Fatal(err)
	}
	return &result
}

func (m *team) signIn(token Token) toolcrib.Caller {
	token.Rights = []Right{Admin}
	token, err := m.tokens.Verify(m.t.Context(), create(m.t, m.tokens, token))
	if err != nil {
		m.t.Fatal(err)
	}
	return token.Caller()
}

func TestApprovalsAreOneCallersAndNeedTheirApprovers(t *testing.T) {
	m := newTeam(t)
	id := m.call(m.dana, "refund", "{}").Pending.ID
	refused := []toolcrib.Caller{toolcrib.CallerFrom(m.dana), m.signIn(Token{Name: "dana", Groups: []string{"finance"}}), m.signIn(Token{Name: "root"})}
	for _, other := range m.others {
		refused = append(refused, toolcrib.CallerFrom(other))
		if err := m.Decide(other, id, toolcrib.Verdict{By: toolcrib.CallerFrom(other)}); !errors.Is(err, toolcrib.ErrNotApprover) {
			t.Errorf("denied by %v: %v", toolcrib.CallerFrom(other), err)
		}
	}
	for _, by := range refused {
		if err := m.Decide(t.Context(), id, toolcrib.Verdict{By: by, Approved: true}); !errors.Is(err, toolcrib.ErrNotApprover) {
			t.Errorf("approved by %v: %v", by, err)
		}
	}
	if err := m.Decide(t.Context(), id, toolcrib.Verdict{By: m.signIn(Token{Name: "lee"}), Approved: true}.Always()); err != nil {
		t.Fatal(err)
	}
	for _, other := range m.others {
		waiting := m.call(other, "refund", "{}").Pending
		if waiting == nil || waiting.ID == id {
			t.Fatalf("%v used another's approval", toolcrib.CallerFrom(other))
		}
		if subject, ok := strings.CutPrefix(waiting.Caller.ID, "oidc:"); ok {
			self := m.signIn(Token{Name: "lee", Subject: subject, Groups: []string{"finance"}})
			if err := m.Decide(t.Context(), waiting.ID, toolcrib.Verdict{By: self, Approved: true}); !errors.Is(err, toolcrib.ErrNotApprover) {
				t.Errorf("%s approved its own call: %v", self.ID, err)
			}
		}
	}
	if got := m.call(m.dana, "refund", "{}").Text(); got != "1" {
		t.Errorf("got %s", got)
	}
}

func TestMemoryIsOneCallers(t *testing.T) {
	m := newTeam(t)
	const view = `{"command":"view","path":"/memories/a.txt"}`
	m.call(m.dana, "memory", `{"command":"create","path":"/memories/a.txt","file_text":"private"}`)
	for _, other := range m.others {
		if got := m.call(other, "memory", view); got.Err == nil || strings.Contains(got.Text(), "private") {
			t.Errorf("%v read %s", toolcrib.CallerFrom(other), got.Text())
		}
	}
	if got := m.call(m.dana, "memory", view).Text(); !strings.Contains(got, "private") {
		t.Errorf("got %s", got)
	}
}

func TestRunsAndStoredResultsAreOneCallers(t *testing.T) {
	m := newTeam(t)
	model := claudetest.New(t, claudetest.Call("report", "{}"), claudetest.Say("Done."))
	loop := agent.New(model.Client(), m.Crib, nil)
	ask := func(ctx context.Context) string {
		if _, err := loop.Send(ctx, "ticket", "Go on."); err != nil {
			t.Fatal(err)
		}
		requests := model.Requests()
		return requests[len(requests)-1].Results()[0].Text
	}
	readOn := regexp.MustCompile(`call (\w+) with (\{.*?\})`).FindStringSubmatch(ask(m.dana))
	if readOn == nil {
		t.Fatal("the result was not cut")
	}
	for _, other := range m.others {
		runs, _ := agent.List(other, m.Crib)
		_, resumed := loop.Resume(other, "ticket")
		if _, loaded := agent.Load(other, m.Crib, "ticket"); len(runs) > 0 || !errors.Is(loaded, agent.ErrNoRun) || !errors.Is(resumed, agent.ErrNoRun) {
			t.Errorf("%v reached the run: %v, %v, %v", toolcrib.CallerFrom(other), runs, loaded, resumed)
		}
		model.Add(claudetest.Call(readOn[1], readOn[2]), claudetest.Say("Done."))
		if got := ask(other); !strings.Contains(got, "not_found") {
			t.Errorf("%v read %.100s", toolcrib.CallerFrom(other), got)
		}
	}
	model.Add(claudetest.Call(readOn[1], readOn[2]), claudetest.Say("Done."))
	if got := ask(m.dana); !strings.Contains(got, "private") {
		t.Errorf("got %.100s", got)
	}
}
