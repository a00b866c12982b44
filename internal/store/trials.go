package store

import (
	"context"
	"slices"
	"time"

	"tsugi/internal/llm"
)

// A Trial sets the runs that a route gave to a new model beside its other runs of the same time. Each side counts
// whole runs, whichever models came to their rescue.
type Trial struct {
	Route     string `json:"route"`
	Trial     Tally  `json:"trial"`
	Incumbent Tally  `json:"incumbent"` // named after the home of most of its runs
}

// Trials compares the runs that were active from the day of since onwards, as far as the store still holds them.
func (s *Store) Trials(ctx context.Context, viewer Viewer, since time.Time) ([]Trial, error) {
	s.catchUp(ctx)
	if err := s.recount(ctx); err != nil {
		return nil, err
	}
	var cohorts []*share
	var body []byte
	err := s.db.query(ctx, `SELECT body FROM cohorts WHERE `+viewer.sees()+` AND id >= $2 ORDER BY earliest`,
		safeName(viewer.Caller), max(0, since.UnixMicro())/dayMicros*idsPerDay).
		each(func() error { cohorts = append(cohorts, readShare(body)); return nil }, &body)

	var trials []Trial
	for _, first := range cohorts {
		known := func(t Trial) bool { return t.Route == first.Route && t.Trial.Name == first.Trial }
		if first.Trial != "" && !slices.ContainsFunc(trials, known) {
			trials = append(trials, compare(cohorts, first.cohort))
		}
	}
	return trials, s.db.wrap(err)
}

// compare sums up the trial whose first run is in first. The trial began some time before the draw first fell to it, so
// the incumbent's runs count from the start of that day.
func compare(cohorts []*share, first cohort) Trial {
	var trial, incumbent sums
	home, homes := "", map[string]int{}
	for _, c := range cohorts {
		switch {
		case c.Route != first.Route:
		case c.Trial == first.Trial:
			trial.add(&c.sums, 1)
		case c.Trial == "" && c.Started >= first.Started:
			incumbent.add(&c.sums, 1)
			if homes[c.Home] += c.Runs; homes[c.Home] > homes[home] {
				home = c.Home
			}
		}
	}
	return Trial{first.Route, trial.tally(first.Trial), incumbent.tally(home)}
}

// unrecovered reports whether a request failed through a fault of its models. A client that leaves or asks for the
// impossible says nothing of them.
func (r *Request) unrecovered() bool {
	steps := r.Decision.Attempts
	if !r.Failed() || len(steps) == 0 {
		return false
	}
	fault := steps[len(steps)-1].Fault
	return fault != nil && fault.Kind != llm.Canceled && fault.Kind != llm.Invalid
}
