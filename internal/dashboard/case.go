package dashboard

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"tsugi/internal/badreply"
	"tsugi/internal/store"
)

type casePage struct {
	frame
	Record  *store.Request
	Replies []store.KeptReply // of which one is shown
	Attempt int
	Made    *badreply.Made
}

func (d *Dashboard) corpusCase(r *http.Request, f frame) (page *casePage, err error) {
	query := r.URL.Query()
	f.Title, f.Section, f.Refresh = "A corpus case", "/dashboard/runs", ""
	page = &casePage{frame: f}
	if page.Record, err = d.Store.Request(r.Context(), f.Viewer, query.Get("request")); err != nil {
		return nil, err
	}
	if page.Replies, err = page.Record.Replies(); err != nil {
		return nil, err
	}
	if page.Attempt, err = strconv.Atoi(query.Get("attempt")); err != nil && len(page.Replies) > 0 {
		page.Attempt = page.Replies[0].Attempt
	}
	page.Made, err = badreply.Case(page.Record, d.Config().Secrets().Values, badreply.Options{Attempt: page.Attempt})
	if errors.Is(err, badreply.ErrNotKept) {
		err = store.ErrNotFound
	}
	return page, err
}

// FileURL returns the address of the case as a file.
func (p *casePage) FileURL() string {
	return link("/tsugi/v1/requests/"+p.Record.ID+"/case", url.Values{"attempt": {strconv.Itoa(p.Attempt)}})
}
