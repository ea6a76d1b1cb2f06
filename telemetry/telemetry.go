// Package telemetry reports tool calls and model requests to OpenTelemetry, under
// the GenAI and MCP semantic conventions.
//
// Give [Telemetry.Observe] to toolcrib.Options and [Telemetry.ClientOption] to the
// Anthropic client. Prompts and results are never recorded, and inputs only on request.
// The package uses the OpenTelemetry API alone: the program chooses the exporters.
package telemetry

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolcrib/toolcrib/internal/traceparent"
)

const scope = "github.com/toolcrib/toolcrib"

// The keys that more than one kind of span or metric has.
const (
	keyOperation    = attribute.Key("gen_ai.operation.name")
	keyConversation = attribute.Key("gen_ai.conversation.id")
	keyError        = attribute.Key("error.type")
)

// Options configure a [Telemetry]. Every field has a default.
type Options struct {
	// The providers are by default the global ones.
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
	// Inputs puts each call's input on its span, masked as in the audit trail.
	Inputs bool
}

// Telemetry makes spans and metrics. It is safe for concurrent use, and may serve many Cribs.
type Telemetry struct {
	tracer trace.Tracer
	inputs bool

	toolTime  metric.Float64Histogram
	mcpTime   metric.Float64Histogram
	modelTime metric.Float64Histogram
	tokens    metric.Int64Histogram

	tools  *labelValues
	doors  *labelValues
	models *labelValues
	series sync.Map // callLabels -> *callSeries
}

// New returns a Telemetry. opts may be nil.
func New(opts *Options) *Telemetry {
	o := cmp.Or(opts, &Options{})
	meter := cmp.Or(o.MeterProvider, otel.GetMeterProvider()).Meter(scope)
	return &Telemetry{
		tracer:    cmp.Or(o.TracerProvider, otel.GetTracerProvider()).Tracer(scope),
		inputs:    o.Inputs,
		toolTime:  durationHistogram(meter, "toolcrib.call.duration", "Calls through any door."),
		mcpTime:   durationHistogram(meter, "mcp.server.operation.duration", "Calls, reads and prompts over MCP."),
		modelTime: durationHistogram(meter, "gen_ai.client.operation.duration", "Requests to the model."),
		tokens:    tokenHistogram(meter),
		tools:     newLabelValues(2000),
		doors:     newLabelValues(20),
		models:    newLabelValues(100),
	}
}

func durationHistogram(meter metric.Meter, name, description string) metric.Float64Histogram {
	histogram, err := meter.Float64Histogram(name,
		metric.WithUnit("s"),
		metric.WithDescription(description),
		metric.WithExplicitBucketBoundaries(0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300))
	if err != nil {
		otel.Handle(err) // the instrument works regardless
	}
	return histogram
}

func tokenHistogram(meter metric.Meter) metric.Int64Histogram {
	histogram, err := meter.Int64Histogram("gen_ai.client.token.usage",
		metric.WithUnit("{token}"),
		metric.WithDescription("Tokens of each request to the model."),
		metric.WithExplicitBucketBoundaries(
			1, 4, 16, 64, 256, 1<<10, 1<<12, 1<<14, 1<<16, 1<<18, 1<<20, 1<<22, 1<<24, 1<<26))
	if err != nil {
		otel.Handle(err) // the instrument works regardless
	}
	return histogram
}

// Run starts the span of a run, under which its model requests and tool calls fall.
func (t *Telemetry) Run(ctx context.Context) (_ context.Context, end func(runID string, failed bool)) {
	const operation = "invoke_agent"
	ctx, span := t.tracer.Start(ctx, operation, trace.WithAttributes(keyOperation.String(operation), provider))
	return ctx, func(runID string, failed bool) {
		if runID != "" {
			span.SetAttributes(keyConversation.String(runID))
		}
		if failed {
			fail(span, other)
		}
		span.End()
	}
}

// Handler lets the calls of a request continue the trace in its headers. It is not
// needed where other middleware does that.
func Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header["Traceparent"] != nil {
			ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
			r = r.WithContext(ctx)
		}
		next.ServeHTTP(w, r)
	})
}

// propagate makes the requests that are sent in ctx carry its trace context.
func propagate(ctx context.Context) context.Context {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ctx
	}
	fields := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, fields)
	return traceparent.With(ctx, traceparent.Fields{
		Parent: fields[traceparent.ParentKey],
		State:  fields[traceparent.StateKey],
	})
}

// fail gives the kind of a failure and no message, which could quote content.
func fail(span trace.Span, kind string) {
	span.SetAttributes(keyError.String(kind))
	span.SetStatus(codes.Error, "")
}

// other stands for any value that has no label of its own.
const other = "_OTHER"

// labelValues bounds the cardinality of a label, to the values that were seen first.
type labelValues struct {
	limit int

	mu    sync.Mutex
	known map[string]bool
}

func newLabelValues(limit int) *labelValues {
	return &labelValues{limit: limit, known: map[string]bool{}}
}

// bounded returns value, or [other] if the label has too many values already.
func (l *labelValues) bounded(value string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.known[value] && len(l.known) == l.limit {
		return other
	}
	l.known[value] = true
	return value
}
