package browser

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	"github.com/tidwall/gjson"
)

const maxMessage = 256 << 20

var errGone = errors.New("the browser has ended")

// params are those of a command.
type params map[string]any

// A commandError is Chromium's answer to a command that it could not carry out.
type commandError string

func (e commandError) Error() string { return string(e) }

// devtools speaks the DevTools protocol over a pair of pipes. A debugging port would
// let any process on the machine drive the browser, and through it read the user's files.
type devtools struct {
	out  io.Writer
	gone chan struct{}

	sending sync.Mutex
	mu      sync.Mutex
	last    int64
	waiting map[int64]chan gjson.Result
}

// read hands out answers and events until the pipe ends. onEvent must not wait for an answer.
func (d *devtools) read(in io.Reader, onEvent func(session, method string, params gjson.Result)) {
	defer close(d.gone)
	scanner := bufio.NewScanner(in)
	scanner.Buffer(make([]byte, 64<<10), maxMessage)
	searched := 0 // so that a long message is not searched again with each read
	scanner.Split(func(data []byte, _ bool) (int, []byte, error) {
		i := bytes.IndexByte(data[searched:], 0)
		if i < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		i += searched
		searched = 0
		return i + 1, data[:i], nil
	})
	for scanner.Scan() {
		message := gjson.Parse(scanner.Text())
		id := message.Get("id")
		if !id.Exists() {
			onEvent(message.Get("sessionId").Str, message.Get("method").Str, message.Get("params"))
			continue
		}
		d.mu.Lock()
		if answer := d.waiting[id.Int()]; answer != nil {
			delete(d.waiting, id.Int())
			answer <- message
		}
		d.mu.Unlock()
	}
}

// send gives a command to a tab's session, or with none to the browser, and waits for the answer.
func (d *devtools) send(ctx context.Context, session, method string, p params) (gjson.Result, error) {
	return d.post(session, method, p)(ctx)
}

// post sends a command, and returns the function that waits for its answer.
func (d *devtools) post(session, method string, p params) func(context.Context) (gjson.Result, error) {
	answer := make(chan gjson.Result, 1)
	d.mu.Lock()
	d.last++
	id := d.last
	d.waiting[id] = answer
	d.mu.Unlock()
	message, _ := json.Marshal(struct {
		ID      int64  `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
	}{id, session, method, p})
	d.sending.Lock()
	_, _ = d.out.Write(append(message, 0)) // if this fails, so does the reading
	d.sending.Unlock()

	return func(ctx context.Context) (gjson.Result, error) {
		select {
		case message := <-answer:
			if failure := message.Get("error.message"); failure.Exists() {
				return gjson.Result{}, commandError(failure.Str)
			}
			return message.Get("result"), nil
		case <-d.gone:
			return gjson.Result{}, errGone
		case <-ctx.Done():
			d.mu.Lock()
			defer d.mu.Unlock()
			delete(d.waiting, id)
			return gjson.Result{}, context.Cause(ctx)
		}
	}
}
