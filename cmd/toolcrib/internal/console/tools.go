package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/lint"
	"github.com/toolcrib/toolcrib/policy"
)

const (
	pageSize   = 50
	maxQuery   = 1 << 10
	maxSurveys = 8
)

// A survey is what takes long to find out about one list of tools. Each list has its
// own, so that a finding never names a tool that the person is not offered.
type survey struct {
	tools    []*toolcrib.Entry
	sizes    map[string]int
	size     int
	findings map[string]lint.Findings
	count    int // of findings
}

// surveys keeps those of the lists that were seen last.
type surveys struct {
	mu     sync.Mutex
	recent []*survey
}

func (c *surveys) of(tools []*toolcrib.Entry) (*survey, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.recent, func(s *survey) bool { return slices.Equal(s.tools, tools) }); i >= 0 {
		return c.recent[i], nil
	}
	findings, err := lint.Check(lint.Definitions(tools), nil)
	if err != nil {
		return nil, err
	}
	s := &survey{tools: tools, sizes: map[string]int{}, findings: map[string]lint.Findings{}, count: len(findings)}
	written := map[string]lint.Findings{}
	for _, f := range findings {
		written[f.Tool] = append(written[f.Tool], f)
	}
	for _, e := range tools {
		s.sizes[e.Name] = len(definition(e))
		s.size += s.sizes[e.Name]
		s.findings[e.Name] = written[e.OriginalName]
	}
	c.recent = append(c.recent[max(0, len(c.recent)-maxSurveys+1):], s)
	return s, nil
}

// definition returns a tool as a request declares it.
func definition(e *toolcrib.Entry) []byte { return claude.Render([]*toolcrib.Entry{e}, nil).Tools[0] }

func (v *visit) tools() []*toolcrib.Entry {
	if v.Admin {
		return v.crib.AllTools()
	}
	return v.crib.Tools(v.ctx)
}

type toolRow struct {
	*toolcrib.Entry
	Size     int
	Findings lint.Findings
	Rules    []policy.Rule
	// Action is what is done with every call, or "conditional".
	Action string
}

func (v *visit) toolRow(s *survey, e *toolcrib.Entry) toolRow {
	row := toolRow{Entry: e, Size: s.sizes[e.Name], Findings: s.findings[e.Name], Action: string(e.DefaultFor(e.Effect))}
	if e.Inspect != nil {
		row.Action = "conditional" // on the effect of each call
	}
	rules := v.crib.Policy()
	if rules == nil {
		return row
	}
	row.Rules = rules.Rules(e)
	switch {
	case slices.ContainsFunc(row.Rules, func(r policy.Rule) bool {
		return r.Then != "" && (r.When != "" || e.Inspect != nil && r.Effects != nil)
	}):
		row.Action = "conditional"
	default:
		request := &toolcrib.Request{Tool: e, Input: []byte("{}"), Caller: v.Caller, Door: Door, Inspection: toolcrib.Inspection{Effect: e.Effect}}
		row.Action = cmp.Or(string(rules.Judge(v.ctx, request).Action), row.Action)
	}
	return row
}

// A service is a mounted server, an API or another source of tools.
type service struct {
	Name     string
	State    string // unset if there is no telling
	Tools    int
	Problems []toolcrib.Problem
}

// services returns the health of each service. The text of a problem may tell of the
// server's machine, so it is for admins.
func (v *visit) services(tools []*toolcrib.Entry) (all []*service) {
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
	for _, server := range v.crib.Servers() {
		if v.Admin || byName[server.Name()] != nil {
			find(server.Name()).State = server.State()
		}
	}
	for _, p := range v.crib.Problems() {
		if !v.Admin && byName[p.Service] == nil {
			continue
		}
		s := find(p.Service)
		switch {
		case s.Name == "", s.State == "down", s.State == "starting":
		case s.State == "" && s.Tools == 0:
			s.State = "down" // it could not even be set up
		default:
			s.State = "degraded"
		}
		if p.Message = v.crib.Door(Door).Mask(p.Message); v.Admin {
			s.Problems = append(s.Problems, p)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		all = append(all, byName[name])
	}
	return all
}

// A pager is one page of a list that is at hand.
type pager struct {
	From, To, Total int
	Previous, Next  string // addresses
}

func paginate[T any](r *http.Request, all []T) ([]T, pager) {
	query := r.URL.Query()
	n, _ := strconv.Atoi(query.Get("page")) // anything else is the first
	last := max(1, (len(all)+pageSize-1)/pageSize)
	n = min(max(n, 1), last)
	p := pager{From: (n-1)*pageSize + 1, To: min(n*pageSize, len(all)), Total: len(all)}
	address := func(page int) string {
		if page < 1 || page > last {
			return ""
		}
		query.Set("page", strconv.Itoa(page))
		return "?" + query.Encode()
	}
	p.Previous, p.Next = address(n-1), address(n+1)
	return all[p.From-1 : p.To], p
}

type toolsView struct {
	Query, Service        string
	Services              []*service
	Total, Size, Findings int
	Rows                  []toolRow
	Pager                 pager
}

func (v *visit) toolsPage() error {
	s, err := v.surveys.of(v.tools())
	if err != nil {
		return err
	}
	query := v.r.URL.Query()
	view := toolsView{
		Query: cut.Head(strings.TrimSpace(query.Get("q")), maxQuery), Service: query.Get("service"),
		Services: v.services(s.tools), Total: len(s.tools), Size: s.size, Findings: s.count,
	}
	found := slices.Clone(s.tools)
	if view.Query != "" {
		if found, err = v.search(view.Query, s.tools); err != nil {
			return err
		}
	}
	found = slices.DeleteFunc(found, func(e *toolcrib.Entry) bool { return view.Service != "" && e.Service != view.Service })
	found, view.Pager = paginate(v.r, found)
	for _, e := range found {
		view.Rows = append(view.Rows, v.toolRow(s, e))
	}
	return v.render(http.StatusOK, "tools", "Tools", view)
}

// search ranks as Claude's search does, and adds the tools of whose names query is a part.
func (v *visit) search(query string, tools []*toolcrib.Entry) ([]*toolcrib.Entry, error) {
	found, err := v.ranker.Rank(v.ctx, query, tools, pageSize)
	ranked := len(found)
	for _, e := range tools {
		if strings.Contains(strings.ToLower(e.Name), strings.ToLower(query)) && !slices.Contains(found[:ranked], e) {
			found = append(found, e)
		}
	}
	return found, err
}
