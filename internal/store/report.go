package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"tsugi/internal/cost"
	"tsugi/internal/llm"
	"tsugi/internal/route"
)

// A Tally sums up some requests. A figure is nil if there is nothing to work it out from.
type Tally struct {
	Name       string         `json:"name"`
	Requests   int            `json:"requests"`
	Runs       int            `json:"runs"`     // that started with one of them
	Finished   int            `json:"finished"` // of those, by their outcomes
	Unfinished int            `json:"unfinished"`
	Paths      map[string]int `json:"paths"`
	Attempts   int            `json:"attempts"`
	Failures   int            `json:"failures"` // of the attempts
	Input      int            `json:"input_tokens"`
	KnownInput int            `json:"cache_known_tokens"` // the input whose cached count was reported
	CacheRead  int            `json:"cache_read_tokens"`
	Output     int            `json:"output_tokens"`
	Cost       cost.Amount    `json:"-"`
	Switches   int            `json:"switches"`
	Recoveries int            `json:"recoveries"`
	Errors     int            `json:"errors"`

	CacheHitRate *float64 `json:"cache_hit_rate"`   // of KnownInput
	CostPerRun   *float64 `json:"cost_per_run_usd"` // nil too if the cost is unknown
	RecoveryRate *float64 `json:"recovery_rate"`    // of the requests that met a fault, those that were still answered
	MeanSeconds  *float64 `json:"mean_duration_s"`

	firstToken, duration time.Duration
}

// MarshalJSONTo implements json.MarshalerTo.
func (t *Tally) MarshalJSONTo(e *jsontext.Encoder) error {
	type members Tally
	return cost.Marshal(e, (*members)(t), t.Cost)
}

// Count adds a request, with all its attempts.
func (t *Tally) Count(request *Request) { t.add(request.Path, tallyOf(request)) }

func tallyOf(request *Request) *Tally {
	t := new(Tally)
	t.countRequest(request)
	for _, attempt := range request.Decision.Attempts {
		t.countAttempt(attempt)
	}
	return t
}

// countRequest adds a request, without its attempts, to the sums that are stored.
func (t *Tally) countRequest(request *Request) {
	t.Requests++
	if request.Failed() {
		t.Errors++
	}
	switch request.Decision.Result {
	case route.Switched:
		t.Switches++
	case route.Rescued, route.Moved:
		t.Recoveries++
	}
	t.firstToken += request.FirstToken
	t.duration += request.Duration
}

// countAttempt adds an attempt to the sums that are stored. A client that leaves is no failure of the model.
func (t *Tally) countAttempt(attempt route.AttemptRecord) {
	if attempt.Fault != nil && attempt.Fault.Kind == llm.OverBudget {
		return // no model was called
	}
	t.Attempts++
	if attempt.Failed() && attempt.Fault.Kind != llm.Canceled {
		t.Failures++
	}
	if attempt.Usage.CacheKnown {
		t.KnownInput += attempt.Usage.Input
	}
	t.Input += attempt.Usage.Input
	t.CacheRead += attempt.Usage.CacheRead
	t.Output += attempt.Usage.Output
	t.Cost = t.Cost.Plus(attempt.Cost)
}

// add takes in the sums of one path, and works out the figures again.
func (t *Tally) add(path string, sum *Tally) {
	if t.Paths == nil {
		t.Paths = map[string]int{}
	}
	if sum.Requests > 0 {
		t.Paths[path] += sum.Requests
	}
	t.Requests += sum.Requests
	t.Runs += sum.Runs
	t.Finished += sum.Finished
	t.Unfinished += sum.Unfinished
	t.Attempts += sum.Attempts
	t.Failures += sum.Failures
	t.Input += sum.Input
	t.CacheRead += sum.CacheRead
	t.Output += sum.Output
	t.Cost = t.Cost.Plus(sum.Cost)
	t.Switches += sum.Switches
	t.Recoveries += sum.Recoveries
	t.Errors += sum.Errors
	t.KnownInput += sum.KnownInput
	t.duration += sum.duration
	t.workOut()
}

// workOut derives the figures from the sums.
func (t *Tally) workOut() {
	t.CacheHitRate = ratio(float64(t.CacheRead), t.KnownInput)
	if t.CostPerRun = nil; !t.Cost.Unknown {
		t.CostPerRun = ratio(t.Cost.USD, t.Runs)
	}
	t.RecoveryRate = ratio(float64(t.Recoveries), t.Recoveries+t.Errors)
	t.MeanSeconds = ratio(t.duration.Seconds(), t.Requests)
}

func ratio(part float64, whole int) *float64 {
	if whole == 0 {
		return nil
	}
	return new(part / float64(whole))
}

// tallies are known by their names.
type tallies map[string]*Tally

func (all tallies) of(name string) *Tally {
	if all[name] == nil {
		all[name] = &Tally{Name: name}
	}
	return all[name]
}

func (all tallies) sorted() []*Tally {
	return slices.SortedFunc(maps.Values(all), func(a, b *Tally) int { return cmp.Compare(a.Name, b.Name) })
}

// A Report sums up the same requests in several ways. A request counts under the model that was tried last, and each
// attempt, with its tokens and cost, under its own.
type Report struct {
	Total   Tally    `json:"total"`
	Models  []*Tally `json:"models"`
	Routes  []*Tally `json:"routes"`
	Callers []*Tally `json:"callers"`
	Days    []*Tally `json:"days"` // of UTC, as budgets are

	Hours map[int64]*Tally `json:"-"` // by their start, in Unix seconds
}

// Report sums up the requests from the hour of since onwards, those of runs that have been removed too.
func (s *Store) Report(ctx context.Context, viewer Viewer, since time.Time) (*Report, error) {
	s.CatchUp(ctx)
	report := &Report{Total: Tally{Name: "total"}, Hours: map[int64]*Tally{}}
	models, routes, callers, days := tallies{}, tallies{}, tallies{}, tallies{}
	var key totalKey
	var sum Tally
	var micros int64
	err := s.db.query(ctx, `SELECT hour, caller, model, route, path, requests, errors, runs, attempts, failures, input_tokens,
			known_input_tokens, cache_read_tokens, output_tokens, cost_usd, cost_unknown, switches, recoveries, duration, finished, unfinished
		FROM totals WHERE `+viewer.sees()+` AND hour >= $2`,
		safeName(viewer.Caller), since.Truncate(time.Hour).UnixMicro()).each(func() error {
		sum.duration = time.Duration(micros) * time.Microsecond
		start := time.UnixMicro(key.hour).UTC()
		hour := cmp.Or(report.Hours[start.Unix()], new(Tally))
		report.Hours[start.Unix()] = hour
		day := days.of(start.Format(time.DateOnly))
		for _, tally := range []*Tally{&report.Total, models.of(key.model), routes.of(key.route), callers.of(key.caller), day, hour} {
			tally.add(key.path, &sum)
		}
		return nil
	}, &key.hour, &key.caller, &key.model, &key.route, &key.path, &sum.Requests, &sum.Errors, &sum.Runs,
		&sum.Attempts, &sum.Failures, &sum.Input, &sum.KnownInput, &sum.CacheRead, &sum.Output, &sum.Cost.USD, &sum.Cost.Unknown,
		&sum.Switches, &sum.Recoveries, &micros, &sum.Finished, &sum.Unfinished)
	report.Models, report.Routes, report.Callers, report.Days = models.sorted(), routes.sorted(), callers.sorted(), days.sorted()
	return report, s.db.wrap(err)
}
