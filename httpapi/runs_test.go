package httpapi_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/httpapi"
)

func TestARunIsStartedAndWatchedOnAnyReplica(t *testing.T) {
	store := toolcrib.NewMemoryStore()
	first := openShop(t, store)
	second := openShop(t, store)
	expect(t, first.post("/v1/runs/r/messages", `{"text":"use erase","id":"m1"}`, 202), "repeated", "false")
	expect(t, second.post("/v1/runs/r/messages", `{"text":"use erase","id":"m1"}`, 202), "repeated", "true")
	last := second.stream("/v1/runs/r/events", "").Get("@reverse.0")
	expect(t, last, "run.status", "waiting")

	approval := "/v1/approvals/" + last.Get("run.pending.0.id").Str
	second.post(approval, `{"approved":true}`, 200)
	first.post(approval, `{"approved":true}`, 200)
	rest := first.with("Last-Event-ID", last.Get("seq").Raw).stream("/v1/runs/r/events", "")
	same(t, joined(rest, "text", "text"), "It said: done")
	if rest.Get("0.seq").Int() != last.Get("seq").Int()+1 || first.effects.Load()+second.effects.Load() != 1 {
		t.Errorf("after %s came %s", last.Raw, rest.Raw)
	}
	expect(t, second.get("/v1/runs/r", 200), "status", "done")
	expect(t, second.get("/v1/runs/r/transcript", 200), "messages.#.role", `["user","assistant","assistant"]`)
	expect(t, second.with("Last-Event-ID", "x").get("/v1/runs/r/events", 400), "field", "Last-Event-ID")

	ben := second.with("X-User", "ben")
	for _, path := range []string{"", "/events", "/transcript"} {
		ben.get("/v1/runs/r"+path, 404)
	}
	ben.post("/v1/runs/r/cancel", "", 404)
	ben.post("/v1/runs/r/resume", "", 404)
	expect(t, ben.get("/v1/runs", 200), "runs", "[]")
}

func TestCancel(t *testing.T) {
	s := openShop(t, nil)
	s.post("/v1/runs/r/messages", `{"text":"use slow"}`, 202)
	expect(t, s.post("/v1/runs/r/cancel", "", 200), "status", "cancelled")
}

func TestAFailedRunIsResumed(t *testing.T) {
	s := openShop(t, nil)
	s.model.Add(claudetest.Fail(http.StatusBadRequest))
	s.post("/v1/runs/q/messages", `{"text":"hi"}`, 202)
	expect(t, s.stream("/v1/runs/q/events", ""), "@reverse.0.run.status", "failed")
	s.post("/v1/runs/q/resume", "", 202)
	expect(t, s.stream("/v1/runs/q/events", ""), "@reverse.0.run.status", "done")
}

func TestAStreamOutlivesASwapAndEndsAtShutdown(t *testing.T) {
	s := openShop(t, nil)
	s.post("/v1/runs/r/messages", `{"text":"use erase"}`, 202)
	approval := s.stream("/v1/runs/r/events", "").Get("@reverse.0.run.pending.0.id").Str
	untilDone := s.open(http.MethodGet, "/v1/runs/r/events?until=finished", "")
	defer untilDone.Body.Close()
	forever := s.open(http.MethodGet, "/v1/runs/r/events?until=forever", "")
	defer forever.Body.Close()

	next := newCrib(t, s.crib.Store(), nil, s.crib.Tool("erase").Tool)
	<-s.handler.Swap(next, &httpapi.Options{Agent: agent.New(s.model.Client(), next, nil), ClientApprovals: true})
	if err := s.crib.Close(); err != nil {
		t.Fatal(err)
	}
	s.post("/v1/approvals/"+approval, `{"approved":true}`, 200)
	if data, err := io.ReadAll(untilDone.Body); err != nil || !strings.Contains(string(data), `"status":"done"`) {
		t.Errorf("got %s, %v", data, err)
	}
	if err := s.handler.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	if data, err := io.ReadAll(forever.Body); err != nil || !strings.Contains(string(data), "shutting down") {
		t.Errorf("got %s, %v", data, err)
	}
}

func TestASwapNeitherWaitsForACallNorCancelsIt(t *testing.T) {
	started := make(chan struct{})
	finish := make(chan struct{})
	report := toolcrib.Func("report", "", func(ctx context.Context, _ struct{}) (string, error) {
		close(started)
		<-finish
		return "the report", ctx.Err()
	}).ReadOnly()
	// Play answers again if a swap cuts a reply off.
	model, err := claudetest.Play([]claudetest.Turn{claudetest.Call("report", `{}`), claudetest.Say("Done.")})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	crib := newCrib(t, nil, nil, report)
	options := func() *httpapi.Options { return &httpapi.Options{Agent: agent.New(model.Client(), crib, nil)} }
	handler := httpapi.New(crib, options())
	c := serve(t, handler)
	c.post("/v1/runs/r/messages", `{"text":"Go."}`, 202)
	<-started

	handler.Swap(crib, options())
	handedOver := handler.Swap(crib, options())
	select {
	case <-handedOver:
		t.Error("the run counts as handed over while its call runs")
	default:
	}
	close(finish)
	<-handedOver
	expect(t, c.stream("/v1/runs/r/events", ""), "@reverse.0.run.status", "done")
	expect(t, c.stream("/v1/runs/r/events", ""), `#(type=="result").result.content.0.text`, "the report")
}

func TestRunsNeedAnAgent(t *testing.T) {
	serve(t, httpapi.New(newCrib(t, nil, nil), nil)).post("/v1/runs/r/messages", `{"text":"hi"}`, 404)
}

func FuzzChat(f *testing.F) {
	f.Add(uiSays("m1", "hi"))
	f.Add(uiAnswers(`{"type":"tool-a","toolCallId":"c","state":"approval-responded"}`))
	f.Add(agSays(`{"id":"m","role":"user","content":[{"type":"image","source":{"type":"data","value":"AA=="}}]}`, `,"resume":[{}]`))
	crib := newCrib(f, nil, nil)
	model := claudetest.New(f)
	model.Respond(func(claudetest.Request) claudetest.Turn { return claudetest.Say("Hello.") })
	handler := httpapi.New(crib, &httpapi.Options{Agent: agent.New(model.Client(), crib, nil)})
	f.Cleanup(func() { _ = handler.Shutdown(f.Context()) })
	f.Fuzz(func(t *testing.T, body string) {
		ctx := toolcrib.WithCaller(t.Context(), toolcrib.Caller{ID: "ana"})
		for _, path := range []string{"/v1/ai-sdk", "/v1/ag-ui", "/v1/runs/r/messages"} {
			request := httptest.NewRequestWithContext(ctx, http.MethodPost, path, strings.NewReader(body))
			request.Header.Set("Content-Type", "application/json")
			response := httptest.NewRecorder()
			handler.ServeHTTP(response, request)
			if response.Code >= 500 {
				t.Errorf("%s: got %d %s", path, response.Code, response.Body)
			}
		}
	})
}
