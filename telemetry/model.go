package telemetry

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolcrib/toolcrib/internal/cut"
	"github.com/toolcrib/toolcrib/internal/traceparent"
)

var provider = attribute.String("gen_ai.provider.name", "anthropic")

// ClientOption gives each Messages request of an Anthropic client a span, and
// measures its time and tokens. Each attempt counts as a request. The SDK's own
// spans do not cover the loop, which posts bytes.
func (t *Telemetry) ClientOption() option.RequestOption {
	return option.WithMiddleware(func(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		if req.Method != http.MethodPost || !strings.HasSuffix(req.URL.Path, "/v1/messages") {
			return next(req)
		}
		c := t.startChat(req)
		req = req.WithContext(c.ctx)
		req.Header = req.Header.Clone() // the next attempt has a span of its own
		traceparent.SetHeader(c.ctx, req.Header)
		resp, err := next(req)
		switch {
		case err != nil:
			c.end(reply{failure: "connection_error"})
		case resp.StatusCode != http.StatusOK:
			c.end(reply{failure: strconv.Itoa(resp.StatusCode)})
		default:
			stream := strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
			resp.Body = &watchedBody{ReadCloser: resp.Body, stream: stream, done: c.end}
		}
		return resp, err
	})
}

// A chat is one request to the model.
type chat struct {
	*Telemetry
	ctx    context.Context
	span   trace.Span
	start  time.Time
	labels []attribute.KeyValue
}

func (t *Telemetry) startChat(req *http.Request) *chat {
	model := modelOf(req)
	labels := []attribute.KeyValue{
		keyOperation.String("chat"),
		provider,
		attribute.String("gen_ai.request.model", t.models.bounded(cmp.Or(model, other))),
	}
	start := time.Now()
	ctx, span := t.tracer.Start(req.Context(), strings.TrimSpace("chat "+model),
		trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(labels...),
		trace.WithAttributes(attribute.String("server.address", req.URL.Hostname())))
	return &chat{Telemetry: t, ctx: propagate(ctx), span: span, start: start, labels: labels}
}

// modelOf returns the model that a request names. The loop puts it first, so the
// rest of the body is read only if the start does not have it.
func modelOf(req *http.Request) string {
	if req.GetBody == nil {
		return ""
	}
	body, err := req.GetBody()
	if err != nil {
		return ""
	}
	defer body.Close()
	data, _ := io.ReadAll(io.LimitReader(body, 4<<10)) // the body is in memory, and cannot fail
	model := gjson.GetBytes(data, "model")
	if !model.Exists() || !strings.HasSuffix(model.Raw, `"`) {
		rest, _ := io.ReadAll(body)
		model = gjson.GetBytes(append(data, rest...), "model")
	}
	return cut.Short(model.Str, 200)
}

func (c *chat) end(r reply) {
	if r.id != "" {
		c.recordUsage(r)
	}
	if r.failure == "" && r.stop == "" {
		r.failure = "incomplete_stream"
	}
	if r.failure != "" {
		fail(c.span, r.failure)
		c.labels = append(c.labels, keyError.String(r.failure))
	} else {
		c.span.SetAttributes(attribute.StringSlice("gen_ai.response.finish_reasons", []string{r.stop}))
	}
	c.modelTime.Record(c.ctx, time.Since(c.start).Seconds(), metric.WithAttributes(c.labels...))
	c.span.End()
}

func (c *chat) recordUsage(r reply) {
	// The API's count of input tokens leaves the cache out, and the convention's does not.
	input := r.input + r.cacheRead + r.cacheWrite
	c.countTokens("input", input)
	c.countTokens("output", r.output)
	c.span.SetAttributes(
		attribute.String("gen_ai.response.id", r.id),
		attribute.String("gen_ai.response.model", r.model),
		attribute.Int64("gen_ai.usage.input_tokens", input),
		attribute.Int64("gen_ai.usage.output_tokens", r.output),
		attribute.Int64("gen_ai.usage.cache_read.input_tokens", r.cacheRead),
		attribute.Int64("gen_ai.usage.cache_write.input_tokens", r.cacheWrite),
	)
}

func (c *chat) countTokens(kind string, count int64) {
	tokenType := attribute.String("gen_ai.token.type", kind)
	c.tokens.Record(c.ctx, count, metric.WithAttributes(c.labels...), metric.WithAttributes(tokenType))
}
