// Package telemetry reports each request as a log line, metrics and spans. All three are made from its record once it
// has ended, so serving knows nothing of them.
package telemetry

import (
	"log/slog"
	"net/http"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/store"
)

// A Reporter joins the three outputs.
type Reporter struct {
	Version string
	Log     *slog.Logger
	Metrics *Metrics
	Tracer  *Tracer // nil while traces are off
}

// Report takes a request that has ended. Its first attempt began at admitted.
func (t *Reporter) Report(r *http.Request, record *store.Request, cfg *config.Config, admitted time.Time) {
	t.Metrics.observe(record)
	if t.Tracer != nil {
		t.Tracer.trace(r, record, cfg, admitted)
	}
	t.logRequest(record)
}
