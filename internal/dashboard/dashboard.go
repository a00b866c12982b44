// Package dashboard answers the questions that people bring to tsugi: is it healthy, what did today cost, what failed and
// why, and why did a run go as it did. Its pages are whole without their script, which only keeps them fresh, and they load
// nothing from outside.
package dashboard

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"tsugi/internal/config"
	"tsugi/internal/route"
	"tsugi/internal/store"
)

//go:embed pages assets
var files embed.FS

// pages are parsed at first use, so that a start does not wait for them.
var pages = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(formats).ParseFS(files, "pages/*.html"))
})

// contentPolicy allows no inline script or style, so markup that escaped from a reply still could not act.
const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

// outlineFor is how long a page waits for the records of an earlier release to be read.
const outlineFor = 200 * time.Millisecond

// A Dashboard joins what the pages show. All its fields must be set.
type Dashboard struct {
	Store   *store.Store
	Version string
	Config  func() *config.Config
	Health  func() []route.Health // as this process knows it
	Refused func() *Refusal       // nil while the config file is in force
}

// A Refusal says when and why a change of the config file was not taken.
type Refusal struct {
	Time   time.Time
	Reason string
}

// A frame is what every page has.
type frame struct {
	Title   string
	Section string // the path of its link in the header
	Viewer  store.Viewer
	Version string
	Now     time.Time
	Refresh string // where the script gets the page anew; empty if it is not to
	Refusal *Refusal
	Shared  bool // other replicas may be serving too
	Partial bool // some records of an earlier release have yet to be read
}

// Serve answers a GET of / or of a path under /dashboard/, or the button's POST, for a viewer who has been let in.
func (d *Dashboard) Serve(w http.ResponseWriter, r *http.Request, viewer store.Viewer) {
	setHeaders(w, contentPolicy)
	f := frame{
		Viewer: viewer, Version: d.Version, Now: time.Now(), Section: r.URL.Path, Refresh: r.URL.RequestURI(),
		Refusal: d.Refused(), Shared: d.Store.Shared(),
	}
	var page any
	var err error
	name := strings.TrimPrefix(r.URL.Path, "/dashboard/")
	switch {
	case name == "":
		http.Redirect(w, r, link("/", r.URL.Query()), http.StatusFound)
		return
	case name == "/":
		name = "overview"
		page, err = d.overview(r, d.outlined(r, f))
	case name == "problems":
		page, err = d.problems(r, d.outlined(r, f))
	case name == "runs":
		page, err = d.runs(r, f)
	case name == "run":
		page, err = d.run(r, d.outlined(r, f))
	case name == "case":
		page, err = d.corpusCase(r, f)
	case name == "stop" && r.Method == http.MethodPost:
		if err = d.stop(w, r, viewer); err == nil {
			return
		}
	case strings.HasPrefix(name, "assets/"):
		http.ServeFileFS(w, r, files, name)
		return
	default:
		err = store.ErrNotFound
	}
	if err != nil {
		renderError(w, f, err)
		return
	}
	render(w, http.StatusOK, name, page)
}

// outlined is for a page that lists requests or shows health. It works on a store that cannot be written, too.
func (d *Dashboard) outlined(r *http.Request, f frame) frame {
	done, _ := d.Store.Outline(r.Context(), outlineFor)
	f.Partial = !done
	return f
}

func setHeaders(w http.ResponseWriter, policy string) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store") // the pages hold parts of conversations
}

// link returns an address with those of a query's values that are not empty.
func link(path string, query url.Values) string {
	kept := url.Values{}
	for name := range query {
		if value := query.Get(name); value != "" {
			kept.Set(name, value)
		}
	}
	return (&url.URL{Path: path, RawQuery: kept.Encode()}).String()
}

func renderError(w http.ResponseWriter, f frame, err error) {
	status, advice := http.StatusServiceUnavailable, err.Error()
	f.Title = "The store cannot be used"
	switch {
	case errors.Is(err, store.ErrNotFound):
		status, f.Title, f.Refresh = http.StatusNotFound, "Nothing here", ""
		advice = "Nothing that you may see has this address. It may have been deleted, or removed by retention."
	case errors.Is(err, store.ErrAmbiguous):
		status, f.Title, f.Refresh = http.StatusConflict, "Choose the run from the list of runs", ""
	case f.Section == "/dashboard/stop":
		f.Title, f.Refresh = "The run was not stopped, as the store cannot be used", ""
	}
	render(w, status, "error", struct {
		frame
		Advice string
	}{f, advice})
}

func render(w http.ResponseWriter, status int, name string, page any) {
	var body bytes.Buffer
	if err := pages().ExecuteTemplate(&body, name+".html", page); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // fails only if the browser has gone
}
