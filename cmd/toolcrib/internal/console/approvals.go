package console

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

// owns reports whether the person may see what belongs to a caller.
func (p Person) owns(caller string) bool { return p.Admin || p.ID == caller }

func (p Person) sees(a toolcrib.Approval) bool { return p.owns(a.Caller.ID) || p.Among(a.Approvers) }

func (req *request) approval(id string) (toolcrib.Approval, error) {
	a, err := req.crib.Approval(req.ctx, cut.Head(id, 64))
	if err == nil && !req.sees(a) {
		return toolcrib.Approval{}, errNotFound
	}
	return a, err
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
	HasToolPage bool // false for a resource, a prompt, or another program's tool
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

// approvalsPage shows the inbox, and beside it the approval that the address names, or else the first.
func (req *request) approvalsPage() error {
	inbox, err := req.inbox()
	if err != nil {
		return err
	}
	id := req.r.PathValue("id")
	view := approvalsView{Inbox: inbox, Chosen: id != ""}
	if decided := req.r.URL.Query().Get("decided"); decided != "" {
		if a, err := req.approval(decided); err == nil && !a.Decided.IsZero() {
			view.Decided = &a
		}
	}
	if id == "" && len(inbox.Rows) > 0 {
		id = inbox.Rows[0].ID
	}
	if id != "" {
		a, err := req.approval(id)
		if err != nil {
			return err
		}
		view.Call = req.describe(a)
		view.Inbox.Shown = id
	}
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
	view.HasToolPage = true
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
	inbox, err := req.inbox()
	if err != nil {
		return err
	}
	inbox.Shown = view.ID
	return req.render(status, "approvals", "Approvals", approvalsView{Inbox: inbox, Chosen: true, Call: view})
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
