package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/net/http/httpguts"
)

// An exporter is the SDK's, made to keep the collector's keys private and to log an outage once.
type exporter struct {
	sdk.SpanExporter
	endpoint *url.URL
	log      *slog.Logger

	// Only the SDK's batching goroutine uses these.
	dropped, reported uint64
	failing           bool
}

func (e *exporter) start(ctx context.Context) (err error) {
	e.SpanExporter, err = otlptracehttp.New(ctx,
		otlptracehttp.WithHTTPClient(&http.Client{Transport: e}),
		otlptracehttp.WithTLSClientConfig(nil), // the client would not use it, and with http:// it is an error
		otlptracehttp.WithHeaders(headers(exporterSetting("HEADERS"))),
		otlptracehttp.WithRetry(otlptracehttp.RetryConfig{
			Enabled: true, InitialInterval: 100 * time.Millisecond, MaxInterval: 5 * time.Second,
		}))
	return err
}

// headers reads a list such as a=1,b=two%20words. Unlike the SDK, it takes a key with a bare % as it is.
func headers(list string) map[string]string {
	all := map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		name, value, ok := strings.Cut(pair, "=")
		if name = strings.TrimSpace(name); ok && httpguts.ValidHeaderFieldName(name) { // net/http would quote a bad one
			decoded, _ := url.PathUnescape(value)
			all[name] = strings.TrimSpace(cmp.Or(decoded, value))
		}
	}
	return all
}

func (e *exporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // without the URL, which may hold a key
	} else if err == nil && e.dropped > e.reported {
		err = fmt.Errorf("the collector is too slow, and %d did not fit the queue", e.dropped-e.reported)
	}
	if err != nil && !e.failing {
		e.log.Warn("spans are being lost", "error", err.Error())
	}
	e.failing, e.reported = err != nil, e.dropped
	return nil
}

// RoundTrip sends to the whole endpoint, of which the SDK drops the user and the query. It makes an error of any answer
// but a success, as a redirect could take a key elsewhere, and a refusal's body may quote one.
func (e *exporter) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL, r.Host = e.endpoint, ""
	if user := e.endpoint.User; user != nil && r.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		r.SetBasicAuth(user.Username(), password)
	}
	resp, err := http.DefaultTransport.RoundTrip(r)
	if err == nil && resp.StatusCode/100 != 2 {
		resp.Body.Close()
		return nil, statusError(resp.StatusCode)
	}
	return resp, err
}

type statusError int

func (s statusError) Error() string { return fmt.Sprintf("the collector answered HTTP %d", int(s)) }

// Temporary has the SDK try again.
func (s statusError) Temporary() bool {
	return s == http.StatusTooManyRequests || s >= http.StatusBadGateway && s <= http.StatusGatewayTimeout
}
