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
	"strconv"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

func init() { registerHelper("model", serveModel) }

// callsHeader tells the model how many calls to make before it answers.
const callsHeader = "X-Calls"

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
		calls, _ := strconv.Atoi(r.Header.Get(callsHeader))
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
// It returns a maker of clients for conversations of so many calls.
func startModel(ctx context.Context) (client func(calls int) anthropic.Client, stop func(), err error) {
	argv := helperArgv("model")
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, nil, err
	}
	url, err := bufio.NewReader(stdout).ReadString('\n')
	return func(calls int) anthropic.Client {
		return anthropic.NewClient(option.WithoutEnvironmentDefaults(), option.WithBaseURL(strings.TrimSpace(url)), option.WithAPIKey("dummy"),
			option.WithHTTPClient(&http.Client{Transport: &http.Transport{}}), option.WithHeader(callsHeader, strconv.Itoa(calls)))
	}, func() { _ = stdin.Close(); _ = cmd.Wait() }, err
}
