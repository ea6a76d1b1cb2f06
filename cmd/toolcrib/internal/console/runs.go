package console

import (
	"net/http"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/cmd/toolcrib/internal/transcript"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/keys"
)

// maxStep is the most of one step's text that a timeline holds.
const maxStep = 32 << 10

type runsView struct {
	Query, Status string
	Statuses      []agent.Status
	Runs          []*agent.Run
	Pager         pager
}

func (v *visit) runsPage() error {
	list := agent.List
	if v.Admin {
		list = agent.ListAll
	}
	runs, err := list(v.ctx, v.crib.Crib)
	if err != nil {
		return err
	}
	query := v.r.URL.Query()
	view := runsView{
		Query: strings.TrimSpace(query.Get("q")), Status: query.Get("status"),
		Statuses: []agent.Status{agent.Waiting, agent.Active, agent.Done, agent.Limited, agent.Truncated, agent.Refused, agent.Stopped},
	}
	words := strings.ToLower(view.Query)
	runs = slices.DeleteFunc(runs, func(r *agent.Run) bool {
		return view.Status != "" && string(r.Status) != view.Status ||
			words != "" && !strings.Contains(strings.ToLower(r.ID+"\n"+r.Caller+"\n"+v.crib.Door(Door).Mask(r.Title)), words)
	})
	view.Runs, view.Pager = paginate(v.r, runs)
	for _, r := range view.Runs {
		r.Title = v.crib.Door(Door).Mask(r.Title)
	}
	return v.render(http.StatusOK, "runs", "Runs", view)
}

type runView struct {
	*agent.Run
	Steps []step
	Calls []toolcrib.AuditRecord // the latest
	Pager pager
}

type step struct {
	transcript.Step
	Input inputView // of a call
	Long  bool
}

func (v *visit) runPage() error {
	query := v.r.URL.Query()
	caller, id := query.Get("caller"), query.Get("id")
	if caller == "" || id == "" || len(caller+id) > 2*keys.MaxID || !v.owns(caller) {
		return errNotFound
	}
	ctx := toolcrib.WithCaller(v.ctx, toolcrib.Caller{ID: caller})
	run, err := agent.Load(ctx, v.crib.Crib, id)
	if err != nil {
		return err
	}
	messages, err := agent.Messages(ctx, v.crib.Crib, id)
	if err != nil {
		return err
	}
	view := runView{Run: run}
	run.Title, run.Reason = v.crib.Door(Door).Mask(run.Title), v.crib.Door(Door).Mask(run.Reason)
	if view.Calls, err = v.crib.Audit(ctx, toolcrib.AuditQuery{Caller: caller, Run: id, Since: run.Created, Limit: pageSize}); err != nil {
		return err
	}
	var steps []transcript.Step
	steps, view.Pager = paginate(v.r, transcript.Of(messages))
	for _, s := range steps {
		next := step{Step: s}
		if s.Kind == "call" && len(s.Text) <= maxStep {
			next.Input, next.Text = v.readInput(s.Tool, []byte(s.Text)), ""
		} else {
			next.Text = v.crib.Door(Door).Mask(s.Text)
			if s.Kind == "result" {
				next.Text = indent([]byte(next.Text))
			}
			next.Text = cut.Short(next.Text, maxStep)
		}
		next.Long = len(next.Text) > 1000 || strings.Count(next.Text, "\n") > 12
		view.Steps = append(view.Steps, next)
	}
	return v.render(http.StatusOK, "run", "Run "+id, view)
}
