package store

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/stats"
)

// A Trial sets the runs that a route's draw gave to a new model beside those that it did not. Each side counts whole
// runs with their subagents, whichever models came to their rescue.
type Trial struct {
	Route string `json:"route"`

	// These have the runs of the report's period that the store still holds.
	Trial     Tally `json:"trial"`
	Incumbent Tally `json:"incumbent"` // named after the first home of most of its runs

	// These have all the trial's runs.
	Figures struct {
		Trial     Side `json:"trial"`
		Incumbent Side `json:"incumbent"`
	} `json:"figures"`
	stats.Verdict
}

// A Side is what a trial has shown of its model, or of the incumbent.
type Side struct {
	Runs     int `json:"runs"`
	Outcomes int `json:"outcomes"`
	stats.Figures
}

// Trials returns those that had a run from the day of since onwards.
func (s *Store) Trials(ctx context.Context, viewer Viewer, since time.Time) ([]Trial, error) {
	s.CatchUp(ctx)
	if err := s.recount(ctx); err != nil {
		return nil, err
	}
	var cohorts []*cohortRow
	var body []byte
	err := s.db.query(ctx, `SELECT body FROM cohorts WHERE `+viewer.sees()+` ORDER BY earliest`, safeName(viewer.Caller)).
		each(func() error { cohorts = append(cohorts, decode[cohortRow](body)); return nil }, &body)

	var trials []Trial
	day := max(retired+1, since.UnixMicro()/dayMicros)
	for _, c := range cohorts {
		known := func(t Trial) bool { return t.Route == c.Draw.Route && t.Trial.Name == c.Draw.Model }
		if c.Draw.Model != "" && c.Active >= day && !slices.ContainsFunc(trials, known) {
			trials = append(trials, compare(cohortsIn(cohorts, c.Draw.Route, c.Draw.Model), c.Draw.Model, day))
		}
	}
	return trials, s.db.wrap(err)
}

// cohortsIn picks those of one trial, against its latest incumbent. Where no draws were stored, the incumbent's are the route's
// other runs of the days on which the model got runs.
func cohortsIn(all []*cohortRow, route, model string) (picked []*cohortRow) {
	first, last, against := int64(math.MaxInt64), int64(0), ""
	for _, c := range all {
		switch {
		case c.Draw.Route != route || c.Draw.Model != model:
		case c.drawn():
			against = c.Draw.Against
		default:
			first, last = min(first, c.Started), max(last, c.Started)
		}
	}
	for _, c := range all {
		if c.drawn() && c.Draw.Against != against {
			continue
		}
		if c.Draw.Route == route && (c.Draw.Model == model || c.Draw.Model == "" && first <= c.Started && c.Started <= last) {
			picked = append(picked, c)
		}
	}
	return picked
}

// compare sums up the cohorts of a trial, which come oldest first.
func compare(cohorts []*cohortRow, model string, sinceDay int64) Trial {
	t := Trial{Route: cohorts[0].Draw.Route}
	var trial, incumbent sums
	home, homes := "", map[string]int{}
	share, periods := 0.5, map[float64]*stats.Pair{}
	for _, c := range cohorts {
		share = cmp.Or(c.Draw.Share, share)
		period := cmp.Or(periods[c.Draw.Share], new(stats.Pair))
		periods[c.Draw.Share] = period
		recent, side, arm := &trial, &t.Figures.Trial, &period.Trial
		if !c.Draw.Tried {
			recent, side, arm = &incumbent, &t.Figures.Incumbent, &period.Incumbent
			if homes[c.Home] += c.Runs; c.Home != "" && (home == "" || homes[c.Home] > homes[home]) {
				home = c.Home
			}
		}
		if c.Active >= sinceDay {
			recent.add(&c.sums, 1)
		}
		side.Runs, side.Outcomes = side.Runs+c.Runs, side.Outcomes+c.Finished+c.Unfinished
		arm.Add(&c.Arm, 1)
	}
	pair := stats.Pool(periods)
	t.Trial, t.Incumbent, t.Verdict = trial.tally(model), incumbent.tally(home), pair.Verdict(share)
	t.Figures.Trial.Figures, t.Figures.Incumbent.Figures = pair.Trial.Figures(), pair.Incumbent.Figures()
	return t
}

// unrecovered reports whether a request failed through a fault of its models. A client that leaves or asks for the
// impossible says nothing of them.
func (r *Request) unrecovered() bool {
	steps := r.Decision.Attempts
	if !r.Failed() || len(steps) == 0 {
		return false
	}
	fault := steps[len(steps)-1].Fault
	return fault != nil && fault.Kind != llm.Canceled && fault.Kind != llm.Invalid && !fault.BadRequest()
}
