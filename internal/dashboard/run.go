package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"tsugi/internal/route"
	"tsugi/internal/store"
)

// pageSize is how many requests of a run one page shows.
const pageSize = 100

type runPage struct {
	frame
	*store.Page
	First, Last int // the places of its requests in the run, from 1
	Lanes       []lane
	Live        []store.Request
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
	Kind    string // the request's path, or "fault" if this call did not give its reply
}

// runURL returns the address of a run's page: that which holds the request, if one is given. The run's id is in the
// query, since a client may choose one such as "..".
func runURL(caller, id, request string) string {
	query := runQuery(caller, id)
	if request != "" {
		query.Set("at", request)
	}
	return (&url.URL{Path: "/dashboard/run", RawQuery: query.Encode(), Fragment: request}).String()
}

func runQuery(caller, id string) url.Values {
	query := url.Values{"id": {id}}
	if caller != "" {
		query.Set("caller", caller)
	}
	return query
}

// StopURL returns where the page's button posts to.
func (p *runPage) StopURL() string {
	return "/dashboard/stop?" + runQuery(p.Run.Caller, p.Run.ID).Encode()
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
	query := r.URL.Query()
	id, viewer := query.Get("id"), f.Viewer.Narrowed(query)
	live := slices.DeleteFunc(d.Live(store.Viewer{Caller: viewer.Caller}), func(r store.Request) bool { return r.Run.ID != id })
	run, err := d.Store.Page(r.Context(), viewer, id, query.Get("at"), pageSize)
	if errors.Is(err, store.ErrNotFound) && len(live) > 0 { // the store learns of a run when its first request ends
		run = &store.Page{Run: &store.Run{Summary: store.Summary{ID: id, Caller: viewer.Caller, Started: live[0].Time}}}
	} else if err != nil {
		return nil, err
	}
	f.Title = "Run " + run.ID
	page := &runPage{frame: f, Page: run, First: run.Skipped + 1, Last: run.Skipped + len(run.Requests), Lanes: lanes(run.Requests)}
	if run.Later == "" {
		page.Live = live
	}
	return page, nil
}

func lanes(requests []store.Request) (all []lane) {
	for i, request := range requests {
		x := fmt.Sprintf("%.2f%%", 100*(float64(i)+0.5)/float64(len(requests)))
		add := func(model, kind string) {
			n := slices.IndexFunc(all, func(l lane) bool { return l.Model == model })
			if n < 0 {
				n, all = len(all), append(all, lane{Model: model})
			}
			all[n].Marks = append(all[n].Marks, mark{request.ID, x, kind})
		}
		for _, step := range faults(request.Decision) {
			add(step.Model, "fault")
		}
		add(cmp.Or(request.Model, "no model"), request.Path)
	}
	return all
}

// faults returns the attempts that went wrong.
func faults(d route.Decision) []route.AttemptRecord {
	return slices.DeleteFunc(slices.Clone(d.Attempts), func(step route.AttemptRecord) bool { return !step.Failed() })
}
