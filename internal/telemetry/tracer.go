package telemetry

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// flushTime is how long a shutdown waits for the collector.
const flushTime = 2 * time.Second

// A Tracer sends spans to a collector, through OpenTelemetry's SDK.
type Tracer struct {
	tracer   trace.Tracer
	provider *sdk.TracerProvider
	exporter *exporter
}

// NewTracer starts a Tracer if the standard OTEL_ variables ask for one, and otherwise returns nil.
func NewTracer(ctx context.Context, version string, log *slog.Logger) (*Tracer, error) {
	endpoint := tracesEndpoint()
	if endpoint == "" {
		return nil, nil
	}
	if exporterSetting("PROTOCOL") == "grpc" {
		return nil, errors.New("tsugi sends OTLP over HTTP, not gRPC; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf, " +
			"and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT to the collector's HTTP port, such as http://localhost:4318/v1/traces")
	}
	address, err := url.Parse(endpoint)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("the OTLP endpoint must be a URL that starts with http:// or https://")
	}

	// The SDK has one logger and one error handler for the whole process.
	e := &exporter{endpoint: address, log: log}
	otel.SetLogger(logr.FromSlogHandler(sdkLog{log.Handler(), e}))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("OpenTelemetry: " + err.Error()) }))
	if err := e.start(ctx); err != nil {
		return nil, err
	}
	service, _ := resource.New(ctx, // the provider reads the variables again, and reports what is wrong with them
		resource.WithAttributes(attribute.String("service.name", "tsugi"), attribute.String("service.version", version)),
		resource.WithFromEnv())
	// Left to read these four itself, the SDK spins on a delay of 0 and panics on a negative size.
	provider := sdk.NewTracerProvider(sdk.WithResource(service), sdk.WithBatcher(e,
		sdk.WithBatchTimeout(milliseconds(os.Getenv("OTEL_BSP_SCHEDULE_DELAY"), 5*time.Second)),
		sdk.WithExportTimeout(milliseconds(exporterSetting("TIMEOUT"), 10*time.Second)),
		sdk.WithMaxQueueSize(sdk.DefaultMaxQueueSize), sdk.WithMaxExportBatchSize(sdk.DefaultMaxExportBatchSize)))
	return &Tracer{provider.Tracer("tsugi"), provider, e}, nil
}

// Close sends the spans that are still queued. A nil Tracer has none.
func (t *Tracer) Close() {
	if t == nil {
		return
	}
	// A deadline on the provider would leave its exports running. Stopping the exporter fails them, and they are logged.
	ctx := context.Background()
	defer time.AfterFunc(flushTime, func() { _ = t.exporter.Shutdown(ctx) }).Stop()
	_ = t.provider.Shutdown(ctx) // both fail only if the context ends
}

// tracesEndpoint returns where spans are to go, or "" if traces are off.
func tracesEndpoint() string {
	exporters, base := os.Getenv("OTEL_TRACES_EXPORTER"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")
	named := strings.Contains(exporters, "otlp")
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || exporters != "" && !named {
		return ""
	}
	if whole := os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"); whole != "" || base == "" && !named {
		return whole
	}
	return strings.TrimSuffix(cmp.Or(base, "http://localhost:4318"), "/") + "/v1/traces"
}

func exporterSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

func milliseconds(setting string, otherwise time.Duration) time.Duration {
	if d, err := time.ParseDuration(setting + "ms"); err == nil && d > 0 {
		return d
	}
	return otherwise
}

// sdkLog passes on the SDK's errors without their details, which quote the variables and so any key in them.
type sdkLog struct {
	slog.Handler
	exporter *exporter
}

func (sdkLog) Enabled(context.Context, slog.Level) bool { return true }

func (l sdkLog) Handle(ctx context.Context, line slog.Record) error {
	if line.Level >= slog.LevelError && line.Message != "escape header value" { // func headers takes a bare %
		return l.Handler.Handle(ctx, slog.NewRecord(line.Time, slog.LevelWarn, "OpenTelemetry: cannot "+line.Message, 0))
	}
	for attr := range line.Attrs {
		if attr.Key == "total_dropped" { // only this debug line, before each export, tells of a full queue
			l.exporter.dropped, _ = attr.Value.Any().(uint64)
		}
	}
	return nil
}
