package console

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// A span is how far back a page looks, and the width of a chart's column.
type span struct {
	Key, Label   string
	length, step time.Duration
	parts        int // between the labels of a chart
}

const day = 24 * time.Hour

var spans = []span{
	{"1h", "Last hour", time.Hour, time.Minute, 4},
	{"24h", "Last 24 hours", day, 30 * time.Minute, 4},
	{"7d", "Last 7 days", 7 * day, 3 * time.Hour, 7},
	{"30d", "Last 30 days", 30 * day, 12 * time.Hour, 5},
}

func spanOf(key string) (span, error) {
	i := slices.IndexFunc(spans, func(s span) bool { return s.Key == key })
	if i < 0 {
		return span{}, refuse(http.StatusBadRequest, "The span must be 1h, 24h, 7d or 30d.")
	}
	return spans[i], nil
}

// A filter is the part of an address that chooses audit records.
type filter struct {
	toolcrib.AuditQuery
	Span  span // unset means all time
	Spans []span
	query url.Values
}

// With returns the address of a page under this filter, with one key changed.
func (f filter) With(page, key string, value any) string {
	var pairs []any
	for _, name := range []string{"tool", "caller", "run", "door", "outcome", "decision"} {
		if name != key {
			pairs = append(pairs, name, f.query.Get(name))
		}
	}
	return link(page, append(pairs, "span", f.Span.Key, key, value)...)
}

// filter reads the address. Whoever is no admin gets their own records, whatever it says.
func (req *request) filter(defaultSpan string) (filter, error) {
	query := req.r.URL.Query()
	if query.Get("span") == "" {
		query.Set("span", defaultSpan)
	}
	get := func(key string) string { return strings.TrimSpace(query.Get(key)) }
	f := filter{Spans: spans, query: query}
	f.AuditQuery = toolcrib.AuditQuery{
		Tool:     get("tool"),
		Caller:   get("caller"),
		Run:      get("run"),
		Door:     get("door"),
		Outcome:  get("outcome"),
		Decision: toolcrib.Action(get("decision")),
	}
	if !req.Admin {
		f.Caller = req.ID
	}
	if get("span") == "" {
		return f, nil
	}
	s, err := spanOf(get("span"))
	if err != nil {
		return f, err
	}
	f.Span = s
	f.Until = time.Now().Truncate(s.step).Add(s.step)
	f.Since = f.Until.Add(-s.length)
	return f, nil
}

// The choices of the audit page's filters.
var (
	decisions = []string{string(toolcrib.Allow), string(toolcrib.Ask), string(toolcrib.Deny)}
	outcomes  = []string{
		toolcrib.OutcomeOK,
		string(toolcrib.InvalidInput),
		string(toolcrib.NotFound),
		string(toolcrib.PermissionDenied),
		string(toolcrib.TransientFailure),
		string(toolcrib.OutcomeUnknown),
		string(toolcrib.Internal),
		toolcrib.OutcomeQuestion,
	}
)

type auditView struct {
	Filter              filter
	Rows                []auditRow
	Older               int64 // the next page holds the records before this one
	Outcomes, Decisions []string
}

type auditRow struct {
	toolcrib.AuditRecord
	Preview string
}

func (req *request) auditPage() error {
	f, err := req.filter("")
	if err != nil {
		return err
	}
	if before := f.query.Get("before"); before != "" {
		f.Before, err = strconv.ParseInt(before, 10, 64)
		if err != nil || f.Before < 1 {
			return refuse(http.StatusBadRequest, "before must be the number of a record.")
		}
	}
	f.Limit = pageSize + 1 // the extra record shows that there is an older page
	records, err := req.crib.Audit(req.ctx, f.AuditQuery)
	if err != nil {
		return err
	}
	view := auditView{Filter: f, Decisions: decisions, Outcomes: outcomes}
	if len(records) > pageSize {
		records = records[1:]
		view.Older = records[0].Seq
	}
	for _, r := range slices.Backward(records) {
		row := auditRow{AuditRecord: r}
		if input, err := jsontree.Parse(r.Input); err == nil {
			row.Preview = preview(input)
		}
		view.Rows = append(view.Rows, row)
	}
	return req.render(http.StatusOK, "audit", "Audit", view)
}

type recordView struct {
	toolcrib.AuditRecord
	Input     inputView
	FromGrant bool
}

func (req *request) recordPage() error {
	seq, err := strconv.ParseInt(req.r.PathValue("seq"), 10, 62)
	if err != nil || seq < 1 {
		return errNotFound
	}
	records, err := req.crib.Audit(req.ctx, toolcrib.AuditQuery{After: seq - 1, Before: seq + 1})
	if err != nil {
		return err
	}
	if len(records) == 0 || !req.owns(records[0].Caller) {
		return errNotFound
	}
	r := records[0]
	view := recordView{
		AuditRecord: r,
		Input:       req.readInput(r.Tool, r.Input),
		FromGrant:   strings.HasPrefix(r.Approval, "grant_"),
	}
	return req.render(http.StatusOK, "record", "Call to "+r.Tool, view)
}
