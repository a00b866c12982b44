package dashboard

import (
	"context"
	"net/http"
	"slices"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/llm"
	"tsugi/internal/route"
	"tsugi/internal/status"
	"tsugi/internal/store"
)

const (
	shownProblems, shownRuns, shownLive = 5, 8, 8

	// lately is how long a failure or a stuck run stays beside the headline.
	lately = 15 * time.Minute
)

type overview struct {
	frame
	Address string // of this server, as the browser knows it

	Health   health
	Alerts   []alert
	Today    *store.Report
	Budgets  []budget
	Live     []store.Activity // the oldest
	InFlight int
	Problems []request
	Trials   []trial
	Runs     runList
	History  history
}

func (d *Dashboard) overview(r *http.Request, f frame) (page *overview, err error) {
	ctx, cfg := r.Context(), d.Config()
	f.Title = "Overview"
	page = &overview{frame: f, Address: "http://" + r.Host}
	if page.Health, err = d.health(ctx, cfg, f); err != nil {
		return nil, err
	}
	if page.Alerts, err = d.alerts(ctx, cfg, f); err != nil {
		return nil, err
	}
	if page.Today, err = d.Store.Report(ctx, f.Viewer, today.start(f.Now)); err != nil {
		return nil, err
	}
	budgets, err := status.Budgets(ctx, d.Store, cfg, f.Viewer, f.Now)
	if err != nil {
		return nil, err
	}
	for _, b := range budgets {
		page.Budgets = append(page.Budgets, newBudget(b, cfg))
	}
	if page.Live, err = d.Store.Activities(ctx, f.Viewer); err != nil {
		return nil, err
	}
	page.InFlight, page.Live = len(page.Live), page.Live[:min(len(page.Live), shownLive)]
	if page.Problems, err = d.troubled(ctx, f.Viewer, filters[0].troubles, "", listSize); err != nil {
		return nil, err
	}
	page.Problems = distinct(page.Problems)
	if page.Trials, err = d.trials(ctx, cfg, f); err != nil {
		return nil, err
	}
	if page.Runs, err = d.search(ctx, f.Viewer, store.Search{}, shownRuns); err != nil {
		return nil, err
	}
	page.History, err = d.history(ctx, f, periodNamed(r.URL.Query().Get("period")))
	return page, err
}

// distinct keeps the latest of each cause, or one model's habit would crowd out all else.
func distinct(problems []request) (kept []request) {
	for _, r := range problems {
		if i := slices.IndexFunc(kept, func(k request) bool { return k.Cause().Text == r.Cause().Text }); i >= 0 {
			kept[i].More++
		} else if len(kept) < shownProblems {
			kept = append(kept, r)
		}
	}
	return kept
}

// An alert is something that has just gone wrong, though every model may be healthy.
type alert struct {
	Request *store.Request
	Label   string
	Cause   sentence
}

// alerts returns the latest failure, stuck run and model that a budget kept out, if they are recent.
func (d *Dashboard) alerts(ctx context.Context, cfg *config.Config, f frame) (alerts []alert, _ error) {
	const searched = 10
	recent := func(r *store.Request) bool { return f.Now.Sub(r.Time.Add(r.Duration)) < lately }
	interrupted := func(a route.AttemptRecord) bool { return a.Failed() && a.Fault.Kind == llm.Canceled }
	for _, trouble := range []store.Trouble{store.Failed, store.Stuck} {
		latest, err := d.troubled(ctx, f.Viewer, []store.Trouble{trouble}, "", searched)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(latest, func(r request) bool { return !slices.ContainsFunc(r.Decision.Attempts, interrupted) })
		if i >= 0 && recent(latest[i].Request) {
			alerts = append(alerts, alert{latest[i].Request, string(trouble), latest[i].Cause()})
		}
	}
	latest, err := d.Store.Latest(ctx, f.Viewer, searched)
	for _, r := range latest {
		for _, out := range r.Decision.RuledOut {
			if m := cfg.Models[out.Model]; out.Kind == llm.OverBudget && m != nil && !m.Unpriced() && recent(r) && !r.Failed() {
				return append(alerts, alert{r, "budget", say("A budget ruled out %s", out.Model).quoting(out.Reason)}), nil
			}
		}
	}
	return alerts, err
}

// Empty reports whether the viewer has yet to make a request.
func (o *overview) Empty() bool {
	return len(o.Runs.Rows) == 0 && len(o.Live) == 0 && o.History.Report.Total.Requests == 0
}

type budget struct {
	status.Budget
	Gone bool // it is spent
}

// newBudget takes a budget for spent once it covers no paid model's reply. Calls stop there, just short of the limit.
func newBudget(b status.Budget, cfg *config.Config) budget {
	paid, covered := false, false
	for _, m := range cfg.Models {
		if m.Paid() && !m.Unpriced() {
			paid, covered = true, covered || m.Cost(llm.Usage{Output: route.LeastReply}).USD <= b.Left
		}
	}
	return budget{b, b.UsedUp() || paid && !covered && b.Spent > 0}
}

// nearlySpent is the share of a budget that is gone when it is marked.
const nearlySpent = 0.9

// Tone colours its bar.
func (b budget) Tone() tone {
	switch {
	case b.Gone:
		return bad
	case b.Spent >= nearlySpent*b.Limit:
		return warning
	}
	return good
}

// Widths returns how much of its bar is spent, and how much is spent or reserved, as percentages.
func (b budget) Widths() [2]float64 {
	if b.Limit <= b.Spent {
		return [2]float64{100, 100}
	}
	return [2]float64{100 * b.Spent / b.Limit, min(100, 100*(b.Spent+b.Reserved)/b.Limit)}
}

// When names its period.
func (b budget) When() string {
	if b.Period == "day" {
		return "today"
	}
	return "this month"
}
