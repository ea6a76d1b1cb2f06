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

func (req *request) runsPage() error {
	list := agent.List
	if req.Admin {
		list = agent.ListAll
	}
	runs, err := list(req.ctx, req.crib.Crib)
	if err != nil {
		return err
	}
	query := req.r.URL.Query()
	view := runsView{
		Query: strings.TrimSpace(query.Get("q")), Status: query.Get("status"),
		Statuses: []agent.Status{agent.Waiting, agent.Active, agent.Done, agent.Limited, agent.Truncated, agent.Refused, agent.Stopped},
	}
	words := strings.ToLower(view.Query)
	runs = slices.DeleteFunc(runs, func(r *agent.Run) bool {
		return view.Status != "" && string(r.Status) != view.Status ||
			words != "" && !strings.Contains(strings.ToLower(r.ID+"\n"+r.Caller+"\n"+req.door.Mask(r.Title)), words)
	})
	view.Runs, view.Pager = paginate(req.r, runs)
	for _, r := range view.Runs {
		r.Title = req.door.Mask(r.Title)
	}
	return req.render(http.StatusOK, "runs", "Runs", view)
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

func (req *request) runPage() error {
	query := req.r.URL.Query()
	caller := query.Get("caller")
	id := query.Get("id")
	if caller == "" || id == "" || len(caller+id) > 2*keys.MaxID || !req.owns(caller) {
		return errNotFound
	}
	ctx := toolcrib.WithCaller(req.ctx, toolcrib.Caller{ID: caller})
	run, err := agent.Load(ctx, req.crib.Crib, id)
	if err != nil {
		return err
	}
	messages, err := agent.Messages(ctx, req.crib.Crib, id)
	if err != nil {
		return err
	}
	calls, err := req.crib.Audit(ctx, toolcrib.AuditQuery{Caller: caller, Run: id, Since: run.Created, Limit: pageSize})
	if err != nil {
		return err
	}
	run.Title = req.door.Mask(run.Title)
	run.Reason = req.door.Mask(run.Reason)
	steps, pages := paginate(req.r, transcript.Of(messages))
	view := runView{Run: run, Calls: calls, Pager: pages}
	for _, s := range steps {
		view.Steps = append(view.Steps, req.describeStep(s))
	}
	return req.render(http.StatusOK, "run", "Run "+id, view)
}

// describeStep masks a step, and lays out a call's input or cuts a text to size.
func (req *request) describeStep(s transcript.Step) step {
	if s.Kind == "call" && len(s.Text) <= maxStep {
		input := req.readInput(s.Tool, []byte(s.Text))
		s.Text = ""
		return step{Step: s, Input: input}
	}
	s.Text = req.door.Mask(s.Text)
	if s.Kind == "result" {
		s.Text = indent([]byte(s.Text))
	}
	s.Text = cut.Short(s.Text, maxStep)
	return step{Step: s, Long: len(s.Text) > 1000 || strings.Count(s.Text, "\n") > 12}
}
