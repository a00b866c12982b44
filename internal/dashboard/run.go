package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"tsugi/internal/route"
	"tsugi/internal/run"
	"tsugi/internal/status"
	"tsugi/internal/store"
)

const (
	pageSize       = 100 // requests of a run
	shownSubagents = 10
)

type runPage struct {
	frame
	*store.Page
	Requests  []request
	Changes   []request
	Live      []store.Activity // of it and its subagents
	Children  runList
	Budget    *status.Budget // its own, if it has one
	Estimated bool           // one of Requests has estimated counts
	Chart     chart
	Lanes     []lane
	Troubles  []troubleCount
	LastPage  bool
	PageLinks []pageLink
}

// A pageLink leads to a request.
type pageLink struct{ Label, URL string }

// A troubleCount is how many of a run's requests had a trouble.
type troubleCount struct {
	Trouble store.Trouble
	Count   int
	Latest  string // the request
}

// runURL returns the address of a run's page: that which holds the request, if one is given. The run's id is in the
// query, since a client may choose one such as "..".
func runURL(caller, id, request string) string {
	address := link("/dashboard/run", url.Values{"id": {id}, "caller": {caller}, "at": {request}})
	if request == "" {
		return address
	}
	return address + (&url.URL{Fragment: request}).String()
}

// StopURL returns where the page's button posts to.
func (p *runPage) StopURL() string {
	return link("/dashboard/stop", url.Values{"id": {p.ID}, "caller": {p.Caller}})
}

// SubagentsURL returns the address of the list of them all.
func (p *runPage) SubagentsURL() string {
	return link("/dashboard/runs", url.Values{"parent": {p.ID}, "caller": {p.Caller}})
}

// stop stops a run, and leads back to its page.
func (d *Dashboard) stop(w http.ResponseWriter, r *http.Request, viewer store.Viewer) error {
	query := r.URL.Query()
	id := query.Get("id")
	_, err := d.Store.Stop(r.Context(), viewer.Narrowed(query), id, viewer.Through("the dashboard"))
	if err == nil {
		http.Redirect(w, r, runURL(query.Get("caller"), id, ""), http.StatusSeeOther)
	}
	return err
}

func (d *Dashboard) run(r *http.Request, f frame) (*runPage, error) {
	ctx, query := r.Context(), r.URL.Query()
	id, viewer := query.Get("id"), f.Viewer.Narrowed(query)
	live, err := d.Store.Activities(ctx, viewer)
	if err != nil {
		return nil, err
	}
	live = slices.DeleteFunc(live, func(a store.Activity) bool { return a.Run != id && a.Root != id })
	stored, err := d.Store.Page(ctx, viewer, id, query.Get("at"), pageSize)
	if errors.Is(err, store.ErrNotFound) && len(live) > 0 { // the store learns of a run when its first request ends
		stored = &store.Page{Task: new(store.Task), Run: new(store.Run)}
		stored.Summary = store.Summary{ID: id, Caller: live[0].Caller, Started: live[0].Started}
	} else if err != nil {
		return nil, err
	}
	f.Title, f.Section = "Run "+stored.ID, "/dashboard/runs"
	page := &runPage{frame: f, Page: stored}
	page.Live = slices.DeleteFunc(live, func(a store.Activity) bool { return a.Caller != stored.Caller })
	page.Live = slices.DeleteFunc(page.Live, func(a store.Activity) bool { // it ended between the two reads
		return slices.ContainsFunc(stored.Steps, func(s store.Step) bool { return s.Request == a.Request })
	})
	page.summarize()
	page.paginate()
	if n := len(page.Requests); n > 0 {
		id := run.Identity{Caller: stored.Caller, Root: stored.Root}
		if page.Budget, err = status.RunBudget(ctx, d.Store, d.Config(), id, page.Requests[n-1].Request); err != nil {
			return nil, err
		}
	}
	page.Children, err = d.search(ctx, store.Viewer{Caller: stored.Caller}, store.Search{Parent: stored.ID}, shownSubagents)
	return page, err
}

// summarize numbers the page's requests, and sums up those of the whole run.
func (p *runPage) summarize() {
	numbers := map[string]int{}
	for i, step := range p.Steps {
		if numbers[step.Request] = i + 1; step.Trouble == "" {
			continue
		}
		n := slices.IndexFunc(p.Troubles, func(t troubleCount) bool { return t.Trouble == step.Trouble })
		if n < 0 {
			n, p.Troubles = len(p.Troubles), append(p.Troubles, troubleCount{Trouble: step.Trouble})
		}
		p.Troubles[n].Count++
		p.Troubles[n].Latest = step.Request
	}
	for i := range p.Run.Requests {
		record := &p.Run.Requests[i]
		p.Requests = append(p.Requests, request{Request: record, Number: numbers[record.ID]})
		p.Estimated = p.Estimated || record.Decision.Estimated()
	}
	for _, record := range p.Page.Changes {
		p.Changes = append(p.Changes, request{Request: record, Number: numbers[record.ID]})
	}
	slices.SortFunc(p.Requests, func(a, b request) int { return a.Number - b.Number })
	var before []route.RuledOut
	for i, r := range p.Requests {
		out := r.Decision.RuledOut
		p.Requests[i].NewOut = r.Failed() || !slices.EqualFunc(before, out, ruledOutAlike)
		before = out
	}
	p.Chart, p.Lanes = runChart(p.Summary, p.Steps), lanes(p.Requests)
}

// paginate also has the script stay with this page, which the run's last may soon no longer be.
func (p *runPage) paginate() {
	first := store.FirstPage
	if p.Skipped > 0 {
		first = p.Steps[p.Skipped].Request
	}
	p.Refresh = link("/dashboard/run", url.Values{"id": {p.ID}, "caller": {p.Caller}, "at": {first}})
	p.LastPage = p.Skipped+pageSize >= len(p.Steps)
	add := func(label string, place int) {
		if place >= 0 && place < len(p.Steps) {
			p.PageLinks = append(p.PageLinks, pageLink{label, runURL(p.Caller, p.ID, p.Steps[place].Request)})
		}
	}
	add("First request", 0)
	add("Earlier requests", p.Skipped-1)
	add("Later requests", p.Skipped+pageSize)
	add("Last request", len(p.Steps)-1)
}

// Range says which requests the page has.
func (p *runPage) Range() string {
	return fmt.Sprintf("%s to %s of %s", count(p.Skipped+1), count(p.Skipped+len(p.Requests)), count(len(p.Steps)))
}

// A lane is one model's part in the requests of a page.
type lane struct {
	Model string
	Marks []mark
}

// A mark is one call of a model, or a request that no model took.
type mark struct {
	Request string
	X       string // a percentage of the lane
	Kind    string // the request's label, or "fault" if this call went wrong
}

func lanes(requests []request) (all []lane) {
	for i, r := range requests {
		x := fmt.Sprintf("%.2f%%", 100*(float64(i)+0.5)/float64(len(requests)))
		add := func(model, kind string) {
			n := slices.IndexFunc(all, func(l lane) bool { return l.Model == model })
			if n < 0 {
				n, all = len(all), append(all, lane{Model: model})
			}
			all[n].Marks = append(all[n].Marks, mark{r.ID, x, kind})
		}
		for _, attempt := range r.Decision.Attempts {
			if attempt.Failed() {
				add(attempt.Model, "fault")
			}
		}
		add(r.Who(), cmp.Or(r.Label(), "answered"))
	}
	return all
}
