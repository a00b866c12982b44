package dashboard

import (
	"context"
	"slices"
	"strings"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/stats"
	"tsugi/internal/store"
)

// trialsShownFor is how long a trial is shown after its last run.
const trialsShownFor = 30 * 24 * time.Hour

type trial struct {
	store.Trial
	Ended   bool // the config no longer has it
	OwnOnly bool // it has only the viewer's runs
}

func (d *Dashboard) trials(ctx context.Context, cfg *config.Config, f frame) (all []trial, _ error) {
	stored, err := d.Store.Trials(ctx, f.Viewer, f.Now.Add(-trialsShownFor))
	for _, t := range stored {
		ended := !slices.ContainsFunc(cfg.Routes, func(r *config.Route) bool {
			return r.Name == t.Route && r.Trial != nil && r.Trial.Model == t.Trial.Name
		})
		t.NoteIfIdle(cfg.Routes)
		all = append(all, trial{t, ended, !f.Viewer.Admin})
	}
	return all, err
}

// Label is its verdict in a word or two.
func (t trial) Label() string { return strings.ReplaceAll(t.Result, "_", " ") }

// Tone colours that.
func (t trial) Tone() tone {
	return map[string]tone{stats.Better: good, stats.Worse: bad, stats.TooEarly: neutral}[t.Result]
}

// Rows has the name of each figure, and its values on the two sides. `tsugi report` has more, and their intervals.
func (t trial) Rows() [][3]string {
	a, b := &t.Figures.Trial, &t.Figures.Incumbent
	row := func(name string, spell func(float64) string, sides ...stats.Estimate) [3]string {
		cells := [3]string{name, "–", "–"}
		for i, side := range sides {
			if side.Unpriced {
				cells[i+1] = "unknown"
			} else if side.Value != nil {
				cells[i+1] = spell(*side.Value)
			}
		}
		return cells
	}
	return [][3]string{
		{"Runs", count(a.Runs), count(b.Runs)},
		row("Finished tasks", percent, a.Finished, b.Finished),
		row("Cost a run", usd, a.RunCost, b.RunCost),
		row("Runs with trouble", percent, a.Troubled, b.Troubled),
	}
}
