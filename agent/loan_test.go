package agent_test

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib/agent"
	ct "github.com/toolcrib/toolcrib/claudetest"
)

func TestABodyThatIsReadLateIsTheOneThatWasSent(t *testing.T) {
	turns := slices.Repeat([]ct.Turn{ct.Reply(use("get", "a"))}, 8)
	r := newRig(t, nil, append(turns, ct.Say("ok"))...)
	var mirrored []io.ReadCloser
	mirror := func(request *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		// In turn it keeps the body itself, a copy, and nothing.
		if len(mirrored)%3 == 2 {
			mirrored = append(mirrored, nil)
			return next(request)
		}
		kept, err := request.GetBody()
		r.must(err)
		if len(mirrored)%3 == 0 {
			kept, request.Body = request.Body, kept
		}
		mirrored = append(mirrored, kept)
		return next(request)
	}
	r.Agent = agent.New(r.api.Client(option.WithMiddleware(mirror)), r.crib, nil)
	r.send(agent.Done)

	for i, body := range mirrored {
		if body == nil {
			continue
		}
		late, err := io.ReadAll(body)
		r.must(err)
		if sent := r.request(i).Body; !bytes.Equal(late, sent) {
			t.Errorf("request %d was\n%s\nand is now\n%s", i, sent, late)
		}
	}
}
