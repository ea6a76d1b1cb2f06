package console

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// maxInbox is the most approvals that the inbox lists, the oldest first.
const maxInbox = 200

// owns reports whether the person may see what belongs to a caller.
func (p Person) owns(caller string) bool { return p.Admin || p.ID == caller }

func (p Person) sees(a toolcrib.Approval) bool { return p.owns(a.Caller.ID) || p.Among(a.Approvers) }

// readInbox finds the pending approvals that the person sees.
func (req *request) readInbox() error {
	all, err := req.crib.Approvals(req.ctx)
	req.pending = slices.DeleteFunc(all, func(a toolcrib.Approval) bool { return !req.sees(a) })
	return err
}

func (req *request) approval(id string) (toolcrib.Approval, error) {
	a, err := req.crib.Approval(req.ctx, cut.Head(id, 64))
	if err == nil && !req.sees(a) {
		return toolcrib.Approval{}, errNotFound
	}
	return a, err
}

type inboxView struct {
	Rows  []inboxRow
	More  int
	Shown string // the id of the approval beside it
	Ended bool   // that one is not pending
}

type inboxRow struct {
	toolcrib.Approval
	Preview string
}

func (req *request) inbox(shown string) inboxView {
	view := inboxView{Shown: shown, More: max(0, len(req.pending)-maxInbox)}
	view.Ended = !slices.ContainsFunc(req.pending, func(a toolcrib.Approval) bool { return a.ID == shown })
	for _, a := range req.pending[:len(req.pending)-view.More] {
		row := inboxRow{Approval: a}
		if input, err := jsontree.Parse(a.Input); err == nil {
			row.Preview = preview(req.masked(redact(req.crib.Tool(a.Tool), input)))
		}
		view.Rows = append(view.Rows, row)
	}
	return view
}

// preview returns the start of an input's values, on one line.
func preview(input *jsontree.Value) string {
	const most = 160
	var values []string
	for _, m := range input.Members[:min(len(input.Members), 8)] {
		values = append(values, oneLine(cut.Head(cmp.Or(m.Value.Str(), string(m.Value.Bytes())), most)))
	}
	return cut.Short(cmp.Or(strings.Join(values, " · "), input.Str()), most)
}

// inboxFragment is what an open page asks for every few seconds.
func (req *request) inboxFragment() error {
	return req.render(http.StatusOK, "inbox-fragment", "", req.inbox(req.r.URL.Query().Get("shown")))
}

type approvalsView struct {
	Inbox   inboxView
	Chosen  bool               // the address names the approval
	Decided *toolcrib.Approval // what the person has just decided
	Call    *approvalView
}

type approvalView struct {
	toolcrib.Approval
	Input       inputView
	Edited      *inputView
	Description string
	Form        *form // nil if the input cannot be edited here
	Editing     bool
	Error       string
	Changed     bool // the tool's definition is not the one that was called
	OwnsRun     bool
	MayRun      bool
	Barred      bool // only others may approve it
	MayDeny     bool
}

func (req *request) approvalsPage() error {
	id := req.r.PathValue("id")
	view := approvalsView{Chosen: id != ""}
	if decided := req.r.URL.Query().Get("decided"); decided != "" {
		if a, err := req.approval(decided); err == nil && !a.Decided.IsZero() {
			view.Decided = &a
		}
	}
	if id == "" && len(req.pending) > 0 {
		id = req.pending[0].ID
	}
	if id != "" {
		a, err := req.approval(id)
		if err != nil {
			return err
		}
		view.Call = req.describe(a)
	}
	view.Inbox = req.inbox(id)
	return req.render(http.StatusOK, "approvals", "Approvals", view)
}

func (req *request) describe(a toolcrib.Approval) *approvalView {
	view := &approvalView{Approval: a, Input: req.readInput(a.Tool, a.Input), OwnsRun: req.owns(a.Caller.ID)}
	view.Facts = toolcrib.Facts{}
	for name, values := range a.Facts {
		for _, value := range values {
			view.Facts[name] = append(view.Facts[name], req.door.Mask(value))
		}
	}
	if a.Edited != nil {
		view.Edited = new(req.readInput(a.Tool, a.Edited))
	}
	view.MayRun = a.Status == toolcrib.Approved && req.tried(a)
	ownCall := req.ID == a.Caller.ID
	view.Barred = len(a.Approvers) > 0 && (ownCall || !req.Among(a.Approvers))
	view.MayDeny = !view.Barred || ownCall
	tool := req.crib.Tool(a.Tool)
	if tool == nil {
		return view
	}
	view.Description = tool.Description
	view.Changed = tool.Digest() != a.Digest
	if input, err := jsontree.Parse(a.Input); err == nil && !view.Input.Cut {
		view.Form = newForm(tool.NormalSchema(), input, req.masked(redact(tool, input)))
	}
	return view
}

// wholeInput serves an input that is too large for a page.
func (req *request) wholeInput() error {
	a, err := req.approval(req.r.PathValue("id"))
	if err != nil {
		return err
	}
	input, err := jsontree.Parse(a.Input)
	if err != nil {
		return err
	}
	return req.plainJSON(req.masked(input).Bytes())
}

// decide stores the verdict of an approval's form.
func (req *request) decide() error {
	a, err := req.approval(req.r.PathValue("id"))
	if err != nil {
		return err
	}
	view := req.describe(a)
	verdict, err := req.readVerdict(view)
	if err != nil {
		return req.showRefused(view, err)
	}
	if err := req.crib.Decide(req.ctx, a.ID, verdict); err != nil {
		return req.showRefused(view, err)
	}
	if verdict.Approved && req.tried(a) {
		return req.runApproved()
	}
	return req.redirect(Path + "approvals?decided=" + url.QueryEscape(a.ID))
}

// readVerdict returns the verdict that was sent. view keeps an edit, for showing it again.
func (req *request) readVerdict(view *approvalView) (toolcrib.Verdict, error) {
	sent := req.r.PostForm
	verdict := toolcrib.Verdict{By: req.Caller, Approved: true, Reason: strings.TrimSpace(sent.Get("reason"))}
	if len(verdict.Reason) > maxReason {
		return verdict, refuse(http.StatusUnprocessableEntity, "A reason can have at most %s.", size(maxReason))
	}
	switch word := sent.Get("verdict"); {
	case word == "approve":
		return verdict, nil
	case word == "deny":
		verdict.Approved = false
		return verdict, nil
	case word == "run" && view.Run != "":
		return verdict.ForRun(), nil
	case word == "always":
		return verdict.Always(), nil
	case word == "edit" && view.Form != nil:
		view.Editing = true
		input, err := view.Form.read(sent)
		if err != nil {
			return verdict, refuse(http.StatusUnprocessableEntity, "%v", err)
		}
		return verdict.WithInput(input), nil
	}
	return verdict, refuse(http.StatusBadRequest, "That verdict is not possible for this call.")
}

// showRefused shows an approval again, with why the verdict was not taken and with what was typed.
func (req *request) showRefused(view *approvalView, cause error) error {
	status, ok := refusedStatus(cause)
	if !ok {
		return cause
	}
	if errors.Is(cause, toolcrib.ErrDecided) {
		current, err := req.approval(view.ID)
		if err != nil {
			return err
		}
		view = req.describe(current)
	}
	view.Error = req.door.Mask(cause.Error())
	return req.render(status, "approvals", "Approvals", approvalsView{Inbox: req.inbox(view.ID), Chosen: true, Call: view})
}

// refusedStatus returns the HTTP status for a verdict that was refused. It reports false for any other error.
func refusedStatus(err error) (status int, ok bool) {
	if errors.Is(err, toolcrib.ErrNotApprover) {
		return http.StatusForbidden, true
	}
	if errors.Is(err, toolcrib.ErrDecided) {
		return http.StatusConflict, true
	}
	if _, ok := errors.AsType[*toolcrib.Error](err); ok {
		return http.StatusUnprocessableEntity, true
	}
	if known, ok := errors.AsType[*refusal](err); ok {
		return known.status, true
	}
	return 0, false
}

// maxReason is the longest reason for a denial.
const maxReason = 4 << 10

func (req *request) grants() ([]toolcrib.Grant, error) {
	all, err := req.crib.Grants(req.ctx)
	return slices.DeleteFunc(all, func(g toolcrib.Grant) bool { return !req.owns(g.Caller) && g.By.ID != req.ID }), err
}

func (req *request) grantsPage() error {
	grants, err := req.grants()
	if err != nil {
		return err
	}
	return req.render(http.StatusOK, "grants", "Grants", grants)
}

func (req *request) revoke() error {
	grants, err := req.grants()
	if err != nil {
		return err
	}
	id := req.r.PostForm.Get("id")
	if !slices.ContainsFunc(grants, func(g toolcrib.Grant) bool { return g.ID == id }) {
		return errNotFound
	}
	if err := req.crib.Revoke(req.ctx, id); err != nil {
		return err
	}
	return req.redirect(Path + "grants")
}
