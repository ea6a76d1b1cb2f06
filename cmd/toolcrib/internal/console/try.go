package console

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/keys"
)

type toolView struct {
	toolRow
	NoCalls    bool
	Definition string
	Form       *form
	// Nonce and the input make the call's id, so that sending a form twice runs it once.
	Nonce    string
	Error    string
	Decision *toolcrib.Decision
	Result   *resultView
}

type resultView struct {
	Text, Outcome string
	Duration      time.Duration
}

func (v *visit) toolView(name string) (*toolView, error) {
	tools, e := v.tools(), v.crib.Tool(name)
	if !slices.Contains(tools, e) {
		return nil, errNotFound
	}
	s, err := v.surveys.of(tools)
	if err != nil {
		return nil, err
	}
	return &toolView{
		toolRow: v.toolRow(s, e), Definition: v.crib.Door(Door).Mask(indent(definition(e))),
		Form: newForm(e.Offer.InputSchema, nil, nil), Nonce: keys.NewID(""), NoCalls: v.NoCalls,
	}, nil
}

func (v *visit) toolPage() error {
	view, err := v.toolView(v.r.PathValue("name"))
	if err != nil {
		return err
	}
	return v.render(http.StatusOK, "tool", view.Name, view)
}

// try makes a call as the person, or only asks what policy would do with it.
func (v *visit) try() error {
	view, err := v.toolView(v.r.PathValue("name"))
	if err != nil {
		return err
	}
	sent := v.r.PostForm
	input, err := view.Form.read(sent)
	if err != nil {
		view.Error = err.Error()
		return v.render(http.StatusUnprocessableEntity, "tool", view.Name, view)
	}
	call := toolcrib.Call{Tool: view.Name, Input: input, Door: Door}
	if sent.Get("action") != "explain" {
		if nonce := sent.Get("nonce"); nonce != "" {
			sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %s", nonce, view.Name, input))
			call.ID = fmt.Sprintf("try_%x", sum[:12])
		}
		return v.dispatch(view, call)
	}
	decision, _, err := v.crib.Explain(v.ctx, call)
	if refused, ok := errors.AsType[*toolcrib.Error](err); ok {
		view.Error = v.crib.Door(Door).Mask(refused.Message)
	} else if err != nil {
		return err
	} else {
		view.Decision = &decision
	}
	return v.render(http.StatusOK, "tool", view.Name, view)
}

// tried reports whether an approval is for a call that the person made here.
func (v *visit) tried(a toolcrib.Approval) bool { return a.Door == Door && a.Caller.ID == v.ID }

// runApproved makes again a call that the person tried, now that it is approved.
func (v *visit) runApproved() error {
	a, err := v.approval(v.r.PathValue("id"))
	if err != nil {
		return err
	} else if !v.tried(a) {
		return refuse(http.StatusForbidden, "Only whoever tried this call can run it.")
	} else if a.Status != toolcrib.Approved {
		return v.redirect(Path + "approvals/" + a.ID)
	}
	view, err := v.toolView(a.Tool)
	if err != nil {
		return err
	}
	return v.dispatch(view, toolcrib.Call{Tool: a.Tool, Input: a.Input, ID: a.Call, Door: Door})
}

func (v *visit) dispatch(view *toolView, call toolcrib.Call) error {
	if v.NoCalls {
		return refuse(http.StatusForbidden, "Only an admin can make a call here.")
	}
	start := time.Now()
	result, err := v.crib.Dispatch(v.ctx, call)
	for errors.Is(err, toolcrib.ErrClosed) && v.Console.crib() != v.crib { // a reload came since the request began
		v.crib = v.Console.crib()
		result, err = v.crib.Dispatch(v.ctx, call)
	}
	if err != nil {
		return err
	} else if result.Pending != nil {
		return v.redirect(Path + "approvals/" + result.Pending.ID)
	}
	view.Result = &resultView{Text: cut.Short(indent([]byte(result.Text())), maxShown), Outcome: toolcrib.OutcomeOK, Duration: time.Since(start)}
	if result.Err != nil {
		view.Result.Outcome = string(result.Err.Kind)
	} else if result.Question != nil {
		view.Result.Outcome, view.Result.Text = toolcrib.OutcomeQuestion, "The tool asks its client a question, which only an MCP client can answer."
	}
	if err := v.readInbox(); err != nil { // the call has run, so its result must be shown
		v.crib.Door(Door).Logger().Warn("the approvals could not be counted", "error", err)
	}
	return v.render(http.StatusOK, "tool", view.Name, view)
}
