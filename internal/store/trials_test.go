package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/route"
)

var (
	tried   = route.Draw{Route: "*", Model: "new", Share: 0.5, Tried: true}
	untried = route.Draw{Route: "*", Model: "new", Share: 0.5}
)

// drawn is an agent whose every turn costs $0.25.
func drawn(id, root string, draw route.Draw) *agent {
	a := newAgent("", id)
	if a.draw = draw; root != "" {
		a.id.Parent, a.id.Root = root, root
	}
	return a
}

func wantTrials(t *testing.T, s *Store, want string) {
	t.Helper()
	trials, err := s.Trials(t.Context(), admin, time.Time{})
	ok(t, err)
	got := ""
	for _, trial := range trials {
		side := func(held Tally, all Side) string {
			return fmt.Sprintf("%d/%d runs, %d finished, $%g", held.Runs, all.Runs, held.Finished, held.Cost.USD)
		}
		got += fmt.Sprintf("[%s: %s | %s]", trial.Trial.Name, side(trial.Trial, trial.Figures.Trial), side(trial.Incumbent, trial.Figures.Incumbent))
	}
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestATaskCountsOnceWithItsSubagents(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s := open(t, location)
		drawn("early:sub", "early", tried).turn(s, "")
		ok(t, s.flush(t.Context()))
		drawn("early", "", tried).turn(s, "")
		drawn("old", "", untried).turn(s, "")
		drawn("old:sub", "old", route.Draw{}).turn(s, "") // on a route with no trial
		drawn("before the trial", "", route.Draw{}).turn(s, "")
		drawn("lost:sub", "lost", untried).turn(s, "")
		ok(t, errorOf(s.SetOutcome(t.Context(), admin, "early", Outcome{true})))
		ok(t, errorOf(s.SetOutcome(t.Context(), admin, "old:sub", Outcome{true})))
		wantTrials(t, s, "[new: 1/1 runs, 1 finished, $0.5 | 2/2 runs, 0 finished, $0.75]")

		drawn("early:helper", "early", route.Draw{Route: "helpers", Model: "tiny", Share: 0.1}).turn(s, "")
		ok(t, s.Delete(t.Context(), admin, "old"))
		wantTrials(t, s, "[new: 1/1 runs, 1 finished, $0.75 | 1/1 runs, 0 finished, $0.25][tiny: 0/0 runs, 0 finished, $0 | 1/1 runs, 1 finished, $0.75]")
	})
}

func TestANewIncumbentStartsTheTrialAfresh(t *testing.T) {
	s := open(t, filepath.Join(t.TempDir(), "tsugi.db"))
	for i, against := range []string{"old", "old", "old", "later", "later"} {
		draw := []route.Draw{tried, untried}[i%2]
		draw.Against = against
		a := drawn(fmt.Sprint(i), "", draw)
		a.time = a.time.Add(time.Duration(i) * time.Second)
		a.turn(s, "")
	}
	wantTrials(t, s, "[new: 1/1 runs, 0 finished, $0.25 | 1/1 runs, 0 finished, $0.25]")
}

func TestATrialOutlivesRetention(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s := open(t, location)
		for i, draw := range []route.Draw{tried, tried, untried} {
			a := drawn(fmt.Sprint(i), "", draw)
			a.time = a.time.AddDate(0, 0, -40-i)
			a.turn(s, "")
		}
		s.retention = config.Retention{Age: 30 * 24 * time.Hour}
		ok(t, s.prune(t.Context()))
		wantTrials(t, s, "")
		drawn("today", "", tried).turn(s, "")
		ok(t, s.prune(t.Context()))
		wantTrials(t, s, "[new: 1/3 runs, 0 finished, $0.25 | 0/1 runs, 0 finished, $0]")
	})
}

func TestAnOutcomeWaitsForAnotherProcessAndIsReplaced(t *testing.T) {
	both(t, func(t *testing.T, location string) {
		s, other, a := open(t, location), open(t, location), drawn("r", "", tried)
		for _, done := range []bool{true, true, false} {
			a.turn(other, "")
			ok(t, errorOf(s.SetOutcome(t.Context(), admin, "r", Outcome{done})))
			a.turn(s, "")
			report, err := s.Report(t.Context(), admin, time.Time{})
			ok(t, err)
			run, err := s.Run(t.Context(), admin, "r")
			ok(t, err)
			if got := report.Models[0]; run.Outcome.OK != done || got.Finished != oneIf(done) || got.Unfinished != oneIf(!done) {
				t.Errorf("after %v the run is %v, and the report has %+v", done, run.Outcome, got)
			}
		}
		newAgent("ada", "twice").turn(s, "")
		newAgent("bob", "twice").turn(s, "")
		if _, err := s.SetOutcome(t.Context(), admin, "twice", Outcome{}); !errors.Is(err, ErrAmbiguous) {
			t.Errorf("got %v", err)
		}
	})
}
