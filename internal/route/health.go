package route

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"time"

	"tsugi/internal/llm"
)

// Health is what the router knows of one model and its backend.
type Health struct {
	Backend    string        `json:"backend"`
	Model      string        `json:"model"`
	Resting    bool          `json:"resting"`
	Until      time.Time     `json:"until,omitzero"`
	LastFault  string        `json:"last_fault,omitempty"` // the kind and the status of what rested it
	RestKind   llm.FaultKind `json:"-"`                    // of that fault
	RestShared bool          `json:"-"`                    // it is the backend that rests, with all its models
	InFlight   int           `json:"in_flight"`            // on the whole backend, the queue included
	Queued     int           `json:"queued"`               // of those; the relay fills it in, as only the queue knows who yields
	P95        time.Duration `json:"-"`
	P95MS      int64         `json:"p95_ms"`
	Calls      int           `json:"recent_calls"`
	GoodCalls  int           `json:"recent_good_calls"`
	CacheTrust float64       `json:"cache_trust"` // the share of expected cache hits that came true
	TokenRatio float64       `json:"token_ratio"` // reported tokens for each estimated one
}

// Blamed reports whether the attempt went wrong in a way that counts against its model's health.
func (a AttemptRecord) Blamed() bool {
	return a.Failed() && !a.Fault.Unsent && tellsOfModel(a.Fault.Kind)
}

// tellsOfModel is false for an end that was the client's doing or a policy's.
func tellsOfModel(kind llm.FaultKind) bool {
	return !slices.Contains([]llm.FaultKind{llm.Canceled, llm.OverBudget, llm.NotAllowed, llm.TooLong}, kind)
}

// Health returns a row for each model, by backend and name.
func (r *Router) Health(now time.Time) []Health {
	r.mu.Lock()
	defer r.mu.Unlock()
	rows := make([]Health, 0, len(r.models))
	for _, name := range slices.Sorted(maps.Keys(r.models)) {
		m, backendName := r.models[name], r.config.Models[name].Backend
		m.expire(now)
		row := Health{
			Backend: backendName, Model: name,
			InFlight: m.backend.inFlight, P95: m.times.p95, P95MS: m.times.p95.Milliseconds(),
			Calls: m.calls, GoodCalls: m.calls - bits.OnesCount16(m.failures),
			CacheTrust: m.trust, TokenRatio: m.tokenRatio(),
		}
		restsUntil := func(until time.Time, why sharedFault, shared bool) {
			if row.Resting = true; until.After(row.Until) {
				row.Until, row.LastFault = until, why.String()
				row.RestKind, row.RestShared = why.kind, shared
			}
		}
		for _, rest := range m.rests() {
			if rest.holds(now) {
				restsUntil(rest.until, rest.why, rest == &m.backend.rest)
			}
		}
		if m.rateLimit(now) != nil {
			restsUntil(m.limitUntil, m.limit, false)
		}
		rows = append(rows, row)
	}
	slices.SortStableFunc(rows, func(a, b Health) int { return cmp.Compare(a.Backend, b.Backend) })
	return rows
}
