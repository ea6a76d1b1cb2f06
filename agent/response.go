package agent

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"

	"github.com/toolcrib/toolcrib/agent/internal/wire"
	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/claudewire"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

var errOtherAPI = errors.New("the server does not answer as the Messages API does, so check the base URL")

// eventsOf yields the data of a response's events, with none for a ping. Some
// compatible servers give a stream another content type, and some ignore the
// request for a stream and send a whole message.
func eventsOf(response *http.Response) iter.Seq2[[]byte, error] {
	contentType := response.Header.Get("Content-Type")
	if strings.HasPrefix(contentType, "text/event-stream") {
		return streamedEvents(response)
	}
	body := bufio.NewReader(response.Body)
	start, _ := body.Peek(64) // an error comes again with the next read
	if !startsStream(string(start)) {
		return messageEvents(body, contentType)
	}
	buffered := *response
	buffered.Body = io.NopCloser(body)
	return streamedEvents(&buffered)
}

// startsStream reports whether text starts as server-sent events do: with a comment or a field.
func startsStream(text string) bool {
	field, _, hasColon := strings.Cut(strings.TrimSpace(text), ":")
	if field == "" {
		return true
	}
	return hasColon && slices.Contains([]string{"event", "data", "id", "retry"}, field)
}

func streamedEvents(response *http.Response) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		events := ssestream.NewDecoder(response)
		defer events.Close()
		for events.Next() {
			event := events.Event()
			if event.Type == "ping" {
				event.Data = nil
			}
			if !yield(event.Data, nil) {
				return
			}
		}
		if err := events.Err(); err != nil {
			yield(nil, incomplete(err))
		}
	}
}

func incomplete(cause error) error {
	return &claude.StreamError{Type: "incomplete_stream", Message: cause.Error()}
}

// messageEvents yields the events that a whole message would have been streamed as.
func messageEvents(body io.Reader, contentType string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		data, err := io.ReadAll(io.LimitReader(body, claudewire.MaxRequestBytes)) // a longer one could not be sent back
		if err != nil {
			yield(nil, incomplete(err))
			return
		}
		message := wire.Tree(data)
		switch wire.Type(message) {
		case "error":
			yield(message.Bytes(), nil)
		case "message":
			for _, event := range splitIntoEvents(message) {
				if !yield(event.Bytes(), nil) {
					return
				}
			}
		default:
			start := cut.Short(string(data), 200)
			yield(nil, fmt.Errorf("%w; it sent %s: %q", errOtherAPI, cmp.Or(contentType, "this"), start))
		}
	}
}

func splitIntoEvents(message *jsontree.Value) []*jsontree.Value {
	blocks := message.Get("content").Elems()
	message.Set("content", jsontree.NewArray())
	events := []*jsontree.Value{wire.Typed("message_start").Set("message", message)}
	for i, block := range blocks {
		start := wire.Typed("content_block_start").Set("index", wire.Number(i)).Set("content_block", block)
		stop := wire.Typed("content_block_stop").Set("index", wire.Number(i))
		events = append(events, start, stop)
	}
	return append(events, wire.Typed("message_stop"))
}
