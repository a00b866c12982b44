// Package status answers what a user asks while an agent works: which model has the run, what that costs, and what is going
// on now. A Status is read from the store, so any process that shares one gives the same answer.
package status

import (
	"context"
	"slices"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/store"
)

// recentRequests is how many records are read to learn how a run or a model is doing.
const recentRequests = 40

// A Status is of one moment.
type Status struct {
	Time    time.Time        `json:"time"`
	Run     *Run             `json:"run"`             // nil if there is none, or none of the id that was asked for
	Now     []store.Activity `json:"now"`             // the requests in flight of the run and its subagents, oldest first
	Others  int              `json:"other_in_flight"` // those of the viewer's other runs
	Today   Totals           `json:"today"`           // of all the viewer's runs, in the UTC day
	Budgets []Budget         `json:"budgets"`         // that the run draws on
	Failing []Trouble        `json:"failing"`
}

// Read returns the status of a run, or with no id of the one that was last active.
func Read(ctx context.Context, st *store.Store, cfg *config.Config, viewer store.Viewer, id string) (*Status, error) {
	s := &Status{Time: time.Now().UTC(), Now: []store.Activity{}}
	inFlight, err := st.Activities(ctx, viewer)
	if err != nil {
		return nil, err
	}
	today, err := st.Report(ctx, viewer, s.Time.Truncate(24*time.Hour))
	if err != nil {
		return nil, err
	}
	latest, err := st.Latest(ctx, viewer, recentRequests)
	if err != nil {
		return nil, err
	}
	inFlight = slices.DeleteFunc(inFlight, func(a store.Activity) bool { // another process is slower to take one off its list
		return slices.ContainsFunc(latest, func(r *store.Request) bool { return r.ID == a.Request })
	})
	s.Today, s.Failing = totalsOf(today.Total), failing(latest, s.Time)

	runs := reader{st, cfg, inFlight}
	if id == "" {
		s.Run, err = runs.lastActive(ctx, latest)
	} else {
		s.Run, err = runs.named(ctx, viewer, id)
	}
	if err != nil {
		return nil, err
	}
	for _, activity := range inFlight {
		if s.Run != nil && s.Run.has(activity) {
			s.Now = append(s.Now, activity)
		}
	}
	if s.Others = len(inFlight) - len(s.Now); s.Run == nil {
		s.Budgets, err = readBudgets(ctx, st, cfg.PoliciesOf(viewer.Caller, false), nil, s.Time)
	} else {
		s.Budgets, err = readBudgets(ctx, st, s.Run.policies, &s.Run.identity, s.Time)
	}
	return s, err
}
