// Package traceparent carries a call's W3C trace context to the tools that pass it
// on, so that they need not link OpenTelemetry.
package traceparent

import (
	"context"
	"net/http"
)

// The names of the two fields, in HTTP headers and in MCP's _meta.
const (
	ParentKey = "traceparent"
	StateKey  = "tracestate"
)

// Fields are a trace context as it is sent.
type Fields struct{ Parent, State string }

type contextKey struct{}

// With returns a context whose requests carry f.
func With(ctx context.Context, f Fields) context.Context {
	return context.WithValue(ctx, contextKey{}, f)
}

// From returns the context's fields, which are empty outside a trace.
func From(ctx context.Context) Fields {
	f, _ := ctx.Value(contextKey{}).(Fields)
	return f
}

// SetHeader puts the context's fields in h, unless that has a trace context.
func SetHeader(ctx context.Context, h http.Header) {
	f := From(ctx)
	if f.Parent == "" || h.Get(ParentKey) != "" {
		return
	}
	h.Set(ParentKey, f.Parent)
	if f.State != "" {
		h.Set(StateKey, f.State)
	}
}
