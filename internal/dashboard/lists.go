package dashboard

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"tsugi/internal/store"
)

// listSize is how many rows a page of a list has.
const listSize = 50

// A filter is one tab of the list of problems.
type filter struct {
	Name, Label string
	troubles    []store.Trouble
}

var filters = []filter{
	{"", "All problems", []store.Trouble{store.Failed, store.Stuck, store.Rescued, store.Flawed, store.Withheld}},
	{"failed", "Failed", []store.Trouble{store.Failed}},
	{"rescued", "Rescued", []store.Trouble{store.Rescued}},
	{"stuck", "Stuck", []store.Trouble{store.Stuck}},
	{"repaired", "Repaired", []store.Trouble{store.Repaired}},
}

// URL returns the address of its first page.
func (f filter) URL() string { return link("/dashboard/problems", url.Values{"kind": {f.Name}}) }

// A pager has the addresses of a list's first and next pages, where this is not that one and there is one.
type pager struct{ Newest, Older string }

func pagerOf(r *http.Request, cursor string) (p pager) {
	query := r.URL.Query()
	if query.Get("after") != "" {
		query.Del("after")
		p.Newest = link(r.URL.Path, query)
	}
	if cursor != "" {
		query.Set("after", cursor)
		p.Older = link(r.URL.Path, query)
	}
	return p
}

type problemsPage struct {
	frame
	Filters  []filter
	Filter   filter
	Problems []request
	Pager    pager
}

func (d *Dashboard) problems(r *http.Request, f frame) (page *problemsPage, err error) {
	query, cursor := r.URL.Query(), ""
	f.Title = "Problems"
	page = &problemsPage{frame: f, Filters: filters}
	page.Filter = filters[max(0, slices.IndexFunc(filters, func(f filter) bool { return f.Name == query.Get("kind") }))]
	page.Problems, err = d.troubled(r.Context(), f.Viewer, page.Filter.troubles, query.Get("after"), listSize+1)
	if len(page.Problems) > listSize {
		page.Problems, cursor = page.Problems[:listSize], page.Problems[listSize-1].ID
	}
	page.Pager = pagerOf(r, cursor)
	return page, err
}

func (d *Dashboard) troubled(ctx context.Context, viewer store.Viewer, troubles []store.Trouble, after string, limit int) (all []request, _ error) {
	records, err := d.Store.Troubled(ctx, viewer, troubles, after, limit)
	for _, record := range records {
		all = append(all, request{Request: record})
	}
	return all, err
}

// A runList is a table of runs.
type runList struct {
	Rows    []*store.Task
	Callers bool   // they may be of several
	Cursor  string // of the last, if there are more
}

func (d *Dashboard) search(ctx context.Context, viewer store.Viewer, search store.Search, limit int) (runList, error) {
	rows, err := d.Store.Search(ctx, viewer, search, limit+1)
	list := runList{Rows: rows, Callers: viewer.Admin}
	if len(rows) > limit {
		list.Rows, list.Cursor = rows[:limit], rows[limit-1].Cursor()
	}
	return list, err
}

type runsPage struct {
	frame
	Search store.Search
	Runs   runList
	Pager  pager
}

func (d *Dashboard) runs(r *http.Request, f frame) (page *runsPage, err error) {
	query := r.URL.Query()
	f.Title = "Runs"
	page = &runsPage{frame: f, Search: store.Search{
		Words: strings.TrimSpace(query.Get("q")), Parent: query.Get("parent"), After: query.Get("after"),
	}}
	page.Runs, err = d.search(r.Context(), f.Viewer.Narrowed(query), page.Search, listSize)
	page.Pager = pagerOf(r, page.Runs.Cursor)
	return page, err
}
