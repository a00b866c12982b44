package dashboard

import (
	"slices"
	"time"

	"tsugi/internal/store"
)

// A period is how far back the overview looks, in bars of whole hours.
type period struct {
	Name, Label string
	bars        int
	step        time.Duration
	Layout      string // of a bar's time
}

var periods = []period{
	{"day", "24 hours", 24, time.Hour, "15:04"},
	{"week", "7 days", 28, 6 * time.Hour, "Mon 15:04"},
	{"month", "30 days", 30, 24 * time.Hour, "2 Jan 15:04"},
}

// periodNamed returns the first period for a name that none has.
func periodNamed(name string) period {
	return periods[max(0, slices.IndexFunc(periods, func(p period) bool { return p.Name == name }))]
}

// start is such that the last bar holds now.
func (p period) start(now time.Time) time.Time {
	return now.Truncate(p.step).Add(-time.Duration(p.bars-1) * p.step)
}

// A chart shows input tokens over time, and how many of them came from a cache.
type chart struct {
	Bars []bar
	Most int
}

type bar struct {
	Start                time.Time
	Input, Known, Cached int
}

func newChart(report *store.Report, p period, now time.Time) (c chart) {
	for i := range p.bars {
		b := bar{Start: p.start(now).Add(time.Duration(i) * p.step)}
		for offset := time.Duration(0); offset < p.step; offset += time.Hour {
			if hour := report.Hours[b.Start.Add(offset).Unix()]; hour != nil {
				b.Input, b.Known, b.Cached = b.Input+hour.Input, b.Known+hour.KnownInput, b.Cached+hour.CacheRead
			}
		}
		c.Bars, c.Most = append(c.Bars, b), max(c.Most, b.Input)
	}
	return c
}

// Height is that of some tokens, as a percentage of the tallest bar.
func (c chart) Height(tokens int) int {
	if tokens <= 0 || c.Most == 0 {
		return 0
	}
	return max(1, 100*tokens/c.Most)
}
