package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/claude"
)

// How often one turn is asked for again after a reply that cannot be used.
const (
	maxWindowRetries = 2
	maxSchemaRetries = 3
)

// A modelTurn gets one reply from the model. That can take several requests,
// since it changes the request when the API refuses it or the reply is of no use.
type modelTurn struct {
	agent  *Agent
	run    *openRun
	sender *sender
	window contextWindow

	maxTokens    int
	announcement *announcement // of changed tools, or nil
	retries      int           // after replies that could not be used

	// What was left out because the API refused a request.
	droppedAnnouncement bool
	droppedEditing      bool
	droppedThinking     bool
}

// askModel is the step that gets the model's next reply.
func (l *loop) askModel(ctx context.Context) (state, error) {
	turn := &modelTurn{
		agent:     l.agent,
		run:       l.run,
		sender:    l.sender,
		window:    contextWindow{opts: &l.agent.opts, run: l.run, sender: l.sender},
		maxTokens: l.agent.opts.maxTokens(l.run.head.Model),
	}
	if err := turn.prepareHistory(ctx); err != nil {
		return needsModel, err
	}
	turn.announcement = l.updater.update(ctx)
	response, err := turn.getResponse(ctx)
	if err != nil {
		return needsModel, err
	}
	return turn.finish(ctx, response), nil
}

// prepareHistory changes whatever in the conversation the API would no longer take.
func (t *modelTurn) prepareHistory(ctx context.Context) error {
	run := t.run
	head := &t.run.head
	if recoverConnectorCalls(run) {
		dropOpenServerCalls(run, "A server tool's call was left unfinished by a lost reply, and was removed.")
		run.history.Interrupt()
	}
	if err := t.agent.preflight(head, run.setup); err != nil {
		return err
	}
	if head.containerExpired() && len(head.OpenServerCalls) > 0 {
		dropOpenServerCalls(run, "The container expired while a server tool's call was open, and that call was removed.")
		run.history.Interrupt()
	}
	if head.Task.Format != nil {
		run.history.DropCitations("Citations were turned off, since a typed answer excludes them.")
	}
	if err := run.history.FitRequest(run.setup.size()); err != nil {
		return fmt.Errorf("run %q: %w; start a new run", head.ID, err)
	}
	t.window.shrinkIfNearlyFull(ctx)
	return ctx.Err()
}

// getResponse sends requests until a reply comes that is not worth asking for again.
func (t *modelTurn) getResponse(ctx context.Context) (*response, error) {
	head := &t.run.head
	for {
		response, err := t.sender.send(ctx, t.request())
		head.TooLong = refusedFor(err, "prompt is too long")
		if err == nil {
			t.rememberRefusals()
			again := t.adaptToReply(ctx, response)
			if !again {
				return response, nil
			}
			continue
		}
		again := t.adaptToRefusal(ctx, err)
		if again {
			continue
		}
		if head.TooLong && t.window.isManaged() {
			return nil, fmt.Errorf("the message being answered leaves too little of the context window; "+
				"send a shorter one, or offer fewer tools: %w", err)
		}
		return nil, err
	}
}

func (t *modelTurn) request() *request {
	req := newRequest(&t.agent.opts, &t.run.head, t.run.setup, t.run.history.Messages())
	req.maxTokens = t.maxTokens
	req.announcement = t.announcement
	req.withoutEditing = t.droppedEditing
	return req
}

// adaptToRefusal changes what the API may have refused a request for, and
// reports whether there was anything left to change.
func (t *modelTurn) adaptToRefusal(ctx context.Context, err error) bool {
	// This happens when a run has moved to another account or cloud.
	thinkingRefused := refusedFor(err, "bound to a different conversation") ||
		refusedFor(err, "Invalid `signature` in `thinking`")
	switch {
	case !refusedAsInvalid(err):
		return false
	case t.run.head.TooLong:
		t.rememberRefusals()
		t.announcement = nil
		return t.window.shrinkAfterOverflow(ctx)
	case thinkingRefused && !t.droppedThinking:
		t.droppedThinking = true
		t.run.history.DropThinking("The API no longer takes the earlier thinking, which was removed.")
	case t.announcement != nil:
		t.droppedAnnouncement = true
		t.announcement = nil
	case t.run.head.Editing && !t.droppedEditing:
		t.droppedEditing = true
	default:
		return false
	}
	return true
}

// rememberRefusals keeps later turns from trying what this one had to leave out.
// It is called once a request without those parts has passed the API's checks,
// which shows that they were the cause.
func (t *modelTurn) rememberRefusals() {
	head := &t.run.head
	if t.droppedAnnouncement {
		head.AnnouncementsRefused = true
	}
	if t.droppedEditing {
		head.Editing = false
		head.EditingRefused = true
	}
}

// adaptToReply discards a reply that another request may improve on, and reports whether it did.
func (t *modelTurn) adaptToReply(ctx context.Context, response *response) bool {
	if response.connectorTool != "" {
		return false // asking again would repeat the connector's call
	}
	switch response.StopReason {
	case "max_tokens":
		raised := t.agent.opts.raisedMaxTokens(t.run.head.Model)
		if raised <= t.maxTokens || !slices.ContainsFunc(response.Replayable(), isCall) {
			return false
		}
		t.maxTokens = raised
		t.run.discard("the reply was cut off in a call, and is asked for again with more room")
	case "model_context_window_exceeded":
		if t.retries >= maxWindowRetries {
			return false
		}
		shrunk := t.window.shrinkAfterOverflow(ctx)
		if !shrunk {
			return false
		}
		t.retries++
		t.announcement = nil
		t.run.discard("the reply ran into the context window, and is asked for again in a smaller one")
	case "schema_enforcement_failed":
		if t.retries >= maxSchemaRetries {
			return false
		}
		t.retries++
		t.run.discard("the reply missed a strict schema")
	default:
		return false
	}
	return true
}

// finish keeps or discards the turn's last reply, and returns the state that follows.
func (t *modelTurn) finish(ctx context.Context, response *response) state {
	t.run.head.noteStop(response.Reply)
	switch response.StopReason {
	case "schema_enforcement_failed":
		t.run.discard("the reply missed a strict schema")
		return state{status: Stopped, reason: "the model's reply missed a strict schema", next: stepModel}
	case "refusal":
		const declined = "the model declined to answer"
		t.run.discard(declined)
		details := gjson.ParseBytes(response.StopDetails)
		reason := cmp.Or(details.Get("explanation").Str, details.Get("category").Str, declined)
		return state{status: Refused, reason: reason, next: stepModel}
	default:
		return t.keep(ctx, response)
	}
}

func isCall(block claude.Block) bool {
	return block.IsCall()
}
