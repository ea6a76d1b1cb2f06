package agent_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	ct "github.com/toolcrib/toolcrib/claudetest"
)

var onlyAdmins = toolcrib.PolicyFunc(func(_ context.Context, r *toolcrib.Request) toolcrib.Decision {
	if !slices.Contains(r.Caller.Groups, "admin") {
		return toolcrib.Decision{Action: toolcrib.Deny}
	}
	return toolcrib.Decision{}
})

func (r *rig) as(id string, groups []string) context.Context {
	return toolcrib.WithCaller(r.Context(), toolcrib.Caller{ID: id, Groups: groups})
}

func TestAMessageIsJudgedByItsOwnGroups(t *testing.T) {
	for _, groups := range [][]string{{"staff"}, {}, nil} {
		r := newRig(t, nil, ct.Say("Hello."), ct.Reply(use("put", "a")), ct.Say("ok"))
		r.with(nil, onlyAdmins, r.tool("put"))
		r.expect(agent.Done)(r.Send(r.as("al", []string{"admin"}), "run", "Hi."))
		r.expect(agent.Done)(r.Send(r.as("al", groups), "run", "Put."))
		r.hasRun()
	}
}

func TestResumeJudgesByTheNewestGroups(t *testing.T) {
	for name, c := range map[string]struct {
		resumes [][]string // the groups that each step is given, once the call is approved
		ran     []string
	}{
		"not given":               {resumes: [][]string{nil}, ran: []string{"pay:a"}},
		"demoted":                 {resumes: [][]string{{"staff"}}},
		"in no group":             {resumes: [][]string{{}}},
		"demoted, then not given": {resumes: [][]string{{"staff"}, nil}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil, ct.Reply(use("pay", "a")), ct.Reply(use("put", "b")), ct.Say("ok"))
			r.with(&agent.Options{MaxTurns: 1}, onlyAdmins, r.tool("pay").Ask(), r.tool("put"))
			run := r.expect(agent.Waiting)(r.Send(r.as("al", []string{"admin"}), "run", "Go."))
			r.must(r.crib.Decide(t.Context(), run.Pending[0].ID, toolcrib.Approve("boss")))
			for _, groups := range c.resumes {
				_, err := r.Step(r.as("al", groups), "run", nil)
				r.must(err)
			}
			r.with(nil, onlyAdmins, r.tool("pay").Ask(), r.tool("put"))
			r.expect(agent.Done)(r.Resume(r.as("al", nil), "run"))
			if c.ran != nil {
				c.ran = append(c.ran, "put:b")
			}
			r.hasRun(c.ran...)
		})
	}
}

func TestTheCallersGroupsAreNeverWrittenTo(t *testing.T) {
	r := newRig(t, nil, ct.Say("Hello."), ct.Say("ok"))
	r.expect(agent.Done)(r.Send(r.as("al", []string{"admin", "root"}), "run", "Hi."))
	table := []string{"staff", "another's"}
	ctx := r.as("al", table[:1])
	_, err := agent.Messages(ctx, r.crib, "run")
	r.must(err)
	r.expect(agent.Done)(agent.Load(ctx, r.crib, "run"))
	r.expect(agent.Done)(r.Resume(ctx, "run"))
	r.expect(agent.Done)(r.Send(ctx, "run", "More."))
	r.must(agent.Delete(ctx, r.crib, "run"))
	r.equal(fmt.Sprint(table), "[staff another's]")
}
