package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// These are the defaults of OpenTelemetry's batch processor.
const (
	spanBatch = 512
	spanQueue = 2048
)

// A Tracer sends spans to a collector in batches, as OTLP/HTTP JSON. OpenTelemetry's own exporter links gRPC, which
// every command would pay for in size and in time to start, with traces on or off.
type Tracer struct {
	endpoint      string
	header        http.Header
	resource      attributes
	timeout       time.Duration
	share         float64 // of the traces that are kept
	followsParent bool    // a client's choice overrides the share
	log           *slog.Logger

	mu      sync.Mutex
	queue   []span
	dropped int
	full    chan struct{}
	stop    chan struct{}
	worker  sync.WaitGroup
}

// NewTracer starts a Tracer if the standard OTEL_ variables ask for one, and otherwise returns nil.
func NewTracer(version string, log *slog.Logger) (*Tracer, error) {
	endpoint := tracesEndpoint()
	if endpoint == "" {
		return nil, nil
	}
	if exporterSetting("PROTOCOL") == "grpc" {
		return nil, errors.New("tsugi sends OTLP over HTTP, not gRPC; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/json, " +
			"and OTEL_EXPORTER_OTLP_TRACES_ENDPOINT to the collector's HTTP port, such as http://localhost:4318/v1/traces")
	}
	if address, err := url.Parse(endpoint); err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("the OTLP endpoint must be a URL that starts with http:// or https://")
	}
	t := &Tracer{
		endpoint: endpoint, header: http.Header{}, resource: resource(version), log: log,
		timeout: milliseconds(exporterSetting("TIMEOUT"), 10*time.Second),
		full:    make(chan struct{}, 1), stop: make(chan struct{}),
	}
	if err := t.readSampler(); err != nil {
		return nil, err
	}
	for name, value := range pairs(exporterSetting("HEADERS")) {
		t.header.Set(name, value)
	}
	t.header.Set("Content-Type", "application/json")
	t.worker.Go(func() { t.run(milliseconds(os.Getenv("OTEL_BSP_SCHEDULE_DELAY"), 5*time.Second)) })
	return t, nil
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

func (t *Tracer) readSampler() (err error) {
	sampler := cmp.Or(os.Getenv("OTEL_TRACES_SAMPLER"), "parentbased_always_on")
	sampler, t.followsParent = strings.CutPrefix(sampler, "parentbased_")
	switch sampler {
	case "always_off":
	case "always_on":
		t.share = 1
	case "traceidratio":
		if t.share, err = strconv.ParseFloat(cmp.Or(os.Getenv("OTEL_TRACES_SAMPLER_ARG"), "1"), 64); err != nil {
			return errors.New("OTEL_TRACES_SAMPLER_ARG must be a number from 0 to 1")
		}
	default:
		return errors.New("OTEL_TRACES_SAMPLER must be always_on, always_off or traceidratio, with or without parentbased_")
	}
	return nil
}

func resource(version string) (a attributes) {
	all := pairs(os.Getenv("OTEL_RESOURCE_ATTRIBUTES"))
	all["service.name"] = cmp.Or(os.Getenv("OTEL_SERVICE_NAME"), all["service.name"], "tsugi")
	all["service.version"] = cmp.Or(all["service.version"], version)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		a.text(key, all[key])
	}
	return a
}

// pairs reads a list such as a=1,b=two%20words.
func pairs(list string) map[string]string {
	all := map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		if name, value, ok := strings.Cut(pair, "="); ok {
			decoded, _ := url.PathUnescape(value)
			all[strings.TrimSpace(name)] = strings.TrimSpace(cmp.Or(decoded, value))
		}
	}
	return all
}

func milliseconds(setting string, otherwise time.Duration) time.Duration {
	if d, err := time.ParseDuration(setting + "ms"); err == nil && d > 0 {
		return d
	}
	return otherwise
}

// enqueue never waits: while a collector is slow, spans are dropped and requests go on.
func (t *Tracer) enqueue(spans []span) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.queue) >= spanQueue {
		t.dropped += len(spans)
		return
	}
	if t.queue = append(t.queue, spans...); len(t.queue) >= spanBatch {
		select {
		case t.full <- struct{}{}:
		default:
		}
	}
}

// Close sends the spans that are still queued. A nil Tracer has none.
func (t *Tracer) Close() {
	if t != nil {
		close(t.stop)
		t.worker.Wait()
	}
}

func (t *Tracer) run(delay time.Duration) {
	failing := false // so that an outage is logged once
	for tick, stopped := time.Tick(delay), false; !stopped; {
		select {
		case <-tick:
		case <-t.full:
		case <-t.stop:
			stopped = true
		}
		t.mu.Lock()
		spans, dropped := t.queue, t.dropped
		t.queue, t.dropped = nil, 0
		t.mu.Unlock()
		if len(spans) == 0 {
			continue
		}
		err := t.export(spans)
		if err == nil && dropped > 0 {
			err = fmt.Errorf("the collector is too slow, and %d did not fit the queue", dropped)
		}
		if err != nil && !failing {
			t.log.Warn("spans are being lost", "error", err)
		}
		failing = err != nil
	}
}

// export tries again for as long as the timeout allows, if the collector asks for that.
func (t *Tracer) export(spans []span) error {
	var message exportRequest
	all := &message.Resources[0]
	all.Resource.Attributes, all.Scopes[0].Scope.Name, all.Scopes[0].Spans = t.resource, "tsugi", spans
	body, err := json.Marshal(&message, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), t.timeout)
	defer cancel()
	for wait := 100 * time.Millisecond; ; wait *= 2 {
		status, err := t.post(ctx, body)
		if err != nil || status/100 == 2 {
			return err
		}
		if status == http.StatusTooManyRequests || status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout {
			select {
			case <-time.After(wait):
				continue
			case <-ctx.Done():
			}
		}
		return fmt.Errorf("the collector answered HTTP %d", status)
	}
}

// collector follows no redirect, which could take a key in the headers elsewhere.
var collector = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (t *Tracer) post(ctx context.Context, body []byte) (status int, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, t.endpoint, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.Header = t.header
	resp, err := collector.Do(req)
	if err != nil {
		return 0, errors.Unwrap(err) // without the URL, which may hold a key
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body) // so that the connection can be used again
	return resp.StatusCode, nil
}
