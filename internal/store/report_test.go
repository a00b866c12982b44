package store

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"testing"
	"time"

	"tsugi/internal/cost"
	"tsugi/internal/llm"
	"tsugi/internal/private"
	"tsugi/internal/route"
	"tsugi/internal/run"
)

var monday = time.Date(2026, 3, 2, 23, 30, 0, 0, time.UTC)

// reported is a request of a dollar and 1,000 tokens, on the route "code".
type reported struct {
	caller, run, model, path, result, trial string
	hours, cached                           int // after monday; -1 if the cached count is unknown
	fault                                   llm.FaultKind
}

func recordAll(s *Store, requests ...reported) {
	for i, r := range requests {
		usage := llm.Usage{Input: 1000, CacheRead: max(0, r.cached), CacheKnown: r.cached >= 0}
		request := Request{
			ID: rand.Text(), Time: monday.Add(time.Duration(r.hours) * time.Hour), Run: run.Identity{Caller: r.caller, ID: r.run},
			Route: "code", Model: r.model, Path: r.path, Duration: time.Second,
			Decision: route.Decision{
				Attempts: []route.AttemptRecord{{Model: r.model, Usage: usage, Cost: cost.Amount{USD: 1}}},
				Result:   r.result, State: route.State{Version: i + 1, Route: "code", Home: cmp.Or(r.trial, "old"), Trial: r.trial},
			},
		}
		if r.fault != "" {
			request.Error, request.Decision.Attempts[0].Fault = private.Quote("no"), &llm.Fault{Kind: r.fault}
		}
		s.Record(request, nil)
	}
}

func wantTallies(t *testing.T, tallies []*Tally, want ...string) {
	t.Helper()
	figure := func(f *float64) string {
		if f == nil {
			return "-"
		}
		return fmt.Sprintf("%.2f", *f)
	}
	var got []string
	for _, tally := range tallies {
		got = append(got, fmt.Sprintf("%s %v hits %s run %s recovered %s switches %d", tally.Name, tally.Paths,
			figure(tally.CacheHitRate), figure(tally.CostPerRun), figure(tally.RecoveryRate), tally.Switches))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestReport(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s := open(t, location)
		recordAll(s,
			reported{caller: "ada", run: "long ago", model: "old", path: "text", hours: -48},
			reported{caller: "ada", run: "a", model: "old", path: "native", cached: 0},
			reported{caller: "ada", run: "a", model: "old", path: "repaired", cached: 900, hours: 1, result: route.Switched},
			reported{caller: "ada", run: "a", model: "spare", path: "rescued", cached: -1, hours: 1, result: route.Rescued},
			reported{caller: "bob", run: "b", model: "old", path: "failed", cached: -1, hours: 1, fault: llm.Down},
		)
		report, err := s.Report(t.Context(), admin, monday)
		ok(t, err)
		wantTallies(t, report.Models, "old map[failed:1 native:1 repaired:1] hits 0.45 run 1.50 recovered 0.00 switches 1",
			"spare map[rescued:1] hits - run - recovered 1.00 switches 0")
		wantTallies(t, report.Routes, "code map[failed:1 native:1 repaired:1 rescued:1] hits 0.45 run 2.00 recovered 0.50 switches 1")
		wantTallies(t, report.Days, "2026-03-02 map[native:1] hits 0.00 run 1.00 recovered - switches 0",
			"2026-03-03 map[failed:1 repaired:1 rescued:1] hits 0.90 run 3.00 recovered 0.50 switches 1")

		report, err = s.Report(t.Context(), Viewer{Caller: "bob"}, monday)
		ok(t, err)
		wantTallies(t, []*Tally{&report.Total}, "total map[failed:1] hits - run 1.00 recovered 0.00 switches 0")

		latest, err := s.Latest(t.Context(), Viewer{Caller: "ada"}, 2)
		ok(t, err)
		if len(latest) != 2 || latest[0].Path != "rescued" || latest[1].Path != "repaired" {
			t.Errorf("ada's latest requests are %+v", latest)
		}
	})
}

// The first release stored no draws.
func TestTrialCountsWholeRunsOfTheSameTime(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s := open(t, location)
		recordAll(s,
			reported{run: "before the trial", model: "old", path: "text", hours: -48},
			reported{run: "a", model: "old", path: "native", cached: 500, hours: -1},
			reported{run: "b", model: "new", path: "repaired", trial: "new"},
			reported{run: "b", model: "old", path: "rescued", trial: "new", result: route.Rescued},
			reported{run: "b", model: "new", path: "failed", trial: "new", fault: llm.Canceled},
			reported{run: "c", model: "old", path: "failed", cached: 500, fault: llm.Broken},
		)
		ok(t, s.flush(t.Context()))
		execute(t, s, `DELETE FROM cohorts; UPDATE runs SET share = NULL, counted = 0`)
		trials, err := s.Trials(t.Context(), admin, monday.AddDate(0, 0, -7))
		ok(t, err)
		if len(trials) != 1 || trials[0].Route != "code" {
			t.Fatalf("the trials are %+v", trials)
		}
		wantTallies(t, []*Tally{&trials[0].Trial, &trials[0].Incumbent},
			"new map[failed:1 repaired:1 rescued:1] hits 0.00 run 3.00 recovered 1.00 switches 0",
			"old map[failed:1 native:1] hits 0.50 run 1.00 recovered 0.00 switches 0")

		if trials, err = s.Trials(t.Context(), Viewer{Caller: "bob"}, monday); err != nil || trials != nil {
			t.Errorf("another caller sees %+v, %v", trials, err)
		}
	})
}
