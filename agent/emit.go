package agent

// This file completes the events of an open run, and hands them to its listener and its journal.

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/toolcrib/toolcrib/claude"
)

const replyPrefix = "reply_"

// replyID returns the id of a run's reply. The first turn is 1.
func replyID(nonce string, turn int) string {
	return replyPrefix + nonce + "_" + strconv.Itoa(turn)
}

// callID returns the id of call i of a reply. It does not depend on the API's, which can repeat.
func callID(replyID string, i int) string {
	return "call_" + strings.TrimPrefix(replyID, replyPrefix) + "_" + strconv.Itoa(i)
}

func (h *head) lastReplyID() string { return replyID(h.Nonce, h.Turns) }

func (h *head) nextReplyID() string { return replyID(h.Nonce, h.Turns+1) }

// A tally is what the events of a run have reported of its usage.
type tally struct {
	usage claude.Usage
	cost  float64
}

// emit adds an event to the run. Only the goroutine that advances the run may call it.
func (r *openRun) emit(e Event) {
	switch {
	case e.isOfOpenReply():
		if r.openReply == "" {
			r.openReply = r.head.nextReplyID()
		}
		e.Message = r.openReply
	case e.Type == EventDiscard:
		e.Message = r.openReply
		r.reportUsage(&e)
	case e.Type == EventTurn:
		e.Message = r.head.lastReplyID()
		r.openReply = ""
		r.reportUsage(&e)
	case e.Type == EventNotice:
		r.reportUsage(&e)
	case e.Call != nil:
		e.Message = r.head.lastReplyID()
		r.absorb(&e)
	}
	r.journal.add(e)
	if r.listener != nil {
		r.listener(e)
	}
}

func (r *openRun) notify(text string) {
	r.emit(Event{Type: EventNotice, Text: text})
}

// noteEnd adds the event for a run that stops with its next save. The listener gets its own from [Agent.Stream].
func (r *openRun) noteEnd() {
	r.openReply = ""
	end := Event{Type: EventEnd, Run: r.head.snapshot()}
	end.Run.Seq = r.journal.latest() + 1
	end.Run.Updated = time.Now().UTC()
	end.Run.Queued = r.inbox.queued()
	if r.head.Status == Failed {
		end.Text = r.head.Reason
	}
	r.journal.add(end)
}

// discard voids the events of the reply that was streaming.
func (r *openRun) discard(why string) {
	r.emit(Event{Type: EventDiscard, Text: why})
}

func (r *openRun) hasUnreportedUsage() bool {
	return r.head.Usage != r.reported.usage
}

// reportUsage gives an event all that the run has spent since the last one that reported any.
func (r *openRun) reportUsage(e *Event) {
	if e.Type != EventTurn && !r.hasUnreportedUsage() {
		return
	}
	e.Model = r.lastModel
	e.Usage = new(r.head.Usage.Minus(r.reported.usage))
	e.Cost = r.head.Cost - r.reported.cost
	r.reported = tally{usage: r.head.Usage, cost: r.head.Cost}
}

// absorb notes in the head what an event says that the head does not know yet: a
// sub-agent's event, or one that a process stored just before it died.
func (r *openRun) absorb(e *Event) {
	if e.Usage != nil {
		r.head.Usage = r.head.Usage.Plus(*e.Usage)
		r.head.Cost += e.Cost
		r.reported.usage = r.reported.usage.Plus(*e.Usage)
		r.reported.cost += e.Cost
	}
	if e.Type != EventNested {
		return
	}
	if r.head.Relayed == nil {
		r.head.Relayed = map[string]int64{}
	}
	r.head.Relayed[e.Call.ID] = e.Nested.Seq
	// One step can hold hours of a sub-agent's work. While that gets on, the run is not stuck.
	if e.Innermost().Type == EventTurn {
		r.head.Takeovers = takeovers{}
	}
}

// recoverEvents takes in the events that were stored after the head, by a process that
// died in the middle of a step. They may have been seen, so they stay.
func (r *openRun) recoverEvents(ctx context.Context) error {
	cursor := eventCursor{store: r.store, prefix: r.journal.prefix, after: r.head.Seq, aligned: true}
	unfinished := ""
	err := cursor.readAll(ctx, func(e Event) {
		r.absorb(&e)
		if e.isOfOpenReply() {
			unfinished = e.Message
		} else if e.Type == EventDiscard {
			unfinished = ""
		}
	})
	if err != nil {
		return err
	}
	r.journal.continueAfter(cursor.after)
	if unfinished != "" {
		r.journal.add(Event{Type: EventDiscard, Message: unfinished, Text: "the process stopped during the reply"})
	}
	return nil
}
