package agent_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claude"
	ct "github.com/toolcrib/toolcrib/claudetest"
)

// answering points the rig at a server that sends the bodies in order, and the
// last one ever after. One that ends in "…" is followed by silence.
func (r *rig) answering(contentType string, bodies ...string) (requests *atomic.Int64) {
	requests = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		w.Header().Set("Content-Type", contentType)
		body, hangs := strings.CutSuffix(bodies[min(int(requests.Add(1)), len(bodies))-1], "…")
		_, _ = io.WriteString(w, body)
		if hangs {
			_ = http.NewResponseController(w).Flush()
			<-req.Context().Done()
		}
	}))
	r.Cleanup(server.Close)
	r.Agent = agent.New(r.api.Client(option.WithBaseURL(server.URL)), r.crib, &agent.Options{RetryDelay: time.Microsecond})
	return requests
}

func stream(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

func streamOf(firstUsage, lastUsage string, blocks ...string) string {
	events := []string{`{"type":"message_start","message":{"id":"m","content":[],"usage":` + firstUsage + `}}`}
	for i, block := range blocks {
		events = append(events, fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, i, block), fmt.Sprintf(`{"type":"content_block_stop","index":%d}`, i))
	}
	return stream(append(events, `{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":`+lastUsage+`}`, `{"type":"message_stop"}`)...)
}

const textHi = `{"type":"text","text":"Hi."}`

func TestOddStreams(t *testing.T) {
	hi := streamOf("{}", "{}", textHi)
	for name, c := range map[string][2]string{
		"a gateway's last mark": {"text/event-stream", hi + stream("[DONE]")},
		"left open":             {"text/event-stream", hi + "…"},
		"CRLF and comments":     {"text/event-stream; charset=utf-8", strings.ReplaceAll(": hello\n\nevent: ping\ndata:\n\ndata:\n\n"+hi, "\n", "\r\n")},
		"labelled as JSON":      {"application/json", hi},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil)
			requests := r.answering(c[0], c[1])
			r.equal(r.send(agent.Done).Text, "Hi.")
			r.equal(requests.Load(), int64(1))
		})
	}
}

func TestAServerThatDoesNotStream(t *testing.T) {
	r := newRig(t, nil)
	r.answering("application/json", `{"type":"error","error":{"type":"overloaded_error","message":"Later."}}`,
		`{"type":"message","content":[{"type":"tool_use","id":"a","name":"put","input":{"key":"k"}}],"stop_reason":"tool_use"}`,
		`{"type":"message","content":[`+textHi+`],"stop_reason":"end_turn","usage":{"output_tokens":7}}`)
	events := r.events(agent.EventText, agent.EventEnd)
	r.equal(fmt.Sprint(events[0].Text, events[1].Run.Status, events[1].Run.Usage.Output), "Hi.done7")
	r.hasRun("put:k")

	for contentType, body := range map[string]string{"text/html": "<html>Sign in</html>", "application/json": `{"choices":[]}`} {
		requests := r.answering(contentType, body)
		_, err := r.Send(t.Context(), "", "Go.")
		r.has(fmt.Sprint(err), contentType, "check the base URL")
		r.equal(requests.Load(), int64(1))
	}
}

func TestServerToolsDoNotInflateTheContext(t *testing.T) {
	r := newRig(t, nil)
	requests := r.answering("text/event-stream", streamOf(`{"input_tokens":90000}`, `{"input_tokens":900000}`, searchCall, searchResult, textHi))
	r.send(agent.Done)
	r.send(agent.Done)
	r.equal(requests.Load(), int64(2))
}

func TestAConnectorsCallIsNotRepeated(t *testing.T) {
	opts := &agent.Options{Connectors: []claude.Connector{{Name: "kb", URL: "https://kb.example.com/mcp"}}}
	call := ct.RawBlock(`{"type":"mcp_tool_use","id":"mcptoolu_1","name":"add","server_name":"kb","input":{}}`)
	result := ct.RawBlock(`{"type":"mcp_tool_result","tool_use_id":"mcptoolu_1","content":[]}`)

	r := newRig(t, opts, ct.Turn{Blocks: []ct.Block{call}, Cut: true}, ct.Say("ok"))
	_, err := r.Send(t.Context(), "run", "Go.")
	r.has(fmt.Sprint(err), "kb_add, may have run")
	records, _ := r.crib.Audit(t.Context(), toolcrib.AuditQuery{Door: "anthropic"})
	r.equal(fmt.Sprint(len(r.api.Requests()), len(records), records[0].Outcome), "1 1outcome_unknown")
	r.resume(agent.Done)
	r.equal(r.request(1).Get("messages.1.content.#.type"), `["mcp_tool_use","mcp_tool_result"]`)
	r.has(r.request(1).Get("messages.1.content.1"), "may have taken effect")

	// A call that was left open runs as the next reply begins, but not if that is refused.
	r = newRig(t, opts, ct.Reply(call, use("get", "a")), ct.Fail(401), ct.Fail(529), ct.Turn{Blocks: []ct.Block{result}, Cut: true}, ct.Say("ok"))
	_, _ = r.Send(t.Context(), "run", "Go.")
	_, _ = r.Resume(t.Context(), "run")
	r.equal(r.request(3).Get("messages"), r.request(1).Get("messages"))
	r.send(agent.Done)
	r.equal(r.request(4).Get("messages.3.content"), `[{"type":"mcp_tool_result","tool_use_id":"mcptoolu_1","content":[]}]`)

	// The call is in the store before the reply ends, so a crash does not lose it.
	r = newRig(t, opts, ct.Reply(call, result, ct.Text("ok")))
	for e := range r.Stream(t.Context(), "run", &agent.Message{Text: "Go."}) {
		if e.Type == agent.EventServerResult {
			stored, _ := r.crib.Store().Get(t.Context(), "")
			r.equal(slices.ContainsFunc(stored, func(r toolcrib.Record) bool { return strings.Contains(string(r.Value), "mcptoolu_1") }), true)
		}
	}

	newRig(t, opts, stopping("max_tokens", call, result, use("put", "a"))).send(agent.Truncated)
	newRig(t, opts, stopping("schema_enforcement_failed", call, result)).send(agent.Stopped)
}

func TestTextOfAWithdrawnBlockIsDiscarded(t *testing.T) {
	r := newRig(t, nil)
	r.answering("text/event-stream", strings.Replace(streamOf("{}", "{}", textHi, `{"type":"text","text":"Half"}`), `stop","index":1`, `stop","index":1,"incomplete":true`, 1))
	events := r.events(agent.EventText, agent.EventDiscard)
	r.equal(fmt.Sprint(len(events), events[2].Type, events[3].Text), "4discardHi.")
}
