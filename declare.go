package toolcrib

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/toolcrib/toolcrib/internal/keys"
)

// ErrIDReused reports a call whose id was given to a call of another tool, or with another input.
var ErrIDReused = errors.New("the id belongs to another call")

// A Declaration describes a tool that a client has and runs itself, such as a function
// in a browser or in a Python program.
type Declaration struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema,omitempty"` // unset takes any object
	Effect      Effect          `json:"effect,omitempty"`
}

// Tool returns the tool that is declared, for [Door.Declare].
func (d Declaration) Tool() Tool {
	return Tool{Name: d.Name, Description: d.Description, InputSchema: d.InputSchema, Effect: d.Effect}
}

// Declare returns a Door that also has tools which its client runs. Policy judges
// them, and each call that it allows becomes an [ExternalCall]; their handlers are
// not used. A tool without a schema takes any object. A mistake is a [*DefinitionError].
// So is a name that is taken, unless the tool has a Service and so is another program's own.
func (d Door) Declare(tools ...Tool) (Door, error) {
	declared := Door{&Crib{core: d.core, door: d.door, doorTools: slices.Clone(d.doorTools)}}
	for _, tool := range tools {
		if declared.Tool(tool.Name) != nil && tool.Service == "" {
			return Door{}, &DefinitionError{Tool: tool.Name, Err: errors.New("another tool has that name")}
		}
		if len(tool.InputSchema) == 0 || string(tool.InputSchema) == "null" {
			tool.InputSchema = json.RawMessage(`{"type":"object","additionalProperties":true}`)
		}
		entry, err := newEntry(tool.runElsewhere(), maxName)
		if err != nil {
			return Door{}, err
		}
		entry.declared = true
		declared.doorTools = append(declared.doorTools, entry)
	}
	return declared, nil
}

// runElsewhere returns the tool with a handler that only defers.
func (t Tool) runElsewhere() Tool {
	t.Handler = deferAtOnce
	t.Acquire = nil
	return t.Deferring(t.MaxDeferral)
}

// withDeclared returns entries and the door's declared tools, sorted by name.
func (c *Crib) withDeclared(entries []*Entry) []*Entry {
	for _, e := range c.doorTools {
		if !e.declared || e.handedOver {
			continue
		}
		i, _ := slices.BinarySearchFunc(entries, e, func(a, b *Entry) int { return cmp.Compare(a.Name, b.Name) })
		entries = slices.Insert(entries, i, e)
	}
	return entries
}

// declaration returns what another process needs to know a declared tool, or nil for any other.
func (e *Entry) declaration() *Declaration {
	if !e.declared {
		return nil
	}
	return &Declaration{Name: e.Name, Description: e.Description, InputSchema: e.InputSchema, Effect: e.Effect}
}

// knowing returns the Crib with the tool of an approval, if a client declared that.
func (c *Crib) knowing(a *storedApproval) (*Crib, error) {
	if a.Declared == nil || c.Tool(a.Tool) != nil {
		return c, nil
	}
	door, err := Door{c}.Declare(a.Declared.Tool())
	return door.Crib, err
}

// An Admission answers a client that asks whether it may run a call itself.
type Admission struct {
	// Call is the call's id. An allowed call waits under it for [Crib.Complete].
	Call     string `json:"call"`
	Decision Action `json:"decision"`
	// Input is what to run the call with: repaired, and as any approver edited it.
	Input    json.RawMessage `json:"input"`
	Reason   string          `json:"reason"`   // why the call is denied or must be approved
	Approval string          `json:"approval"` // for Ask, the id of the approval to wait for
	// Rule names what decided, as in [Decision]. It is for the program, so it is left out of JSON.
	Rule string `json:"-"`
}

// Admit takes a call that the client runs itself along the path, as far as the running
// step: validation, policy, approval and the claim. No handler runs, whichever tool it
// is. After Ask, admit the same call again once the approval is decided.
//
// Without an ID, each call is a new one. With an ID, a repeat is allowed again while
// the call waits for its result and denied afterwards, and another tool or input under
// that ID is an [ErrIDReused].
func (d Door) Admit(ctx context.Context, call Call) (Admission, error) {
	crib := d.handingOver(call.Tool)
	in := crib.receive(ctx, call)
	if in.hasID {
		if repeated, found, err := crib.admitRepeat(ctx, in); found || err != nil {
			return repeated, err
		}
	}

	end, err := crib.dispatch(ctx, in)
	if err != nil {
		return Admission{}, err
	}
	j := end.judged
	result := end.result
	admission := j.denial()
	switch {
	case result.Pending != nil:
		admission.Decision = Ask
		admission.Approval = result.Pending.ID
		admission.Rule = result.Pending.Rule
		admission.Reason = cmp.Or(result.Pending.Reason, "This call needs approval.")
	case result.Deferred == nil && result.Err != nil:
		admission.Reason = result.Err.Message
	case result.Deferred == nil:
		admission.Reason = "The call was answered without being run: " + result.Text()
	case in.hasID && (result.Deferred.Tool != call.Tool || !bytes.Equal(result.Deferred.Input, j.call.Input)):
		// Either an approver edited the input, or another request took the id just now.
		repeated, found, err := crib.admitRepeat(ctx, in)
		if found || err != nil {
			return repeated, err
		}
	default:
		admission = j.allowance()
		admission.Call = result.Deferred.ID
		admission.Input = result.Deferred.Input
	}
	return admission, nil
}

// denial returns the admission of a call that must not run, without the reason.
func (j *judgment) denial() Admission {
	return Admission{Call: j.call.ID, Decision: Deny, Input: j.call.Input, Rule: j.decision.Rule}
}

// asksOwnUser reports whether the client that runs the call will ask its user about it.
func (j *judgment) asksOwnUser() bool {
	return j.call.AsksOwnUser && j.decision.Action == Ask && len(j.decision.Approvers) == 0 && j.entry.handedOver
}

// allowance returns the admission of a call that waits for its result.
func (j *judgment) allowance() Admission {
	a := j.denial()
	a.Decision = Allow
	if j.asksOwnUser() {
		a.Decision = Ask
		a.Reason = cmp.Or(j.decision.Reason, "This call needs approval.")
	}
	return a
}

// handingOver returns the Crib with the named tool in a form whose calls its client runs.
func (d Door) handingOver(name string) *Crib {
	entry := d.Tool(name)
	if entry == nil {
		return d.Crib
	}
	handedOver := *entry
	handedOver.Tool = entry.runElsewhere()
	handedOver.handedOver = true
	return &Crib{core: d.core, door: d.door, doorTools: slices.Concat([]*Entry{&handedOver}, d.doorTools)}
}

// admitRepeat answers a call whose id has been allowed before, if it has been.
func (c *Crib) admitRepeat(ctx context.Context, in incoming) (_ Admission, found bool, err error) {
	if len(in.call.ID) > keys.MaxID {
		return Admission{}, false, nil // dispatch refuses it
	}
	first, err := getOne[storedExternal](ctx, c.store, keys.External.Key(in.call.ID, in.call.Caller.ID, in.call.Run))
	if err != nil {
		return Admission{}, false, err
	}
	if !first.exists() {
		return Admission{}, false, c.checkAskedAlike(ctx, in)
	}
	j, err := c.judge(ctx, in, in.call.Input)
	if err != nil {
		return Admission{}, false, err
	}
	x := &first.value
	if j.input == nil || x.Suspension.Fingerprint != j.fingerprint() {
		return Admission{}, true, idReused(x.ID, x.Tool)
	}
	waits := x.Status == ExternalWaiting && !x.overdue()
	judgedAlike := x.Draft.Decision == j.decision.Action && x.Draft.Rule == j.decision.Rule
	if j.call.RetriedWithNewID && (!waits || !judgedAlike) {
		return Admission{}, true, fmt.Errorf("%w: %q was an earlier call of %s", ErrIDReused, x.ID, x.Tool)
	}
	if !waits {
		admission := j.denial()
		admission.Reason = fmt.Sprintf("The call %s was allowed before and has ended, so it must not run again.", x.ID)
		return admission, true, nil
	}
	admission := j.allowance()
	if x.Suspension.Edited != nil {
		admission.Input = x.Suspension.Edited
	}
	return admission, true, nil
}

// checkAskedAlike refuses a call whose id waits for the approval of another call, which it would withdraw.
func (c *Crib) checkAskedAlike(ctx context.Context, in incoming) error {
	if in.call.RetriedWithNewID {
		return nil // its approvals are kept by input
	}
	asked, err := getOne[storedApproval](ctx, c.store, in.askedKey(""))
	if err != nil || !asked.exists() {
		return err
	}
	j, err := c.judge(ctx, in, in.call.Input)
	if err != nil {
		return err
	}
	if j.input == nil || asked.value.Fingerprint != j.fingerprint() {
		return idReused(j.call.ID, asked.value.Tool)
	}
	return nil
}

func idReused(id, tool string) error {
	return fmt.Errorf("%w: %q was a call of %s with its own input", ErrIDReused, id, tool)
}
