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
func (v *visit) readInbox() error {
	all, err := v.crib.Approvals(v.ctx)
	v.pending = slices.DeleteFunc(all, func(a toolcrib.Approval) bool { return !v.sees(a) })
	return err
}

func (v *visit) approval(id string) (toolcrib.Approval, error) {
	a, err := v.crib.Approval(v.ctx, cut.Head(id, 64))
	if err == nil && !v.sees(a) {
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
	Gist string
}

func (v *visit) inbox(shown string) inboxView {
	view := inboxView{Shown: shown, More: max(0, len(v.pending)-maxInbox)}
	view.Ended = !slices.ContainsFunc(v.pending, func(a toolcrib.Approval) bool { return a.ID == shown })
	for _, a := range v.pending[:len(v.pending)-view.More] {
		row := inboxRow{Approval: a}
		if input, err := jsontree.Parse(a.Input); err == nil {
			row.Gist = gist(v.masked(secretsOf(v.crib.Tool(a.Tool), input)))
		}
		view.Rows = append(view.Rows, row)
	}
	return view
}

// gist returns the start of an input's values, on one line.
func gist(input *jsontree.Value) string {
	const most = 160
	var values []string
	for _, m := range input.Members[:min(len(input.Members), 8)] {
		values = append(values, oneLine(cut.Head(cmp.Or(m.Value.Str(), string(m.Value.Bytes())), most)))
	}
	return cut.Short(cmp.Or(strings.Join(values, " · "), input.Str()), most)
}

// inboxFragment is what an open page asks for every few seconds.
func (v *visit) inboxFragment() error {
	return v.render(http.StatusOK, "inbox-fragment", "", v.inbox(v.r.URL.Query().Get("shown")))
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

func (v *visit) approvalsPage() error {
	id := v.r.PathValue("id")
	view := approvalsView{Chosen: id != ""}
	if decided := v.r.URL.Query().Get("decided"); decided != "" {
		if a, err := v.approval(decided); err == nil && !a.Decided.IsZero() {
			view.Decided = &a
		}
	}
	if id == "" && len(v.pending) > 0 {
		id = v.pending[0].ID
	}
	if id != "" {
		a, err := v.approval(id)
		if err != nil {
			return err
		}
		view.Call = v.describe(a)
	}
	view.Inbox = v.inbox(id)
	return v.render(http.StatusOK, "approvals", "Approvals", view)
}

func (v *visit) describe(a toolcrib.Approval) *approvalView {
	view := &approvalView{Approval: a, Input: v.readInput(a.Tool, a.Input), OwnsRun: v.owns(a.Caller.ID)}
	view.Facts = toolcrib.Facts{}
	for name, values := range a.Facts {
		for _, value := range values {
			view.Facts[name] = append(view.Facts[name], v.crib.Door(Door).Mask(value))
		}
	}
	if a.Edited != nil {
		view.Edited = new(v.readInput(a.Tool, a.Edited))
	}
	view.MayRun = a.Status == toolcrib.Approved && v.tried(a)
	view.Barred = len(a.Approvers) > 0 && (v.ID == a.Caller.ID || !v.Among(a.Approvers))
	view.MayDeny = !view.Barred || v.ID == a.Caller.ID
	tool := v.crib.Tool(a.Tool)
	if tool == nil {
		return view
	}
	view.Description, view.Changed = tool.Description, tool.Digest() != a.Digest
	if input, err := jsontree.Parse(a.Input); err == nil && !view.Input.Cut {
		view.Form = newForm(tool.NormalSchema(), input, v.masked(secretsOf(tool, input)))
	}
	return view
}

// wholeInput serves an input that is too large for a page.
func (v *visit) wholeInput() error {
	a, err := v.approval(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	input, err := jsontree.Parse(a.Input)
	if err != nil {
		return err
	}
	return v.plainJSON(v.masked(input).Bytes())
}

func (v *visit) decide() error {
	a, err := v.approval(v.r.PathValue("id"))
	if err != nil {
		return err
	}
	sent, view := v.r.PostForm, v.describe(a)
	verdict := toolcrib.Verdict{By: v.Caller, Approved: true, Reason: strings.TrimSpace(sent.Get("reason"))}
	switch word := sent.Get("verdict"); {
	case len(verdict.Reason) > maxReason:
		err = refuse(http.StatusBadRequest, "A reason can have at most %s.", size(maxReason))
	case word == "approve":
	case word == "deny":
		verdict.Approved = false
	case word == "run" && a.Run != "":
		verdict = verdict.ForRun()
	case word == "always":
		verdict = verdict.Always()
	case word == "edit" && view.Form != nil:
		view.Editing = true
		if verdict.Input, err = view.Form.read(sent); err != nil {
			err = refuse(http.StatusBadRequest, "%v", err)
		}
	default:
		return refuse(http.StatusBadRequest, "That verdict is not possible for this call.")
	}
	if err == nil {
		err = v.crib.Decide(v.ctx, a.ID, verdict)
	}
	if err == nil && verdict.Approved && v.tried(a) {
		return v.runApproved()
	} else if err == nil {
		return v.redirect(Path + "approvals?decided=" + url.QueryEscape(a.ID))
	}
	return v.showRefused(view, err)
}

// maxReason is the longest reason for a denial.
const maxReason = 4 << 10

// showRefused shows an approval again, with why the verdict was not taken and with what was typed.
func (v *visit) showRefused(view *approvalView, err error) error {
	status := http.StatusUnprocessableEntity
	_, invalid := errors.AsType[*toolcrib.Error](err)
	_, unreadable := errors.AsType[*refusal](err)
	switch {
	case errors.Is(err, toolcrib.ErrNotApprover):
		status = http.StatusForbidden
	case errors.Is(err, toolcrib.ErrDecided):
		now, lookup := v.approval(view.ID)
		if lookup != nil {
			return lookup
		}
		status, view = http.StatusConflict, v.describe(now)
	case !invalid && !unreadable:
		return err
	}
	view.Error = v.crib.Door(Door).Mask(err.Error())
	return v.render(status, "approvals", "Approvals", approvalsView{Inbox: v.inbox(view.ID), Chosen: true, Call: view})
}

func (v *visit) grants() ([]toolcrib.Grant, error) {
	all, err := v.crib.Grants(v.ctx)
	return slices.DeleteFunc(all, func(g toolcrib.Grant) bool { return !v.owns(g.Caller) && g.By.ID != v.ID }), err
}

func (v *visit) grantsPage() error {
	grants, err := v.grants()
	if err != nil {
		return err
	}
	return v.render(http.StatusOK, "grants", "Grants", grants)
}

func (v *visit) revoke() error {
	grants, err := v.grants()
	if err != nil {
		return err
	}
	id := v.r.PostForm.Get("id")
	if !slices.ContainsFunc(grants, func(g toolcrib.Grant) bool { return g.ID == id }) {
		return errNotFound
	}
	if err := v.crib.Revoke(v.ctx, id); err != nil {
		return err
	}
	return v.redirect(Path + "grants")
}
