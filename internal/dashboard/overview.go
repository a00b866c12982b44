package dashboard

import (
	"context"
	"net/http"
	"slices"
	"time"

	"tsugi/internal/llm"
	"tsugi/internal/route"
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
	latest, err := d.Store.Latest(ctx, f.Viewer, listSize)
	if err != nil {
		return nil, err
	}
	problems, err := d.problemsByTrouble(ctx, f.Viewer)
	if err != nil {
		return nil, err
	}
	page.Alerts, page.Problems = alerts(problems, latest, f.Now), distinctProblems(problems)
	if page.Budgets, err = d.budgets(ctx, cfg, f, latest); err != nil {
		return nil, err
	}
	if page.Live, err = d.Store.Activities(ctx, f.Viewer); err != nil {
		return nil, err
	}
	page.InFlight, page.Live = len(page.Live), page.Live[:min(len(page.Live), shownLive)]
	if page.Trials, err = d.trials(ctx, cfg, f); err != nil {
		return nil, err
	}
	if page.Runs, err = d.search(ctx, f.Viewer, store.Search{}, shownRuns); err != nil {
		return nil, err
	}
	if page.History, err = d.history(ctx, f, periodNamed(r.URL.Query().Get("period"))); err != nil {
		return nil, err
	}
	if page.Today = page.History.Report; page.History.Period != today {
		page.Today, err = d.Store.Report(ctx, f.Viewer, today.start(f.Now))
	}
	return page, err
}

// Headline is that of the models' health, unless none is failing and a budget stops calls.
func (o *overview) Headline() headline {
	h := o.Health.Headline()
	if i := slices.IndexFunc(o.Budgets, func(b budget) bool { return b.Problem() != "" }); i >= 0 && h.Tone != bad {
		return headline{bad, "A budget " + o.Budgets[i].Problem()}
	}
	return h
}

// problemsByTrouble reads the latest requests with each trouble apart, or one flood would crowd out all else.
func (d *Dashboard) problemsByTrouble(ctx context.Context, viewer store.Viewer) (_ map[store.Trouble][]request, err error) {
	problems := map[store.Trouble][]request{}
	for _, trouble := range filters[0].troubles {
		if problems[trouble], err = d.troubled(ctx, viewer, []store.Trouble{trouble}, "", listSize); err != nil {
			return nil, err
		}
	}
	return problems, nil
}

// distinctProblems keeps the latest of each cause.
func distinctProblems(problems map[store.Trouble][]request) (kept []request) {
	for _, trouble := range filters[0].troubles {
		for _, r := range problems[trouble] {
			if i := slices.IndexFunc(kept, r.like); i >= 0 {
				kept[i].More, kept[i].AtLeast = kept[i].More+1, len(problems[trouble]) == listSize
			} else {
				kept = append(kept, r)
			}
		}
	}
	slices.SortStableFunc(kept, func(a, b request) int { return b.Time.Compare(a.Time) })
	return kept[:min(len(kept), shownProblems)]
}

// like reports whether two requests went wrong in the same way.
func (r request) like(other request) bool {
	return r.Status == other.Status && r.Cause().Text == other.Cause().Text &&
		(!r.Failed() || slices.EqualFunc(r.Decision.RuledOut, other.Decision.RuledOut, ruledOutAlike))
}

func ruledOutAlike(a, b route.RuledOut) bool { return a.Model == b.Model && a.Kind == b.Kind }

// An alert is something that has just gone wrong, though every model may be healthy.
type alert struct {
	Request *store.Request
	Label   string
	Cause   sentence
}

// alerts returns the latest failure, stuck run and model that a budget kept out, if they are recent.
func alerts(problems map[store.Trouble][]request, all []*store.Request, now time.Time) (found []alert) {
	const searched = 10
	recent := func(r *store.Request) bool { return now.Sub(r.Time.Add(r.Duration)) < lately }
	interrupted := func(a route.AttemptRecord) bool { return a.Failed() && a.Fault.Kind == llm.Canceled }
	for _, trouble := range []store.Trouble{store.Failed, store.Stuck} {
		latest := problems[trouble]
		i := slices.IndexFunc(latest, func(r request) bool { return !slices.ContainsFunc(r.Decision.Attempts, interrupted) })
		if i >= 0 && i < searched && recent(latest[i].Request) {
			found = append(found, alert{latest[i].Request, string(trouble), latest[i].Cause()})
		}
	}
	for _, r := range all[:min(len(all), searched)] {
		for _, out := range r.Decision.RuledOut {
			if out.NeedsUSD > 0 && recent(r) && !r.Failed() {
				return append(found, alert{r, "budget", say("A budget ruled out %s", out.Model).quoting(out.Reason)})
			}
		}
	}
	return found
}

// Empty reports whether the viewer has yet to make a request.
func (o *overview) Empty() bool {
	return len(o.Runs.Rows) == 0 && len(o.Live) == 0 && o.History.Report.Total.Requests == 0
}
