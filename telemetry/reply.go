package telemetry

import (
	"bytes"
	"cmp"
	"io"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/toolcrib/toolcrib/internal/cut"
)

// maxKept is how much is read of one event, or of a reply that is not streamed.
const maxKept = 4 << 20

// A reply is what telemetry keeps of the model's answer.
type reply struct {
	id      string
	model   string
	stop    string // the stop reason
	failure string // the kind of error

	// The counts of tokens.
	input, output, cacheRead, cacheWrite int64
}

// A watchedBody notes a reply as it passes, and calls done once at its end.
type watchedBody struct {
	io.ReadCloser
	stream bool

	mu    sync.Mutex // Close may come from another goroutine
	done  func(reply)
	kept  []byte
	reply reply
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.scan(p[:n])
	if err != nil {
		b.finish()
	}
	return n, err
}

func (b *watchedBody) Close() error {
	b.finish()
	return b.ReadCloser.Close()
}

func (b *watchedBody) scan(data []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for part := range bytes.Lines(data) {
		room := maxKept - len(b.kept)
		b.kept = append(b.kept, part[:min(len(part), room)]...)
		if b.stream && bytes.HasSuffix(part, []byte("\n")) {
			if event, ok := bytes.CutPrefix(b.kept, []byte("data:")); ok {
				b.reply.add(event)
			}
			b.kept = b.kept[:0]
		}
	}
}

func (b *watchedBody) finish() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.done == nil {
		return
	}
	if !b.stream {
		b.reply.add(b.kept)
	}
	b.done(b.reply)
	b.done = nil
}

// add notes an event, or a whole message.
func (r *reply) add(data []byte) {
	var message gjson.Result
	switch gjson.GetBytes(data, "type").Str {
	case "message_start":
		message = gjson.GetBytes(data, "message")
	case "message", "message_delta":
		message = gjson.ParseBytes(data)
	case "error":
		r.failure = cut.Short(cmp.Or(gjson.GetBytes(data, "error.type").Str, other), 64)
		return
	default:
		return
	}
	r.id = cmp.Or(message.Get("id").Str, r.id)
	r.model = cmp.Or(message.Get("model").Str, r.model)
	r.stop = cmp.Or(message.Get("stop_reason").Str, message.Get("delta.stop_reason").Str, r.stop)

	// Each count is a running total, which an event may leave out.
	usage := message.Get("usage")
	r.input = numberOr(usage.Get("input_tokens"), r.input)
	r.output = numberOr(usage.Get("output_tokens"), r.output)
	r.cacheRead = numberOr(usage.Get("cache_read_input_tokens"), r.cacheRead)
	r.cacheWrite = numberOr(usage.Get("cache_creation_input_tokens"), r.cacheWrite)
}

func numberOr(value gjson.Result, otherwise int64) int64 {
	if value.Type != gjson.Number {
		return otherwise
	}
	return value.Int()
}
