package agent

import (
	"bytes"
	"context"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib/claude"
)

// A sender sends the requests of one run to the API.
type sender struct {
	agent *Agent
	run   *openRun
	body  body // of the last request, whose memory the next one reuses
}

func (s *sender) sendOnce(ctx context.Context, req *request, watcher *replyWatcher) (*response, error) {
	head := &s.run.head
	body, betas, err := req.encode(&s.body)
	if err != nil {
		return nil, err
	}
	// The client's retries would say nothing of their waits, and repeat what cannot succeed.
	opts := []option.RequestOption{option.WithMaxRetries(0)}
	if version := req.provider().APIVersion(req.Model); version != "" {
		opts = append(opts, option.WithHeader("anthropic-version", version))
	}
	if req.provider() == claude.Compatible {
		// llama.cpp closes a connection after a stream without saying so, and the next request on it would fail.
		opts = append(opts, option.WithHeader("Connection", "close"))
	}
	if len(betas) > 0 {
		opts = append(opts, option.WithHeaderAdd("anthropic-beta", strings.Join(betas, ",")))
	}
	if len(head.openConnectorCalls()) > 0 {
		// They run as the reply begins.
		head.ConnectorsStarted = true
		if err := s.run.saveDurably(ctx); err != nil {
			return nil, err
		}
	}

	requestCtx, watchdog := startWatchdog(ctx, req.provider())
	defer watchdog.stop()
	requestCtx, s.body.loan = withLoan(requestCtx)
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
	watchdog.sawProgress()

	var assembler claude.Assembler
	response, err := readReply(ctx, httpResponse, &assembler, watchdog, watcher)
	s.charge(ctx, req.Model, &assembler) // a reply that broke off has a cost too
	if err != nil {
		return nil, watcher.fail(ctx, err)
	}
	watcher.finish(response)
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
	return &response{
		Reply:         reply,
		replayable:    reply.Replayable(),
		ownUsage:      assembler.Charges()[0].Usage,
		promptTokens:  promptTokens,
		connectorTool: watcher.connectorTool,
	}, nil
}

// endsReply reports whether the event that was last added made the reply whole.
func endsReply(event []byte, assembler *claude.Assembler) bool {
	if !bytes.Contains(event, []byte(`"message_stop"`)) {
		return false
	}
	_, err := assembler.Reply()
	return err == nil
}
