package server

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/relay"
	"tsugi/internal/route"
	"tsugi/internal/store"
)

// BenchmarkTell sets the other ways in which a request is reported beside its log line.
func BenchmarkTell(b *testing.B) {
	cfg := config.Default()
	s := &Server{Log: slog.New(slog.NewJSONHandler(io.Discard, nil)), Relay: relay.New(cfg, nil)}
	s.metrics = newMetrics(s)
	usage := llm.Usage{Input: 9000, CacheRead: 8000, CacheKnown: true, Output: 100}
	record := &store.Request{ID: "q", Route: "*", Model: "m", Path: "native", Status: 200, Usage: usage, FirstToken: time.Second,
		Decision: route.Decision{Attempts: []route.Step{{Model: "m", Usage: usage, CostUSD: 0.01}}}}
	r, job, tracer := httptest.NewRequest(http.MethodPost, "/v1/messages", nil), new(relay.Job), &Tracer{share: 1}
	for _, way := range []struct {
		name string
		tell func()
	}{
		{"log", func() { s.logRequest(record) }},
		{"metrics", func() { s.metrics.observe(record) }},
		{"live", func() { s.flights.end(s.flights.start(job, nil)) }},
		{"spans", func() { tracer.trace(r, record, cfg, record.Time); tracer.queue = tracer.queue[:0] }},
	} {
		b.Run(way.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				way.tell()
			}
		})
	}
}
