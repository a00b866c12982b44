package telemetry

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"tsugi/internal/config"
	"tsugi/internal/store"
)

// startTracer returns a Tracer and its log. In the variables, HOST stands for the collector's, which is the endpoint
// unless they name another.
func startTracer(t *testing.T, collector http.Handler, variables ...string) (*Tracer, *strings.Builder) {
	t.Helper()
	server := httptest.NewServer(collector)
	t.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("OTEL_"+name, strings.ReplaceAll(value, "HOST", server.Listener.Addr().String()))
	}
	log := new(strings.Builder)
	tracer, err := NewTracer(t.Context(), "1.2.3", slog.New(slog.NewTextHandler(log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	return tracer, log
}

// traceRequests makes the spans of n requests for a model.
func traceRequests(tracer *Tracer, n int, model string) {
	r, cfg := httptest.NewRequest(http.MethodPost, "/v1/messages", nil), config.Default()
	r.Header.Set("Traceparent", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")
	r.Header.Set("Tracestate", "vendor=state")
	for record := (&store.Request{Requested: model}); n > 0; n-- {
		tracer.trace(r, record, cfg, record.Time)
	}
}

func TestVariablesTakeEffectAndKeysStayOutOfTheLog(t *testing.T) {
	const endpoint, headers = "EXPORTER_OTLP_TRACES_ENDPOINT=", "EXPORTER_OTLP_HEADERS="
	for _, c := range []struct{ variable, sent, logs string }{
		{"SERVICE_NAME=", "1.2.3", ""},
		{"SERVICE_NAME=", "vendor=state", ""},
		{"RESOURCE_ATTRIBUTES=team=red%20two,stray", "red two", "stray"},
		{"EXPORTER_OTLP_PROTOCOL=http/protobuf", "application/x-protobuf", ""},
		{"EXPORTER_OTLP_PROTOCOL=http/json", `"stringValue":"tsugi"`, ""},
		{endpoint + "http://HOST/secret?key=secret", "/secret?key=secret", ""},
		{endpoint + "http://me:secret@HOST", "Basic bWU6c2VjcmV0", ""},
		{headers + "key=secret%", "Key:[secret%]", ""},
		{headers + "secret,Authorization: secret==,a=b", "A:[b]", "parse headers"},
		{"EXPORTER_OTLP_TIMEOUT=soon", "/v1/traces", "parse duration"},
		{"TRACES_SAMPLER=sometimes", "/v1/traces", "unsupported sampler"},
		{"BSP_MAX_QUEUE_SIZE=-1", "/v1/traces", ""},
	} {
		t.Run(c.variable, func(t *testing.T) {
			var sent string
			tracer, log := startTracer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				sent = fmt.Sprint(r.URL, r.Header, string(body))
				http.Error(w, sent, http.StatusUnauthorized)
			}), c.variable)
			traceRequests(tracer, 1, "not UTF-8: \xff"+strings.Repeat("継", 200))
			tracer.Close()
			if logged := log.String(); !strings.Contains(sent, c.sent) || !strings.Contains(logged, c.logs) ||
				!strings.Contains(logged, "HTTP 401") || strings.Contains(logged, "secret") {
				t.Errorf("the collector got %q, and the log is:\n%s", sent, logged)
			}
		})
	}
}

func TestSpansFollowNoRedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another server was sent %v", r.Header)
	}))
	defer elsewhere.Close()
	tracer, log := startTracer(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect),
		"EXPORTER_OTLP_HEADERS=X-Api-Key=secret")
	traceRequests(tracer, 1, "m")
	if tracer.Close(); !strings.Contains(log.String(), "spans are being lost") {
		t.Error("the spans count as delivered")
	}
}

func TestAFullQueueDropsSpansWithAWarning(t *testing.T) {
	release := make(chan struct{})
	tracer, log := startTracer(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	traceRequests(tracer, 3000, "m")
	close(release)
	if err := tracer.provider.ForceFlush(t.Context()); err != nil {
		t.Error(err)
	}
	if tracer.Close(); !strings.Contains(log.String(), "did not fit the queue") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestASilentCollectorHoldsNothingUp(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	tracer, log := startTracer(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }),
		"EXPORTER_OTLP_TIMEOUT=86400000")
	traceRequests(tracer, 3000, "m")
	if tracer.Close(); strings.Count(log.String(), "spans are being lost") != 1 {
		t.Errorf("want one warning, got:\n%s", log)
	}
}
