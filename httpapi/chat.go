package httpapi

// What AG-UI and the AI SDK's protocol share. A front end sends its whole copy of a
// conversation each time. Only two things are taken from that: the last message, if it is the
// user's, and the answers to what the run now waits for. The history is the store's.

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
)

// A chatInput is what a request in either protocol says.
type chatInput struct {
	run      string
	message  *agent.Message     // or nil
	verdicts map[string]verdict // by the id of an approval
	// results has a function for each call that the client has an answer to, by its id. It
	// is called only if the call waits, so that nothing in the history is even read.
	results map[string]func() (toolcrib.Result, error)
	// fields has the request's own names for those of a message, and for "verdict" and "result".
	fields map[string]string
}

func newChatInput(run string, fields map[string]string) (*chatInput, error) {
	if run == "" {
		return nil, badField(fields["run"], "it is missing")
	}
	in := &chatInput{run: run, fields: fields, verdicts: map[string]verdict{}, results: map[string]func() (toolcrib.Result, error){}}
	return in, checkID(fields["run"], run)
}

// setMessage makes the request's last message the one to send. at is its place in the request.
func (in *chatInput) setMessage(message *agent.Message, at, contentField string) error {
	in.message = message
	in.fields["id"] = at + ".id"
	in.fields["text"] = at + "." + contentField
	if message.ID == "" {
		return badField(in.fields["id"], "it is missing; a message needs an id, so that it runs once")
	}
	return checkID(in.fields["id"], message.ID)
}

// A chatStart is what became of a chatInput.
type chatStart struct {
	before  *agent.Run     // as it was before the request; nil if there was none
	receipt *agent.Receipt // nil if there was no message
}

// take stores the answers of a request, and then its message.
func (x *exchange) take(in *chatInput) (chatStart, error) {
	before, err := agent.Load(x.ctx, x.crib.Crib, in.run)
	if err != nil && !errors.Is(err, agent.ErrNoRun) {
		return chatStart{}, err
	}
	if before != nil {
		if err := x.answerWaits(before, in); err != nil {
			return chatStart{}, err
		}
	}
	if in.message == nil {
		return chatStart{before: before}, nil
	}
	if in.message.When == "" && before != nil && x.waitsOnlyForClient(before, in) {
		in.message.When = agent.Interrupt
	}
	receipt, err := x.start(in.run, in.message, in.fields)
	// Sending the last message again is how both protocols retry.
	if err == nil && receipt.Repeated && receipt.Run.Status == agent.Failed {
		_, err = x.start(in.run, nil, in.fields)
	}
	return chatStart{before: before, receipt: receipt}, err
}

// answerWaits stores the request's answers to what the run waits for. If the client has no
// right to one of them, it stores none.
func (x *exchange) answerWaits(run *agent.Run, in *chatInput) error {
	var steps []func() error
	for _, approval := range run.Pending {
		v, answered := in.verdicts[approval.ID]
		if !answered {
			continue
		}
		if err := x.checkVerdict(&approval, v, in.fields["verdict"]); err != nil {
			return err
		}
		steps = append(steps, func() error { return x.decide(approval.ID, v, in.fields["verdict"]) })
	}
	for _, call := range run.Deferred {
		read, answered := in.results[call.ID]
		if !answered {
			continue
		}
		result, err := read()
		if err != nil {
			return err
		}
		steps = append(steps, func() error { return x.complete(x.ctx, call.ID, result, in.fields["result"]) })
	}
	for _, step := range steps {
		// If someone else was first, the stream shows what came of that.
		if err := step(); err != nil && !errors.Is(err, toolcrib.ErrDecided) && !errors.Is(err, toolcrib.ErrCallEnded) {
			return err
		}
	}
	return nil
}

// waitsOnlyForClient reports whether all that a run waits for is the front end's own
// tools and its user's answers, which a user who writes a new message has passed over.
func (x *exchange) waitsOnlyForClient(run *agent.Run, in *chatInput) bool {
	passedOver := false
	for _, call := range run.Deferred {
		if in.results[call.ID] != nil {
			continue
		}
		// The request's own list does not tell, since the user may have moved to a page with other tools.
		declared := x.crib.Tool(call.Tool) == nil && run.Delegated[call.ID] == ""
		if !declared && call.Form == nil {
			return false
		}
		passedOver = true
	}
	return passedOver && len(run.Pending) == 0
}

// clientMayRun reports whether a front end might take a call of the tool for one that it
// is to run. Such a call is kept from it until validation, policy and approval have let it pass.
func (x *exchange) clientMayRun(tool string) bool {
	entry := x.crib.Tool(tool)
	return entry == nil || entry.MaxDeferral > 0
}

func callOfApproval(a *toolcrib.Approval) *agent.Call {
	return &agent.Call{ID: cmp.Or(a.Call, a.ID), Tool: a.Tool, Input: a.Input}
}

func callOfExternal(call *toolcrib.ExternalCall) *agent.Call {
	return &agent.Call{ID: call.ID, Tool: call.Tool, Input: call.Input}
}

// An approvalDetails tells a front end what is to be approved, and by whom.
type approvalDetails struct {
	Tool       string          `json:"tool"`
	Input      json.RawMessage `json:"input"`
	Approvers  []string        `json:"approvers,omitempty"`
	MayApprove bool            `json:"mayApprove"`
}

func (x *exchange) detailsOf(a *toolcrib.Approval) *approvalDetails {
	return &approvalDetails{Tool: a.Tool, Input: a.Input, Approvers: a.Approvers, MayApprove: x.mayApprove(a)}
}

// trouble says why a run has stopped without an answer, or returns "" if it has not.
func (x *exchange) trouble(run *agent.Run) string {
	switch run.Status {
	case agent.Failed, agent.Limited, agent.Refused, agent.Stopped:
		return x.crib.Mask(fmt.Sprintf("The run has stopped (%s): %s", run.Status, run.Reason))
	default:
		return ""
	}
}

// outputOf returns the outcome of a call as a transcript has it, or nil if the event does not end one.
func outputOf(event *agent.Event) *agent.Output {
	switch {
	case event.Type == agent.EventResult && event.Result.Done():
		return &agent.Output{Text: event.Result.Text(), IsError: event.Result.Err != nil}
	case event.Type == agent.EventServerResult:
		text, _ := json.Marshal(event.ServerResult) // it was decoded from JSON
		return &agent.Output{Text: string(text)}
	default:
		return nil
	}
}

// resultFromJSON returns a front end's value as a result: a string as it is, and any other value as JSON.
func resultFromJSON(value json.RawMessage) toolcrib.Result {
	var text string
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return toolcrib.TextResult(text)
}
