package bench

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tsugi/internal/stats"
)

// An Outcome is how one request or one task went.
type Outcome string

// The outcomes that say the same of a request and of a task.
const (
	Failed     Outcome = "error"            // a request was refused, or failed
	OtherModel Outcome = "other_model"      // tsugi gave a request to another model
	Stopped    Outcome = "stopped_by_tsugi" // it ended the turn, as the model was stuck
)

// FormatRate spells a count of successes with its interval.
func FormatRate(successes, of int) string {
	if of == 0 {
		return "-"
	}
	i := stats.Wilson(successes, of)
	return fmt.Sprintf("%d/%d, %.0f%% (%.0f–%.0f)", successes, of, 100*i.Rate, 100*i.Low, 100*i.High)
}

// FormatFailures spells the counts of all outcomes but the success.
func FormatFailures(counts map[Outcome]int, success Outcome) string {
	var parts []string
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		if outcome != success {
			parts = append(parts, fmt.Sprint(counts[outcome], " ", strings.ReplaceAll(string(outcome), "_", " ")))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}
