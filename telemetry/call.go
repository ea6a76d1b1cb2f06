package telemetry

import (
	"bytes"
	"context"
	"slices"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/internal/mcpwire"
	"github.com/toolcrib/toolcrib/internal/traceparent"
)

const (
	mcpDoor     = "mcp"
	executeTool = "execute_tool"
	// notRun is the outcome of a call that waits for approval, or could not be taken.
	notRun = "not_run"

	methodCall   = "tools/call"
	methodRead   = "resources/read"
	methodPrompt = "prompts/get"

	keyTool    = attribute.Key("gen_ai.tool.name")
	keyMethod  = attribute.Key("mcp.method.name")
	keyContent = attribute.Key("toolcrib.content")
	keyDoor    = attribute.Key("toolcrib.door")
	keyOutcome = attribute.Key("toolcrib.outcome")
)

// Observe is the value of toolcrib.Options.Observe. A call continues the trace in
// its MCP _meta or else in its context, and HTTP tools and mounted servers are told of it.
func (t *Telemetry) Observe(ctx context.Context, call *toolcrib.Call) (_ context.Context, end func(*toolcrib.AuditRecord)) {
	var opts []trace.SpanStartOption
	if call.Door == mcpDoor {
		ctx, opts = continueClientTrace(ctx, call)
	}
	ctx, span := t.tracer.Start(ctx, operationOf(call), opts...)
	return propagate(ctx), func(record *toolcrib.AuditRecord) {
		if record != nil {
			t.measure(ctx, call, record)
		}
		if span.IsRecording() {
			t.describe(span, call, record)
		}
		span.End()
	}
}

// methodOf returns the MCP method that a call has, or would have over MCP.
func methodOf(call *toolcrib.Call) string {
	switch {
	case call.Content == nil:
		return methodCall
	case call.Content.Prompts:
		return methodPrompt
	}
	return methodRead
}

// operationOf returns the start of the name of a call's span.
func operationOf(call *toolcrib.Call) string {
	if call.Content == nil && call.Door != mcpDoor {
		return executeTool
	}
	return methodOf(call)
}

var asServer = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer)}

// continueClientTrace prefers the parent in _meta to that of the transport, which becomes a link.
func continueClientTrace(ctx context.Context, call *toolcrib.Call) (context.Context, []trace.SpanStartOption) {
	if !bytes.Contains(call.Wire.JSON, []byte(traceparent.ParentKey)) {
		return ctx, asServer
	}
	meta := gjson.ParseBytes(mcpwire.ClientOf(&call.Peer).Meta)
	fields := propagation.MapCarrier{
		traceparent.ParentKey: meta.Get(traceparent.ParentKey).Str,
		traceparent.StateKey:  meta.Get(traceparent.StateKey).Str,
	}
	transport := trace.LinkFromContext(ctx)
	ctx = propagation.TraceContext{}.Extract(ctx, fields)
	if !transport.SpanContext.IsValid() || transport.SpanContext.Equal(trace.SpanContextFromContext(ctx)) {
		return ctx, asServer
	}
	return ctx, append(slices.Clip(asServer), trace.WithLinks(transport))
}

// describe gives a span its name and attributes. record is nil if the call has not ended.
func (t *Telemetry) describe(span trace.Span, call *toolcrib.Call, record *toolcrib.AuditRecord) {
	if record == nil {
		record = &toolcrib.AuditRecord{Tool: cut.Short(call.Tool, keys.MaxID), Outcome: notRun}
	} else if failed(record.Outcome) {
		fail(span, record.Outcome)
	}

	attrs := make([]attribute.KeyValue, 0, 16)
	add := func(key attribute.Key, value string) {
		if value != "" {
			attrs = append(attrs, key.String(cut.Short(value, keys.MaxID)))
		}
	}
	if call.Content != nil {
		add(keyContent, record.Tool)
	} else {
		add(keyOperation, executeTool)
		add("gen_ai.tool.call.id", call.ID)
	}
	if call.Content == nil && !isUnknownTool(record) {
		span.SetName(operationOf(call) + " " + record.Tool)
		add(keyTool, record.Tool)
	}
	if call.Door == mcpDoor {
		add(keyMethod, methodOf(call))
		add("mcp.protocol.version", mcpwire.ClientOf(&call.Peer).Version)
	}
	add(keyConversation, call.Run)
	add(keyDoor, call.Door)
	add(keyOutcome, record.Outcome)
	add("toolcrib.caller", call.Caller.ID)
	add("toolcrib.effect", string(record.Effect))
	add("toolcrib.decision", string(record.Decision))
	add("toolcrib.approval", record.Approval)
	if t.inputs && record.Input != nil {
		attrs = append(attrs, attribute.String("gen_ai.tool.call.arguments", string(record.Input)))
	}
	span.SetAttributes(attrs...)
}

func failed(outcome string) bool {
	return outcome != toolcrib.OutcomeOK && outcome != toolcrib.OutcomeQuestion
}

// isUnknownTool reports whether the caller made the name up. Every real tool has an effect.
func isUnknownTool(record *toolcrib.AuditRecord) bool {
	return record.Effect == "" && record.Outcome != notRun
}

type callLabels struct{ method, tool, door, outcome string }

// callSeries caches the attributes of the two metrics, which are costly to sort for each call.
type callSeries struct{ call, mcp []metric.RecordOption }

func (t *Telemetry) measure(ctx context.Context, call *toolcrib.Call, record *toolcrib.AuditRecord) {
	labels := callLabels{method: methodOf(call), tool: record.Tool, door: record.Door, outcome: record.Outcome}
	if isUnknownTool(record) {
		labels.tool = other
	}
	series := t.seriesOf(labels)
	t.toolTime.Record(ctx, record.Duration.Seconds(), series.call...)
	if record.Door == mcpDoor {
		t.mcpTime.Record(ctx, record.Duration.Seconds(), series.mcp...)
	}
}

func (t *Telemetry) seriesOf(labels callLabels) *callSeries {
	if series, ok := t.series.Load(labels); ok {
		return series.(*callSeries)
	}
	labels.tool = t.tools.bounded(labels.tool)
	labels.door = t.doors.bounded(labels.door)

	call := []attribute.KeyValue{keyDoor.String(labels.door), keyOutcome.String(labels.outcome)}
	mcp := []attribute.KeyValue{keyMethod.String(labels.method)}
	if labels.method == methodCall {
		call = append(call, keyTool.String(labels.tool))
		mcp = append(mcp, keyTool.String(labels.tool), keyOperation.String(executeTool))
	} else {
		call = append(call, keyMethod.String(labels.method), keyContent.String(labels.tool))
	}
	if failed(labels.outcome) {
		mcp = append(mcp, keyError.String(labels.outcome))
	}
	series := &callSeries{
		call: []metric.RecordOption{metric.WithAttributes(call...)},
		mcp:  []metric.RecordOption{metric.WithAttributes(mcp...)},
	}
	t.series.Store(labels, series)
	return series
}
