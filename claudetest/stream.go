package claudetest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"unicode/utf8"

	"github.com/toolcrib/toolcrib/internal/jsontree"
	"github.com/toolcrib/toolcrib/internal/retry"
)

// stream sends the reply as server-sent events, with the turn's faults.
func (r *reply) stream(ctx context.Context, w http.ResponseWriter, turn Turn) {
	events := r.events(cmp.Or(max(turn.Chunk, 0), 16))
	if turn.Cut || turn.StreamError != "" {
		const closing = 2 // message_delta and message_stop
		events = events[:min(cmp.Or(max(turn.After, 0), len(events)-closing), len(events)-1)]
	}
	if turn.StreamError != "" {
		events = append(events, errorBody(turn.StreamError, cmp.Or(turn.Message, turn.StreamError), turn.Code))
	}
	w.Header().Set("content-type", "text/event-stream; charset=utf-8")
	for _, event := range events {
		if _, err := fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event.Get("type").Str(), event.Bytes()); err != nil {
			return
		}
		if turn.Pace <= 0 {
			continue
		}
		if err := http.NewResponseController(w).Flush(); err != nil {
			return
		}
		if err := retry.Sleep(ctx, turn.Pace); err != nil {
			return
		}
	}
}

func (r *reply) events(chunk int) []*jsontree.Value {
	start := r.message.Clone().Set("content", jsontree.NewArray())
	end := jsontree.NewObject()
	for _, key := range []string{"stop_reason", "stop_sequence", "stop_details", "container"} {
		end.Set(key, start.Get(key))
		start.Set(key, jsontree.NewNull())
	}
	start.Get("usage").Set("output_tokens", number(1))
	events := []*jsontree.Value{typed("message_start").Set("message", start), typed("ping")}
	for i, block := range r.message.Get("content").Items {
		opening, deltas := r.split(block, chunk)
		events = append(events, typed("content_block_start").Set("index", number(i)).Set("content_block", opening))
		for _, delta := range deltas {
			events = append(events, typed("content_block_delta").Set("index", number(i)).Set("delta", delta))
		}
		events = append(events, typed("content_block_stop").Set("index", number(i)))
	}
	return append(events,
		typed("message_delta").Set("delta", end).Set("usage", r.message.Get("usage")),
		typed("message_stop"))
}

// split returns the block as it opens, and the deltas that complete it.
func (r *reply) split(block *jsontree.Value, chunk int) (opening *jsontree.Value, deltas []*jsontree.Value) {
	opening = block.Clone()
	send := func(deltaType, key string, value *jsontree.Value) {
		deltas = append(deltas, typed(deltaType).Set(key, value))
	}
	inPieces := func(deltaType, key, text string) {
		for text != "" {
			n := min(chunk, len(text))
			for n < len(text) && !utf8.RuneStart(text[n]) {
				n++
			}
			send(deltaType, key, jsontree.NewString(text[:n]))
			text = text[n:]
		}
	}
	empty := jsontree.NewString("")
	switch block.Get("type").Str() {
	case "text":
		opening.Set("text", empty)
		for _, citation := range block.Get("citations").Elems() {
			opening.Set("citations", jsontree.NewArray())
			send("citations_delta", "citation", citation)
		}
		inPieces("text_delta", "text", block.Get("text").Str())
	case "thinking":
		opening.Set("thinking", empty).Set("signature", empty)
		inPieces("thinking_delta", "thinking", block.Get("thinking").Str())
		send("signature_delta", "signature", block.Get("signature"))
	case "tool_use", "server_tool_use", "mcp_tool_use":
		input, scripted := r.inputs[block]
		if !scripted {
			input = string(block.Get("input").Bytes())
		}
		opening.Set("input", jsontree.NewObject())
		send("input_json_delta", "partial_json", empty)
		inPieces("input_json_delta", "partial_json", input)
	case "compaction":
		opening.Set("content", jsontree.NewNull())
		send("compaction_delta", "content", block.Get("content"))
		if encrypted := opening.Delete("encrypted_content"); encrypted != nil {
			deltas[0].Set("encrypted_content", encrypted)
		}
	}
	return opening, deltas
}
