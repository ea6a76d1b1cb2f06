package agent

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"

	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/jsontree"
)

var errOtherAPI = errors.New("the server does not answer as the Messages API does, so check the base URL")

// eventsOf yields the data of a response's events, with none for a ping. Some
// compatible servers ignore the request for a stream, and send a whole message.
func eventsOf(response *http.Response) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if kind := response.Header.Get("Content-Type"); !strings.HasPrefix(kind, "text/event-stream") {
			body := bufio.NewReader(response.Body)
			response.Body = struct {
				io.Reader
				io.Closer
			}{body, response.Body}
			if start, _ := body.Peek(64); !startsStream(string(start)) {
				defer response.Body.Close()
				events, err := wholeMessage(body, kind)
				for _, event := range events {
					if !yield(event.Bytes(), nil) {
						return
					}
				}
				yield(nil, err)
				return
			}
		}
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
			yield(nil, incomplete(err.Error()))
		}
	}
}

func startsStream(text string) bool {
	field, _, found := strings.Cut(strings.TrimSpace(text), ":")
	return field == "" || found && (field == "event" || field == "data" || field == "id" || field == "retry")
}

func incomplete(why string) error {
	return &claude.StreamError{Type: "incomplete_stream", Message: why}
}

// wholeMessage returns the events that a message would have been streamed as.
func wholeMessage(body io.Reader, kind string) ([]*jsontree.Value, error) {
	data, err := io.ReadAll(io.LimitReader(body, claude.MaxRequestBytes)) // a longer one could not be sent back
	if err != nil {
		return nil, incomplete(err.Error())
	}
	m := tree(data)
	if m.Get("type").Str() == "error" {
		return []*jsontree.Value{m}, nil
	}
	if m.Get("type").Str() != "message" {
		return nil, fmt.Errorf("%w; it sent %s: %q", errOtherAPI, cmp.Or(kind, "this"), cut.Short(string(data), 200))
	}
	blocks := m.Get("content").Elems()
	events := []*jsontree.Value{typed("message_start").Set("message", m.Set("content", jsontree.NewArray()))}
	for i, block := range blocks {
		events = append(events, typed("content_block_start").Set("index", number(i)).Set("content_block", block), typed("content_block_stop").Set("index", number(i)))
	}
	return append(events, typed("message_stop")), nil
}
