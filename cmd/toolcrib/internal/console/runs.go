package console

import (
	"cmp"
	"errors"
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
	Filter   listFilter
	Query    string
	Statuses []agent.Status
	Runs     []*agent.Run
	Pager    cursorPager
}

// runStatuses are the choices of the filter.
var runStatuses = []agent.Status{
	agent.Waiting, agent.Active, agent.Done, agent.Limited, agent.Truncated, agent.Refused, agent.Stopped,
}

func (req *request) runsPage() error {
	f, err := req.listFilter("newest")
	if err != nil {
		return err
	}
	if !req.Admin {
		f.Caller = req.ID
	}
	words := f.query.Get("q")
	page, err := req.listRuns(f, words)
	if err != nil {
		return err
	}
	for _, r := range page.Items {
		r.Title = req.door.Mask(r.Title)
	}
	return req.render(http.StatusOK, "runs", "Runs", runsView{
		Filter:   f,
		Query:    words,
		Statuses: runStatuses,
		Runs:     page.Items,
		Pager:    f.pager("runs", "cursor", page.Next),
	})
}

// listRuns returns one page of the runs that pass a filter and whose id, caller or title holds words.
func (req *request) listRuns(f listFilter, words string) (toolcrib.Page[*agent.Run], error) {
	query := agent.RunQuery{
		Caller: f.Caller,
		Status: agent.Status(f.Status),
		Since:  f.since,
		Oldest: f.oldestFirst(),
		Limit:  pageSize,
	}
	read := func(cursor string) (toolcrib.Page[*agent.Run], error) {
		query.Cursor = cursor
		return agent.ListRuns(req.ctx, req.crib.Crib, query)
	}
	if words == "" {
		return read(f.cursor)
	}
	query.Limit = readSize
	lowered := strings.ToLower(words)
	page, err := readKept(f.cursor, read, func(r *agent.Run) bool {
		return strings.Contains(strings.ToLower(r.ID+"\n"+r.Caller+"\n"+req.door.Mask(r.Title)), lowered)
	})
	if err != nil || f.cursor != "" || page.Next == "" {
		return page, err
	}
	// The search has not covered all runs, but one that words name exactly is found however old it is.
	owner := toolcrib.Caller{ID: cmp.Or(f.Caller, toolcrib.LocalCaller)}
	named, err := agent.Load(toolcrib.WithCaller(req.ctx, owner), req.crib.Crib, cut.Head(words, keys.MaxID))
	if errors.Is(err, agent.ErrNoRun) {
		return page, nil
	}
	if err != nil {
		return page, err
	}
	listed := slices.ContainsFunc(page.Items, func(r *agent.Run) bool { return r.ID == named.ID && r.Caller == named.Caller })
	passes := (query.Status == "" || query.Status == named.Status) && !named.Updated.Before(query.Since)
	if passes && !listed {
		page.Items = append(page.Items, named)
	}
	return page, nil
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
