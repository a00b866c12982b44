package dashboard

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tsugi/internal/status"
	"tsugi/internal/store"
)

// A chart shows cost and cache use, over time or over a run.
type chart struct {
	Bars       []bar
	CostName   string
	From, To   string  // the ends of the axis
	MostCost   float64 // what the tallest bars stand for
	MostTokens int
}

type bar struct {
	Label, URL string
	store.Use
}

func (c *chart) add(b bar) {
	c.Bars, c.MostCost, c.MostTokens = append(c.Bars, b), max(c.MostCost, b.Cost.USD), max(c.MostTokens, b.Input)
}

// CostHeight and Height are percentages of the tallest bar.
func (c chart) CostHeight(usd float64) int { return height(usd, c.MostCost) }
func (c chart) Height(tokens int) int      { return height(float64(tokens), float64(c.MostTokens)) }

func height(value, most float64) int {
	if value <= 0 {
		return 0
	}
	return max(1, int(100*value/most))
}

// Unpriced reports whether any bar leaves out a cost that is unknown.
func (c chart) Unpriced() bool {
	return slices.ContainsFunc(c.Bars, func(b bar) bool { return b.Cost.Unknown })
}

// Figures gives the bar in words.
func (b bar) Figures() string {
	if b.Use == (store.Use{}) {
		return b.Label + ": no tokens, and no cost"
	}
	text := fmt.Sprintf("%s: %s, %s", b.Label, status.Dollars(b.Cost), plural(b.Input, "prompt token"))
	if share := cached(b.Use); share != "" {
		text += ", " + share + " cached"
	}
	return text
}

// A period is a number of UTC days up to today, as budgets count them.
type period struct {
	Name, Label string
	days        int
	step        time.Duration
	layout      string // of a bar's time
}

const day = 24 * time.Hour

var (
	today   = period{"day", "Today", 1, time.Hour, "15:04"}
	periods = []period{today, {"week", "7 days", 7, day, "Mon 2 Jan"}, {"month", "30 days", 30, day, "2 Jan"}}
)

// periodNamed returns the first period for a name that none has.
func periodNamed(name string) period {
	return periods[max(0, slices.IndexFunc(periods, func(p period) bool { return p.Name == name }))]
}

func (p period) start(now time.Time) time.Time {
	return now.UTC().Truncate(day).AddDate(0, 0, 1-p.days)
}

func (p period) chart(report *store.Report, now time.Time) chart {
	c := chart{CostName: "Cost"}
	for at := p.start(now); at.Before(today.start(now).Add(day)); at = at.Add(p.step) {
		b := bar{Label: at.Format(p.layout)}
		for offset := time.Duration(0); offset < p.step; offset += time.Hour {
			if hour := report.Hours[at.Add(offset).Unix()]; hour != nil {
				b.Use = b.Plus(hour.Use())
			}
		}
		c.add(b)
	}
	c.From, c.To = c.Bars[0].Label, c.Bars[len(c.Bars)-1].Label+" UTC"
	return c
}

type history struct {
	Periods []period
	Period  period
	Report  *store.Report
	Chart   chart
}

func (d *Dashboard) history(ctx context.Context, f frame, p period) (history, error) {
	report, err := d.Store.Report(ctx, f.Viewer, p.start(f.Now))
	if err != nil {
		return history{}, err
	}
	// A notice of tsugi's own, such as that of a stop, is no model's.
	report.Models = slices.DeleteFunc(report.Models, func(t *store.Tally) bool { return t.Name == "" })
	return history{periods, p, report, p.chart(report, f.Now)}, nil
}

// mostBars is how many a run's chart has. Those of a longer run each stand for several requests.
const mostBars = 60

// runChart shows what the run had cost by each request, and the size of that request's prompt.
func runChart(run store.Summary, steps []store.Step) chart {
	c := chart{CostName: "Cost so far", From: "request 1", To: "request " + count(len(steps))}
	var total store.Use
	done := 0
	for some := range slices.Chunk(steps, 1+(len(steps)-1)/mostBars) {
		b := bar{Label: "Request " + count(done+1), URL: runURL(run.Caller, run.ID, some[0].Request)}
		for _, step := range some {
			b.Use = b.Plus(step.Use)
		}
		n := len(some)
		if done += n; n > 1 {
			b.Label = fmt.Sprintf("Requests %s to %s, with their mean prompt", count(done-n+1), count(done))
		}
		total = total.Plus(b.Use)
		b.Use = store.Use{Input: b.Input / n, KnownInput: b.KnownInput / n, CacheRead: b.CacheRead / n, Cost: total.Cost}
		c.add(b)
	}
	return c
}
