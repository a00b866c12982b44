package cli

import (
	"strings"
	"testing"

	"tsugi/internal/config"
	"tsugi/internal/stats"
	"tsugi/internal/store"
)

func TestReportNamesNoModelForAStop(t *testing.T) {
	tallies := []*store.Tally{{Requests: 3, Errors: 1}, {Name: "m", Requests: 1}}
	var out strings.Builder
	printReport(&out, &totalsReport{Report: &store.Report{Total: store.Tally{Name: "total", Requests: 4}, Models: tallies, Routes: tallies}})
	if got := out.String(); strings.Contains(got, "(no") || !strings.Contains(got, "2 that tsugi answered with a stop, 1 that failed") {
		t.Error(got)
	}
}

func TestAnIdleTrialAsksForNoRuns(t *testing.T) {
	for want, configured := range map[string]*config.Trial{
		"it needs about": {Model: "new", Share: 0.5}, "is paused": {Model: "new"}, "no longer in the config": nil,
	} {
		trial := store.Trial{Route: "r", Trial: store.Tally{Name: "new"}, Verdict: new(stats.Pair).Verdict(0.5)}
		trial.NoteIfIdle([]*config.Route{{Name: "r", Trial: configured}})
		asks := strings.Contains(trial.Sentence, "needs")
		if !strings.Contains(trial.Sentence, want) || asks != (want == "it needs about") || asks != (trial.MoreRuns != nil) {
			t.Errorf("%+v: %s", configured, trial.Sentence)
		}
	}
}
