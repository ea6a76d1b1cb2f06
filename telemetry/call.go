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
	mcpMethod   = "tools/call"
	executeTool = "execute_tool"

	keyTool    = attribute.Key("gen_ai.tool.name")
	keyMethod  = attribute.Key("mcp.method.name")
	keyDoor    = attribute.Key("toolcrib.door")
	keyOutcome = attribute.Key("toolcrib.outcome")
)

// Observe is the value of toolcrib.Options.Observe. A call continues the trace in
// its MCP _meta or else in its context, and HTTP tools and mounted servers are told of it.
func (t *Telemetry) Observe(ctx context.Context, call *toolcrib.Call) (_ context.Context, end func(*toolcrib.AuditRecord)) {
	name, opts := executeTool, []trace.SpanStartOption(nil)
	if call.Door == mcpDoor {
		name = mcpMethod
		ctx, opts = fromClient(ctx, call)
	}
	ctx, span := t.tracer.Start(ctx, name, opts...)
	return passOn(ctx), func(record *toolcrib.AuditRecord) {
		if record != nil {
			t.measure(ctx, record)
		}
		if span.IsRecording() {
			t.describe(span, name, call, record)
		}
		span.End()
	}
}

var asServer = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer)}

// fromClient prefers the parent in _meta to that of the transport, which becomes a link.
func fromClient(ctx context.Context, call *toolcrib.Call) (context.Context, []trace.SpanStartOption) {
	if !bytes.Contains(call.Wire.JSON, []byte(traceparent.ParentKey)) {
		return ctx, asServer
	}
	meta, fields := gjson.ParseBytes(mcpwire.ClientOf(&call.Peer).Meta), propagation.MapCarrier{}
	for _, key := range []string{traceparent.ParentKey, traceparent.StateKey} {
		fields[key] = meta.Get(key).Str
	}
	transport := trace.LinkFromContext(ctx)
	ctx = propagation.TraceContext{}.Extract(ctx, fields)
	if !transport.SpanContext.IsValid() || transport.SpanContext.Equal(trace.SpanContextFromContext(ctx)) {
		return ctx, asServer
	}
	return ctx, append(slices.Clip(asServer), trace.WithLinks(transport))
}

func (t *Telemetry) describe(span trace.Span, name string, call *toolcrib.Call, record *toolcrib.AuditRecord) {
	attrs := make([]attribute.KeyValue, 0, 16)
	add := func(key attribute.Key, value string) {
		if value != "" {
			attrs = append(attrs, key.String(cut.Short(value, keys.MaxID)))
		}
	}
	add(keyOperation, executeTool)
	add("gen_ai.tool.call.id", call.ID)
	add(keyConversation, call.Run)
	add(keyDoor, call.Door)
	add("toolcrib.caller", call.Caller.ID)
	if call.Door == mcpDoor {
		add(keyMethod, mcpMethod)
		add("mcp.protocol.version", mcpwire.ClientOf(&call.Peer).Version)
	}
	if record == nil { // it waits for approval, or could not be taken
		record = &toolcrib.AuditRecord{Tool: cut.Short(call.Tool, keys.MaxID), Outcome: "not_run"}
	} else if failed(record.Outcome) {
		fail(span, record.Outcome)
	}
	if !namesNoTool(record) {
		span.SetName(name + " " + record.Tool)
		add(keyTool, record.Tool)
	}
	add(keyOutcome, record.Outcome)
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

// namesNoTool reports whether the name is the caller's invention. Every tool has an effect.
func namesNoTool(record *toolcrib.AuditRecord) bool {
	return record.Effect == "" && record.Outcome != "not_run"
}

type callLabels struct{ tool, door, outcome string }

// callSeries are the attributes of the two metrics, which are costly to sort for each call.
type callSeries struct{ call, mcp []metric.RecordOption }

func (t *Telemetry) measure(ctx context.Context, record *toolcrib.AuditRecord) {
	labels := callLabels{record.Tool, record.Door, record.Outcome}
	if namesNoTool(record) {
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
	labels.tool, labels.door = t.tools.admit(labels.tool), t.doors.admit(labels.door)
	mcp := []attribute.KeyValue{keyOperation.String(executeTool), keyMethod.String(mcpMethod), keyTool.String(labels.tool)}
	if failed(labels.outcome) {
		mcp = append(mcp, keyError.String(labels.outcome))
	}
	series := &callSeries{
		call: []metric.RecordOption{metric.WithAttributes(keyTool.String(labels.tool), keyDoor.String(labels.door), keyOutcome.String(labels.outcome))},
		mcp:  []metric.RecordOption{metric.WithAttributes(mcp...)},
	}
	t.series.Store(labels, series)
	return series
}
