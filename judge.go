package toolcrib

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"

	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/nearest"
	"github.com/toolcrib/toolcrib/internal/ownfiles"
)

// maxInput is the size of the largest input.
const maxInput = 16 << 20

// A judgment is all that can be said of a call without its history. Nothing
// changes one once judge has returned it.
type judgment struct {
	incoming // its call has the repaired input, and its refusal says why it must not run

	entry      *Entry          // nil if there is no such tool
	input      *jsontree.Value // nil if it is not valid
	inspection Inspection
	decision   Decision // unset if the call did not reach policy
}

// judge finds the tool, repairs and validates input, and asks policy. It changes nothing.
// It fails only if ctx has ended: policy may then have given up, and its answer must
// neither start the call nor cost it its approval.
func (c *Crib) judge(ctx context.Context, in incoming, input []byte) (*judgment, error) {
	j := c.examine(ctx, in, input)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return j, nil
}

// examine is judge, whatever becomes of ctx.
func (c *Crib) examine(ctx context.Context, in incoming, input []byte) *judgment {
	j := &judgment{incoming: in, entry: in.content}
	j.call.Input = input
	if j.entry == nil {
		j.entry = c.Tool(in.call.Tool)
	}
	if j.entry != nil && in.call.Caller.isLeftOutOf(j.entry.OnlyFor) {
		j.entry = nil
	}
	if j.entry == nil {
		return j.refused(c.unknownTool(ctx, in.call.Tool))
	}
	j.inspection.Effect = j.entry.Effect

	prepared, invalid := j.entry.prepare(input)
	if invalid != nil {
		return j.refused(invalid)
	}
	j.input = prepared
	j.call.Input = prepared.Append(make([]byte, 0, len(input)+32))

	inspection, invalid := c.inspect(j.entry, &j.call, prepared)
	if invalid != nil {
		return j.refused(invalid)
	}
	j.inspection = inspection

	j.decision = c.decisionOn(ctx, j)
	switch j.decision.Action {
	case Deny:
		reason := cmp.Or(j.decision.Reason, "policy denies this call.")
		return j.refused(failure(PermissionDenied, "%s: %s", j.whatWasNotDone(), reason))
	case Ask:
		// Nobody should be asked to approve an input that the handler would then reject.
		return j.refused(j.entry.checkDecoding(j.call.Input))
	default:
		return j
	}
}

// judgeAsApproved returns the judgment of the input that an approver wrote, or j if they wrote none.
func (c *Crib) judgeAsApproved(ctx context.Context, j *judgment, edited []byte) (*judgment, error) {
	if edited == nil {
		return j, nil
	}
	return c.judge(ctx, j.incoming, edited)
}

// whatWasNotDone starts the denial of a valid call. A client knows a resource or a
// prompt by its own name, and not by that of the entry which stands for it.
func (j *judgment) whatWasNotDone() string {
	switch {
	case j.entry.Content == nil:
		return j.entry.Name + " was not run"
	case j.entry.Content.Prompts:
		return fmt.Sprintf("The prompt %q was not filled in", cut.Short(j.input.Get("name").Str(), maxName))
	default:
		return fmt.Sprintf("The resource at %q was not read", j.input.Get("uri").Str())
	}
}

// refused returns the judgment with a refusal, unless it has one or why is nil.
func (j *judgment) refused(why *Error) *judgment {
	if j.refusal != nil || why == nil {
		return j
	}
	refused := *j
	refused.refusal = why
	return &refused
}

// withDecision returns the judgment with what the call's history made of its decision.
func (j *judgment) withDecision(action Action, rule, reason string) *judgment {
	changed := *j
	changed.decision.Action = action
	changed.decision.Rule = rule
	changed.decision.Reason = reason
	return &changed
}

func (j *judgment) writes() bool { return j.inspection.Effect != Read }

// fingerprint identifies a valid call by its tool and input, whatever the order of keys.
func (j *judgment) fingerprint() string {
	text := make([]byte, 0, len(j.entry.Name)+len(j.call.Input))
	text = append(text, j.entry.Name...) // a name holds no brace, so it cannot run into the input
	return shortHash(j.input.AppendCanonical(text))
}

func (j *judgment) request() *Request {
	return &Request{
		Tool:       j.entry,
		Input:      j.call.Input,
		Caller:     j.call.Caller,
		Door:       j.call.Door,
		Run:        j.call.Run,
		Untrusted:  j.call.Untrusted,
		Inspection: j.inspection,
	}
}

// prepare returns an input repaired and valid, or says what is wrong with it.
func (e *Entry) prepare(input []byte) (*jsontree.Value, *Error) {
	if len(input) > maxInput {
		return nil, failure(InvalidInput, "The input has %d bytes; the limit is %d.", len(input), maxInput)
	}
	prepared, err := e.schema.Prepare(input)
	if err != nil {
		return nil, failure(InvalidInput, "The input for %s is not valid:\n%w", e.Name, err)
	}
	if e.Foreign { // another author's handler applies its own defaults
		return prepared, nil
	}
	return e.schema.WithDefaults(prepared), nil
}

// checkDecoding says why the Go function behind the tool could not take a valid input.
func (e *Entry) checkDecoding(input []byte) *Error {
	if e.tryDecoding == nil {
		return nil
	}
	return e.tryDecoding(input)
}

// decisionOn returns the decision on a valid call. Its action is Allow, Ask or Deny.
func (c *core) decisionOn(ctx context.Context, j *judgment) Decision {
	switch {
	case j.entry.PageOnly && j.call.Run != "":
		return Decision{Action: Deny, Rule: "allowed_callers", Reason: "it can be called only from its server's page"}
	case j.call.FromCode && j.entry.AllowedCallers == Direct:
		return Decision{Action: Deny, Rule: "allowed_callers", Reason: "it cannot be called from code; call it directly"}
	case !j.call.FromCode && j.entry.AllowedCallers == FromCode && j.call.Run != "":
		return Decision{Action: Deny, Rule: "allowed_callers", Reason: "it can be called only from code"}
	}
	if why := j.inspection.Forbidden; why != "" {
		return Decision{Action: Deny, Rule: "own files", Reason: why}
	}
	use := ownfiles.Use{
		Caller:   j.call.Caller.ID,
		Folders:  j.entry.Folders,
		Writes:   j.writes(),
		Destroys: j.inspection.Effect == Destructive,
	}
	if path, found := c.ownFiles.Find(j.input, use); found {
		reason := fmt.Sprintf("%q leads to toolcrib's own files or another caller's, which no tool may be given.", cut.Short(path, 200))
		return Decision{Action: Deny, Rule: "own files", Reason: reason}
	}
	decision := c.policyDecision(ctx, j)
	if j.hidden && decision.Action != Deny {
		return Decision{Action: Deny, Rule: "hidden tools", Reason: "it goes with tools that the caller is not offered."}
	}
	return decision
}

// policyDecision returns what policy, or else the tool's default, makes of a call.
func (c *core) policyDecision(ctx context.Context, j *judgment) Decision {
	decision := c.askPolicy(ctx, j)
	switch decision.Action {
	case Allow, Ask:
		return guardCredentials(j, decision)
	case "":
		decision.Action = j.entry.DefaultFor(j.inspection.Effect)
		decision.Rule = "default"
		return guardCredentials(j, decision)
	default:
		decision.Action = Deny
		return decision
	}
}

func (c *core) askPolicy(ctx context.Context, j *judgment) (decision Decision) {
	if c.opts.Policy == nil || j.entry.exempt {
		return Decision{}
	}
	defer func() {
		if p := recover(); p != nil {
			c.logPanic(j.entry, p)
			decision = Decision{Action: Deny, Rule: "panic", Reason: "the policy could not be evaluated"}
		}
	}()
	req := j.request()
	req.inputHolder = jsontree.Hold(j.call.Input, j.input) // a policy changes nothing, so the tree stays true
	return c.opts.Policy.Judge(ctx, req)
}

func (c *core) logPanic(entry *Entry, value any) {
	c.log.Error("judging a call panicked", "tool", entry.Name, "panic", value, "stack", string(debug.Stack()))
}

func (c *Crib) unknownTool(ctx context.Context, name string) *Error {
	name = cut.Short(name, maxName)
	message := fmt.Sprintf("There is no tool named %q.", name)
	if guess := nearestTool(name, c.Tools(ctx)); guess != "" {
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
