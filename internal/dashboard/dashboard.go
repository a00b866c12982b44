// Package dashboard shows what tsugi is doing and has done, as pages with one button, which stops a run. They are whole
// without their script, which only keeps them fresh, and they load nothing from outside.
package dashboard

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"net/http"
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

// A Dashboard joins what the pages show. All its fields must be set.
type Dashboard struct {
	Store   *store.Store
	Version string
	Config  func() *config.Config
	Health  func() []route.Health
	Live    func(store.Viewer) []store.Request
}

// A frame is what every page has.
type frame struct {
	Title   string
	Viewer  store.Viewer
	Version string
	Now     time.Time
}

// Serve answers a GET of / or of a path under /dashboard/, or the button's POST, for a viewer who has been let in.
func (d *Dashboard) Serve(w http.ResponseWriter, r *http.Request, viewer store.Viewer) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store") // the pages hold parts of conversations

	f := frame{Viewer: viewer, Version: d.Version, Now: time.Now()}
	var name string
	var page any
	var err error
	switch path := strings.TrimPrefix(r.URL.Path, "/dashboard/"); {
	case path == "/":
		name = "overview.html"
		page, err = d.overview(r, f)
	case path == "run":
		name = "run.html"
		page, err = d.run(r, f)
	case path == "stop" && r.Method == http.MethodPost:
		if err = d.stop(w, r, viewer); err == nil {
			return
		}
	case strings.HasPrefix(path, "assets/"):
		http.ServeFileFS(w, r, files, path)
		return
	default:
		err = store.ErrNotFound
	}
	if err != nil {
		renderProblem(w, f, err)
		return
	}
	render(w, http.StatusOK, name, page)
}

func renderProblem(w http.ResponseWriter, f frame, err error) {
	status, advice := http.StatusServiceUnavailable, err.Error()
	f.Title = "The store cannot be used"
	switch {
	case errors.Is(err, store.ErrNotFound):
		status, f.Title = http.StatusNotFound, "Nothing here"
		advice = "No run that you may see has this address. It may have been deleted, or removed by retention."
	case errors.Is(err, store.ErrAmbiguous):
		status, f.Title = http.StatusConflict, "Choose the run from the overview"
	}
	render(w, status, "problem.html", struct {
		frame
		Advice string
	}{f, advice})
}

func render(w http.ResponseWriter, status int, name string, page any) {
	var body bytes.Buffer
	if err := pages().ExecuteTemplate(&body, name, page); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // fails only if the browser has gone
}
