package telemetry_test

import (
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/toolcrib/toolcrib"
	"github.com/toolcrib/toolcrib/telemetry"
)

func Example() {
	ctx := context.Background()
	spans := tracetest.NewSpanRecorder() // in place of an exporter
	t := telemetry.New(&telemetry.Options{TracerProvider: trace.NewTracerProvider(trace.WithSpanProcessor(spans))})

	ping := toolcrib.Func("ping", "Answers pong.", func(context.Context, struct{}) (string, error) { return "pong", nil })
	crib, err := toolcrib.New(ctx, &toolcrib.Options{Observe: t.Observe}, ping)
	if err != nil {
		log.Fatal(err)
	}
	defer crib.Close()

	_, _ = crib.Dispatch(ctx, toolcrib.Call{Tool: "ping"})
	fmt.Println(spans.Ended()[0].Name())
	// Output: execute_tool ping
}
