package telemetry

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tsugi/internal/route"
	"tsugi/internal/store"
)

// Metrics serves Prometheus metrics. Every label's values are tsugi's own words or names from the config, so that no
// client can add a series.
type Metrics struct {
	http.Handler

	requests, switches, recoveries, effects     *prometheus.CounterVec
	progress, attempts, unpriced, cost          *prometheus.CounterVec
	input, known, cacheRead, cacheWrite, output *prometheus.CounterVec
	duration, firstToken                        *prometheus.HistogramVec
}

// seconds spans a small cloud model's first token and a large local model's longest reply.
var seconds = []float64{0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640}

// NewMetrics calls its functions at each scrape, so that a model that a reload removes leaves no series.
func NewMetrics(version string, inFlight func() int, health func() []route.Health) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collectGauges(out, version, inFlight(), health()) }))
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: seconds}, []string{"model"})
	}
	return &Metrics{
		Handler:    promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}),
		requests:   counter("tsugi_requests_total", "Requests for a reply.", "route", "model", "path", "status"),
		switches:   counter("tsugi_switches_total", "Changes of a run's home by choice.", "route"),
		recoveries: counter("tsugi_recoveries_total", "Requests that were answered after a fault.", "route"),
		progress:   counter("tsugi_progress_steps_total", "Steps that were taken for stuck runs.", "route", "step"),
		effects:    counter("tsugi_effects_total", "Calls with a side effect that were released.", "route"),
		attempts:   counter("tsugi_attempts_total", "Calls of a model.", "model", "outcome"),
		unpriced:   counter("tsugi_unpriced_attempts_total", "Calls of a model whose cost is unknown.", "model"),
		cost:       counter("tsugi_cost_usd_total", "Spend on the calls whose cost is known.", "model"),
		input:      counter("tsugi_input_tokens_total", "Prompt tokens, cached ones included.", "model"),
		known:      counter("tsugi_cache_known_tokens_total", "Prompt tokens of calls that reported a cached count.", "model"),
		cacheRead:  counter("tsugi_cache_read_tokens_total", "Prompt tokens read from a cache.", "model"),
		cacheWrite: counter("tsugi_cache_write_tokens_total", "Prompt tokens written to a cache.", "model"),
		output:     counter("tsugi_output_tokens_total", "Reply tokens, reasoning included.", "model"),
		duration:   histogram("tsugi_request_duration_seconds", "Time to the end of a reply, over all attempts."),
		firstToken: histogram("tsugi_first_token_seconds", "Time that the last attempt took to its first token."),
	}
}

func (m *Metrics) observe(r *store.Request) {
	m.requests.WithLabelValues(r.Route, r.Model, r.Path, strconv.Itoa(r.Status)).Inc()
	if r.Model != "" {
		m.duration.WithLabelValues(r.Model).Observe(r.Duration.Seconds())
	}
	if r.FirstToken > 0 {
		m.firstToken.WithLabelValues(r.Model).Observe(r.FirstToken.Seconds())
	}
	switch r.Decision.Result {
	case route.Switched:
		add(m.switches, r.Route, 1)
	case route.Rescued, route.Moved:
		add(m.recoveries, r.Route, 1)
	}
	if step := r.Decision.Progress; step != "" {
		m.progress.WithLabelValues(r.Route, string(step)).Inc()
	}
	add(m.effects, r.Route, len(r.Effects))
	for _, step := range r.Decision.Attempts {
		m.attempts.WithLabelValues(step.Model, step.Result()).Inc()
		add(m.cost, step.Model, step.Cost.USD)
		if step.Cost.Unknown {
			add(m.unpriced, step.Model, 1)
		}
		add(m.input, step.Model, step.Usage.Input)
		add(m.output, step.Model, step.Usage.Output)
		add(m.cacheRead, step.Model, step.Usage.CacheRead)
		add(m.cacheWrite, step.Model, step.Usage.CacheWrite)
		if step.Usage.CacheKnown {
			add(m.known, step.Model, step.Usage.Input)
		}
	}
}

// add ignores the negative count that a faulty backend may report, at which a counter would panic.
func add[N int | float64](counter *prometheus.CounterVec, label string, n N) {
	if n > 0 {
		counter.WithLabelValues(label).Add(float64(n))
	}
}

var (
	buildInfo  = prometheus.NewDesc("tsugi_build_info", "Always 1.", []string{"version"}, nil)
	liveCount  = prometheus.NewDesc("tsugi_requests_in_flight", "Requests that are being served.", nil, nil)
	modelUp    = prometheus.NewDesc("tsugi_model_up", "0 while it rests after a fault.", []string{"backend", "model"}, nil)
	callCount  = prometheus.NewDesc("tsugi_backend_in_flight", "Calls, queued ones included.", []string{"backend"}, nil)
	queueCount = prometheus.NewDesc("tsugi_backend_queued", "Calls that wait for a place.", []string{"backend"}, nil)
)

func collectGauges(out chan<- prometheus.Metric, version string, inFlight int, rows []route.Health) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	gauge(buildInfo, 1, version)
	gauge(liveCount, inFlight)
	for i, row := range rows {
		up := 1
		if row.Resting {
			up = 0
		}
		gauge(modelUp, up, row.Backend, row.Model)
		if i == 0 || row.Backend != rows[i-1].Backend {
			gauge(callCount, row.InFlight, row.Backend)
			gauge(queueCount, row.Queued, row.Backend)
		}
	}
}
