package console

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/lint"
	"github.com/toolcrib/toolcrib/policy"
)

const (
	maxQuery         = 1 << 10
	maxCachedReports = 8
)

// A toolReport holds the sizes and lint findings of one list of tools, which are slow to work
// out. Each list has its own, so that a finding never names a tool that the person is not offered.
type toolReport struct {
	tools    []*toolcrib.Entry
	sizes    map[string]int
	size     int
	findings map[string]lint.Findings
	count    int // of findings
}

// A reportCache keeps the reports that were made last.
type reportCache struct {
	mu     sync.Mutex
	recent []*toolReport
}

func (c *reportCache) of(tools []*toolcrib.Entry) (*toolReport, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.recent, func(s *toolReport) bool { return slices.Equal(s.tools, tools) }); i >= 0 {
		return c.recent[i], nil
	}
	findings, err := lint.Check(lint.Definitions(tools), nil)
	if err != nil {
		return nil, err
	}
	s := &toolReport{
		tools:    tools,
		sizes:    map[string]int{},
		findings: map[string]lint.Findings{},
		count:    len(findings),
	}
	written := map[string]lint.Findings{}
	for _, f := range findings {
		written[f.Tool] = append(written[f.Tool], f)
	}
	for _, e := range tools {
		s.sizes[e.Name] = len(definition(e))
		s.size += s.sizes[e.Name]
		s.findings[e.Name] = written[e.OriginalName]
	}
	c.recent = append(c.recent[max(0, len(c.recent)-maxCachedReports+1):], s)
	return s, nil
}

// definition returns a tool as a request declares it.
func definition(e *toolcrib.Entry) []byte { return claude.Render([]*toolcrib.Entry{e}, nil).Tools[0] }

func (req *request) tools() []*toolcrib.Entry {
	if req.Admin {
		return req.crib.AllTools()
	}
	return req.crib.Tools(req.ctx)
}

type toolRow struct {
	*toolcrib.Entry
	Size     int
	Findings lint.Findings
	Rules    []policy.Rule
	// Action is what is done with every call, or "conditional".
	Action string
}

func (req *request) toolRow(report *toolReport, e *toolcrib.Entry) toolRow {
	row := toolRow{Entry: e, Size: report.sizes[e.Name], Findings: report.findings[e.Name]}
	if p := req.crib.Policy(); p != nil {
		row.Rules = p.Rules(e)
	}
	row.Action = req.usualAction(e, row.Rules)
	return row
}

// usualAction returns what is done with every call to a tool, or "conditional" if that depends on the call.
func (req *request) usualAction(e *toolcrib.Entry, rules []policy.Rule) string {
	effectVaries := e.Inspect != nil
	for _, rule := range rules {
		dependsOnCall := rule.When != "" || effectVaries && rule.Effects != nil
		if rule.Then != "" && dependsOnCall {
			return "conditional"
		}
	}
	if p := req.crib.Policy(); p != nil {
		decision := p.Judge(req.ctx, &toolcrib.Request{
			Tool:       e,
			Input:      []byte("{}"),
			Caller:     req.Caller,
			Door:       doorName,
			Inspection: toolcrib.Inspection{Effect: e.Effect},
		})
		if decision.Action != "" {
			return string(decision.Action)
		}
	}
	if effectVaries {
		return "conditional"
	}
	return string(e.DefaultFor(e.Effect))
}

// A service is a mounted server, an API or another source of tools.
type service struct {
	Name     string
	State    string // unset if there is no telling
	Tools    int
	Problems []toolcrib.Problem
}

// stateWithProblem returns the state to show for a service that has a problem.
func (s *service) stateWithProblem() string {
	switch {
	case s.Name == "", s.State == "down", s.State == "starting":
		return s.State
	case s.State == "" && s.Tools == 0:
		return "down" // it could not even be set up
	}
	return "degraded"
}

// services returns the health of each service. The text of a problem may tell of the
// server's machine, so it is for admins.
func (req *request) services(tools []*toolcrib.Entry) (all []*service) {
	byName := map[string]*service{}
	find := func(name string) *service {
		if byName[name] == nil {
			byName[name] = &service{Name: name}
		}
		return byName[name]
	}
	for _, e := range tools {
		find(e.Service).Tools++
	}
	for _, server := range req.crib.Servers() {
		if req.Admin || byName[server.Name()] != nil {
			find(server.Name()).State = server.State()
		}
	}
	for _, p := range req.crib.Problems() {
		if !req.Admin && byName[p.Service] == nil {
			continue
		}
		s := find(p.Service)
		s.State = s.stateWithProblem()
		if req.Admin {
			p.Message = req.door.Mask(p.Message)
			s.Problems = append(s.Problems, p)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		all = append(all, byName[name])
	}
	return all
}

type toolsView struct {
	Query, Service        string
	Services              []*service
	Total, Size, Findings int
	Rows                  []toolRow
	Pager                 pager
}

func (req *request) toolsPage() error {
	s, err := req.reports.of(req.tools())
	if err != nil {
		return err
	}
	query := req.r.URL.Query()
	view := toolsView{
		Query:    cut.Head(strings.TrimSpace(query.Get("q")), maxQuery),
		Service:  query.Get("service"),
		Services: req.services(s.tools),
		Total:    len(s.tools),
		Size:     s.size,
		Findings: s.count,
	}
	found := slices.Clone(s.tools)
	if view.Query != "" {
		if found, err = req.search(view.Query, s.tools); err != nil {
			return err
		}
	}
	if view.Service != "" {
		found = slices.DeleteFunc(found, func(e *toolcrib.Entry) bool { return e.Service != view.Service })
	}
	found, view.Pager = paginate(req.r, found)
	for _, e := range found {
		view.Rows = append(view.Rows, req.toolRow(s, e))
	}
	return req.render(http.StatusOK, "tools", "Tools", view)
}

// search ranks as Claude's search does, and adds the tools of whose names query is a part.
func (req *request) search(query string, tools []*toolcrib.Entry) ([]*toolcrib.Entry, error) {
	found, err := req.ranker.Rank(req.ctx, query, tools, pageSize)
	ranked := len(found)
	for _, e := range tools {
		if strings.Contains(strings.ToLower(e.Name), strings.ToLower(query)) && !slices.Contains(found[:ranked], e) {
			found = append(found, e)
		}
	}
	return found, err
}
