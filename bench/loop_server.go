package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

func init() { registerHelper("model", serveModel) }

// A number after callsPrompt tells the model how many calls to make before it answers.
const callsPrompt = "Which invoices are overdue? Lookups to make: "

// wholeReply answers a request that is not streamed.
const wholeReply = `{"id":"msg_1","type":"message","role":"assistant","model":"claude-opus-5-6","stop_reason":"tool_use",` +
	`"content":[{"type":"tool_use","id":"toolu_1","name":"lookup_0","input":{"query":"overdue"}}],"usage":{"input_tokens":900,"output_tokens":40}}`

// serveModel streams one call a turn, until its stdin closes. It judges nothing,
// so that both clients wait as little as possible.
func serveModel([]string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println("http://" + listener.Addr().String())
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !bytes.Contains(body, []byte(`"stream":true`)) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, wholeReply)
			return
		}
		var calls int
		_, prompt, _ := bytes.Cut(body, []byte(callsPrompt))
		_, _ = fmt.Fscanf(bytes.NewReader(prompt), "%d", &calls)
		turn := bytes.Count(body, []byte(`"tool_use_id"`))
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = w.Write(modelReply(turn, turn < calls, 4))
	})}
	go func() { _ = server.Serve(listener) }()
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// modelReply is a stream with a text in 20-byte deltas and, if asked, one call.
func modelReply(turn int, call bool, deltas int) []byte {
	var b bytes.Buffer
	event := func(kind, rest string) { fmt.Fprintf(&b, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, rest) }
	event("message_start", `,"message":{"id":"msg_1","type":"message","role":"assistant","model":"claude-opus-5-6","content":[],"stop_reason":null,"stop_sequence":null,"usage":{"input_tokens":900,"output_tokens":1}}`)
	event("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`)
	for range deltas {
		event("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":"I will look this up."}`)
	}
	event("content_block_stop", `,"index":0`)
	stop := "end_turn"
	if call {
		stop = "tool_use"
		event("content_block_start", fmt.Sprintf(`,"index":1,"content_block":{"type":"tool_use","id":"toolu_%d","name":"lookup_%d","input":{}}`, turn, turn%loopTools))
		for _, part := range []string{"", `{"query": "ove`, `rdue invoices"`, `, "limit": 5}`} {
			event("content_block_delta", fmt.Sprintf(`,"index":1,"delta":{"type":"input_json_delta","partial_json":%q}`, part))
		}
		event("content_block_stop", `,"index":1`)
	}
	event("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":%q,"stop_sequence":null},"usage":{"output_tokens":40}`, stop))
	event("message_stop", "")
	return b.Bytes()
}

// startModel runs serveModel in another process, whose CPU time is not counted.
func startModel(ctx context.Context) (url string, stop func(), err error) {
	argv := helperArgv("model")
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return "", nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", nil, err
	}
	url, err = bufio.NewReader(stdout).ReadString('\n')
	return strings.TrimSpace(url), func() { _ = stdin.Close(); _ = cmd.Wait() }, err
}

func modelClient(url string) anthropic.Client {
	return anthropic.NewClient(option.WithoutEnvironmentDefaults(), option.WithBaseURL(url), option.WithAPIKey("dummy"), option.WithHTTPClient(http.DefaultClient))
}
