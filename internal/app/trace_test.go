package app

import (
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"tsugi/internal/script"
)

const clientTrace, clientSpan = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"

const tracedConfig = `store: tsugi.db
backends:
  scripted: {wire: chat, url: "http://%s"}
models:
  small: {backend: scripted, id: small}
  spare: {backend: scripted, id: spare}
routes: [{models: [small, spare]}]
`

// otlpJSON spells an export in OTLP's JSON, which is protobuf's own but for ids in hex.
func otlpJSON(t *testing.T, body []byte) string {
	var export tracepb.TracesData
	if err := proto.Unmarshal(body, &export); err != nil {
		t.Error(err)
	}
	text := jsontext.Value(protojson.MarshalOptions{UseEnumNumbers: true}.Format(&export))
	if err := text.Compact(); err != nil {
		t.Error(err)
	}
	return regexp.MustCompile(`Id":"[^"]*`).ReplaceAllStringFunc(string(text), func(field string) string {
		id, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(field, `Id":"`))
		return fmt.Sprintf(`Id":"%x`, id)
	})
}

// traced makes one request that needs a rescue, stops the server, and returns what the collector got and the log.
// In the environment's values, URL stands for the collector's.
func traced(t *testing.T, environment map[string]string, traceparent string, statuses ...int) (got []string, log string) {
	t.Helper()
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if len(statuses) > 0 {
			w.WriteHeader(statuses[0])
			statuses = statuses[1:]
			return
		}
		got = append(got, r.URL.Path+" "+r.Header.Get("Authorization")+"\n"+otlpJSON(t, body))
	}))
	backend := httptest.NewServer(script.New(script.Fail(500, "private fault"),
		script.Reply{Text: "private reply", Usage: script.Usage{Input: 100, CacheRead: 80, Output: 5}}))
	defer backend.Close()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range environment {
		t.Setenv("OTEL_"+name, strings.ReplaceAll(value, "URL", collector.URL))
	}
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "tsugi.yaml")
	check(os.WriteFile(path, fmt.Appendf(nil, tracedConfig, backend.Listener.Addr()), 0o600))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	var out strings.Builder
	tsugi := &App{Log: slog.New(slog.NewJSONHandler(&out, nil))}
	check(tsugi.Start(t.Context(), Source{Config: path}, listener))
	req, err := http.NewRequest(http.MethodPost, "http://"+listener.Addr().String()+"/v1/chat/completions",
		strings.NewReader(`{"model":"auto","messages":[{"role":"user","content":"private prompt"}]}`))
	check(err)
	req.Header.Set("Traceparent", traceparent)
	resp, err := http.DefaultClient.Do(req)
	check(err)
	resp.Body.Close()
	tsugi.Close()
	collector.Close()
	return got, out.String()
}

func TestTraceHasASpanForTheRequestAndEachAttempt(t *testing.T) {
	got, _ := traced(t, map[string]string{
		"EXPORTER_OTLP_ENDPOINT": "URL/", "EXPORTER_OTLP_HEADERS": "authorization=Bearer%20a+b=, x=y", "SERVICE_NAME": "edge",
	}, "00-"+clientTrace+"-"+clientSpan+"-01", http.StatusServiceUnavailable)
	head, body, _ := strings.Cut(strings.Join(got, ""), "\n")
	var export struct {
		ResourceSpans []struct {
			ScopeSpans []struct {
				Spans []struct {
					TraceID, SpanID, ParentSpanID, Name string
					Attributes                          jsontext.Value
					Status                              struct{ Code int }
				}
			}
		}
	}
	if err := json.Unmarshal([]byte(body), &export, json.MatchCaseInsensitiveNames(true)); err != nil {
		t.Fatal(err)
	}
	spans := export.ResourceSpans[0].ScopeSpans[0].Spans
	if head != "/v1/traces Bearer a+b=" || len(spans) != 3 || strings.Contains(body, "private") || !strings.Contains(body, `"edge"`) {
		t.Fatalf("the collector got %s", got)
	}
	for i, want := range []struct {
		name, parent, attribute string
		status                  int
	}{
		{"POST /v1/chat/completions", clientSpan, `{"key":"tsugi.path","value":{"stringValue":"rescued"}}`, 0},
		{"chat small", spans[0].SpanID, `{"key":"error.type","value":{"stringValue":"down"}}`, 2},
		{"chat spare", spans[0].SpanID, `{"key":"gen_ai.usage.cache_read.input_tokens","value":{"intValue":"80"}}`, 0},
	} {
		if s := spans[i]; s.TraceID != clientTrace || s.Name != want.name || s.ParentSpanID != want.parent ||
			s.Status.Code != want.status || !strings.Contains(string(s.Attributes), want.attribute) {
			t.Errorf("span %d is %+v, want %+v", i, s, want)
		}
	}
}

func TestTraceSettings(t *testing.T) {
	const endpoint, unsampled = "EXPORTER_OTLP_ENDPOINT", "00-" + clientTrace + "-" + clientSpan + "-00"
	for name, c := range map[string]struct {
		environment             map[string]string
		traceparent, sent, logs string
		statuses                []int
	}{
		"own endpoint":   {environment: map[string]string{"EXPORTER_OTLP_TRACES_ENDPOINT": "URL/x"}, sent: "/x "},
		"disabled":       {environment: map[string]string{endpoint: "URL", "SDK_DISABLED": "TRUE"}},
		"no exporter":    {environment: map[string]string{endpoint: "URL", "TRACES_EXPORTER": "none"}},
		"grpc":           {environment: map[string]string{endpoint: "URL", "EXPORTER_OTLP_PROTOCOL": "grpc"}, logs: "not gRPC"},
		"no scheme":      {environment: map[string]string{endpoint: "collector"}, logs: "starts with http://"},
		"refused":        {environment: map[string]string{endpoint: "URL"}, statuses: []int{401}, logs: "HTTP 401"},
		"parent says no": {environment: map[string]string{endpoint: "URL"}, traceparent: unsampled},
		"bad parent":     {environment: map[string]string{endpoint: "URL"}, traceparent: unsampled + "-more", sent: "traceId"},
		"always": {
			environment: map[string]string{endpoint: "URL", "TRACES_SAMPLER": "always_on"}, traceparent: unsampled, sent: clientTrace,
		},
		"no share": {environment: map[string]string{endpoint: "URL", "TRACES_SAMPLER": "traceidratio", "TRACES_SAMPLER_ARG": "0"}},
	} {
		t.Run(name, func(t *testing.T) {
			got, log := traced(t, c.environment, c.traceparent, c.statuses...)
			if (len(got) > 0) != (c.sent != "") || !strings.Contains(strings.Join(got, ""), c.sent) ||
				!strings.Contains(log, c.logs) || !strings.Contains(log, `"path":"rescued"`) {
				t.Errorf("the collector got %q, and the log is:\n%s", got, log)
			}
		})
	}
}
