package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/internal/cut"
)

const (
	// maxStep is the most of one step's text that a timeline holds.
	maxStep = 32 << 10
	// maxRunRecords is how many of a run's latest calls are shown with their audit records.
	maxRunRecords = 1000
)

// A step is one entry of a run's timeline.
type step struct {
	Kind   string // "user", "assistant", "thinking", "call" or "queued"
	Text   string
	Blocks []blockView

	// The rest is of a call.
	Tool     string
	Input    inputView
	Output   *agent.Output         // whose Text is the step's
	Record   *toolcrib.AuditRecord // once it has ended
	Approval *approvalView
	Deferred *toolcrib.ExternalCall
}

// A blockView is content other than text: an image, or something that is only named.
type blockView struct{ Image, Label string }

// A runPart is a part of a message, with who said it.
type runPart struct {
	agent.Part
	role string
}

func partsOfRun(transcript *agent.Transcript) (parts []runPart) {
	for _, m := range transcript.Messages {
		for _, part := range m.Parts {
			parts = append(parts, runPart{part, m.Role})
		}
	}
	return parts
}

func (p runPart) blocks() []json.RawMessage {
	switch {
	case p.Output != nil:
		return p.Output.Blocks
	case p.Block != nil:
		return []json.RawMessage{p.Block}
	}
	return nil
}

// imageIn returns the picture that a block holds, in base64, if it is of a kind that can hold no script.
func imageIn(block json.RawMessage) (mediaType, data string) {
	source := gjson.GetBytes(block, "source")
	mediaType = source.Get("media_type").Str
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType) {
		return "", ""
	}
	return mediaType, source.Get("data").Str
}

// stepText masks a text, and cuts it to size.
func (req *request) stepText(text string) string { return cut.Short(req.door.Mask(text), maxStep) }

// timelineOf returns the steps of parts[first:end]. At the end of the run, it adds what is going on now.
func (req *request) timelineOf(run *agent.Run, parts []runPart, first, end int) ([]step, error) {
	calls, err := req.readCalls(run)
	if err != nil {
		return nil, err
	}
	name := runName{Caller: run.Caller, ID: run.ID}
	var steps []step
	for i := first; i < end; i++ {
		s, err := req.stepOf(parts[i], calls)
		if err != nil {
			return nil, err
		}
		s.Blocks = req.describeBlocks(name, i, parts[i].blocks())
		steps = append(steps, s)
	}
	if end < len(parts) {
		return steps, nil
	}

	for _, a := range run.Pending {
		shown := slices.ContainsFunc(steps, func(s step) bool { return s.Approval != nil && s.Approval.ID == a.ID })
		if !shown { // a tool or a sub-agent has made the call
			steps = append(steps, step{Kind: "call", Tool: a.Tool, Approval: req.approvalInRun(a, name)})
		}
	}
	reply, err := req.unfinishedReply(run)
	if reply != "" {
		steps = append(steps, step{Kind: "assistant", Text: req.stepText(reply)})
	}
	for _, m := range run.Queued {
		steps = append(steps, step{Kind: "queued", Text: req.stepText(m.Text)})
	}
	return steps, err
}

// runCalls is what is known of a run's calls besides the conversation. Its maps are by the call's id.
type runCalls struct {
	run     *agent.Run
	records map[string]*toolcrib.AuditRecord
	open    map[string]toolcrib.Approval // pending or approved
}

func (req *request) readCalls(run *agent.Run) (runCalls, error) {
	calls := runCalls{run: run, records: map[string]*toolcrib.AuditRecord{}, open: map[string]toolcrib.Approval{}}
	records, err := req.crib.Audit(req.ctx, toolcrib.AuditQuery{Caller: run.Caller, Run: run.ID, Since: run.Created, Limit: maxRunRecords})
	if err != nil {
		return calls, err
	}
	for i, r := range records {
		calls.records[r.Call] = &records[i]
	}
	// A run that carries out one approved call may still wait for the approval of another.
	if run.Status != agent.Waiting && len(run.Pending) == 0 {
		return calls, nil
	}
	approved, err := req.crib.ListApprovals(req.ctx, toolcrib.ApprovalQuery{Status: toolcrib.Approved, Caller: run.Caller, Since: run.Created})
	for _, a := range slices.Concat(run.Pending, approved.Items) {
		if a.Run == run.ID {
			calls.open[a.Call] = a
		}
	}
	return calls, err
}

func (req *request) stepOf(part runPart, calls runCalls) (step, error) {
	if part.Type == agent.PartThinking {
		return step{Kind: "thinking", Text: req.stepText(part.Text)}, nil
	}
	call := part.Call
	if call == nil {
		return step{Kind: part.role, Text: req.stepText(part.Text)}, nil
	}
	s := step{Kind: "call", Tool: call.Tool, Output: part.Output, Record: calls.records[call.ID]}
	s.Input = req.readInputAtMost(call.Tool, call.Input, maxStep)
	if part.Output != nil {
		s.Text = cut.Short(indent([]byte(req.door.Mask(part.Output.Text))), maxStep)
	}
	if i := slices.IndexFunc(calls.run.Deferred, func(x toolcrib.ExternalCall) bool { return x.ID == call.ID }); i >= 0 {
		s.Deferred = &calls.run.Deferred[i]
	}

	name := runName{Caller: calls.run.Caller, ID: calls.run.ID}
	if a, open := calls.open[call.ID]; open {
		s.Approval = req.approvalInRun(a, name)
	} else if s.Record != nil && s.Record.Approval != "" && !s.ByGrant() {
		a, err := req.approval(s.Record.Approval)
		if errors.Is(err, errNoApproval) { // it is no longer kept, and the record says who decided
			return s, nil
		}
		if err != nil {
			return s, err
		}
		s.Approval = req.approvalInRun(a, name)
	}
	return s, nil
}

// ByGrant reports whether the step is a call that ran under a grant.
func (s step) ByGrant() bool { return s.Record != nil && isGrant(s.Record.Approval) }

// Waits reports whether the step is a call that waits for a verdict.
func (s step) Waits() bool { return s.Approval != nil && s.Approval.Status == toolcrib.Pending }

func (req *request) approvalInRun(a toolcrib.Approval, name runName) *approvalView {
	view := req.describe(a)
	view.Back = name.Link("run")
	return view
}

func (req *request) describeBlocks(name runName, step int, blocks []json.RawMessage) (views []blockView) {
	for i, block := range blocks {
		if mediaType, _ := imageIn(block); mediaType != "" {
			views = append(views, blockView{Image: name.Link("run/image", "step", step, "block", i)})
			continue
		}
		b := gjson.ParseBytes(block)
		detail := cmp.Or(b.Get("title").Str, b.Get("tool_name").Str, b.Get("stdout").Str, b.Get("source.url").Str, b.Get("error_code").Str)
		views = append(views, blockView{Label: req.stepText(strings.TrimSpace(b.Get("type").Str + " " + detail))})
	}
	return views
}

// unfinishedReply returns what the model has written since the run was last stored.
func (req *request) unfinishedReply(run *agent.Run) (string, error) {
	if run.Status != agent.Active {
		return "", nil
	}
	var reply strings.Builder
	opts := &agent.WatchOptions{After: run.Seq, Until: agent.UntilCaughtUp}
	for event, err := range agent.Watch(req.as(run.Caller), req.crib.Crib, run.ID, opts) {
		switch {
		case err != nil:
			return "", err
		case event.Result != nil:
			return "", nil // any text that follows answers a result which the page does not have yet
		case event.Type == agent.EventText:
			reply.WriteString(event.Text)
		case event.Type == agent.EventDiscard:
			reply.Reset()
		case event.Type == agent.EventTurn:
			return reply.String(), nil
		}
	}
	return reply.String(), nil
}
