package toolcrib

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/nearest"
)

// maxInput is the size of the largest input.
const maxInput = 16 << 20

// judge finds the tool, repairs and validates input, and asks policy. It reads
// no store and changes nothing outside d. It returns why the call is refused, or nil.
func (d *dispatch) judge(input []byte) (refusal *Error) {
	d.call.Input, d.input, d.inspection, d.decision = input, nil, Inspection{}, Decision{}
	if d.entry = d.Tool(d.call.Tool); d.entry == nil {
		return d.unknownTool()
	}
	d.inspection.Effect = d.entry.Effect
	if len(input) > maxInput {
		return failure(InvalidInput, "The input has %d bytes; the limit is %d.", len(input), maxInput)
	}
	prepared, err := d.entry.schema.Prepare(input)
	if err != nil {
		return failure(InvalidInput, "The input for %s is not valid:\n%w", d.entry.Name, err)
	}
	if !d.entry.Foreign { // another author's handler applies its own defaults
		prepared = d.entry.schema.WithDefaults(prepared)
	}
	d.input, d.call.Input = prepared, prepared.Append(make([]byte, 0, len(input)+32))

	defer func() {
		if p := recover(); p != nil {
			d.log.Error("judging a call panicked", "tool", d.entry.Name, "panic", p, "stack", string(debug.Stack()))
			refusal = d.deny(Decision{Reason: "the policy could not be evaluated", Rule: "panic"})
		}
	}()
	if d.entry.Inspect != nil {
		inspection, err := d.entry.Inspect(&d.call)
		if known, ok := errors.AsType[*Error](err); ok {
			return known
		} else if err != nil {
			return failure(InvalidInput, "%w", err)
		}
		inspection.Effect = cmp.Or(inspection.Effect, d.entry.Effect)
		d.inspection = inspection
	}
	return d.decide()
}

func (d *dispatch) decide() *Error {
	switch {
	case d.call.FromCode && d.entry.AllowedCallers == Direct:
		return d.deny(Decision{Reason: "it cannot be called from code; call it directly", Rule: "allowed_callers"})
	case !d.call.FromCode && d.entry.AllowedCallers == FromCode && d.call.Run != "":
		return d.deny(Decision{Reason: "it can be called only from code", Rule: "allowed_callers"})
	case d.opts.Policy != nil && !d.entry.exempt:
		d.decision = d.opts.Policy.Judge(d.ctx, d.request())
	}
	if d.decision.Action == "" {
		d.decision.Action, d.decision.Rule = d.entry.DefaultFor(d.inspection.Effect), "default"
	}
	if d.decision.Action != Allow && d.decision.Action != Ask {
		return d.deny(d.decision)
	}
	return nil
}

func (d *dispatch) deny(decision Decision) *Error {
	decision.Action = Deny
	d.decision = decision
	return failure(PermissionDenied, "%s was not run: %s", d.entry.Name, cmp.Or(decision.Reason, "policy denies this call."))
}

func (d *dispatch) request() *Request {
	return &Request{
		Tool: d.entry, Input: d.call.Input, Caller: d.call.Caller, Door: d.call.Door, Run: d.call.Run,
		Untrusted: d.call.Untrusted, Inspection: d.inspection,
	}
}

func (d *dispatch) unknownTool() *Error {
	name := cut.Short(d.call.Tool, maxName)
	message := fmt.Sprintf("There is no tool named %q.", name)
	if guess := nearestTool(name, d.Tools(d.ctx)); guess != "" {
		message += " Did you mean " + guess + "?"
	}
	return &Error{Kind: NotFound, Message: message, Cause: ErrUnknownTool}
}

func nearestTool(name string, tools []*Entry) string {
	names := make([]string, len(tools))
	for i, e := range tools {
		names[i] = e.Name
	}
	return nearest.Name(cut.Short(name, maxName), names)
}

// fingerprintOf identifies the call by its tool and input, whatever the order of keys.
func (d *dispatch) fingerprintOf() string {
	named := append(slices.Grow(make([]byte, 0, 512), len(d.entry.Name)+len(d.call.Input)), d.entry.Name...)
	return shortHash(d.input.AppendCanonical(named)) // a name holds no brace
}
