// Package export sets up the OpenTelemetry SDK for the binary: OTLP over HTTP as
// the standard variables ask, and Prometheus's format for scrapers.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	promexporter "go.opentelemetry.io/otel/exporters/prometheus"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
	"golang.org/x/sync/errgroup"

	"github.com/toolcrib/toolcrib/internal/keys"
	"github.com/toolcrib/toolcrib/telemetry"
)

const (
	flushWithin = 3 * time.Second // a collector that is down must not hold up a command for long
	maxSeries   = 10_000          // of one metric
)

// Exporters are a Telemetry and the places that it reports to.
type Exporters struct {
	*telemetry.Telemetry
	// Metrics answers a scraper, if that was asked for.
	Metrics http.Handler

	log       *slog.Logger
	shutdowns []func(context.Context) error
}

// Start sets up the exporters that the environment asks for and, with scrape, Metrics.
// It never fails: whatever cannot be exported is logged, and calls go on.
func Start(version string, scrape bool, log *slog.Logger) *Exporters {
	e := &Exporters{log: log, Metrics: http.NotFoundHandler()}
	opts := &telemetry.Options{
		TracerProvider: tracenoop.NewTracerProvider(),
		MeterProvider:  metricnoop.NewMeterProvider(),
		Inputs:         setting("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT") == "true",
	}
	traces := e.wanted("TRACES")
	metrics := e.wanted("METRICS")
	if traces || metrics || scrape {
		otel.SetErrorHandler(otel.ErrorHandlerFunc(e.warn))
		about, err := describeProcess(version)
		e.warn(err)
		if traces {
			e.warn(e.startTraces(opts, about))
		}
		if metrics || scrape {
			e.warn(e.startMetrics(opts, about, metrics, scrape))
		}
	}
	e.Telemetry = telemetry.New(opts)
	return e
}

func describeProcess(version string) (*resource.Resource, error) {
	defaults := resource.WithAttributes(
		attribute.String("service.name", "toolcrib"),
		attribute.String("service.version", version),
		attribute.String("service.instance.id", keys.NewID("")), // or the metrics of replicas would collide
	)
	// The environment comes last, and so overrides the defaults.
	return resource.New(context.Background(), defaults, resource.WithTelemetrySDK(), resource.WithFromEnv())
}

func setting(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }

// wanted reports whether a signal is to be sent by OTLP.
func (e *Exporters) wanted(signal string) bool {
	otlp := func(key string) string {
		return cmp.Or(setting("OTEL_EXPORTER_OTLP_"+signal+"_"+key), setting("OTEL_EXPORTER_OTLP_"+key))
	}
	variable := "OTEL_" + signal + "_EXPORTER"
	exporter := setting(variable)
	disabled := setting("OTEL_SDK_DISABLED") == "true" || exporter == "none"
	configured := exporter != "" || otlp("ENDPOINT") != ""
	if disabled || !configured {
		return false
	}
	if exporter != "" && !strings.Contains(exporter, "otlp") {
		e.warn(fmt.Errorf("%s is %q; only otlp and none are supported", variable, exporter))
		return false
	}
	if otlp("PROTOCOL") == "grpc" {
		e.warn(fmt.Errorf("no %s are sent over gRPC; set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, "+
			"and use the collector's HTTP port", strings.ToLower(signal)))
		return false
	}
	return true
}

func (e *Exporters) startTraces(opts *telemetry.Options, about *resource.Resource) error {
	exporter, err := otlptracehttp.New(context.Background())
	if err != nil {
		return err
	}
	provider := trace.NewTracerProvider(trace.WithResource(about), trace.WithBatcher(exporter))
	opts.TracerProvider = provider
	e.shutdowns = append(e.shutdowns, provider.Shutdown)
	return nil
}

func (e *Exporters) startMetrics(opts *telemetry.Options, about *resource.Resource, push, scrape bool) error {
	options := []metric.Option{metric.WithResource(about), metric.WithCardinalityLimit(maxSeries)}
	if scrape {
		registry := prometheus.NewRegistry()
		reader, err := promexporter.New(promexporter.WithRegisterer(registry), promexporter.WithoutScopeInfo())
		if err != nil {
			return err
		}
		registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		options = append(options, metric.WithReader(reader))
		e.Metrics = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	}
	if push {
		exporter, err := otlpmetrichttp.New(context.Background())
		if err != nil {
			e.warn(err) // scraping still works
		} else {
			options = append(options, metric.WithReader(metric.NewPeriodicReader(exporter)))
		}
	}
	provider := metric.NewMeterProvider(options...)
	opts.MeterProvider = provider
	e.shutdowns = append(e.shutdowns, provider.Shutdown)
	return nil
}

// Flush sends what is left, and ends the export.
func (e *Exporters) Flush() {
	ctx, cancel := context.WithTimeout(context.Background(), flushWithin)
	defer cancel()
	var all errgroup.Group
	for _, shutdown := range e.shutdowns {
		all.Go(func() error { return shutdown(ctx) })
	}
	e.warn(all.Wait())
}

func (e *Exporters) warn(err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		e.log.Warn("telemetry: " + err.Error())
	}
}

// Exporting reports whether anything is exported.
func (e *Exporters) Exporting() bool { return len(e.shutdowns) > 0 }
