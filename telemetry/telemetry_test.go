package telemetry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/agent"
	"github.com/toolcrib/toolcrib/claudetest"
	"github.com/toolcrib/toolcrib/internal/traceparent"
	"github.com/toolcrib/toolcrib/mcpserver"
)

type rig struct {
	*Telemetry
	crib   *toolcrib.Crib
	spans  *tracetest.SpanRecorder
	reader *sdkmetric.ManualReader
	passed traceparent.Fields // as the last handler would send them on
}

func newRig(t testing.TB, inputs bool) *rig {
	r := &rig{spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}
	r.Telemetry = New(&Options{
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(r.spans)),
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader)), Inputs: inputs,
	})
	type input struct {
		Text string `json:"text"`
	}
	echo := func(ctx context.Context, in input) (string, error) {
		if r.passed = traceparent.From(ctx); in.Text == "private failure" {
			return "", toolcrib.Errorf(toolcrib.NotFound, "%s", in.Text)
		}
		return "private result", nil
	}
	var err error
	r.crib, err = toolcrib.New(t.Context(), &toolcrib.Options{Observe: r.Observe, Secrets: []string{"a-credential"}},
		toolcrib.Func("echo", "Echoes.", echo).ReadOnly(), toolcrib.Func("asks", "Asks.", echo).Ask())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.crib.Close() })
	return r
}

func (r *rig) call(t *testing.T, tool, text string) {
	if _, err := r.crib.Dispatch(t.Context(), toolcrib.Call{Tool: tool, Input: fmt.Appendf(nil, `{"text":%q}`, text), Door: "cli"}); err != nil {
		t.Fatal(err)
	}
}

func encode(attrs ...attribute.KeyValue) string {
	set := attribute.NewSet(attrs...)
	return set.Encoded(attribute.DefaultEncoder())
}

// report returns a line for each span and each series.
func (r *rig) report(t *testing.T) string {
	var b strings.Builder
	for _, s := range r.spans.Ended() {
		fmt.Fprintf(&b, "%s|%v%s|%s %v\n", s.Name(), s.Status().Code, s.Status().Description, encode(s.Attributes()...), s.Events())
	}
	var collected metricdata.ResourceMetrics
	if err := r.reader.Collect(t.Context(), &collected); err != nil {
		t.Fatal(err)
	}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		switch data := m.Data.(type) {
		case metricdata.Histogram[float64]:
			for _, p := range data.DataPoints {
				fmt.Fprintf(&b, "%s{%s} %d\n", m.Name, encode(p.Attributes.ToSlice()...), p.Count)
			}
		case metricdata.Histogram[int64]:
			for _, p := range data.DataPoints {
				fmt.Fprintf(&b, "%s{%s} sum %d\n", m.Name, encode(p.Attributes.ToSlice()...), p.Sum)
			}
		}
	}
	return b.String()
}

func holds(t *testing.T, report string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if unwanted, not := strings.CutPrefix(want, "!"); strings.Contains(report, unwanted) == not {
			t.Errorf("want %q in\n%s", want, report)
		}
	}
}

func TestCallsAreReportedWithoutContent(t *testing.T) {
	r := newRig(t, false)
	r.call(t, "echo", "private input")
	r.call(t, "echo", "private failure")
	r.call(t, "asks", "private input")
	for i := range 30 {
		r.call(t, fmt.Sprint("private_", i), "")
	}
	holds(t, r.report(t), "!private", "!mcp.", "execute_tool echo|Unset|", "execute_tool echo|Error|error.type=not_found", "execute_tool asks|Unset|", "outcome=not_run",
		"toolcrib.call.duration{gen_ai.tool.name=echo,toolcrib.door=cli,toolcrib.outcome=ok} 1\n",
		"toolcrib.call.duration{gen_ai.tool.name=_OTHER,toolcrib.door=cli,toolcrib.outcome=not_found} 30\n")
}

func TestInputsOnRequestAreMasked(t *testing.T) {
	r := newRig(t, true)
	r.call(t, "echo", "shown a-credential")
	holds(t, r.report(t), `gen_ai.tool.call.arguments={"text":"shown `, "!a-credential", "!private")
}

func TestLabelsAreBounded(t *testing.T) {
	r := newRig(t, false)
	for i := range r.tools.limit + 500 {
		r.measure(t.Context(), &toolcrib.Call{}, &toolcrib.AuditRecord{Tool: fmt.Sprint(i), Effect: toolcrib.Read, Outcome: "ok"})
	}
	kept := 0
	for range r.series.Range {
		kept++
	}
	if kept != r.tools.limit+1 {
		t.Errorf("%d series are kept", kept)
	}
}

func TestTraceComesFromTheClient(t *testing.T) {
	const inHeader, inMeta = "11111111111111111111111111111111", "22222222222222222222222222222222"
	for _, c := range []struct {
		meta, want, state string
		links             int
	}{
		{`{}`, inHeader, "", 0},
		{`{"traceparent":"nonsense"}`, inHeader, "", 0},
		{`{"traceparent":"00-` + inMeta + `-00f067aa0ba902b7-01","tracestate":"a=b"}`, inMeta, "a=b", 1},
	} {
		r := newRig(t, false)
		req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/mcp",
			strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":""},"_meta":`+c.meta+`}}`))
		req.Header = http.Header{"Authorization": {"Bearer t"}, "Content-Type": {"application/json"}, "Traceparent": {"00-" + inHeader + "-00f067aa0ba902b7-01"}}
		Handler(mcpserver.New(r.crib, &mcpserver.Options{Token: "t"})).ServeHTTP(httptest.NewRecorder(), req)

		span := r.spans.Ended()[0]
		want := traceparent.Fields{Parent: fmt.Sprintf("00-%s-%s-01", c.want, span.SpanContext().SpanID()), State: c.state}
		if r.passed != want || len(span.Links()) != c.links || span.SpanKind() != trace.SpanKindServer {
			t.Errorf("%s: passed %v with %d links, want %v", c.meta, r.passed, len(span.Links()), want)
		}
		holds(t, r.report(t), "tools/call echo|", "mcp.protocol.version=2025-03-26",
			"mcp.server.operation.duration{gen_ai.operation.name=execute_tool,gen_ai.tool.name=echo,mcp.method.name=tools/call} 1")
	}
}

func TestLoopIsOneTrace(t *testing.T) {
	r := newRig(t, false)
	model := claudetest.New(t, claudetest.Call("echo", `{"text":"private"}`), claudetest.Say("private answer"), claudetest.Fail(http.StatusForbidden))
	loop := agent.New(model.Client(r.ClientOption()), r.crib, &agent.Options{Model: "claude-opus-5-6"})
	ctx, end := r.Run(t.Context())
	run, err := loop.Send(ctx, "ticket", "private prompt")
	if err != nil {
		t.Fatal(err)
	}
	_, err = loop.Send(ctx, "other", "private prompt")
	end(run.ID, err != nil)

	spans := r.spans.Ended()
	for _, span := range spans[:len(spans)-1] {
		if span.Parent().SpanID() != spans[len(spans)-1].SpanContext().SpanID() {
			t.Errorf("%s is not under the run", span.Name())
		}
	}
	holds(t, r.report(t), "!private", "chat claude-opus-5-6|Unset|", "tool_use", "end_turn", "chat claude-opus-5-6|Error|error.type=403", "invoke_agent|Error|",
		fmt.Sprintf("gen_ai.token.type=input} sum %d\n", run.Usage.Total()-run.Usage.Output), fmt.Sprintf("gen_ai.token.type=output} sum %d\n", run.Usage.Output))
}

func TestReplyIsReadInAnyPieces(t *testing.T) {
	const message = `{"type":"message","id":"m","usage":{"input_tokens":3,"cache_read_input_tokens":4,"output_tokens":1}`
	const start = "event: message_start\r\ndata: {\"type\":\"message_start\",\"message\":" + message + "}}\r\n\r\n"
	for body, want := range map[string]reply{
		message + ",\n\"stop_reason\":\"end_turn\"}": {stop: "end_turn", output: 1},
		start + `data:{"type":"message_delta","delta":{"stop_reason":"refusal"},"usage":{"input_tokens":null,"output_tokens":9}}` + "\n\n": {stop: "refusal", output: 9},
		start + `data: {"type":"error","error":{"type":"overloaded_error"}}` + "\n\n":                                                      {failure: "overloaded_error", output: 1},
	} {
		var got []reply
		watched := &watchedBody{ReadCloser: io.NopCloser(iotest.OneByteReader(strings.NewReader(body))), stream: body[0] != '{', done: func(r reply) { got = append(got, r) }}
		passed, _ := io.ReadAll(watched)
		_ = watched.Close()
		if want.id, want.input, want.cacheRead = "m", 3, 4; string(passed) != body || len(got) != 1 || got[0] != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

// BenchmarkObserve measures what a call costs with no exporter, and with metrics alone.
func BenchmarkObserve(b *testing.B) {
	for name, provider := range map[string]metric.MeterProvider{
		"off": metricnoop.NewMeterProvider(), "metrics": sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader())),
	} {
		b.Run(name, func(b *testing.B) {
			t := New(&Options{TracerProvider: tracenoop.NewTracerProvider(), MeterProvider: provider})
			call, record := &toolcrib.Call{Door: mcpDoor}, &toolcrib.AuditRecord{Tool: "echo", Door: mcpDoor, Effect: toolcrib.Read, Outcome: "ok"}
			for b.Loop() {
				_, end := t.Observe(b.Context(), call)
				end(record)
			}
		})
	}
}

func TestReadsAndPromptsHaveTheirOwnMethods(t *testing.T) {
	r := newRig(t, false)
	empty := func(context.Context, *toolcrib.Fetch) (toolcrib.Result, error) { return toolcrib.Result{}, nil }
	tool := toolcrib.Func("resources", "Is a tool.", func(context.Context, struct{}) (string, error) { return "", nil })
	crib, err := toolcrib.New(t.Context(), &toolcrib.Options{Observe: r.Observe}, tool.ReadOnly(),
		toolcrib.Resource{URI: "notes://private", Name: "notes", Read: empty},
		toolcrib.Prompt{Name: "review", Get: empty})
	if err != nil {
		t.Fatal(err)
	}
	defer crib.Close()
	door := crib.Door("mcp")
	_, readErr := door.ReadResource(t.Context(), toolcrib.Fetch{Name: "notes://private"})
	_, promptErr := door.GetPrompt(t.Context(), toolcrib.Fetch{Name: "review"})
	_, callErr := door.Dispatch(t.Context(), toolcrib.Call{Tool: "resources", Content: &toolcrib.Content{}})
	if err := errors.Join(readErr, promptErr, callErr); err != nil {
		t.Fatal(err)
	}
	holds(t, r.report(t),
		"resources/read|Unset|mcp.method.name=resources/read,",
		"prompts/get|Unset|mcp.method.name=prompts/get,",
		"tools/call resources|Unset|gen_ai.operation.name=execute_tool,",
		"mcp.server.operation.duration{mcp.method.name=resources/read} 1",
		"mcp.server.operation.duration{mcp.method.name=prompts/get} 1",
		"gen_ai.tool.name=resources,mcp.method.name=tools/call} 1",
		"toolcrib.call.duration{gen_ai.tool.name=resources,toolcrib.door=mcp,toolcrib.outcome=ok} 1",
		"toolcrib.call.duration{mcp.method.name=resources/read,toolcrib.content=resources,",
		"!private")
}
