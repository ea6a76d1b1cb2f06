package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib/claude"
	"github.com/toolcrib/toolcrib/internal/retry"
)

const (
	defaultRetryDelay = 500 * time.Millisecond
	maxRetries        = 3
	maxStallRetries   = 1 // fewer, since each stall takes minutes
)

// A sender sends the requests of one run to the API.
type sender struct {
	agent *Agent
	run   *openRun
	body  body // of the last request, whose memory the next one reuses
}

// send repeats a request until a whole reply comes. That repeats no effect: our
// own calls run only after a whole reply, and one that may have used a connector
// is not asked for again.
func (s *sender) send(ctx context.Context, req *request) (*response, error) {
	delay := cmp.Or(s.agent.opts.RetryDelay, defaultRetryDelay)
	backoff := retry.Backoff{First: delay, Max: delay << maxRetries}
	stalls := 0
	for retries := 0; ; retries++ {
		watcher := newReplyWatcher(s.agent.crib, s.run, req.compact)
		response, err := s.sendOnce(ctx, req, watcher)
		if err == nil {
			return response, nil
		}
		s.body = body{} // the transport may still be reading it
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if errors.Is(err, errStalled) {
			stalls++
		}
		// The client retries a busy API by itself, except where sendOnce has forbidden that.
		busy := refusedAsBusy(err) && len(s.run.head.openConnectorCalls()) > 0
		isTemporary := busy || brokeOff(err)
		if !isTemporary || retries == maxRetries || stalls > maxStallRetries {
			return nil, err
		}
		if !busy && watcher.connectorTool != "" {
			return nil, fmt.Errorf("%w; it was not asked for again, since a connector's tool, %s, "+
				"may have run in it and would run again", err, watcher.connectorTool)
		}
		if err := backoff.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

// brokeOff reports whether a reply ended early for a reason that may pass.
func brokeOff(err error) bool {
	if streamErr, ok := errors.AsType[*claude.StreamError](err); ok {
		return streamErr.Temporary()
	}
	return errors.Is(err, errStalled)
}

func (s *sender) sendOnce(ctx context.Context, req *request, watcher *replyWatcher) (*response, error) {
	head := &s.run.head
	body, betas, err := req.encode(&s.body)
	if err != nil {
		return nil, err
	}
	var opts []option.RequestOption
	if len(betas) > 0 {
		opts = append(opts, option.WithHeaderAdd("anthropic-beta", strings.Join(betas, ",")))
	}
	if len(head.openConnectorCalls()) > 0 {
		// They run as the reply begins, so a retry by the client could run them twice.
		opts = append(opts, option.WithMaxRetries(0))
		head.ConnectorsStarted = true
		if err := s.run.saveDurably(ctx); err != nil {
			return nil, err
		}
	}

	requestCtx, watchdog := startWatchdog(ctx)
	defer watchdog.stop()
	opts = append(opts, option.WithMiddleware(watchdog.middleware))
	// The SDK's streaming method would encode the body again, and decode each event
	// into its own types. So this posts bytes.
	var httpResponse *http.Response
	if err := s.agent.post(requestCtx, "v1/messages", body, &httpResponse, opts...); err != nil {
		if refusedBeforeWork(err) {
			head.ConnectorsStarted = false
		}
		return nil, watchdog.explain(err)
	}
	defer httpResponse.Body.Close()

	var assembler claude.Assembler
	response, err := readReply(ctx, httpResponse, &assembler, watchdog, watcher)
	head.Usage = head.Usage.Plus(assembler.Usage()) // a reply that broke off has a cost too
	head.Task.Tokens += assembler.Usage().Total()
	if err != nil {
		return nil, watcher.fail(ctx, err)
	}
	watcher.finish(response.Reply)
	return response, nil
}

// readReply reads a response up to the end of its message, and shows each event to the watcher.
func readReply(
	ctx context.Context, from *http.Response, assembler *claude.Assembler, watchdog *watchdog, watcher *replyWatcher,
) (*response, error) {
	promptTokens := 0
	isWhole := false
	for data, err := range eventsOf(from) {
		if isWhole {
			continue // what follows the end, such as a gateway's own mark, is no part of the reply
		}
		if err != nil {
			return nil, watchdog.explain(err)
		}
		if len(bytes.TrimSpace(data)) == 0 {
			watchdog.sawPing()
			continue
		}
		watchdog.pause() // the time that a slow watcher takes is not the API's silence
		delta, err := assembler.Add(data)
		if err != nil {
			return nil, err
		}
		if err := watcher.see(ctx, delta); err != nil {
			return nil, err
		}
		if promptTokens == 0 {
			promptTokens = assembler.Usage().Total()
		}
		isWhole = endsReply(data, assembler)
		if isWhole {
			watchdog.sawEnd()
		} else {
			watchdog.sawProgress()
		}
	}
	reply, err := assembler.Reply()
	if err != nil {
		return nil, watchdog.explain(err)
	}
	return &response{Reply: reply, promptTokens: promptTokens, connectorTool: watcher.connectorTool}, nil
}

// endsReply reports whether the event that was last added made the reply whole.
func endsReply(event []byte, assembler *claude.Assembler) bool {
	if !bytes.Contains(event, []byte(`"message_stop"`)) {
		return false
	}
	_, err := assembler.Reply()
	return err == nil
}
