package cli

import (
	"cmp"
	"fmt"
	"io"
	"strconv"

	"tsugi/internal/cost"
	"tsugi/internal/stats"
	"tsugi/internal/store"
)

// sideNames returns what a report calls the two sides of a trial.
func sideNames(t *store.Trial) (trial, incumbent string) {
	return t.Trial.Name + " (trial)", cmp.Or(t.Incumbent.Name, "none yet") + " (incumbent)"
}

// printVerdict sets a trial's figures side by side, and ends in what they show.
func printVerdict(w io.Writer, t *store.Trial) {
	a, b := &t.Figures.Trial, &t.Figures.Incumbent
	trial, incumbent := sideNames(t)
	rows := [][]string{
		{"", trial, incumbent},
		{"runs", strconv.Itoa(a.Runs), strconv.Itoa(b.Runs)},
		{"with an outcome", strconv.Itoa(a.Outcomes), strconv.Itoa(b.Outcomes)},
	}
	add := func(name string, spell func(float64) string, a, b stats.Estimate) {
		rows = append(rows, []string{name, estimateCell(a, spell), estimateCell(b, spell)})
	}
	percent := func(rate float64) string { return fmt.Sprintf("%.1f%%", 100*rate) }
	money := func(usd float64) string { return cost.Amount{USD: usd}.String() }
	seconds := func(s float64) string { return fmt.Sprintf("%.2fs", s) }
	add("finished tasks", percent, a.Finished, b.Finished)
	add("cost a run", money, a.RunCost, b.RunCost)
	add("cost a finished task", money, a.TaskCost, b.TaskCost)
	add("cache hits", percent, a.CacheHits, b.CacheHits)
	add("rescues", percent, a.Rescues, b.Rescues)
	add("recovery rate", percent, a.RecoveryRate, b.RecoveryRate)
	add("stuck runs", percent, a.Stuck, b.Stuck)
	add("runs with trouble", percent, a.Troubled, b.Troubled)
	add("p95", seconds, a.P95, b.P95)

	fmt.Fprintf(w, "\nThe whole trial on %s, with 95%% intervals:\n", printable(t.Route))
	printTable(w, rows)
	fmt.Fprintln(w, t.Sentence)
}

func estimateCell(e stats.Estimate, spell func(float64) string) string {
	switch {
	case e.Unpriced:
		return cost.Amount{Unknown: true}.String()
	case e.Value == nil:
		return "-"
	case e.Low == nil:
		return spell(*e.Value)
	}
	return fmt.Sprintf("%s (%s–%s)", spell(*e.Value), spell(*e.Low), spell(*e.High))
}
