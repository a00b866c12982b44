package bench

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// An Outcome is how one request or one task went.
type Outcome string

// The outcomes that say the same of a request and of a task.
const (
	Failed     Outcome = "error"            // a request was refused, or failed
	OtherModel Outcome = "other_model"      // tsugi gave a request to another model
	Stopped    Outcome = "stopped_by_tsugi" // it ended the turn, as the model was stuck
)

// An Interval is a rate of success and its bounds: Wilson's, at 95%.
type Interval struct {
	Rate float64 `json:"rate"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// Wilson returns the interval of some successes.
func Wilson(successes, of int) Interval {
	const z = 1.96
	n := float64(of)
	rate := float64(successes) / n
	centre, spread, scale := rate+z*z/(2*n), z*math.Sqrt(rate*(1-rate)/n+z*z/(4*n*n)), 1+z*z/n
	return Interval{rate, max(0, (centre-spread)/scale), min(1, (centre+spread)/scale)}
}

// FormatRate spells a count of successes with its interval.
func FormatRate(successes, of int) string {
	if of == 0 {
		return "-"
	}
	i := Wilson(successes, of)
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
