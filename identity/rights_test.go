package identity

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/policy"
)

// issue creates a token, and returns it with a context of its caller.
func (m *team) issue(token Token) (Token, context.Context) {
	m.t.Helper()
	if _, err := m.tokens.Create(m.t.Context(), &token); err != nil {
		m.t.Fatal(err)
	}
	return token, toolcrib.WithCaller(m.t.Context(), token.Caller())
}

func (m *team) revoke(nameOrID string) {
	m.t.Helper()
	if _, err := m.tokens.Revoke(m.t.Context(), nameOrID); err != nil {
		m.t.Fatal(err)
	}
}

// approveRefund has the caller ask for a refund, and approves it.
func (m *team) approveRefund(caller context.Context, by toolcrib.Caller, grant toolcrib.GrantSpan) {
	m.t.Helper()
	verdict := toolcrib.Verdict{By: by, Approved: true, Grant: grant}
	if err := m.Decide(m.t.Context(), m.call(caller, "refund", "{}").Pending.ID, verdict); err != nil {
		m.t.Fatal(err)
	}
}

func (m *team) refundRuns(caller context.Context) bool {
	m.t.Helper()
	return m.call(caller, "refund", "{}").Pending == nil
}

func TestConsentLastsAsLongAsTheApproversRights(t *testing.T) {
	finance := []string{"finance"}
	console := []Right{Console}
	changes := map[string]struct {
		change func(m *team, kim Token)
		holds  bool
	}{
		"nothing":         {func(*team, Token) {}, true},
		"revoked by name": {func(m *team, kim Token) { m.revoke(kim.Name) }, false},
		"revoked by id":   {func(m *team, kim Token) { m.revoke(kim.ID) }, false},
		"expired":         {func(*team, Token) { time.Sleep(time.Hour) }, false},
		"rotated": {func(m *team, kim Token) {
			m.issue(Token{Name: "kim", Subject: kim.Subject, Groups: finance, Rights: console})
			m.revoke(kim.ID)
		}, true},
		"taken out of the group": {func(m *team, kim Token) {
			m.issue(Token{Name: "kim", Subject: kim.Subject, Rights: console})
			m.revoke(kim.ID)
		}, false},
		"left with a token to call": {func(m *team, kim Token) {
			m.issue(Token{Name: "kim", Groups: finance, Rights: []Right{Call, Approve}})
			m.revoke(kim.ID)
		}, false},
		"name given to another": {func(m *team, kim Token) {
			m.revoke(kim.Name)
			m.issue(Token{Name: "kim", Groups: finance, Rights: console})
		}, false},
	}
	for name, c := range changes {
		for _, subject := range []string{"", "42"} {
			for _, grant := range []toolcrib.GrantSpan{"", toolcrib.GrantAlways} {
				t.Run(name+"/"+subject+"/"+string(grant), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						m := newEmptyTeam(t)
						_, dana := m.issue(Token{Name: "dana", Rights: []Right{Call}})
						expires := time.Now().Add(time.Hour)
						kim, _ := m.issue(Token{Name: "kim", Subject: subject, Groups: finance, Rights: console, Expires: expires})
						m.approveRefund(dana, kim.Caller(), grant)
						if grant != "" && !m.refundRuns(dana) { // spends the approval, and leaves the grant
							t.Fatal("the approved call did not run")
						}
						c.change(m, kim)
						if ran := m.refundRuns(dana); ran != c.holds {
							t.Errorf("ran: %v, want %v", ran, c.holds)
						}
					})
				})
			}
		}
	}
}

func TestARevokedApproverHasNoGrantsAndCannotApprove(t *testing.T) {
	m := newEmptyTeam(t)
	_, dana := m.issue(Token{Name: "dana", Rights: []Right{Call}})
	lee, _ := m.issue(Token{Name: "lee", Rights: []Right{Admin}})
	m.approveRefund(dana, lee.Caller(), toolcrib.GrantAlways)
	m.revoke("lee")
	if grants, err := m.Grants(t.Context()); len(grants) > 0 || err != nil {
		t.Errorf("got %v, %v", grants, err)
	}
	again := m.call(dana, "refund", "{}").Pending
	if err := m.Decide(t.Context(), again.ID, toolcrib.Approve("token:lee")); !errors.Is(err, toolcrib.ErrNotApprover) {
		t.Errorf("got %v", err)
	}
}

func TestAnApproverWhoNeverHadATokenCounts(t *testing.T) {
	m := newEmptyTeam(t)
	_, dana := m.issue(Token{Name: "dana", Rights: []Right{Call}})
	m.approveRefund(dana, toolcrib.Caller{ID: "token:lee"}, toolcrib.GrantAlways)
	for range 2 {
		if !m.refundRuns(dana) {
			t.Error("the call asked again")
		}
	}
}

// forgetToken revokes a token as format 1 did, without a trace.
func (m *team) forgetToken(token Token) {
	m.t.Helper()
	if err := m.Store().Commit(m.t.Context(), &toolcrib.Batch{Delete: []string{keys.Token.Key(token.ID)}}); err != nil {
		m.t.Fatal(err)
	}
}

func TestAGrantOfFormat1NeedsItsApproversToken(t *testing.T) {
	m := newEmptyTeam(t)
	_, dana := m.issue(Token{Name: "dana", Rights: []Right{Call}})
	lee, _ := m.issue(Token{Name: "lee", Rights: []Right{Console}})
	grant := toolcrib.Grant{ID: "grant_1", Tool: "refund", Digest: m.Tool("refund").Digest(), Caller: "token:dana", By: lee.Caller()}
	value, _ := json.Marshal(grant)
	record := toolcrib.Record{Key: keys.Grant.Key(grant.Caller, "", grant.Tool), Version: 1, Value: value}
	if err := m.Store().Commit(t.Context(), &toolcrib.Batch{Put: []toolcrib.Record{record}}); err != nil {
		t.Fatal(err)
	}
	if !m.refundRuns(dana) {
		t.Error("the grant does not hold")
	}
	m.forgetToken(lee)
	if m.refundRuns(dana) {
		t.Error("the grant has outlived its approver")
	}
}

func TestWhoInheritsAName(t *testing.T) {
	next := Token{Name: "dana", Rights: []Right{Call}}
	changes := map[string]struct {
		change func(m *team, first Token) Token
		wantID string
	}{
		"rotated": {func(m *team, first Token) Token {
			token, _ := m.issue(next)
			m.revoke(first.ID)
			return token
		}, "token:dana"},
		"reissued": {func(m *team, first Token) Token {
			m.revoke(first.ID)
			token := next
			if _, err := m.tokens.Reissue(m.t.Context(), &token); err != nil {
				m.t.Fatal(err)
			}
			return token
		}, "token:dana"},
		"given to another": {func(m *team, first Token) Token {
			m.revoke(first.Name)
			token, _ := m.issue(next)
			return token
		}, "token:dana~2"},
		"given to another, who rotates": {func(m *team, first Token) Token {
			m.revoke(first.Name)
			m.issue(next)
			token, _ := m.issue(next)
			return token
		}, "token:dana~2"},
		"given to a third": {func(m *team, first Token) Token {
			m.revoke(first.Name)
			m.issue(next)
			m.revoke(first.Name)
			token, _ := m.issue(next)
			return token
		}, "token:dana~3"},
		"revoked in format 1": {func(m *team, first Token) Token {
			m.forgetToken(first)
			token, _ := m.issue(next)
			return token
		}, "token:dana~2"},
	}
	for name, c := range changes {
		t.Run(name, func(t *testing.T) {
			m := newEmptyTeam(t)
			first, before := m.issue(next)
			m.call(before, "memory", `{"command":"create","path":"/memories/a.txt","file_text":"private"}`)
			m.approveRefund(before, toolcrib.Caller{ID: "token:lee"}, toolcrib.GrantAlways)
			loop := agent.New(claudetest.New(t, claudetest.Say("Done.")).Client(), m.Crib, nil)
			if _, err := loop.Send(before, "ticket", "Go on."); err != nil {
				t.Fatal(err)
			}

			token := c.change(m, first)
			if got := token.Caller().ID; got != c.wantID {
				t.Errorf("the caller is %s, want %s", got, c.wantID)
			}
			after := toolcrib.WithCaller(t.Context(), token.Caller())
			memory := m.call(after, "memory", `{"command":"view","path":"/memories/a.txt"}`).Text()
			_, loadErr := agent.Load(after, m.Crib, "ticket")
			for what, inherited := range map[string]bool{
				"memory":             strings.Contains(memory, "private"),
				"run":                loadErr == nil,
				"approval and grant": m.refundRuns(after),
			} {
				if want := c.wantID == "token:dana"; inherited != want {
					t.Errorf("has the %s: %v, want %v", what, inherited, want)
				}
			}
		})
	}
}

func TestRulesAboutANameHoldForItsNextHolder(t *testing.T) {
	rules, err := policy.New(policy.Set{Rules: []policy.Rule{
		{Tools: []string{"*"}, When: `caller.id == "token:lee"`, Then: toolcrib.Deny},
	}})
	if err != nil {
		t.Fatal(err)
	}
	report := toolcrib.Func("report", "Reports.", func(context.Context, struct{}) (string, error) { return "", nil })
	crib, err := toolcrib.New(t.Context(), &toolcrib.Options{Policy: rules}, report.ReadOnly())
	if err != nil {
		t.Fatal(err)
	}
	defer crib.Close()
	second := (&Token{Name: "lee", Generation: 2}).Caller()
	if !second.Among([]string{"token:lee"}) {
		t.Errorf("%s is not among the approvers", second.ID)
	}
	result, err := crib.Dispatch(toolcrib.WithCaller(t.Context(), second), toolcrib.Call{Tool: "report"})
	if err != nil || result.Err == nil || result.Err.Kind != toolcrib.PermissionDenied {
		t.Errorf("got %+v, %v", result, err)
	}
}
